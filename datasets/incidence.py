"""The risk of an event by a given time, when some patients were not followed that long.

Everywhere, `y` is (rows, 2): how long each patient was followed, and how that ended. Functions that take `weights`
(R, rows) work under R weightings of the rows at once, so that a bootstrap is a few passes over arrays.
"""

from __future__ import annotations

import numpy as np

from .arrays import Array
from .ranking import ratio

# How a follow-up can end.
CENSORED = 0
EVENT = 1
COMPETING = 2


def followed_through(y: Array, horizon: float) -> Array:
    """Which patients are known to have had no event of any kind by the horizon."""
    times, endings = y.T
    through: Array = (times > horizon) | ((times == horizon) & (endings == CENSORED))
    return through


def cut_at(y: Array, horizon: float) -> Array:
    """The outcome as it stood at the horizon. Whoever was followed further is censored there."""
    return np.where(followed_through(y, horizon)[:, None], [horizon, CENSORED], y)


class Censoring:
    """The Kaplan-Meier curve of being followed. Where an event and a censoring tie, the event comes first."""

    def __init__(self, y: Array) -> None:
        self.order = np.argsort(y[:, 0], kind="stable")
        self.is_censored = y[self.order, 1] == CENSORED
        self.times, self.first_of_each_time = np.unique(y[self.order, 0], return_index=True)
        self.time_of_row = np.searchsorted(self.times, y[:, 0])

    def chance_of_being_followed(self, weights: Array) -> Array:
        """For each row (R, rows), the chance that a patient is still followed just before that row's time."""
        in_order = weights.take(self.order, axis=1)
        leaving = np.add.reduceat(in_order, self.first_of_each_time, axis=1)
        censored = np.add.reduceat(in_order * self.is_censored, self.first_of_each_time, axis=1)
        followed_further = leaving.sum(1, keepdims=True) - leaving.cumsum(1)
        staying = ratio(followed_further, followed_further + censored, undefined=1.0)
        before = np.ones_like(staying)
        np.cumprod(staying[:, :-1], axis=1, out=before[:, 1:])
        return before.take(self.time_of_row, axis=1)


def cumulative_incidence(y: Array, times: Array, weights: Array | None = None, ending: int = EVENT) -> Array:
    """The Aalen-Johansen risk (R, times) of this ending. With no competing event, it is 1 less Kaplan-Meier.

    It is NaN at a time that nobody was followed to, unless everybody's follow-up had ended in an event by then.
    """
    weights = np.ones((1, len(y))) if weights is None else weights
    # Each patient whose ending was seen stands for those like them who were censored before it.
    standing_for = ratio(weights, Censoring(y).chance_of_being_followed(weights))
    ended_by = y[:, :1] <= times
    total = weights.sum(1, keepdims=True)
    risk = ratio(standing_for @ (ended_by & (y[:, 1:] == ending)), total, np.nan)
    all_have_ended = np.isclose(standing_for @ (y[:, 1:] != CENSORED), total)
    return np.where(all_have_ended | (weights @ (y[:, :1] >= times) > 0), risk, np.nan)


def risk_by(y: Array, horizon: float, ending: int = EVENT) -> float:
    return float(cumulative_incidence(y, np.array([horizon]), ending=ending)[0, 0])
