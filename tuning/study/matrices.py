"""Each split's path from rows to matrices: Missing Care, and then the encoding."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from threadpoolctl import threadpool_limits

from ...datasets.arrays import Array
from ...datasets.cohort.rows import Rows
from ...datasets.cohort.splits import Split, sample_rows
from ...datasets.dataset import Dataset
from ...datasets.errors import InputError
from ...datasets.files.blocks import Distribute
from ...datasets.files.part import slices
from ...datasets.preprocessing.preparation import FITTED_ROWS, Preparation, prepare
from ...models.problem import Problem, with_every_stratum
from .plan import SearchPlan, shape_of
from .study import Study

MAX_MATRIX_CELLS = 1_000_000_000


@dataclass(frozen=True)
class SplitData:
    """One split's matrices, and the rows that it is tested on."""

    name: str
    preparation: Preparation
    problem: Problem
    strata: Array
    """Those of the development rows."""
    sample: Callable[[], tuple[Rows, Array]]
    """Gives the development rows, or a sample of very many, and their positions among them."""
    held_out: Rows
    held_out_x: Array


def prepare_splits(dataset: Dataset, study: Study, *, to_train: bool = True) -> list[Preparation]:
    """What each split learns from its development rows before the search."""
    importlib.import_module("sklearn.linear_model")  # Its thread pools can be limited only once they are loaded.
    with threadpool_limits(1):  # More threads would round differently on machines with more cores.
        preparations = [
            prepare(dataset.rows, split, dataset.cohort.predictors, study, to_train=to_train)
            for split in dataset.splits
        ]
    cells = len(dataset.rows) * sum(preparation.encoder.width for preparation in preparations)
    if cells > MAX_MATRIX_CELLS:
        raise InputError(
            f"Encoded for all its splits the table has {cells:,} cells, and the limit is {MAX_MATRIX_CELLS:,}. "
            "Use fewer `features:`, or `validation: holdout`."
        )
    return preparations


def _filter_and_encode(block: pa.Table, preparations: Sequence[Preparation]) -> list[tuple[Array, Array]]:
    """For each split: the block's matrix of the kept columns, and which of its rows meet the row rule."""
    frame = block.to_pandas(split_blocks=True)
    return [(each.encoder.encode(frame), each.selection.complete(frame)) for each in preparations]


class _Matrices:
    """Fills a split's development and test matrices from blocks, with no copy of the whole in between."""

    def __init__(self, split: Split, width: int) -> None:
        self.split = split
        self.rows_seen = 0
        self.development = np.empty((len(split.development), width), np.float32)
        self.test = np.empty((len(split.test), width), np.float32)
        self.complete = np.empty(len(split.development), bool)

    def _copy(self, block: Array, rows: Array, into: Array) -> None:
        """Copy those of the table's `rows` that lie in this block."""
        start, stop = np.searchsorted(rows, [self.rows_seen, self.rows_seen + len(block)])
        into[start:stop] = block[rows[start:stop] - self.rows_seen]

    def add(self, x: Array, complete: Array) -> None:
        self._copy(x, self.split.development, self.development)
        self._copy(complete, self.split.development, self.complete)
        self._copy(x, self.split.test, self.test)
        self.rows_seen += len(x)


def _split_data(dataset: Dataset, plan: SearchPlan, preparation: Preparation, matrices: _Matrices) -> SplitData:
    split = matrices.split
    target = dataset.rows.target.take(split.development)
    problem = Problem(
        task=plan.task.fitted_to(target.values),
        x=matrices.development,
        y=target.values,
        fold=split.fold,
        trainable=with_every_stratum(matrices.complete, target.strata, split.fold),
        shape=shape_of(len(split.development), preparation.encoder.width, plan.task, plan.study),
        seed=plan.study.seed,
        honest_share=preparation.honest_share,
        own_metric=plan.own_code.metric,
        own_losses={code.reference: code for code in plan.own_code.losses.values()},
    )
    held_out = dataset.held_out(split)
    held_out_x = preparation.encoder.encode(held_out.frame) if dataset.external else matrices.test

    def sample() -> tuple[Rows, Array]:
        sampled = sample_rows(target.strata, FITTED_ROWS)
        return dataset.rows.take(split.development[sampled]), sampled

    return SplitData(split.name, preparation, problem, target.strata, sample, held_out, held_out_x)


def encode_splits(
    dataset: Dataset, plan: SearchPlan, preparations: Sequence[Preparation], distribute: Distribute
) -> list[SplitData]:
    """Apply Missing Care and the encoding to every row, for all splits in one pass over the table."""
    names = list(dict.fromkeys(name for each in preparations for name in each.selection.columns))
    blocks = distribute(slices(pa.Table.from_pandas(dataset.rows.frame[names], preserve_index=False)))
    matrices = [_Matrices(split, each.encoder.width) for split, each in zip(dataset.splits, preparations)]
    for by_split in blocks.map(functools.partial(_filter_and_encode, preparations=preparations)):
        for own, (x, complete) in zip(matrices, by_split):
            own.add(x, complete)
    return [_split_data(dataset, plan, preparation, own) for preparation, own in zip(preparations, matrices)]
