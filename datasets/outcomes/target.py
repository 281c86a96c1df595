"""What the rest of caretune asks of an outcome. `models.tasks` has each kind's twin, which predicts and scores it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from ..arrays import Array
from ..decisions import Answer, Decision, Question
from ..parsing.column import Column
from ..settings import TableSettings

UNKNOWN = -1  # The stratum of a row that has no outcome.


@dataclass(frozen=True)
class Target(ABC):
    values: Array
    """The outcome of each row, in the form that the task reads."""

    kind: ClassVar[str]

    @property
    @abstractmethod
    def strata(self) -> Array:
        """For each row, one of a few groups of like outcomes, counted from 0.

        Splits and samples keep their shares. Missing Care and the checks judge a column by how well it tells them
        apart.
        """

    @property
    @abstractmethod
    def stratum_names(self) -> list[str]: ...

    @property
    def strata_in_words(self) -> str:
        """What the strata tell of a patient, if that is less than the outcome itself."""
        return ""

    @abstractmethod
    def counts(self) -> dict[str, int]:
        """The rows with each label of the outcome, as a report counts them. A number has no labels."""

    def groups(self) -> dict[str, Array]:
        """By the same labels, which rows have each."""
        return {}

    @abstractmethod
    def describe(self, column: str) -> str:
        """What is predicted, in a few words."""

    @abstractmethod
    def resolved_settings(self) -> dict[str, object]:
        """The study keys that say how the outcome was read, so that a saved study reads it the same way."""

    @abstractmethod
    def without(self, rows: Array) -> Self:
        """The same target, but with no outcome in the rows of this mask."""

    @abstractmethod
    def check_development(self, development: Array, fold: Array, patients: Array, folds: int) -> None:
        """Refuse a split whose `development` rows are too few to learn from. `fold` is that of each such row."""

    @abstractmethod
    def why_it_cannot_score(self) -> str:
        """What these rows lack, if they are held out. It is empty if they can score a model."""

    @property
    def known(self) -> Array:
        """Which rows have an outcome."""
        known: Array = self.strata != UNKNOWN
        return known

    @property
    def codes(self) -> Array:
        """For each row, a number that it shares with the rows that have the very same outcome, or `UNKNOWN`."""
        return np.where(self.known, np.unique(self.values, axis=0, return_inverse=True)[1], UNKNOWN)

    @property
    def finality(self) -> Array:
        """Of a patient's rows, the one with the highest value here has the last word on the outcome."""
        return np.arange(len(self.values))

    @property
    def measure(self) -> Array | None:
        """The number that is part of each row's outcome, if there is one. No predictor may be a copy of it."""
        return None

    @property
    def usual_measure(self) -> float | None:
        """Its mean size, which shows its unit."""
        return None if self.measure is None else float(np.abs(self.measure).mean())

    def contrasts(self) -> list[tuple[Array, list[str]]]:
        """The groupings of the rows, each with its groups' names, that no predictor should give away."""
        return [(self.strata, self.stratum_names)]

    def take(self, rows: Array) -> Self:
        return replace(self, values=self.values[rows])

    def followed_by(self, others: Sequence[Target]) -> Self:
        """These rows, and then those of other targets that were read in the same way."""
        return replace(self, values=np.concatenate([self.values, *(other.values for other in others)]))


@dataclass(frozen=True)
class Outcome(ABC):
    """How the cells of a table become a `Target`. A test file is read by the same one."""

    column: Column
    """The study's `target`."""
    decisions: list[Decision]
    questions: list[Question]

    @property
    def names(self) -> list[str]:
        """The columns that it reads."""
        return [self.column.name]

    @abstractmethod
    def target_of(self, frame: pd.DataFrame, patients: Array | None = None) -> Target:
        """`patients` are given if each patient's rows are to become one."""

    def relabelled(self, settings: TableSettings) -> Self:
        """For a later file, whose own spellings `labels` and `unlabelled` give."""
        return self

    def review_rows(self, eligible: Target, row_numbers: Array, settings: TableSettings) -> list[Question]:
        """The questions that single rows raise, in this file or a test file. It refuses a row that cannot be right."""
        return []

    def review_cohort(self, target: Target, settings: TableSettings) -> list[Question]:
        """The questions that the eligible rows raise together. It refuses a cohort that has nothing to predict."""
        return []

    def without_a_label(self, target: Target) -> Array:
        """Which rows have no outcome because of the target's own cell."""
        return ~target.known

    def meanings_of_an_empty_cell(self, settings: TableSettings) -> list[Answer]:
        """What an empty cell of the target could mean, other than that the outcome is unknown."""
        return []
