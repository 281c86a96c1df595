"""Scores of predicted numbers, for R weightings of the rows at once. The tests hold them to scikit-learn's."""

from __future__ import annotations

import numpy as np

from ....datasets.arrays import Array
from ....datasets.ranking import ratio
from .calibration import covers

ROUNDING = 1e-12  # A variance below this share of the mean square is only rounding.


def _mean(values: Array, weights: Array) -> Array:
    mean: Array = weights @ values / weights.sum(1)
    return mean


def _covariance(one: Array, other: Array, weights: Array) -> Array:
    one = one - one[0]  # Large numbers that differ little would lose their digits.
    other = other - other[0]
    mean_product = _mean(one * other, weights)
    covariance = mean_product - _mean(one, weights) * _mean(other, weights)
    beyond_rounding: Array = np.where(np.abs(covariance) > ROUNDING * np.abs(mean_product), covariance, 0.0)
    return beyond_rounding


def error_scores(y: Array, predicted: Array, weights: Array) -> dict[str, Array]:
    squared_error = _mean((y - predicted) ** 2, weights)
    return {
        "r2": 1 - ratio(squared_error, _covariance(y, y, weights), np.nan),
        "rmse": np.sqrt(squared_error),
        "mae": _mean(np.abs(y - predicted), weights),
    }


def all_scores(y: Array, p: Array, weights: Array) -> dict[str, Array]:
    """Every score (R,) of `p` (rows, 3), which has each prediction and the two ends of its interval."""
    predicted, lower, upper = p.T
    slope = ratio(_covariance(y, predicted, weights), _covariance(predicted, predicted, weights), np.nan)
    return error_scores(y, predicted, weights) | {
        "mean_residual": _mean(y - predicted, weights),
        "calibration_slope": slope,
        "coverage": _mean(covers(y, p), weights),
        "interval_width": _mean(upper - lower, weights),
    }
