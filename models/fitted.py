"""The one path from an encoded matrix to a prediction. Held-out scores and `predict` both go through it."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from ..datasets.arrays import Array
from .families.base import Family
from .problem import Shape
from .tasks.base import Calibration, Task
from .trials import Config, Weights


class FoldModels:
    """One configuration as it was trained: a model for each fold, which predict as their mean."""

    def __init__(self, family: Family, config: Config, weights: Weights, shape: Shape, task: Task) -> None:
        self.family = family
        self.config = config
        self.weights = weights
        self.predict_by_fold = family.predictor(config, weights, shape, task)

    def predict(self, x: Array) -> Array:
        """(rows, width) -> (rows, outputs)"""
        mean: Array = self.predict_by_fold(x).mean(0)
        return mean


@dataclass(frozen=True)
class Component:
    """One configuration in a blend."""

    models: FoldModels
    share: float


def weighted_mean(predictions: Sequence[Array], shares: Sequence[float]) -> Array:
    return sum((share * each for share, each in zip(shares, predictions)), np.zeros(()))


@dataclass(frozen=True)
class FittedModel:
    """A weighted mean of its components' predictions, calibrated."""

    task: Task
    shape: Shape
    components: list[Component]
    calibration: Calibration

    def predict(self, x: Array, *, threads: int = 1) -> Array:
        """(rows, width) -> (rows, outputs). Trees and networks both release the interpreter, so threads help."""

        def predict_one(component: Component) -> Array:
            return component.models.predict(x)

        if threads == 1:
            predictions = [predict_one(component) for component in self.components]
        else:
            with ThreadPoolExecutor(threads) as pool:
                predictions = list(pool.map(predict_one, self.components))
        shares = [component.share for component in self.components]
        return self.calibration.apply(weighted_mean(predictions, shares))
