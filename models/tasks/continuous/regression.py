"""Linear regression, as the equation that a report prints. Its one sum is the prediction."""

from __future__ import annotations

import numpy as np

from ....datasets.arrays import Array
from ..results import Predictions


class ContinuousRegression:
    @property
    def sum_names(self) -> list[str]:
        return ["prediction"]

    def targets(self, y: Array) -> Array:
        return y[:, None]

    def fit(self, design: Array, y: Array, penalty: float) -> tuple[Array, Array]:
        curvature = design.T @ design + penalty * np.eye(design.shape[1])
        return y.mean(keepdims=True), np.linalg.solve(curvature, design.T @ (y - y.mean()))[:, None]

    def results(self, sums: Array) -> Array:
        return sums

    def predictions(self, y: Array, results: Array) -> Predictions:
        """The equation has no prediction interval, so both ends are the prediction."""
        return Predictions(y, np.tile(results, 3), results[:, 0])
