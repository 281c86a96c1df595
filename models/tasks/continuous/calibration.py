"""Puts a blend's predictions on the outcome's own scale, and gives each a 90% prediction interval.

The interval comes from the out-of-fold residuals. It is wider where they are larger, as they are for long stays, and
it is lopsided if they are.
"""

from __future__ import annotations

import math
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from ....datasets.arrays import Array
from ..results import STANDARD_DEVIATIONS_IN_A_MARGIN

COVERAGE = 0.9
SHARE_AT_AN_END = 0.02
FEWEST_AT_AN_END = 8
SLOPE_PENALTY = 4.0  # How firmly the slope is held to 1. This matters only with a few dozen rows.
SLOPE_BOUNDS = (0.25, 4.0)
NARROWEST_SCALE = 0.3  # No patient's errors are taken to be smaller than this share of the usual error.
TREND_PENALTY = 20.0  # The errors are taken to grow with the prediction only as far as many rows show it.
TAILS_TRIED = np.linspace(0.1, 0, 201)


@dataclass(frozen=True)
class ContinuousCalibration:
    """Each row gets three numbers: the prediction, and the lower and upper ends of its interval."""

    intercept: float
    slope: float
    floor: float | None
    ceiling: float | None
    """No number is put beyond these two, which are the ends of the outcome's scale if it has any."""
    usual_error: float = 0.0
    error_trend: float = 0.0
    """The size of a patient's error is expected to be the usual one, plus this times the blend's output."""
    below: float = 0.0
    above: float = 0.0
    """The ends of the interval, in such expected errors from the prediction."""

    @property
    def threshold(self) -> None:
        return None

    def _bounded(self, values: Array) -> Array:
        return np.clip(values, self.floor, self.ceiling)

    def predictions(self, outputs: Array) -> Array:
        return self._bounded(self.intercept + self.slope * outputs)

    def expected_errors(self, outputs: Array) -> Array:
        errors: Array = np.maximum(self.usual_error + self.error_trend * outputs, NARROWEST_SCALE * self.usual_error)
        return errors

    def apply(self, p: Array) -> Array:
        outputs = p[:, :1].astype(float)
        return self._bounded(self.predictions(outputs) + self.expected_errors(outputs) * [0, self.below, self.above])

    def decide(self, p: Array) -> Array:
        return p[:, 0]

    def saved(self) -> dict[str, Any]:
        return asdict(self)


def mean_of_draws(p: Array) -> Array:
    """(rows, draws, 3) -> (rows, 3). The interval grows by how far the draws' predictions differ."""
    prediction, lower, upper = p.mean(1).T
    by_draws = STANDARD_DEVIATIONS_IN_A_MARGIN * p[:, :, 0].std(1)
    lower = np.maximum(prediction - np.hypot(prediction - lower, by_draws), p[:, :, 1].min(1))
    upper = np.minimum(prediction + np.hypot(upper - prediction, by_draws), p[:, :, 2].max(1))
    return np.column_stack([prediction, lower, upper])


def covers(y: Array, p: Array) -> Array:
    is_inside: Array = (p[:, 1] <= y) & (y <= p[:, 2])
    return is_inside


def with_interval(calibration: ContinuousCalibration, y: Array, outputs: Array) -> ContinuousCalibration:
    """The same predictions, with the narrowest interval that has equal tails and covers enough of these rows."""
    residuals = y - calibration.predictions(outputs)
    sizes = np.abs(residuals)
    centred = outputs - outputs.mean()
    trend = float(centred @ sizes / max((len(y) + TREND_PENALTY) * centred.var(), 1e-12))
    usual = float(max(sizes.mean() - trend * outputs.mean(), NARROWEST_SCALE * sizes.mean(), 1e-300))
    calibration = replace(calibration, usual_error=usual, error_trend=trend)

    # A new patient is one more among these rows, so a little over 90% of them must be covered. Where the floor
    # covers the whole lower tail, the upper one may be the larger for it.
    needed = min(len(y), math.ceil(COVERAGE * (len(y) + 1)))
    ends = np.quantile(residuals / calibration.expected_errors(outputs), [TAILS_TRIED, 1 - TAILS_TRIED])
    for below, above in ends.T.tolist():
        calibration = replace(calibration, below=min(below, 0.0), above=max(above, 0.0))
        if covers(y, calibration.apply(outputs[:, None])).sum() >= needed:
            break
    return calibration


def _ends_of_the_scale(y: Array) -> tuple[float | None, float | None]:
    """An end shows by the patients who are heaped up there. An outcome that was never negative ends at 0 at least."""
    floor, ceiling = (
        float(end) if (y == end).sum() >= max(FEWEST_AT_AN_END, SHARE_AT_AN_END * len(y)) else None
        for end in (y.min(), y.max())
    )
    return 0.0 if floor is None and y.min() >= 0 else floor, ceiling


def fit_calibration(y: Array, outputs: Array, spread: float, honest_share: float) -> ContinuousCalibration:
    """`outputs` are the blend's out-of-fold predictions, in units of the outcome's `spread`."""
    centred = outputs - outputs.mean()
    slope = (centred @ (y / spread - y.mean() / spread) + SLOPE_PENALTY) / (centred @ centred + SLOPE_PENALTY)
    slope = spread * float(np.clip(slope * honest_share, *SLOPE_BOUNDS))
    line = ContinuousCalibration(float(y.mean() - slope * outputs.mean()), slope, *_ends_of_the_scale(y))
    if honest_share == 1:
        return with_interval(line, y, outputs)
    # Only part of the seeming skill is real. The residuals are taken as if the rest had been noise.
    noise = np.random.default_rng(0).permutation(centred)
    honest = outputs.mean() + honest_share * centred + math.sqrt(1 - honest_share**2) * noise
    return with_interval(line, y, honest)
