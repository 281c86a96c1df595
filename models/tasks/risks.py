"""Judges predicted risks of one event: their calibration, and what acting on them would do.

Classes and the time to an event share this. They differ in the scale of the calibration, and in that censoring gives
the rows further weights.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...datasets.arrays import Array
from ...datasets.ranking import ratio
from .base import Metric
from .risk_regression import Link, RiskRegression, has_a_slope, straight_line

CALIBRATION_METRICS = (
    Metric("observed_risk", "Observed risk"),
    Metric("mean_risk", "Mean predicted risk"),
    Metric("observed_expected", "Observed over expected", highest=math.inf),
    Metric("calibration_intercept", "Calibration intercept", lowest=-math.inf, highest=math.inf),
    Metric("calibration_slope", "Calibration slope", lowest=-math.inf, highest=math.inf),
)


def _as_they_are(weights: Array) -> Array:
    return weights


@dataclass(frozen=True)
class Risks:
    event: Array
    risk: Array
    link: Link
    standing_for: Callable[[Array], Array] = _as_they_are
    """R weightings of the rows -> how many patients each row then stands for. One with no known outcome has 0."""

    @functools.cached_property
    def weights(self) -> Array:
        """Those (1, rows) of the rows as they are."""
        return self.standing_for(np.ones((1, len(self.risk))))

    @property
    def observed(self) -> float:
        return float(ratio(self.weights @ self.event, self.weights.sum(1), np.nan)[0])

    @property
    def has_a_slope(self) -> bool:
        is_known = self.weights[0] > 0
        return has_a_slope(self.event[is_known], self.risk[is_known])

    @functools.cached_property
    def _line(self) -> RiskRegression | None:
        design = straight_line(self.link.of(self.risk))
        return RiskRegression(self.event, design, self.link, self.weights) if self.has_a_slope else None

    @functools.cached_property
    def _level(self) -> RiskRegression | None:
        """The same line with its slope held at 1."""
        if not 0 < self.observed < 1:
            return None
        ones = np.ones((len(self.risk), 1))
        return RiskRegression(self.event, ones, self.link, self.weights, offset=self.link.of(self.risk))

    def calibration_scores(self, weights: Array, standing_for: Array) -> dict[str, Array]:
        """The `CALIBRATION_METRICS` (R,) under R weightings, for which the rows are `standing_for` so many."""
        observed = ratio(standing_for @ self.event, standing_for.sum(1), np.nan)
        expected = weights @ self.risk / weights.sum(1)
        has_both = (standing_for @ self.event > 0) & (standing_for @ ~self.event > 0)
        intercepts = self._level.terms_under(standing_for)[:, 0] if self._level else np.nan
        slopes = self._line.terms_under(standing_for)[:, 1] if self._line else np.nan
        return {
            "observed_risk": observed,
            "mean_risk": expected,
            "observed_expected": ratio(observed, expected, np.nan),
            "calibration_intercept": np.where(has_both, intercepts, np.nan),
            "calibration_slope": np.where(has_both, slopes, np.nan),
        }

    def at_thresholds(self, thresholds: Array, weights: Array) -> dict[str, Array]:
        """What follows (R, thresholds) from calling positive each patient whose risk reaches a threshold."""
        standing_for = self.standing_for(weights)
        is_called = self.risk[:, None] >= thresholds
        true_positives = (standing_for * self.event) @ is_called
        false_positives = (standing_for * ~self.event) @ is_called
        false_negatives = (standing_for * self.event) @ ~is_called
        true_negatives = (standing_for * ~self.event) @ ~is_called
        return {
            "called": weights @ is_called / weights.sum(1, keepdims=True),
            "sensitivity": ratio(true_positives, true_positives + false_negatives, np.nan),
            "specificity": ratio(true_negatives, true_negatives + false_positives, np.nan),
            "positive_value": ratio(true_positives, true_positives + false_positives, np.nan),
            "negative_value": ratio(true_negatives, true_negatives + false_negatives, np.nan),
        }
