"""Cox's proportional hazards with an L2 penalty, which is the reference for a time to an event.

With competing events, each cause has a model of its own, in which the other cause counts as censoring.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...datasets.arrays import Array
from ...datasets.ranking import ratio
from ..problem import Shape
from ..tasks.base import Task
from ..tasks.survival.hazards import PRIOR_EVENTS, Intervals, hazards_from_rates
from ..tasks.survival.task import Survival
from ..trials import Config, Training, Weights
from .base import Ladder, PredictByFold
from .by_fold import FoldByFoldFamily
from .hyperparameters import positive
from .linear import PENALTY_LADDER

LARGEST_LOG_RATIO = 30  # A wild value of a new patient must not overflow.

# Fitted to timings: what any fit costs, and what each row and each cell add.
FIT_SECONDS = 0.003
ROW_SECONDS = 1.5e-6
CELL_SECONDS = 3e-8


def _hazard_ratios(log_ratios: Array) -> Array:
    ratios: Array = np.exp(np.clip(log_ratios, -LARGEST_LOG_RATIO, LARGEST_LOG_RATIO))
    return ratios


def cox_coefficients(x: Array, times: Array, had_it: Array, penalty: float) -> Array:
    """Maximise the partial likelihood, with Breslow's rule for ties, less half the penalty times each square."""
    from scipy.optimize import minimize

    x = x.astype(float)
    time_of_row = np.unique(times, return_inverse=True)[1]
    events_by_time = np.bincount(time_of_row, had_it)
    events = max(1, int(had_it.sum()))

    def loss_and_gradient(coefficients: Array) -> tuple[float, Array]:
        log_ratios = x @ coefficients
        ratios = _hazard_ratios(log_ratios)
        at_risk = np.cumsum(np.bincount(time_of_row, ratios)[::-1])[::-1]
        expected = ratios * np.cumsum(events_by_time / at_risk)[time_of_row]
        loss = events_by_time @ np.log(at_risk) - log_ratios @ had_it + penalty * (coefficients @ coefficients) / 2
        return loss / events, ((expected - had_it) @ x + penalty * coefficients) / events

    coefficients: Array = minimize(loss_and_gradient, np.zeros(x.shape[1]), jac=True, method="L-BFGS-B").x
    return coefficients


@dataclass
class _CoxModels:
    """One fold's models of all causes."""

    intervals: Intervals
    penalty: float

    def fit(self, x: Array, y: Array) -> _CoxModels:
        causes = range(1, self.intervals.causes + 1)
        self.weight = np.stack([cox_coefficients(x, y[:, 0], y[:, 1] == cause, self.penalty) for cause in causes], 1)
        table = self.intervals.life_table(y)
        exposure = _hazard_ratios(x @ self.weight).T @ table.exposure
        self.rates = ratio(table.events.sum(0) + PRIOR_EVENTS, exposure + PRIOR_EVENTS)  # (C, K)
        return self


def _hazards(x: Array, weight: Array, rates: Array) -> Array:
    hazards = hazards_from_rates(_hazard_ratios(x @ weight)[:, :, None] * rates)
    return hazards.reshape(len(x), -1)


class Cox(FoldByFoldFamily):
    name = "cox"
    outcomes = ("survival",)
    hyperparameters = {"alpha": positive(10.0)}
    preset_share = 0.05
    usual_blend_share = 1.5

    def ladder(self, shape: Shape) -> Ladder:
        return PENALTY_LADDER

    def fold_seconds(self, config: Config, shape: Shape) -> float:
        return shape.estimators * (FIT_SECONDS + shape.training_rows * (ROW_SECONDS + CELL_SECONDS * shape.width))

    def estimator(self, training: Training, task: Task, rows: int, seed: int) -> Any:
        assert isinstance(task, Survival)
        return _CoxModels(task.intervals, training.config.params["alpha"])

    def fit_fold(self, training: Training, task: Task, x: Array, y: Array, seed: int) -> list[Any]:
        """It learns from the times themselves, and needs none of the task's lessons."""
        return [self.estimator(training, task, len(x), seed).fit(x, y)]

    def predict_fold(self, estimators: Sequence[Any], task: Task, x: Array) -> Array:
        return _hazards(x, estimators[0].weight, estimators[0].rates)

    def weights_of(self, estimators: Sequence[Any]) -> Weights:
        return {
            "weight": np.stack([estimator.weight for estimator in estimators]),  # (folds, width, C)
            "rates": np.stack([estimator.rates for estimator in estimators]),  # (folds, C, K)
        }

    def predictor(self, config: Config, weights: Weights, shape: Shape, task: Task) -> PredictByFold:
        return lambda x: np.stack([_hazards(x, *fold) for fold in zip(weights["weight"], weights["rates"])])
