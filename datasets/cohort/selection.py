"""From a file's rows to a study's: one row a patient where that applies, and then the eligible ones with an outcome."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ..arrays import Array
from ..decisions import Answer, Question
from ..errors import InputError
from ..outcomes.classes import ClassTarget
from ..outcomes.labels import EMPTY_CELL
from ..outcomes.survival import SurvivalTarget
from ..outcomes.target import UNKNOWN, Outcome, Target
from ..parsing.column import Column
from ..settings import TableSettings
from ..wording import counted
from .eligibility import Rule
from .one_row import LongExport, one_row_each
from .outcome_rows import EVER, LAST, outcome_rows
from .patients import outcomes_of_each
from .rows import FlowStep, Rows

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
    gives_outcome = outcome_rows(rows.frame, rows.patients, rows.target, export, settings)
    outcomes = np.where(gives_outcome, rows.target.codes, UNKNOWN)
    mixed = int((outcomes_of_each(rows.patients, outcomes)["different"] > 1).sum())
    if mixed and not provisional:
        raise InputError(
            f"The outcome differs between the rows of {counted(mixed, 'patient')}, so they cannot become one row. "
            f"Give each patient one outcome, or choose one with `outcome_event: {EVER}` or `outcome_event: {LAST}`."
        )
    frame, kept = one_row_each(rows.frame, rows.patients, settings.time, export)
    # Each patient's last row with an outcome is the one that is written last here. Any other patient has none.
    outcome_row = np.full(rows.patients.max() + 1, -1)
    labelled = np.flatnonzero(outcomes != UNKNOWN)
    outcome_row[rows.patients[labelled]] = labelled
    target = rows.target.take(outcome_row[kept]).without(outcome_row[kept] < 0)
    return _after("One row a patient", Rows(frame, target, np.arange(len(frame)), rows.flow))


def eligible_rows(rows: Rows, rules: Sequence[Rule], columns: Mapping[str, Column]) -> Rows:
    for rule in rules:
        rows = _keeping(f"Eligible: {rule.text}", rows, rule.holds(rows.frame, columns))
    return rows


def labelled_rows(eligible: Rows) -> Rows:
    labelled = _keeping("With a label", eligible, eligible.target.known)
    return replace(labelled, patients=pd.factorize(labelled.patients)[0])


def _unexplained(eligible: Rows, outcome: Outcome, settings: TableSettings) -> int:
    """The rows with no outcome. Those that the study's `unlabelled` names were left out knowingly, and do not count."""
    stated = {outcome.column.answer(cell) for cell in settings.unlabelled}
    cells = eligible.frame[outcome.column.name][outcome.without_a_label(eligible.target)]
    if EMPTY_CELL in stated or (stated and outcome.column.read == "number"):
        return 0
    return int((~cells.astype(object).map(outcome.column.answer, na_action="ignore").isin(stated)).sum())


def unlabelled_question(eligible: Rows, outcome: Outcome, settings: TableSettings) -> Question | None:
    unexplained = _unexplained(eligible, outcome, settings)
    are_many = unexplained >= FEWEST_UNLABELLED_TO_ASK and unexplained > MANY_UNLABELLED * len(eligible)
    # Beside a status that has no label for censoring, the empty cells may be just that.
    may_be_censored = isinstance(eligible.target, SurvivalTarget) and not eligible.target.endings.censored
    if not (are_many or (may_be_censored and unexplained and settings.censored is None)):
        return None

    answers = [
        Answer.adding("Their outcome is unknown. Leave them out, and say so.", settings, unlabelled=[EMPTY_CELL])
    ]
    # Under `outcome_event`, a patient may lack the whole visit, and then there is no empty cell.
    if settings.outcome_event is None:
        answers += outcome.meanings_of_an_empty_cell(settings)
    matters = "They can only be left out, which is fair if they are like the other patients."
    remark = ""
    if isinstance(eligible.target, ClassTarget):
        matters += (
            " If they were lost to follow-up, or followed too briefly, they are not: those with an early event remain, "
            "and every risk comes out too high."
        )
        remark = (
            "If follow-up was too short for some, predict the time to the event, which uses every patient: give the "
            "status at the last contact as --target, the follow-up time as --duration, and a --horizon."
        )
    return Question(
        asks=f"Why do {unexplained:,} of {len(eligible):,} rows ({unexplained / len(eligible):.0%}) have no outcome?",
        seen=f"In those rows, {settings.target!r} is empty or says that it is missing.",
        matters=matters,
        answers=answers,
        remark=remark,
    )
