"""Decides what to do with a table that has several rows for a patient."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..arrays import Array
from ..decisions import Answer, Decision, Question
from ..errors import InputError
from ..outcomes.target import UNKNOWN, Target
from ..parsing.table import Table
from ..settings import TableSettings
from ..wording import listed
from .copies import first_of_equal_rows
from .one_row import LongExport, redcap_export
from .outcome_rows import EVER, LAST, outcome_rows, which_outcome
from .patients import SLIPS, has_one_outcome_each, has_repeats, outcomes_of_each

SUGGESTED_WINDOW = 2
MOST_PATIENTS = 0.8
LATER_ROWS_SHARE = 0.05  # A baseline form's column is on no more of the other rows than this.


@dataclass(frozen=True)
class RowPolicy:
    export: LongExport | None = None
    """If there is one, or if the study has `time`, each patient's rows become one."""
    decision: Decision | None = None
    question: Question | None = None


def _is_one_form_a_row(frame: pd.DataFrame, patients: Array, strata: Array) -> bool:
    """Whether the outcome is on one later row, and most columns that have no other place are on the first row alone."""
    is_first = ~pd.Series(patients).duplicated().to_numpy()
    labelled = strata >= 0
    if (outcomes_of_each(patients, strata)["labelled"] > 1).any() or is_first[labelled].mean() > LATER_ROWS_SHARE:
        return False
    present = frame.notna()
    on_first_rows = present[is_first].mean() > 0.5
    on_outcome_rows = present[labelled].mean() > LATER_ROWS_SHARE
    return bool((on_first_rows & ~on_outcome_rows).sum() >= (on_first_rows & on_outcome_rows).sum())


def _every_row(settings: TableSettings) -> Answer:
    return Answer.adding(
        "Use every row as a prediction of its own, with each patient on one side.", settings, rows="all"
    )


def _counting_column(table: Table, patients: Array) -> str | None:
    """A column such as the visit's number, which starts at one value for most patients and differs on every row."""
    for name, kind in table.kinds.items():
        if kind == "number":
            by_patient = table.frame[name].groupby(patients)
            starts_alike = by_patient.min().value_counts().max() >= MOST_PATIENTS * by_patient.ngroups
            if starts_alike and (by_patient.nunique() == by_patient.size()).mean() >= MOST_PATIENTS:
                return name
    return None


def _which_rows(table: Table, patient: str, patients: Array, settings: TableSettings) -> Question:
    dates = [name for name, kind in table.kinds.items() if kind == "date"]
    when = max(dates, key=lambda name: table.frame[name].nunique(), default=None)
    answers = [_every_row(settings)]
    if when is None:
        order = _counting_column(table, patients)
        example = "--set 'time={column: COLUMN, window: 0}'"
        remark = f"To use only each patient's first row, name a column of numbers that orders the rows: {example}"
        if order:
            first = f"Use only each patient's first row, by {order!r}."
            answers.insert(0, Answer.adding(first, settings, time={"column": order, "window": 0}))
            remark = f"A wider `window`, in the units of {order!r}, fills gaps from the rows that follow."
    else:
        early = f"Use each patient's first values, within {SUGGESTED_WINDOW} days of their first {when!r}."
        answers.insert(0, Answer.adding(early, settings, time={"column": when, "window": SUGGESTED_WINDOW}))
        remark = "Choose the window to match the moment at which the prediction would be made."
    return Question(
        asks="Which of each patient's rows would be known at the time of prediction?",
        seen=f"{patient!r} repeats, with up to {np.bincount(patients).max()} rows a patient. Each has one outcome.",
        matters=(
            "Rows from shortly before the outcome tend to give it away. A model that is trained on them scores far "
            "better than it would at admission."
        ),
        answers=answers,
        remark=remark,
    )


