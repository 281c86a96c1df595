"""Whether rows that share one value also share others, beyond chance. That is how one patient's rows show.

Each comparison is made on pairs of rows within a group, and again on pairs from neighbouring groups. The second is
the control. A column that merely follows the first, as an age band follows age, agrees in both.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..arrays import Array

EMPTY = -1
MOST_PAIRS = 2000  # More would cost time, and make no verdict surer.
MOST_COLUMNS = 200
ROWS_SEARCHED = 20_000
# Evidence is the logarithm of a likelihood ratio. Among some thousands of comparisons, chance reaches this much in
# about one table of a thousand.
ENOUGH_EVIDENCE = 14.0
SMALL_GROUPS = 10  # Groups of more rows than this, on average, are as likely to be doctors or hospitals.
CONSTANT_SHARE = 0.9  # A trait may differ in a few pairs, through a birthday or a slip.


class Pairs(NamedTuple):
    """The positions of the two rows of each pair."""

    first: Array
    second: Array

    def thinned(self) -> Pairs:
        step = 1 + len(self.first) // MOST_PAIRS
        return Pairs(self.first[::step], self.second[::step])


def codes_of(cells: pd.Series) -> Array:
    """Equal cells get one number, in the order of their values. An empty cell gets `EMPTY`."""
    if isinstance(cells.dtype, pd.CategoricalDtype):
        cells = cells.cat.reorder_categories(cells.cat.categories.sort_values())
    codes: Array = pd.factorize(cells, sort=True)[0]
    return codes


def pairs_of(groups: Array) -> tuple[Pairs, Pairs]:
    """Pairs of rows within a group, and as their control the same first rows, each with a row of the next group.

    The rows are paired at random, because a file may be sorted by anything, its outcome included.
    """
    random = np.random.default_rng(0)
    known = random.permutation(np.flatnonzero(groups != EMPTY))
    order = known[np.argsort(groups[known], kind="stable")]
    _, place, sizes = np.unique(groups[order], return_inverse=True, return_counts=True)
    first = np.flatnonzero(place[1:] == place[:-1])
    neighbour = np.where(place[first] + 1 < len(sizes), place[first] + 1, np.maximum(place[first] - 1, 0))
    starts = np.cumsum(sizes) - sizes
    control = starts[neighbour] + random.integers(sizes[neighbour])
    return Pairs(order[first], order[first + 1]).thinned(), Pairs(order[first], order[control]).thinned()


def collision_chance(codes: Array) -> float:
    """The chance that two cells that are not empty are equal."""
    counts = np.bincount(codes[codes != EMPTY]).astype(float)
    pairs = counts.sum() * (counts.sum() - 1)
    return float(max((counts * (counts - 1)).sum(), 1) / pairs) if pairs > 0 else 1.0


@dataclass(frozen=True)
class Agreement:
    """For each column, how often the two rows of a pair are equal in it. Pairs with an empty cell do not count."""

    pairs: Array
    rate: Array
    chance: Array

    @property
    def kappa(self) -> Array:
        """0 at chance, and 1 where every pair agrees."""
        kappa: Array = (self.rate - self.chance) / (1 - self.chance)
        return kappa

    @property
    def evidence(self) -> Array:
        """How much likelier the agreement is at its own rate than at chance. It is 0 below chance."""
        rate = np.clip(self.rate, 1e-9, 1 - 1e-9)
        divergence = rate * np.log(rate / self.chance) + (1 - rate) * np.log((1 - rate) / (1 - self.chance))
        evidence: Array = np.where(self.rate > self.chance, self.pairs * divergence, 0.0)
        return evidence

    def beyond_chance(self, kappa: float) -> Array:
        """Which columns agree at least this strongly, on enough evidence."""
        beyond: Array = (self.kappa >= kappa) & (self.evidence >= ENOUGH_EVIDENCE)
        return beyond


class CodedColumns:
    """Columns as a matrix of codes, so that all can be compared at once."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self.names = [str(name) for name in frame.columns[:MOST_COLUMNS]]
        columns = [codes_of(frame[name]) for name in frame.columns[:MOST_COLUMNS]]
        self.codes = np.stack(columns, axis=1).astype(np.int32) if columns else np.empty((len(frame), 0), np.int32)
        self.chance = np.array([collision_chance(codes) for codes in columns])

    def _counts(self, pairs: Pairs) -> tuple[Array, Array]:
        first, second = self.codes[pairs.first], self.codes[pairs.second]
        comparable = (first != EMPTY) & (second != EMPTY)
        return (comparable & (first == second)).sum(0), comparable.sum(0)

    def agreement(self, pairs: Pairs, control: Pairs | None = None) -> Agreement:
        equal, comparable = self._counts(pairs)
        chance = self.chance
        if control is not None:
            equal_in_control, in_control = self._counts(control)
            chance = np.maximum(chance, (equal_in_control + chance) / (in_control + 1))
        return Agreement(comparable, equal / np.maximum(comparable, 1), np.clip(chance, 1e-9, 1 - 1e-9))

    def agreement_within(self, groups: Array) -> Agreement:
        return self.agreement(*pairs_of(groups))


def coded_outcome(strata: Array) -> CodedColumns:
    return CodedColumns(pd.DataFrame({"outcome": np.where(strata < 0, np.nan, strata)}))
