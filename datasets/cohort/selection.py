"""From a file's rows to a study's: one row a patient where that applies, and then the eligible ones with an outcome."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..arrays import Array
from ..decisions import Answer, Question
from ..errors import InputError
from ..parsing.column import Column
from ..settings import TableSettings
from ..wording import counted
from .eligibility import Rule
from .labels import EMPTY_CELL, Labels
from .one_row import LongExport, one_row_each
from .outcome_rows import EVER, LAST, outcome_rows
from .patients import outcomes_of_each
from .rows import FlowStep, Rows
from .target import UNKNOWN, ClassTarget, Target

# Leaving out more than this share of the rows, for having no outcome, can bias the observed risk by several points.
MANY_UNLABELLED = 0.1
FEWEST_UNLABELLED_TO_ASK = 10


def as_rows(frame: pd.DataFrame, target: Target, patients: Array) -> Rows:
    return Rows(frame.set_axis(pd.RangeIndex(1, len(frame) + 1)), target, patients, [FlowStep.of("Read", target)])


def _after(step: str, rows: Rows) -> Rows:
    if not len(rows):
        raise InputError(f"No row is left after the step {step!r}.")
    return Rows(rows.frame, rows.target, rows.patients, [*rows.flow, FlowStep.of(step, rows.target)])


def _keeping(step: str, rows: Rows, kept: Array) -> Rows:
    return _after(step, rows if kept.all() else rows.take(np.flatnonzero(kept)))


def with_one_row_each(
    rows: Rows, export: LongExport | None, settings: TableSettings, *, provisional: bool = False
) -> Rows:
    """A `provisional` reading, made while a question is open, takes a patient's last outcome if there are several."""
    gives_outcome = outcome_rows(rows.frame, rows.patients, rows.target.strata, export, settings)
    strata = np.where(gives_outcome, rows.target.strata, UNKNOWN)
    mixed = int((outcomes_of_each(rows.patients, strata)["different"] > 1).sum())
    if mixed and not provisional:
        raise InputError(
            f"The outcome differs between the rows of {counted(mixed, 'patient')}, so they cannot become one row. "
            f"Give each patient one outcome, or choose one with `outcome_event: {EVER}` or `outcome_event: {LAST}`."
        )
    frame, kept = one_row_each(rows.frame, rows.patients, settings.time, export)
    # Each patient's last row with an outcome is the one that is written last here. Any other patient has none.
    outcome_row = np.full(rows.patients.max() + 1, -1)
    labelled = np.flatnonzero(strata != UNKNOWN)
    outcome_row[rows.patients[labelled]] = labelled
    target = rows.target.take(outcome_row[kept]).without(outcome_row[kept] < 0)
    return _after("One row a patient", Rows(frame, target, np.arange(len(frame)), rows.flow))


@dataclass(frozen=True)
class Selected:
    rows: Rows
    unlabelled: pd.Series
    """The outcome's cells in the rows that are eligible and have no label."""


def eligible_and_labelled(rows: Rows, rules: Sequence[Rule], columns: Mapping[str, Column], target: str) -> Selected:
    for rule in rules:
        rows = _keeping(f"Eligible: {rule.text}", rows, rule.holds(rows.frame, columns))
    known = rows.target.known
    labelled = _keeping("With a label", rows, known)
    renumbered = Rows(labelled.frame, labelled.target, pd.factorize(labelled.patients)[0], labelled.flow)
    return Selected(renumbered, rows.frame[target][~known])


def unlabelled_question(selected: Selected, labels: Labels, settings: TableSettings) -> Question | None:
    """Rows that the study's `unlabelled` names were left out knowingly, and do not count."""
    stated = {labels.column.answer(cell) for cell in settings.unlabelled}
    if EMPTY_CELL in stated:
        return None
    is_stated = selected.unlabelled.astype(object).map(labels.column.answer, na_action="ignore").isin(stated)
    unexplained = int((~is_stated).sum())
    eligible = len(selected.rows) + len(selected.unlabelled)
    if unexplained < FEWEST_UNLABELLED_TO_ASK or unexplained <= MANY_UNLABELLED * eligible:
        return None
    answers = [
        Answer.adding("Their outcome is unknown. Leave them out, and say so.", settings, unlabelled=[EMPTY_CELL])
    ]
    target = selected.rows.target
    # Under `outcome_event`, a patient may lack the whole visit, and then there is no empty cell.
    if isinstance(target, ClassTarget) and target.positive is not None and settings.outcome_event is None:
        no_event = target.classes[0]
        meaning = f"An empty cell means {no_event!r}. Keep them."
        answers.append(Answer.adding(meaning, settings, labels={no_event: [EMPTY_CELL]}))
    return Question(
        asks=f"Why do {unexplained:,} of {eligible:,} rows ({unexplained / eligible:.0%}) have no outcome?",
        seen=f"In those rows, {settings.target!r} is empty or says that it is missing.",
        matters=(
            "They can only be left out, which is fair if they are like the other patients. If they were lost to "
            "follow-up, or followed too briefly, they are not: those with an early event remain, and every risk "
            "comes out too high."
        ),
        answers=answers,
        remark="If follow-up was too short for some, keep only those who entered early enough, as in "
        "`--set 'include=[enrolled < 2020-01-01]'`.",
    )
