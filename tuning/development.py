"""Each split's path from rows to a model: Missing Care and encoding before the search, the blend after."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from ..datasets.errors import counted
from ..datasets.missing_care import sample_rows
from ..datasets.part import slices
from ..datasets.passes import RayBlocks
from ..datasets.preparation import Preparation, filter_and_encode
from ..datasets.splits import Split
from ..models.ensemble import Ensemble, fit_ensemble
from ..models.families import Predict, predictor_for, trainer_for
from ..models.problem import Array, Config, Outcome, Problem, Training
from .folder import RunError
from .ledger import Ledger
from .plan import Plan, shape_of

BLENDED_LEADERS = 2  # Of each family.
REFERENCE_C, REFERENCE_ROWS = (0.01, 0.1, 1.0), 10_000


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
        trainable = _with_every_class(matrix.complete, y, split.fold)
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


def _with_every_class(complete: Array, y: Array, fold: Array) -> Array:
    """Every fold must train on every class, so a class complete in a single fold keeps its sparse rows."""
    scarce = [label for label in np.unique(y) if len(np.unique(fold[complete & (y == label)])) < 2]
    trainable: Array = complete | np.isin(y, scarce)
    return trainable


class Developed:
    """One split's models, from its leaders."""

    def __init__(self, encoded: Encoded, leaders: Sequence[Outcome], plan: Plan) -> None:
        self.encoded, self.study = encoded, plan.study
        self.leaders = {leader.config.id: leader for leader in leaders}
        self.best = {leader.config.model: leader for leader in reversed(leaders)}
        self.shipped = self.fit(leaders if plan.study.blend else leaders[:1])
        self._predictors: dict[str, Predict] = {}

    def fit(self, leaders: Sequence[Outcome]) -> Ensemble:
        return fit_ensemble(leaders, self.encoded.problem.y, self.study.sensitivity, self.study.seed)

    def predict(self, ensemble: Ensemble, x: Array) -> Array:
        problem = self.encoded.problem
        for member in ensemble.members:
            if member.id not in self._predictors:
                weights, source = self.leaders[member.id].weights or {}, problem.sources.get(member.model)
                self._predictors[member.id] = predictor_for(member.config, weights, problem.shape, source)
        return ensemble.combine([self._predictors[member.id](x) for member in ensemble.members])

    def reference(self) -> Ensemble:
        """Logistic regression, to compare with: the search's own, or else one fitted here on the same folds."""
        if "logistic" in self.best:
            return self.fit([self.best["logistic"]])
        whole = self.encoded.problem
        rows = sample_rows(whole.y, REFERENCE_ROWS)
        y, fold = whole.y[rows], whole.fold[rows]
        problem = replace(
            whole, x=whole.x[rows], y=y, fold=fold, trainable=_with_every_class(whole.trainable[rows], y, fold)
        )
        trainer = trainer_for(problem, [Training((Config.of("logistic", {"c": c}),), 0) for c in REFERENCE_C], "cpu")
        while not trainer.finished:
            trainer.advance()
        best = min(trainer.outcomes(), key=lambda outcome: outcome.scores["log_loss"])
        self.leaders[best.config.id] = best
        return fit_ensemble([best], y, self.study.sensitivity, self.study.seed)


def failure_causes(outcomes: Sequence[Outcome]) -> str:
    """Each distinct cause once."""
    causes = list(dict.fromkeys(outcome.note for outcome in outcomes if outcome.status == "failed"))
    return "\n".join(causes[:3]) + (f"\nand {counted(len(causes) - 3, 'other cause')}" if len(causes) > 3 else "")


def develop(plan: Plan, encoded: Sequence[Encoded], ledger: Ledger) -> list[Developed]:
    developed = []
    for split, each in enumerate(encoded):
        if not (leaders := ledger.leaders(split)):
            outcomes = ledger.latest(split)
            diverged = sum(outcome.status == "diverged" for outcome in outcomes)
            ledger.forget_failures()
            raise RunError(
                f"No configuration gave a model: of {len(outcomes)}, {diverged} diverged and "
                f"{len(outcomes) - diverged} failed. "
                + ("Lower `learning_rate`. " if diverged else "")
                + f"\n{failure_causes(outcomes)}".rstrip()
            )
        developed.append(Developed(each, leaders, plan))
    return developed
