"""An outcome that is the time to an event, where some patients were not followed until they had it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from ..arrays import Array
from ..decisions import Answer, Question
from ..errors import InputError
from ..incidence import CENSORED, EVENT
from ..parsing.table import Table
from ..settings import TableSettings
from ..wording import counted, listed, plain_number
from .durations import Durations
from .endings import Endings, find_endings
from .horizons import check_horizons, horizon_question, lacking_at, offered_horizons
from .labels import EMPTY_CELL, Labels, find_labels
from .odd_values import odd_value_questions, unread_cell_questions
from .target import UNKNOWN, Outcome, Target

DIGITS_OF_A_DIFFERENCE = 6  # So that 65.1 less 60.1 is exactly 5.


@dataclass(frozen=True)
class SurvivalTarget(Target):
    """The values are (rows, 2): how long the patient was followed, or NaN, and how that ended, or `UNKNOWN`."""

    endings: Endings
    horizons: list[float]
    """The first is the headline."""
    unit: str
    """That of a duration, in words."""

    kind = "survival"

    @property
    def known(self) -> Array:
        known: Array = ~np.isnan(self.values[:, 0]) & (self.values[:, 1] != UNKNOWN)
        return known

    @property
    def strata(self) -> Array:
        times, endings = self.values.T
        strata: Array = np.where(self.known, (endings == EVENT) & (times <= self.horizons[0]), UNKNOWN)
        return strata

    @property
    def stratum_names(self) -> list[str]:
        horizon = plain_number(self.horizons[0])
        return [f"no event seen by {horizon}", f"the event by {horizon}"]

    @property
    def strata_in_words(self) -> str:
        return f"whether the event was seen by {plain_number(self.horizons[0])}"

    @property
    def finality(self) -> Array:
        """The earliest event counts, of whatever kind. Without one, the longest follow-up does."""
        times, endings = self.values.T
        has_ended = endings > CENSORED
        return np.argsort(np.lexsort((np.where(has_ended, -times, times), has_ended)))

    @property
    def measure(self) -> Array:
        return self.values[:, 0]

    def contrasts(self) -> list[tuple[Array, list[str]]]:
        had_the_event = (self.values[:, 1] == EVENT).astype(int)
        return [*super().contrasts(), (had_the_event, ["no event", "the event"])]

    def counts(self) -> dict[str, int]:
        names = ["Censored", "Event", "Competing event"][: 3 if self.endings.competing else 2]
        return dict(zip(names, np.bincount(self.values[self.known, 1].astype(int), minlength=3).tolist()))

    def groups(self) -> dict[str, Array]:
        return {name: self.values[:, 1] == ending for ending, name in enumerate(self.counts())}

    def describe(self, column: str) -> str:
        horizons = " and ".join(map(plain_number, self.horizons))
        events = counted(self.counts()["Event"], "event")
        return f"the risk of {self.endings.event!r} in {column!r} by {horizons} ({events} in all)"

    def resolved_settings(self) -> dict[str, object]:
        return {"outcome": self.kind, "positive": self.endings.event, "censored": self.endings.censored}

    def without(self, rows: Array) -> Self:
        return replace(self, values=np.where(rows[:, None], [np.nan, UNKNOWN], self.values))

    def check_development(self, development: Array, fold: Array, patients: Array, folds: int) -> None:
        if lacking := lacking_at(self.values[development], self.horizons):
            raise InputError(f"The rows that are left to develop on cannot train a model, because {lacking}.")
        had_it = self.strata[development] == 1
        events = len(np.unique(patients[development][had_it]))
        if events < folds or len(np.unique(fold[had_it])) < 2:
            raise InputError(
                f"By the horizon {plain_number(self.horizons[0])}, the rows that are left to develop on have "
                f"{counted(events, 'event')}: too few for {folds} folds. Choose a later horizon, or lower `folds:`."
            )

    def why_it_cannot_score(self) -> str:
        return lacking_at(self.values, self.horizons[:1])


@dataclass(frozen=True)
class SurvivalOutcome(Outcome):
    labels: Labels
    endings: Endings
    duration: list[str]
    """The column of the duration, or those of its start and its end."""
    are_dates: bool
    unit: str
    horizons: list[float]

    @property
    def names(self) -> list[str]:
        return [self.column.name, *self.duration]

    def _times(self, frame: pd.DataFrame, patients: Array | None) -> Array:
        end = frame[self.duration[-1]].astype(float)
        if len(self.duration) == 2:
            start = frame[self.duration[0]].astype(float)
            end -= start if patients is None else start.groupby(patients).transform("min")
            end = end.round(DIGITS_OF_A_DIFFERENCE)
        times: Array = end.to_numpy()
        return times

    def target_of(self, frame: pd.DataFrame, patients: Array | None = None) -> SurvivalTarget:
        endings = self.labels.numbered(frame[self.column.name], self.endings.by_label)
        values = np.column_stack([self._times(frame, patients), endings])
        return SurvivalTarget(values, self.endings, self.horizons, self.unit)

    def relabelled(self, settings: TableSettings) -> Self:
        """A later file may also have words of its own for being censored."""
        added = [label for label in settings.censored or [] if label not in self.labels.counts]
        labels = replace(self.labels, counts=self.labels.counts | dict.fromkeys(added, 0))
        endings = replace(self.endings, censored=[*self.endings.censored, *added])
        return replace(self, labels=labels.extended(settings), endings=endings)

    def without_a_label(self, target: Target) -> Array:
        has_no_status: Array = target.values[:, 1] == UNKNOWN
        return has_no_status

    def review_rows(self, eligible: Target, row_numbers: Array, settings: TableSettings) -> list[Question]:
        has_status = ~self.without_a_label(eligible)
        durations = Durations(eligible.values[has_status], row_numbers[has_status], self.duration)
        durations.check(are_dates=self.are_dates)
        questions = []
        if len(self.duration) == 1:
            questions += odd_value_questions(self.duration[0], durations.times, settings, may_be_slips=False)
        if EMPTY_CELL not in settings.unlabelled and self.duration[-1] not in settings.missing:
            questions += durations.questions_about_empty_ones(settings)
        return questions

    def review_cohort(self, target: Target, settings: TableSettings) -> list[Question]:
        if not self.questions:
            check_horizons(target.values, settings.horizon, self.unit)
        return [] if settings.horizon else [horizon_question(target.values, self.unit, settings)]

    def meanings_of_an_empty_cell(self, settings: TableSettings) -> list[Answer]:
        censored = self.endings.censored or ["censored"]
        meaning = "An empty cell means that no event was seen. Keep them as censored."
        return [Answer.adding(meaning, settings, labels={censored[0]: [EMPTY_CELL]}, censored=censored)]


def _unit_of(table: Table, duration: list[str]) -> str:
    for name in duration:
        if table.frame[name].isna().all():
            raise InputError(f"duration: {name!r} is empty, or holds neither dates nor plain numbers such as 36.5.")
    dates = [name for name in duration if table.columns[name].read == "days"]
    if len(dates) == 1:
        raise InputError(
            f"duration: {listed(dates)} holds dates. Name two columns of dates, the start and the end of the "
            "follow-up, as in `--duration entered --duration last_seen`. Or name one column of numbers."
        )
    return "days" if dates else table.columns[duration[-1]].unit or f"the unit of {duration[-1]!r}"


def find_survival(table: Table, settings: TableSettings) -> SurvivalOutcome:
    assert settings.target is not None
    column = table.columns[settings.target]
    unit = _unit_of(table, settings.duration)
    labels = find_labels(table.frame[column.name], column, settings, is_a_status=True)
    endings = find_endings(labels, settings)
    unread = [question for name in settings.duration for question in unread_cell_questions(name, table, settings)]
    outcome = SurvivalOutcome(
        column=column,
        decisions=[endings.decision] if endings.decision else [],
        questions=[question for question in (labels.question, endings.question, *unread) if question],
        labels=labels,
        endings=endings,
        duration=settings.duration,
        are_dates=table.columns[settings.duration[-1]].read == "days",
        unit=unit,
        horizons=settings.horizon,
    )
    if settings.horizon:
        return outcome
    # While the question of the horizon is open, the other questions are found as if it had this answer.
    target = outcome.target_of(table.frame)
    return replace(outcome, horizons=offered_horizons(target.values[target.known])[-1:] if target.known.any() else [1])
