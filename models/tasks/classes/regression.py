"""Logistic regression, as the equation that a report prints. Each class but the first has a sum: its log odds."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ....datasets.arrays import Array
from ..results import Predictions
from .calibration import softmax


@dataclass(frozen=True)
class ClassRegression:
    classes: list[str]

    @property
    def sum_names(self) -> list[str]:
        return self.classes[1:]

    def targets(self, y: Array) -> Array:
        return np.eye(len(self.classes))[y]

    def fit(self, design: Array, y: Array, penalty: float) -> tuple[Array, Array]:
        from sklearn.linear_model import LogisticRegression

        fitted = LogisticRegression(alpha=penalty, max_iter=500).fit(design, y)
        terms = np.vstack([fitted.intercept_, fitted.coef_.T])
        if len(self.classes) > 2:
            terms = terms[:, 1:] - terms[:, :1]
        return terms[0], terms[1:]

    def results(self, sums: Array) -> Array:
        return softmax(np.column_stack([np.zeros(len(sums)), sums]))[:, 1:]

    def predictions(self, y: Array, results: Array) -> Predictions:
        p = np.column_stack([1 - results.sum(1), results])
        return Predictions(y, p, p.argmax(1))
