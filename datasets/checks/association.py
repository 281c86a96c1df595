"""How much one column says about the outcome.

A column is cut into a few levels, and each level's rows are counted with and without the event. Its strength is the
share of the outcome's entropy that those levels explain, less what chance would.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..arrays import Array
from ..ranking import ranking_scores

MOST_LEVELS = 20  # A category with more is judged by its levels' rates, as small levels foretell anything.
MOST_VALUES = 10  # A number with more is cut at its deciles.
TIED_SHARE = 0.05  # A value that so many rows have, such as the zero of a count, gets a level of its own.
FEWEST_EVENTS = 5
FALSE_ALARMS = 0.05  # The chance that any column of a table without signal is found to be beyond chance.


@dataclass(frozen=True)
class Association:
    """One column against the one class that it says most about."""

    name: str
    counts: Array
    """(levels, 2): the other rows, and the class's rows. The first level is that of the empty cells."""
    label: str

    @functools.cached_property
    def _g_test(self) -> tuple[float, float, int]:
        """The G statistic, its largest possible value, and its degrees of freedom."""
        counts = self.counts[self.counts.sum(1) > 0]
        totals = counts.sum(0)
        expected = np.outer(counts.sum(1), totals) / totals.sum()
        statistic = 2 * (counts * np.log(np.maximum(counts, 1) / expected)).sum()
        largest = -2 * (totals * np.log(totals / totals.sum())).sum()
        return float(statistic), float(largest), len(counts) - 1

    @property
    def information(self) -> float:
        statistic, _, freedom = self._g_test
        return max(0.0, statistic - freedom)

    @property
    def strength(self) -> float:
        return self.information / self._g_test[1]

    def is_beyond_chance(self, tests: int) -> bool:
        """By Laurent and Massart's bound on the chi-squared tail, which is cautious where levels are small."""
        statistic, _, freedom = self._g_test
        tail = math.log(tests / FALSE_ALARMS)
        return statistic > freedom + 2 * math.sqrt(freedom * tail) + 2 * tail

    @functools.cached_property
    def auc(self) -> float:
        """The AUC of giving each row the event rate of its level as its risk."""
        rates = self.counts[:, 1] / np.maximum(self.counts.sum(1), 1)
        is_event = np.tile([False, True], len(rates))
        return float(ranking_scores(is_event, np.repeat(rates, 2), self.counts.reshape(1, -1))[0][0])

    @property
    def values(self) -> Array:
        """The counts of the levels that occur, without that of the empty cells."""
        values: Array = self.counts[1:][self.counts[1:].sum(1) > 0]
        return values

    def of_being_empty(self) -> Association:
        return Association(self.name, np.stack([self.counts[0], self.counts[1:].sum(0)]), self.label)


def log_chance_of_none(drawn: int, events: int, rows: int) -> float:
    """The log of the chance that so many rows, drawn at random, hold none of the events."""
    without_events = math.lgamma(rows - events + 1) - math.lgamma(rows - events - drawn + 1)
    from_all_rows = math.lgamma(rows + 1) - math.lgamma(rows - drawn + 1)
    return without_events - from_all_rows


def _levels(cells: pd.Series) -> Array:
    """0 for an empty cell. Otherwise it counts the category, the value if there are few, or the decile."""
    if isinstance(cells.dtype, pd.CategoricalDtype) or cells.nunique() <= MOST_VALUES:
        codes: Array = pd.factorize(cells)[0] + 1
        return codes
    values = cells.to_numpy(float)
    edges = np.unique(np.nanquantile(values, np.linspace(0.1, 0.9, 9)))
    tied = edges[(values[:, None] == edges).mean(0) > TIED_SHARE]
    level = np.searchsorted(edges, values) + np.searchsorted(tied, values, side="right")
    levels: Array = np.where(np.isnan(values), 0, level + 1)
    return levels


def _rates_in_the_other_half(cells: pd.Series, event: Array) -> pd.Series:
    """For each row, the event rate of its level in the half of the rows that it is not in."""
    codes = cells.cat.codes.to_numpy() + 1
    rates = np.empty(len(cells))
    half = np.random.default_rng(0).permutation(len(cells)) % 2 == 0
    for rows in (half, ~half):
        events = np.bincount(codes[~rows], event[~rows], codes.max() + 1)
        sizes = np.bincount(codes[~rows], minlength=codes.max() + 1)
        rates[rows] = ((events + event.mean()) / (sizes + 1))[codes[rows]]
    return pd.Series(rates).where(codes > 0)


def associations(frame: pd.DataFrame, strata: Array, names: Sequence[str]) -> list[Association]:
    """One for each column, the strongest first. `names` are those of the strata."""
    sizes = np.bincount(strata, minlength=len(names))
    candidates = [1] if len(names) == 2 else range(len(names))
    events = {stratum: strata == stratum for stratum in candidates if FEWEST_EVENTS <= sizes[stratum] < len(strata)}
    if not events:
        return []
    strongest = []
    for column, cells in frame.items():
        has_many_levels = isinstance(cells.dtype, pd.CategoricalDtype) and cells.nunique() > MOST_LEVELS
        shared_levels = None if has_many_levels else _levels(cells)
        by_stratum = []
        for stratum, event in events.items():
            levels = _levels(_rates_in_the_other_half(cells, event)) if shared_levels is None else shared_levels
            counts = np.bincount(2 * levels + event, minlength=2 * levels.max() + 2).reshape(-1, 2)
            by_stratum.append(Association(column, counts, names[stratum]))
        strongest.append(max(by_stratum, key=lambda association: association.information))
    return sorted(strongest, key=lambda association: -association.strength)
