"""The equation that a report prints for a time to an event: the risk by a horizon is 1 - exp(-exp(sum)).

The horizons share their coefficients, and each has its own constant. That is the form of a Cox model or, with
competing events, of Fine and Gray's. It is fitted as a binomial regression of having had the event by each of several
times, weighted for censoring, which serves both.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ....datasets.arrays import Array
from ....datasets.wording import plain_number
from ..results import Predictions
from ..risk_regression import LOG_HAZARD
from .scores import known_outcomes

LOG_HAZARD_BOUNDS = (-30, 4)


@dataclass(frozen=True)
class SurvivalRegression:
    horizons: list[float]
    edges: list[float]
    """Those of the task's intervals. Every horizon is among them."""

    @property
    def sum_names(self) -> list[str]:
        return [plain_number(horizon) for horizon in self.horizons]

    def _known(self, y: Array) -> tuple[Array, Array]:
        """Both (rows, times): who had the event by each edge up to the last horizon, and the weights."""
        events, weights = zip(*(known_outcomes(y, edge) for edge in self.edges if edge <= max(self.horizons)))
        return np.column_stack(events), np.column_stack(weights)

    def targets(self, y: Array) -> Array:
        events, weights = self._known(y)
        weighted: Array = events * weights
        return weighted

    def fit(self, design: Array, y: Array, penalty: float) -> tuple[Array, Array]:
        from scipy.optimize import minimize

        events, weights = self._known(y)
        times = events.shape[1]
        weights = weights / times

        def loss_and_gradient(terms: Array) -> tuple[float, Array]:
            constants, coefficients = terms[:times], terms[times:]
            hazards = np.exp(np.clip(constants + (design @ coefficients)[:, None], *LOG_HAZARD_BOUNDS))
            losses = np.where(events, -np.log(-np.expm1(-hazards)), hazards)
            slopes = weights * np.where(events, -hazards / np.expm1(hazards), hazards)
            loss = (weights * losses).sum() + penalty * (coefficients @ coefficients) / 2
            gradient = np.append(slopes.sum(0), slopes.sum(1) @ design + penalty * coefficients)
            return loss / len(y), gradient / len(y)

        start = np.append(LOG_HAZARD.of((events * weights * times).mean(0)), np.zeros(design.shape[1]))
        terms = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", tol=1e-10).x
        constants = np.maximum.accumulate(terms[:times])  # A risk cannot fall with time.
        return constants[[self.edges.index(horizon) for horizon in self.horizons]], terms[times:, None]

    def results(self, sums: Array) -> Array:
        return LOG_HAZARD.risk(sums)

    def predictions(self, y: Array, results: Array) -> Predictions:
        return Predictions(y, results, results[:, 0])
