"""Finds durations that cannot be right, or that are not there."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..arrays import Array
from ..decisions import Answer, Question
from ..errors import InputError
from ..incidence import CENSORED
from ..settings import TableSettings
from ..wording import counted
from .labels import EMPTY_CELL

ROWS_NAMED = 5
FEWEST_CENSORED = 5  # If so many are censored and none was followed at all, their follow-up was not recorded.
DAYS_TO_A_PLACEHOLDER = 20 * 365  # No follow-up is so much longer than the next longest. A date like 2099-12-31 is.


@dataclass(frozen=True)
class Durations:
    y: Array
    """The outcome of the rows that have a status. A duration that is empty is NaN."""
    row_numbers: Array
    columns: list[str]

    @property
    def times(self) -> Array:
        return self.y[:, 0]

    @property
    def name(self) -> str:
        return f"the duration {'from ' if len(self.columns) == 2 else ''}{' to '.join(map(repr, self.columns))}"

    def _refuse(self, rows: Array, fault: str, remedy: str) -> None:
        if rows.any():
            raise InputError(
                f"In {counted(int(rows.sum()), 'row')}, {self.name} is {fault}, as with {self.times[rows][0]:g} in row "
                f"{self.row_numbers[rows][0]} of the data. {remedy}"
            )

    def check(self, *, are_dates: bool) -> None:
        remedy = "Correct them, or leave them out with `include:`."
        if len(self.columns) == 2:
            remedy = "Give the start first and the end second. If you did, correct those rows."
        self._refuse(self.times < 0, "negative", remedy)

        in_order = np.unique(self.times[self.times >= 0])
        if are_dates and len(beyond_a_gap := in_order[1:][np.diff(in_order) > DAYS_TO_A_PLACEHOLDER]):
            remedy = (
                "A date such as 1900-01-01 or 2099-12-31 may stand for one that is not known. Put the true dates there."
            )
            self._refuse(self.times >= beyond_a_gap[0], "over 20 years longer than all the others", remedy)

        censored_times = self.times[self.y[:, 1] == CENSORED]
        if len(censored_times) >= FEWEST_CENSORED and not (censored_times > 0).any():
            raise InputError(
                f"For all {len(censored_times):,} censored patients, {self.name} is empty or 0. Without them, every "
                "risk would be far too high. Fill in the time at which each was last seen free of the event."
            )

    def questions_about_empty_ones(self, settings: TableSettings) -> list[Question]:
        """One question, or none."""
        empty = np.isnan(self.times)
        if not empty.any():
            return []
        is_censored = self.y[:, 1] == CENSORED
        rows = ", ".join(map(str, self.row_numbers[empty][:ROWS_NAMED])) + (
            " and more" if empty.sum() > ROWS_NAMED else ""
        )
        question = Question(
            asks=f"Why is {self.name} empty in {counted(int(empty.sum()), 'row')} with a status?",
            seen=(
                f"Counting from the first row of data, they are rows {rows}. Of those, {is_censored[empty].mean():.0%} "
                f"are censored, against {is_censored.mean():.0%} of all the rows."
            ),
            matters=(
                "They can only be left out, which is fair if they are like the other patients. If it is empty because "
                "there was no event, leaving them out makes every risk far too high."
            ),
            answers=[Answer.adding("It is not known. Leave them out, and say so.", settings, unlabelled=[EMPTY_CELL])],
            remark="If they had no event, fill in the time at which each was last seen, and run again.",
        )
        return [question]
