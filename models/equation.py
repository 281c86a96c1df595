"""A plain regression on a few predictors in their own units, which a reader can work out by hand.

Its numbers are rounded as the report prints them, and it predicts from those very numbers.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ..datasets.arrays import Array
from ..datasets.preprocessing.encoding import Feature

Points = list[float]
"""What is added to each of the equation's sums. A single number is added to all of them."""


@dataclass(frozen=True)
class Term:
    """One predictor's part. A number has `per_unit` and `limits`, and a category `by_level`."""

    column: str
    if_empty: Points
    per_unit: Points = field(default_factory=list)
    limits: list[float] = field(default_factory=list)
    """A number beyond one of these two counts as that one."""
    by_level: dict[str, Points] = field(default_factory=dict)
    """Any other level adds nothing. One that development never had counts as empty."""

    def points(self, feature: Feature, values: Array) -> Array:
        """(rows, any), from the values that `Feature.values` gives."""
        if self.per_unit:
            points = np.outer(np.clip(values.astype(float), self.limits[0], self.limits[1]), self.per_unit)
        else:
            points = np.zeros((len(values), len(self.if_empty)))
            for level, own in self.by_level.items():
                points[values == (feature.levels or []).index(level)] = own
        points[np.isnan(values)] = self.if_empty
        return points


@dataclass(frozen=True)
class Equation:
    constants: list[float]
    """One for each sum. The task says how the sums become a prediction."""
    terms: list[Term]

    def sums(self, features: Sequence[Feature], frame: pd.DataFrame) -> Array:
        """(rows, sums)"""
        by_name = {feature.name: feature for feature in features}
        sums = np.tile(self.constants, (len(frame), 1))
        for term in self.terms:
            feature = by_name[term.column]
            sums += term.points(feature, feature.values(frame[term.column]))
        return sums
