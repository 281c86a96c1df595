"""Each split's path from rows to matrices: Missing Care, then the encoding."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
from threadpoolctl import threadpool_limits

from ..datasets.leaks import Screen, screen
from ..datasets.part import slices
from ..datasets.passes import RayBlocks
from ..datasets.preparation import Preparation, check_size, filter_and_encode, prepare
from ..datasets.splits import Split
from ..models.problem import Array, Problem
from .plan import Plan, shape_of


@dataclass
class Encoded:
    """One split's matrices, and the rows that it is tested on."""

    preparation: Preparation
    problem: Problem
    test: pd.DataFrame
    test_x: Array
    test_y: Array
    test_patients: Array
    name: str


def encode_splits(plan: Plan, preparations: Sequence[Preparation]) -> list[Encoded]:
    """Ray Data applies Missing Care and the encoding to every row, for all splits in one pass."""
    rows, study = plan.rows, plan.study
    names = list(dict.fromkeys(name for each in preparations for name in each.selection.columns))
    blocks = RayBlocks(slices(pa.Table.from_pandas(rows.frame[names], preserve_index=False)))
    matrices = [_Matrices(split, len(each.encoder.owners)) for split, each in zip(plan.splits, preparations)]
    for results in blocks.map(functools.partial(filter_and_encode, preparations=preparations)):
        for matrix, (x, complete) in zip(matrices, results):
            matrix.add(x, complete)
    encoded = []
    for split, preparation, matrix in zip(plan.splits, preparations, matrices):
        y = rows.y[split.development]
        shape = shape_of(len(y), matrix.development.shape[1], len(plan.classes), study)
        trainable = with_every_class(matrix.complete, y, split.fold)
        problem = Problem(matrix.development, y, split.fold, trainable, shape, study.seed, plan.sources)
        held = plan.external or replace(
            rows, frame=rows.frame.iloc[split.test], y=rows.y[split.test], patients=rows.patients[split.test]
        )
        test_x = preparation.encoder.encode(held.frame) if plan.external else matrix.test
        encoded.append(Encoded(preparation, problem, held.frame, test_x, held.y, held.patients, split.name))
    return encoded


class _Matrices:
    """Fills a split's development and test matrices from blocks, with no copy of the whole between."""

    def __init__(self, split: Split, width: int) -> None:
        self.split, self.rows = split, 0
        self.development = np.empty((len(split.development), width), np.float32)
        self.test = np.empty((len(split.test), width), np.float32)
        self.complete = np.empty(len(split.development), bool)

    def add(self, x: Array, complete: Array) -> None:
        split = self.split
        for rows, whole, block in (
            (split.development, self.development, x),
            (split.development, self.complete, complete),
            (split.test, self.test, x),
        ):
            within = slice(*np.searchsorted(rows, [self.rows, self.rows + len(x)]))
            whole[within] = block[rows[within] - self.rows]
        self.rows += len(x)


def with_every_class(complete: Array, y: Array, fold: Array) -> Array:
    """Every fold must train on every class, so a class complete in a single fold keeps its sparse rows."""
    scarce = [label for label in np.unique(y) if len(np.unique(fold[complete & (y == label)])) < 2]
    trainable: Array = complete | np.isin(y, scarce)
    return trainable


def prepare_splits(plan: Plan) -> tuple[list[Preparation], Screen]:
    """What each split learns before the search, and the leaks among the shipped model's development rows."""
    rows, study, development = plan.rows, plan.study, plan.splits[0].development
    importlib.import_module("sklearn.linear_model")  # Its thread pools can be limited only once they are loaded.
    with threadpool_limits(1):
        preparations = [prepare(rows, split, plan.cohort.predictors, study) for split in plan.splits]
    check_size(len(rows.y), preparations)
    return preparations, screen(rows.frame[plan.cohort.predictors], rows.y, plan.classes, study.not_leaks, development)
