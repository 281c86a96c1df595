"""Lets any regressor predict hazards, by turning follow-up into rates.

The intervals are joined into an early and a late period. A patient has a row for each period that they entered, with
the period as one more column. The row's outcome is the events seen over the events expected at the usual rates, and it
weighs as much as those expected. A weighted mean of such rows is a hazard ratio, whatever the censoring. Each cause
has a regressor of its own.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ....datasets.arrays import Array
from ..base import Lesson
from .hazards import Intervals, hazards_from_rates

PERIODS = 2  # One period predicts worse, as effects change over time. Three are no better, and cost more.
PRIOR_SHARE = 0.02  # Every ratio is drawn this far toward 1, so that no group of rows has a rate of 0.
SMALLEST_RATIO = 1e-3


def _period_of_each(intervals: Intervals) -> Array:
    count = len(intervals.edges)
    return np.arange(count) * min(PERIODS, count) // count


def rows_by_period(x: Array, intervals: Intervals) -> Array:
    """(rows, width) -> (periods * rows, width + 1), with all rows of the first period first."""
    periods = np.unique(_period_of_each(intervals))
    rows = np.empty((len(periods), len(x), x.shape[1] + 1), np.float32)
    rows[:, :, :-1] = x
    rows[:, :, -1] = periods[:, None]
    return rows.reshape(-1, rows.shape[2])


def rate_lessons(x: Array, y: Array, intervals: Intervals) -> list[Lesson]:
    table = intervals.life_table(y)
    in_period = np.eye(_period_of_each(intervals).max() + 1)[_period_of_each(intervals)]  # (K, periods)
    entered = (table.exposure @ in_period).T.ravel() > 0
    rows = rows_by_period(x, intervals)[entered]
    lessons = []
    for cause, usual_rates in enumerate(intervals.usual_rates):
        seen = (table.events[:, cause] @ in_period).T.ravel()[entered]
        expected = ((table.exposure * usual_rates) @ in_period).T.ravel()[entered]
        lessons.append(Lesson(rows, (1 - PRIOR_SHARE) * seen / expected + PRIOR_SHARE, expected))
    return lessons


def hazards_from_ratios(ratios: Sequence[Array], intervals: Intervals) -> Array:
    """For each cause, its regressor's answers to `rows_by_period` -> hazards (rows, C * K)."""
    periods = _period_of_each(intervals)
    by_period = np.stack(ratios).reshape(intervals.causes, periods.max() + 1, -1).transpose(2, 0, 1)
    rates = np.maximum(by_period, SMALLEST_RATIO)[:, :, periods] * intervals.usual_rates
    return hazards_from_rates(rates).reshape(len(rates), -1)
