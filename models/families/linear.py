"""Linear regression with an L2 penalty, which is the reference for a continuous outcome."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..problem import Shape
from ..tasks.base import Task
from ..trials import Config, Training, Weights
from .base import Ladder, PredictByFold
from .by_fold import FoldByFoldFamily
from .hyperparameters import positive

# Fitted to timings: what any fit costs, and what each cell of the matrix adds.
FIT_SECONDS = 0.002
CELL_SECONDS = 1e-8

PENALTY_LADDER: Ladder = [
    {"alpha": 10.0},
    {"alpha": [1.0, 10.0, 100.0]},
    {"alpha": [0.3, 1.0, 3.0, 10.0, 30.0, 100.0, 300.0, 1000.0]},
]


class Linear(FoldByFoldFamily):
    name = "linear"
    outcomes = ("continuous",)
    hyperparameters = {"alpha": positive(10.0)}
    preset_share = 0.05
    usual_blend_share = 1.5

    def ladder(self, shape: Shape) -> Ladder:
        return PENALTY_LADDER

    def fold_seconds(self, config: Config, shape: Shape) -> float:
        return FIT_SECONDS + CELL_SECONDS * shape.training_rows * shape.width

    def estimator(self, training: Training, task: Task, rows: int, seed: int) -> Any:
        from sklearn.linear_model import Ridge

        return Ridge(training.config.params["alpha"])

    def weights_of(self, estimators: Sequence[Any]) -> Weights:
        return {
            "weight": np.stack([estimator.coef_ for estimator in estimators]),  # (folds, width)
            "bias": np.array([estimator.intercept_ for estimator in estimators]),  # (folds,)
        }

    def predictor(self, config: Config, weights: Weights, shape: Shape, task: Task) -> PredictByFold:
        matrices = weights["weight"][:, :, None]
        biases = weights["bias"][:, None, None]
        return lambda x: x @ matrices + biases
