"""Describes a group of patients by each predictor, as the first table of a paper does."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from .arrays import Array
from .preprocessing.encoding import FEWEST_PATIENTS, Feature
from .wording import rounded_within

MOST_LEVELS = 8
MOST_VALUES_AS_LEVELS = 4  # A number with so few values, such as 0 and 1, is counted like a category.


@dataclass(frozen=True)
class Characteristic:
    """One line of the table: a number, or one level of a category."""

    column: str
    level: str | None = None
    value: float | None = None
    """The level, as `Feature.values` gives it."""


@dataclass(frozen=True)
class Description:
    """One characteristic in one group of patients."""

    empty: float
    """The share of the patients who lack it."""
    mean: float | None = None
    """For a level, this is its share of the patients who have any. Too few patients have no mean."""
    spread: float | None = None
    quartiles: list[float] | None = None

    @property
    def printed_quartiles(self) -> list[str]:
        lower, _, upper = quartiles = self.quartiles or [0, 0, 0]
        return [rounded_within(value, (upper - lower) or self.spread or 0) for value in quartiles]

    def difference_from(self, other: Description) -> float:
        """The standardised difference of the means. Beyond about 0.1, two groups are usually said to differ."""
        if self.mean is None or other.mean is None or not (self.spread or other.spread):
            return math.nan
        return (self.mean - other.mean) / (math.hypot(self.spread or 0, other.spread or 0) / math.sqrt(2))


def characteristics_of(feature: Feature, cells: pd.Series) -> list[Characteristic]:
    """The lines that this predictor gets. Of a number that is 0 or 1, only the 1 has a line."""
    values = feature.values(cells)
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if feature.levels is None and len(distinct) > MOST_VALUES_AS_LEVELS:
        return [Characteristic(feature.name)]
    commonest = np.sort(np.argsort(-counts, kind="stable")[:MOST_LEVELS])
    shown = distinct[commonest][counts[commonest] >= FEWEST_PATIENTS].tolist()
    if feature.levels is not None:
        return [Characteristic(feature.name, feature.levels[int(value)], value) for value in shown]
    return [Characteristic(feature.name, f"{value:g}", value) for value in ([1.0] if shown == [0, 1] else shown)]


def _describe(characteristic: Characteristic, feature: Feature, values: Array) -> Description:
    """An answer that the model does not know counts as empty, as it does for the model."""
    is_empty = np.isnan(values) & (not feature.is_a_tick_box)
    empty = float(is_empty.mean())
    known = values[~is_empty].astype(float)
    if len(known) < FEWEST_PATIENTS:
        return Description(empty)
    if characteristic.value is not None:
        has_level = known == characteristic.value
        return Description(empty, float(has_level.mean()), float(has_level.std()))
    return Description(empty, float(known.mean()), float(known.std()), np.quantile(known, [0.25, 0.5, 0.75]).tolist())


def describe(
    characteristics: Sequence[Characteristic], features: Sequence[Feature], frame: pd.DataFrame
) -> list[Description]:
    by_name = {feature.name: feature for feature in features}
    values = {name: by_name[name].values(frame[name]) for name in {each.column for each in characteristics}}
    return [_describe(each, by_name[each.column], values[each.column]) for each in characteristics]
