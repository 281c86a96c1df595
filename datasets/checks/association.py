"""How much one column says about the outcome.

Its strength is the share of the outcome's entropy that it explains alone, less what chance would.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

MOST_LEVELS = 20


@dataclass(frozen=True)
class Association:
    """One column against the one class that it says most about."""

    name: str
    counts: Any
    """(levels, 2): the other rows and the class's rows. The first level is the empty cells."""
    label: str

    @property
    def strength(self) -> float:
        return strength_of(self.counts)

    @property
    def auc(self) -> float:
        """Of scoring each row by its level's rate."""
        others, events = self.counts[np.argsort(self.counts[:, 1] / np.maximum(self.counts.sum(1), 1))].T
        return float((events * (np.cumsum(others) - others / 2)).sum() / (events.sum() * others.sum()))


def information(counts: Any) -> tuple[float, float, int]:
    """The G statistic, its largest possible value, and its degrees of freedom."""
    counts = counts[counts.sum(1) > 0]
    totals = counts.sum(0)
    expected = np.outer(counts.sum(1), totals) / totals.sum()
    g = 2 * (counts * np.log(np.maximum(counts, 1) / expected)).sum()
    return float(g), float(-2 * (totals * np.log(totals / totals.sum())).sum()), len(counts) - 1


def strength_of(counts: Any) -> float:
    g, most, freedom = information(counts)
    return max(0.0, (g - freedom) / most)


def beyond_chance(counts: Any, tests: int) -> bool:
    """A chi-squared tail bound at 5%, over all the tests."""
    g, _, freedom = information(counts)
    tail = math.log(20 * tests)
    return g > freedom + 2 * math.sqrt(freedom * tail) + 2 * tail


def log_chance_of_none(level: int, events: int, rows: int) -> float:
    """That `level` rows drawn at random hold none of the events."""
    ways = math.lgamma(rows - events + 1) - math.lgamma(rows - events - level + 1)
    return ways - math.lgamma(rows + 1) + math.lgamma(rows - level + 1)


def _levels(cells: pd.Series) -> Any:
    """0 for an empty cell; else the category, the value if there are few, or the decile."""
    if isinstance(cells.dtype, pd.CategoricalDtype) or cells.nunique() <= 10:
        return pd.factorize(cells)[0] + 1
    values = cells.to_numpy(float)
    edges = np.unique(np.nanquantile(values, np.linspace(0.1, 0.9, 9)))
    tied = edges[(values[:, None] == edges).mean(0) > 0.05]  # Such as the zeros of a count: a level of their own.
    level = np.searchsorted(edges, values) + np.searchsorted(tied, values, side="right")
    return np.where(np.isnan(values), 0, level + 1)


def _rates(cells: pd.Series, event: Any) -> pd.Series:
    """Each row's level's rate in the other half of the rows. By their own rows, many small levels foretell anything."""
    codes, rates = cells.cat.codes.to_numpy() + 1, np.empty(len(cells))
    half = np.random.default_rng(0).permutation(len(cells)) % 2 == 0
    for scored in (half, ~half):
        sums, sizes = (np.bincount(codes[~scored], w[~scored], codes.max() + 1) for w in (event, np.ones(len(cells))))
        rates[scored] = ((sums + event.mean()) / (sizes + 1))[codes[scored]]
    return pd.Series(rates).where(codes > 0)


def associations(frame: pd.DataFrame, y: Any, classes: Sequence[str]) -> list[Association]:
    """One for each column, the strongest first. A class of under five rows is not judged."""
    sizes = np.bincount(y, minlength=len(classes))
    judged = [k for k in ([1] if len(classes) == 2 else range(len(classes))) if 5 <= sizes[k] < len(y)]
    columns = []
    for name, cells in frame.items() if judged else ():
        many = isinstance(cells.dtype, pd.CategoricalDtype) and cells.nunique() > MOST_LEVELS
        levels = None if many else _levels(cells)
        views = []
        for k in judged:
            own = _levels(_rates(cells, y == k)) if levels is None else levels
            counts = np.bincount(2 * own + (y == k), minlength=2 * own.max() + 2).reshape(-1, 2)
            views.append(Association(name, counts, classes[k]))
        columns.append(max(views, key=lambda view: view.strength * information(view.counts)[1]))
    return sorted(columns, key=lambda column: -column.strength)
