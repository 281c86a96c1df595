"""An additive model: the task's plain regression, in which each measure's effect is a smooth curve and not a line."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from ...datasets.arrays import Array
from ..problem import Problem, Shape
from ..tasks import TASKS
from ..tasks.base import Task
from ..trials import Config, Trainer, Training, TrialResult, Weights
from .base import Family, Ladder, PredictByFold
from .by_fold import FoldByFoldFamily, FoldByFoldTrainer
from .cox import Cox
from .hyperparameters import positive
from .linear import Linear
from .logistic import Logistic

KNOT_QUANTILES = (0.2, 0.4, 0.6, 0.8)
FEWEST_VALUES = 6  # A column with fewer distinct values, such as a level or a gap's indicator, stays a line.
ROWS_FOR_THE_KNOTS = 5000
BEND_SCALE = 0.7  # Under one penalty, this makes a bend about twice as dear as a slope.
ROUNDING = 0.05  # It takes the corner off each bend.
USUAL_WIDENING = 3  # The bends make a matrix about so many times as wide.
MOST_PRESET_CELLS = 3_000_000  # Past this, the wider matrix costs more than it adds to what the networks find.

_PLAIN: dict[str, FoldByFoldFamily] = {family.name: family for family in (Logistic(), Linear(), Cox())}


def _plain_family(outcome: str) -> FoldByFoldFamily:
    return _PLAIN[TASKS[outcome].reference_family]


def _in_plain_terms(config: Config) -> Config:
    """Logistic regression takes its penalty as `c`, and the other two as `alpha`."""
    return config._replace(params=config.params | {"c": 1 / config.params["alpha"]})


def _bends_of(x: Array) -> Weights:
    """The column and the place of each bend. They do not depend on the outcome, so all folds share them."""
    sample = x[:: 1 + len(x) // ROWS_FOR_THE_KNOTS]
    bends = [
        (column, knot)
        for column, values in enumerate(sample.T)
        if len(np.unique(values)) >= FEWEST_VALUES
        for knot in np.unique(np.quantile(values, KNOT_QUANTILES))
    ]
    columns, knots = np.reshape(bends, (-1, 2)).T
    return {"bent_columns": columns.astype(np.int32), "knots": knots.astype(np.float32)}


def _with_bends(x: Array, bends: Weights) -> Array:
    """Each bend is the distance from its knot. With the column itself, these make a linear spline."""
    distances = x[:, bends["bent_columns"]] - bends["knots"]
    return np.hstack([x, BEND_SCALE * np.sqrt(distances**2 + ROUNDING)])


def _widened(shape: Shape) -> Shape:
    return replace(shape, width=USUAL_WIDENING * shape.width)


class _AdditiveTrainer(FoldByFoldTrainer):
    def __init__(self, problem: Problem, trainings: Sequence[Training]) -> None:
        self.bends = _bends_of(problem.x)
        self.configs = {training.id: training.config for training in trainings}
        super().__init__(
            _plain_family(problem.task.name),
            replace(problem, x=_with_bends(problem.x, self.bends)),
            [training._replace(configs=(_in_plain_terms(training.config),)) for training in trainings],
        )

    def results(self) -> list[TrialResult]:
        return [
            replace(result, config=self.configs[result.config.id], weights=self.bends | (result.weights or {}))
            for result in super().results()
        ]


class Additive(Family):
    name = "additive"
    outcomes = tuple(TASKS)
    hyperparameters = {"alpha": positive(25.0)}
    preset_share = 0.05
    usual_blend_share = 2.5

    def suits(self, shape: Shape) -> bool:
        return shape.rows * shape.width <= MOST_PRESET_CELLS

    def ladder(self, shape: Shape) -> Ladder:
        return [{"alpha": 25.0}, {"alpha": [6.0, 25.0, 100.0]}, {"alpha": [1.5, 6.0, 25.0, 100.0, 400.0]}]

    def pack_seconds(self, trainings: Sequence[Training], shape: Shape) -> float:
        return _plain_family(shape.outcome).pack_seconds(trainings, _widened(shape))

    def pack_key(self, config: Config) -> Hashable:
        return None

    def pack_size(self, config: Config, shape: Shape, *, on_gpu: bool = False) -> int:
        return _plain_family(shape.outcome).pack_size(config, _widened(shape))

    def prepare_worker(self) -> None:
        _PLAIN["linear"].prepare_worker()

    def trainer(self, problem: Problem, trainings: Sequence[Training], device: str, *, watched: bool) -> Trainer:
        return _AdditiveTrainer(problem, trainings)

    def predictor(self, config: Config, weights: Weights, shape: Shape, task: Task) -> PredictByFold:
        predict = _plain_family(task.name).predictor(config, weights, shape, task)
        return lambda x: predict(_with_bends(x, weights))
