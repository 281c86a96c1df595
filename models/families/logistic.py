"""Logistic regression with an L2 penalty."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...datasets.arrays import Array
from ..problem import Shape
from ..tasks.base import Task
from ..tasks.classes.calibration import softmax
from ..trials import Config, Training, Weights
from .base import Ladder, PredictByFold
from .by_fold import FoldByFoldFamily
from .hyperparameters import positive

# Fitted to timings: what any fit costs, and what each cell of the matrix adds.
FIT_SECONDS = 0.004
CELL_SECONDS = 4e-8


def logit_count(shape: Shape) -> int:
    """scikit-learn fits one logit for two classes, and otherwise one a class."""
    return 1 if shape.outputs == 2 else shape.outputs


def probabilities_of(logits: Array) -> Array:
    """scikit-learn's logits (..., logits) -> probabilities (..., classes)."""
    if logits.shape[-1] == 1:
        logits = np.concatenate([np.zeros_like(logits), logits], axis=-1)
    return softmax(logits)


class Logistic(FoldByFoldFamily):
    name = "logistic"
    hyperparameters = {"c": positive(0.1)}
    preset_share = 0.05
    usual_blend_share = 0.5

    def ladder(self, shape: Shape) -> Ladder:
        return [
            {"c": 0.1},
            {"c": [0.02, 0.1, 0.5]},
            {"c": [0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0]},
        ]

    def fold_seconds(self, config: Config, shape: Shape) -> float:
        return FIT_SECONDS + CELL_SECONDS * shape.training_rows * shape.width * math.sqrt(logit_count(shape))

    def estimator(self, training: Training, task: Task, rows: int, seed: int) -> Any:
        from sklearn.linear_model import LogisticRegression

        return LogisticRegression(alpha=1 / training.config.params["c"], max_iter=200)

    def weights_of(self, estimators: Sequence[Any]) -> Weights:
        return {
            "weight": np.stack([estimator.coef_ for estimator in estimators]),  # (folds, logits, width)
            "bias": np.stack([estimator.intercept_ for estimator in estimators]),  # (folds, logits)
        }

    def predictor(self, config: Config, weights: Weights, shape: Shape, task: Task) -> PredictByFold:
        matrices = weights["weight"].mT
        biases = weights["bias"][:, None]
        return lambda x: probabilities_of(x @ matrices + biases)
