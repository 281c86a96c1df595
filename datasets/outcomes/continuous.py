"""An outcome that is a number, such as a birth weight or a length of stay."""

from __future__ import annotations

import functools
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from ..arrays import Array
from ..decisions import Decision, Question
from ..errors import InputError
from ..parsing.column import Column
from ..parsing.table import Table
from ..settings import TableSettings
from ..wording import counted
from .odd_values import odd_value_questions, unread_cell_questions
from .target import UNKNOWN, Outcome, Target

BANDS = 4
SMALLEST_BAND = 0.05  # A band with a smaller share of the rows joins its neighbour.
FEWEST_PATIENTS_IN_A_FOLD = 4  # With fewer, the residuals could not even place the ends of a 90% interval.


def bands_of(values: Array) -> Array:
    """For each value, its quarter, counted from the lowest. Equal values stay together, so there may be fewer."""
    bands = np.full(len(values), UNKNOWN)
    known = ~np.isnan(values)
    _, place, sizes = np.unique(values[known], return_inverse=True, return_counts=True)
    share_below = (np.cumsum(sizes) - sizes / 2) / known.sum()
    quarters = np.unique(np.floor(BANDS * share_below), return_inverse=True)[1][place]
    shares = np.bincount(quarters) / known.sum()
    if len(shares) > 2:
        opens_a_band = np.cumsum(shares >= SMALLEST_BAND)
        quarters = np.maximum(opens_a_band - 1, 0)[quarters] if opens_a_band[-1] > 1 else quarters
    bands[known] = quarters
    return bands


@dataclass(frozen=True)
class ContinuousTarget(Target):
    """Each value is the number itself, or NaN. The strata are cut from these rows alone."""

    kind = "continuous"

    @functools.cached_property
    def strata(self) -> Array:
        return bands_of(self.values)

    @property
    def stratum_names(self) -> list[str]:
        bands = (self.values[self.strata == band] for band in range(self.strata.max() + 1))
        return [f"from {band.min():.4g} to {band.max():.4g}" for band in bands]

    @property
    def strata_in_words(self) -> str:
        return "which quarter of the outcome's values a patient is in"

    @property
    def known(self) -> Array:
        known: Array = ~np.isnan(self.values)
        return known

    @property
    def measure(self) -> Array:
        return self.values

    def contrasts(self) -> list[tuple[Array, list[str]]]:
        """There are none. An honest baseline value of a measure often tells its highest quarter from the rest."""
        return []

    def counts(self) -> dict[str, int]:
        return {}

    def describe(self, column: str) -> str:
        lower, median, upper = np.nanquantile(self.values, [0.25, 0.5, 0.75])
        return f"the number {column!r} (median {median:.4g}, quartiles {lower:.4g} and {upper:.4g})"

    def resolved_settings(self) -> dict[str, object]:
        return {"outcome": self.kind}

    def without(self, rows: Array) -> Self:
        return replace(self, values=np.where(rows, np.nan, self.values))

    def check_development(self, development: Array, fold: Array, patients: Array, folds: int) -> None:
        left = len(np.unique(patients[development]))
        if left < FEWEST_PATIENTS_IN_A_FOLD * folds:
            raise InputError(
                f"The split leaves {counted(left, 'patient')} to develop on, and {folds} folds need at least "
                f"{FEWEST_PATIENTS_IN_A_FOLD * folds}. Lower `folds:`."
            )
        values = self.values[development]
        if any(np.ptp(values[fold != number]) == 0 for number in range(folds)):
            raise InputError(
                f"The outcome is almost constant: it is {np.median(values):g} in nearly every row that is left to "
                "develop on. Choose a column, or rows, with more different values."
            )

    def why_it_cannot_score(self) -> str:
        return "their outcome is constant" if np.ptp(self.values) == 0 else ""


@dataclass(frozen=True)
class ContinuousOutcome(Outcome):
    def target_of(self, frame: pd.DataFrame, patients: Array | None = None) -> ContinuousTarget:
        return ContinuousTarget(frame[self.column.name].to_numpy(float))

    def review_rows(self, eligible: Target, row_numbers: Array, settings: TableSettings) -> list[Question]:
        return odd_value_questions(self.column.name, eligible.values, settings, may_be_slips=True)

    def review_cohort(self, target: Target, settings: TableSettings) -> list[Question]:
        values = target.values
        if np.ptp(values) == 0:
            raise InputError(
                f"The target {self.column.name!r} is constant: it is {values[0]:g} in every eligible row, so there is "
                "nothing to predict."
            )
        return []


def find_continuous(table: Table, column: Column, settings: TableSettings) -> ContinuousOutcome:
    frame = table.frame
    if frame[column.name].isna().all():
        raise InputError(f"The target {column.name!r} has no number at all, so it cannot be a continuous outcome.")
    stated = settings.outcome is not None
    reason = "as the study states" if stated else f"as it is a number with {frame[column.name].nunique():,} values"
    decision = Decision(f"The outcome was continuous, {reason}.", stated=stated)
    return ContinuousOutcome(column, [decision], unread_cell_questions(column.name, table, settings))
