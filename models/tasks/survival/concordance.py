"""Harrell's and Uno's concordance: how often, of two patients, the one with the earlier event had the higher risk.

A patient with the event is compared with everybody who was followed further. After Wolbers, they are also compared
with everybody who had a competing event before, and so could never have this one.
"""

from __future__ import annotations

import numpy as np

from ....datasets.arrays import Array
from ....datasets.incidence import CENSORED, COMPETING, EVENT
from ....datasets.ranking import ratio


def _running_totals(weights: Array) -> Array:
    totals = np.zeros((len(weights) + 1, weights.shape[1]))
    np.cumsum(weights, axis=0, out=totals[1:])
    return totals


class _Rivals:
    """Each case's rivals are the first so many of some rows. This weighs those of them that have a lower risk.

    Pair by pair that would take rows squared. Instead, each case's stretch of rows is cut into blocks whose sizes are
    powers of two, and the blocks of one size are sorted by risk once for all cases.
    """

    def __init__(self, rows: Array, counts: Array, ranks: Array, case_ranks: Array) -> None:
        """`ranks` are those of every row's risk. Each case has one of `counts`, and one of `case_ranks`."""
        self.rows = rows
        self.counts = counts
        self.levels = []
        span = int(ranks.max()) + 1
        for level in range(len(rows).bit_length()):
            keys = (np.arange(len(rows)) >> level) * span + ranks[rows]
            order = np.argsort(keys, kind="stable")
            cases = np.flatnonzero((counts >> level) & 1)
            block = (counts[cases] >> level) - 1
            ties = [np.searchsorted(keys[order], block * span + case_ranks[cases], side) for side in ("left", "right")]
            self.levels.append((rows[order], cases, block << level, *ties))

    def weigh(self, weights: Array) -> Array:
        """`weights` (rows, R) -> (2, cases, R): the rivals with a lower risk, a tie counting half, and all rivals."""
        lower = np.zeros((len(self.counts), weights.shape[1]))
        for rows, cases, start, first_tie, past_the_ties in self.levels:
            totals = _running_totals(weights[rows])
            lower[cases] += (totals[first_tie] + totals[past_the_ties]) / 2 - totals[start]
        return np.stack([lower, _running_totals(weights[self.rows])[self.counts]])


def _share_in_order(pairs: Array) -> Array:
    in_order, compared = pairs.sum(1)
    return ratio(in_order, compared, np.nan)


class Concordance:
    def __init__(self, y: Array, risk: Array) -> None:
        times, endings = y.T
        ranks = np.unique(risk, return_inverse=True)[1]
        self.cases = np.flatnonzero(endings == EVENT)

        # A patient who was censored at the very time of an event was followed further.
        lateness = 2 * np.unique(times, return_inverse=True)[1] + (endings == CENSORED)
        latest_first = np.argsort(-lateness, kind="stable")
        counts = np.searchsorted(-lateness[latest_first], -lateness[self.cases], side="left")
        self.followed_further = _Rivals(latest_first, counts, ranks, ranks[self.cases])

        competed = latest_first[endings[latest_first] == COMPETING][::-1]
        counts = np.searchsorted(times[competed], times[self.cases], side="right")
        self.competed_before = _Rivals(competed, counts, ranks, ranks[self.cases])

    def scores(self, weights: Array, followed: Array) -> tuple[Array, Array]:
        """Harrell's and Uno's (R,). `followed` is each row's chance of still being followed, and both are (R, rows)."""
        by_row = np.ascontiguousarray(weights.T)
        inverse = ratio(np.ones(1), followed.T)
        further = self.followed_further.weigh(by_row)
        harrell = by_row[self.cases] * (further + self.competed_before.weigh(by_row))
        uno = (by_row * inverse)[self.cases] * (
            further * inverse[self.cases] + self.competed_before.weigh(by_row * inverse)
        )
        return _share_in_order(harrell), _share_in_order(uno)