def _which_follow_up(settings: TableSettings, *, is_an_export: bool) -> Question:
    first_row = {} if is_an_export or settings.time else {"time": {"column": settings.duration[-1], "window": 0}}
    one_follow_up = "They are visits. Predict from each patient's first row, until the first event or the last visit."
    return Question(
        asks="Are a patient's rows the visits of one follow-up, or separate follow-ups?",
        seen="Some patients have several rows, which differ in their duration or their status.",
        matters=(
            "A row's predictors must be known when its duration starts. If the duration of a later visit counts from "
            "the first one, the model learns from values that only the survivors have."
        ),
        answers=[
            Answer.adding(one_follow_up, settings, **first_row, outcome_event=LAST),
            Answer.adding("Each is a follow-up of its own, as for two eyes. Use every row.", settings, rows="all"),
        ],
    )


def _export_decision(export: LongExport, settings: TableSettings) -> Decision:
    source = listed(export.baseline) if export.baseline else "each patient's first form"
    if settings.time:
        source += f" and from the first values by {settings.time.column!r}"
    outcome = {
        None: "",
        EVER: ", and the outcome was whether the event was ever recorded",
        LAST: ", and the outcome was the last one recorded",
    }.get(settings.outcome_event, f", and the outcome was that by {settings.outcome_event!r}")
    return Decision(
        f"The table was a long export, and became one row a patient: predictors came only from {source}{outcome}.",
        stated=False,
    )


def _for_an_export(
    frame: pd.DataFrame, export: LongExport, patients: Array, target: Target, settings: TableSettings
) -> RowPolicy:
    gives_outcome = outcome_rows(frame, patients, target, export, settings)
    outcomes = outcomes_of_each(patients, np.where(gives_outcome, target.codes, UNKNOWN))
    changes = (outcomes["different"] > 1).any()
    if settings.rows and not settings.outcome_event and (outcomes["labelled"] > 1).mean() > SLIPS:
        baseline_has_outcomes = target.known[export.baseline_rows(frame, patients)].mean() > 0.5
        if baseline_has_outcomes:
            return RowPolicy()  # Every visit has its own predictors and outcome, and the study asks for them all.
    if changes and not settings.outcome_event:
        if settings.duration:
            return RowPolicy(export, question=_which_follow_up(settings, is_an_export=True))
        return RowPolicy(export, question=which_outcome(frame, patients, target, export, settings))
    return RowPolicy(export, _export_decision(export, settings))


def choose_row_policy(
    table: Table, patient: str | None, patients: Array, target: Target, settings: TableSettings
) -> RowPolicy:
    frame = table.frame
    if settings.time and settings.time.window is not None and not has_repeats(patients):
        raise InputError(
            "time: no patient has more than one row, so there are no rows to choose among. `time` is not a horizon. "
            "To predict the time to an event, give --duration and --horizon. "
            "If patients do repeat, name their column with `group:`."
        )
    if settings.time and patient is None:
        raise InputError("time: no column identifies the patient. Name it with `group:`.")
    repeats = patient is not None and has_repeats(patients)
    codes = target.codes
    export = redcap_export(frame, patients) if repeats else None
    if repeats and not export and _is_one_form_a_row(frame.drop(columns=[patient, settings.target]), patients, codes):
        export = LongExport()
    if export is not None:
        return _for_an_export(frame, export, patients, target, settings)
    if settings.outcome_event and not settings.time:
        raise InputError(
            "outcome_event: this table is no long export, so each row has its own outcome. Remove that key."
        )
    if patient is None or not repeats:
        return RowPolicy()
    if settings.time or settings.rows:
        return RowPolicy()
    if not has_one_outcome_each(patients, codes):
        return RowPolicy(question=_which_follow_up(settings, is_an_export=False) if settings.duration else None)
    # Rows that differ in nothing but an identifier are copies, and none of them is later than another.
    measures = [name for name, kind in table.kinds.items() if kind != "identifier" or name == patient]
    if not has_repeats(pd.factorize(patients[first_of_equal_rows(frame[measures])])[0]):
        return RowPolicy()
    return RowPolicy(question=_which_rows(table, patient, patients, settings))
