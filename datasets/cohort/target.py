"""The outcome of each row, as splitting, sampling and the checks see it. `models.tasks` has each kind's twin."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from ..arrays import Array

UNKNOWN = -1  # The stratum of a row that has no outcome.


@dataclass(frozen=True)
class Target(ABC):
    values: Array
    """The outcome of each row, in the form that the task reads."""

    kind: ClassVar[str]

    @property
    @abstractmethod
    def strata(self) -> Array:
        """For each row, one of a few groups of like outcomes, counted from 0. Splits and samples keep their shares."""

    @property
    @abstractmethod
    def stratum_names(self) -> list[str]: ...

    @abstractmethod
    def describe(self, column: str) -> str:
        """What is predicted, in a few words."""

    @abstractmethod
    def resolved_settings(self) -> dict[str, object]:
        """The study keys that say how the column was read, so that a saved study reads it the same way."""

    @abstractmethod
    def without(self, rows: Array) -> Self:
        """The same target, but with no outcome in the rows of this mask."""

    @property
    def known(self) -> Array:
        """Which rows have an outcome."""
        known: Array = self.strata != UNKNOWN
        return known

    def counts(self) -> list[int]:
        """The rows in each stratum."""
        counts: list[int] = np.bincount(self.strata[self.known], minlength=len(self.stratum_names)).tolist()
        return counts

    def take(self, rows: Array) -> Self:
        return replace(self, values=self.values[rows])


@dataclass(frozen=True)
class ClassTarget(Target):
    """Each value is a position in `classes`, or `UNKNOWN`."""

    classes: list[str]
    """In natural order, except that of two the positive one is second."""

    kind = "classes"

    @property
    def strata(self) -> Array:
        return self.values

    @property
    def stratum_names(self) -> list[str]:
        return self.classes

    @property
    def positive(self) -> str | None:
        return self.classes[1] if len(self.classes) == 2 else None

    def describe(self, column: str) -> str:
        positive = "" if self.positive is None else f" (the positive class is {self.positive!r})"
        return f"{len(self.classes)} classes of {column!r}{positive}"

    def resolved_settings(self) -> dict[str, object]:
        return {"positive": self.positive}

    def without(self, rows: Array) -> Self:
        return replace(self, values=np.where(rows, UNKNOWN, self.values))
