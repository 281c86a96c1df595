"""The shipped model's scores within groups of the held-out rows."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from ...datasets.arrays import Array
from ...datasets.preprocessing.encoding import missing_share
from ..storage.records import Subgroup
from .bootstrap import HeldOut, interval
from .split_models import SplitModels

MOST_LEVELS = 12
FEWEST_ROWS = 10  # A smaller group could point at a patient.
FEWEST_EVENTS = 5  # Resamples of three events cannot show how little those say, so such a group gets no interval.
RESAMPLES = 200
EMPTINESS_EDGES = [-1, 0, 0.25, 0.5, 0.75, 1]
EMPTINESS_NAMES = ["no gaps", "up to 25% empty", "25% to 50% empty", "50% to 75% empty", "over 75% empty"]


def _quartiles(cells: pd.Series) -> pd.Series:
    bands = pd.qcut(cells, 4, duplicates="drop", precision=6)
    names = [f"over {band.left:g}, up to {band.right:g}" for band in bands.cat.categories]
    names[0] = f"up to {bands.cat.categories[0].right:g}"
    return bands.cat.rename_categories(names)


class Subgroups:
    def __init__(self, tested: Sequence[SplitModels], held: HeldOut, seed: int) -> None:
        self.splits = [split.data for split in tested]
        self.held = held
        self.seed = seed
        first, *later = (split.held_out.target for split in self.splits)
        self.target = first.followed_by(later)

    def _score(self, name: str, rows: Array) -> Subgroup:
        held = self.held.take(rows)
        target = self.target.take(rows)
        counts = list(target.counts().values())
        headline = (math.nan, math.nan)
        if sorted(np.bincount(target.strata, minlength=2))[-2] >= FEWEST_EVENTS:
            headline = interval(held.resampled(self.seed, RESAMPLES)[held.task.headline_metric])
        return Subgroup(name=name, rows=int(rows.sum()), counts=counts, scores=held.scores(), interval=headline)

    def _by_level(self, levels: pd.Series) -> list[Subgroup]:
        """The largest levels one by one, and the others pooled. A pool that is still too small is not shown."""
        sizes = levels.value_counts(sort=False).sort_index()
        shown = sizes[sizes >= FEWEST_ROWS].nlargest(MOST_LEVELS).sort_index().index
        groups = [(str(level), levels == level) for level in shown]
        groups.append(("(empty)", levels.isna()))
        groups.append(("(smaller groups)", levels.notna() & ~levels.isin(shown)))
        return [self._score(name, rows.to_numpy()) for name, rows in groups if rows.sum() >= FEWEST_ROWS]

    def by_completeness(self) -> list[Subgroup]:
        empty = np.concatenate(
            [missing_share(each.held_out.frame, each.preparation.encoder.names) for each in self.splits]
        )
        subgroups = self._by_level(pd.Series(pd.cut(empty, EMPTINESS_EDGES, labels=EMPTINESS_NAMES)))
        complete = np.concatenate([each.preparation.selection.complete(each.held_out.frame) for each in self.splits])
        if FEWEST_ROWS <= complete.sum() < len(complete):
            subgroups.insert(0, self._score("meets Missing Care's row rule", complete))
        return subgroups

    def by_column(self, name: str) -> list[Subgroup]:
        """A number with many values is cut at its quartiles."""
        cells = pd.concat([split.held_out.frame[name] for split in self.splits], ignore_index=True)
        if not pd.api.types.is_float_dtype(cells):
            return self._by_level(cells)
        if cells.nunique() > MOST_LEVELS:
            return self._by_level(_quartiles(cells))
        return self._by_level(cells.map("{:g}".format, na_action="ignore"))
