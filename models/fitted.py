"""The one path from an encoded matrix to a prediction."""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from ..datasets.arrays import Array
from .families.base import Family
from .problem import Shape
from .tasks.base import Calibration, Task
from .trials import Config, Weights

ROWS_AT_ONCE = 4096  # So many stay in the cache while every tree reads them.
FEWEST_ROWS_FOR_THREADS = 1000


class FoldModels:
    """One configuration as it was trained: a model for each fold, which predict as their mean."""

    def __init__(self, family: Family, config: Config, weights: Weights, shape: Shape, task: Task) -> None:
        self.family = family
        self.config = config
        self.weights = weights
        self.predict_by_fold = family.predictor(config, weights, shape, task)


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

    @property
    def shares(self) -> list[float]:
        return [component.share for component in self.components]

    def by_component(self, x: Array, *, threads: int = 1) -> list[Array]:
        """Each is (folds, rows, outputs). Trees and networks both release the interpreter, so threads help."""
        parts = [x[start : start + ROWS_AT_ONCE] for start in range(0, max(1, len(x)), ROWS_AT_ONCE)]
        work = [functools.partial(each.models.predict_by_fold, part) for each in self.components for part in parts]
        if threads == 1 or len(x) < FEWEST_ROWS_FOR_THREADS:
            done = [predict() for predict in work]
        else:
            with ThreadPoolExecutor(threads) as pool:
                done = list(pool.map(operator.call, work))
        return [np.concatenate(own, axis=1) for own in itertools.batched(done, len(parts), strict=True)]

    def blend(self, x: Array, *, threads: int = 1) -> Array:
        """The predictions before they are calibrated."""
        return weighted_mean([each.mean(0) for each in self.by_component(x, threads=threads)], self.shares)

    def predict(self, x: Array, *, threads: int = 1) -> Array:
        """(rows, width) -> (rows, outputs)"""
        return self.calibration.apply(self.blend(x, threads=threads))
