"""The shipped model's scores within groups of the held-out rows."""

from __future__ import annotations

from collections.abc import Sequence

import pandas as pd

from ...datasets.arrays import Array
from ...datasets.outcomes.target import Target
from ...datasets.settings import TableSettings
from ...datasets.wording import plain_number
from ..storage.records import Subgroup
from .bootstrap import HeldOut, can_have_intervals

COLUMNS_BY_DEFAULT = 2
MOST_LEVELS = 12
FEWEST_ROWS = 10  # A smaller group could point at a patient.
RESAMPLES = 200
EMPTINESS_EDGES = [-1, 0, 0.25, 0.5, 0.75, 1]
EMPTINESS_NAMES = ["no gaps", "up to 25% empty", "25% to 50% empty", "50% to 75% empty", "over 75% empty"]


def _quartiles(cells: pd.Series) -> pd.Series:
    bands = pd.qcut(cells, 4, duplicates="drop", precision=6)
    names = [f"over {band.left:g}, up to {band.right:g}" for band in bands.cat.categories]
    names[0] = f"up to {bands.cat.categories[0].right:g}"
    if len(names) > 1:  # The outer edges would be single patients' values.
        names[-1] = f"over {bands.cat.categories[-1].left:g}"
    else:
        names = ["any value"]
    return bands.cat.rename_categories(names)


def columns_for_subgroups(study: TableSettings, by_importance: Sequence[str]) -> list[str]:
    """Those that the study names or, if it names none, the predictors that the model relies on most."""
    named = [*study.subgroups, study.site] if study.site else study.subgroups
    return named or list(by_importance[:COLUMNS_BY_DEFAULT])


class Subgroups:
    def __init__(self, target: Target, held: HeldOut, seed: int) -> None:
        self.target = target
        self.held = held
        self.seed = seed

    def _score(self, name: str, rows: Array) -> Subgroup:
        held = self.held.take(rows)
        target = self.target.take(rows)
        counts = list(target.counts().values())
        intervals = {}
        if can_have_intervals(target):
            found = held.intervals(self.seed, RESAMPLES)
            intervals = {
                metric: found[metric] for metric in (held.task.headline_metric, *held.task.calibration_metrics)
            }
        return Subgroup(name=name, rows=int(rows.sum()), counts=counts, scores=held.scores(), intervals=intervals)

    def _by_level(self, levels: pd.Series) -> list[Subgroup]:
        """The largest levels one by one, and the others pooled. A pool that is still too small is not shown."""
        sizes = levels.value_counts(sort=False).sort_index()
        shown = sizes[sizes >= FEWEST_ROWS].nlargest(MOST_LEVELS).sort_index().index
        groups = [(str(level), levels == level) for level in shown]
        groups.append(("(empty)", levels.isna()))
        groups.append(("(smaller groups)", levels.notna() & ~levels.isin(shown)))
        return [self._score(name, rows.to_numpy()) for name, rows in groups if rows.sum() >= FEWEST_ROWS]

    def by_emptiness(self, empty: Array, meets_the_row_rule: Array | None = None) -> list[Subgroup]:
        """`empty` is the share of each row's features that is."""
        subgroups = self._by_level(pd.Series(pd.cut(empty, EMPTINESS_EDGES, labels=EMPTINESS_NAMES)))
        if meets_the_row_rule is not None and FEWEST_ROWS <= meets_the_row_rule.sum() < len(empty):
            subgroups.insert(0, self._score("meets Missing Care's row rule", meets_the_row_rule))
        return subgroups

    def by_cells(self, cells: pd.Series) -> list[Subgroup]:
        """A number with many values is cut at its quartiles."""
        if not pd.api.types.is_float_dtype(cells):
            return self._by_level(cells)
        if cells.nunique() > MOST_LEVELS:
            return self._by_level(_quartiles(cells))
        return self._by_level(cells.astype("category").cat.rename_categories(plain_number))
