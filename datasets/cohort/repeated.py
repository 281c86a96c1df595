"""Decides what to do with a table that has several rows for a patient."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..arrays import Array
from ..cells import key
from ..decisions import Answer, Decision, Question
from ..errors import InputError
from ..parsing.table import Table
from ..settings import TableSettings
from ..wording import listed, suggestion
from .copies import row_hashes
from .one_row import LongExport, event_of, redcap_export
from .patients import SLIPS, has_one_outcome_each, has_repeats, outcomes_of_each

SUGGESTED_WINDOW = 2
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


def _which_rows(table: Table, patient: str, patients: Array, settings: TableSettings) -> Question:
    dates = [name for name, kind in table.kinds.items() if kind == "date"]
    when = max(dates, key=lambda name: table.frame[name].nunique(), default=None)
    answers = [_every_row(settings)]
    if when is None:
        example = f"--set 'time={{column: COLUMN, window: {SUGGESTED_WINDOW}}}'"
        remark = f"To use only each patient's early values, name the column that orders the rows: {example}"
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


def _which_event(frame: pd.DataFrame, export: LongExport, strata: Array, settings: TableSettings) -> Question:
    events = frame[export.event][strata >= 0].dropna().map(event_of).unique()
    return Question(
        asks=f"At which event is the outcome {settings.target!r} to be taken?",
        seen=f"The export records it at several events ({listed(events)}), and it changes between them.",
        matters="Each event gives another outcome to predict. The predictors are taken from the baseline alone.",
        answers=[Answer.adding(f"At {event!r}.", settings, outcome_event=event) for event in events],
    )


def outcome_rows(frame: pd.DataFrame, export: LongExport | None, settings: TableSettings) -> Array:
    """Which rows may give a patient's outcome."""
    if settings.outcome_event is None:
        return np.ones(len(frame), bool)
    if export is None or export.event not in frame:
        raise InputError("outcome_event: the table has no column of events, such as REDCap's `redcap_event_name`.")
    rows = export.at_event(frame, event_of(key(settings.outcome_event)))
    if not rows.any():
        events = frame[export.event].dropna().map(event_of).unique()
        raise InputError(
            f"outcome_event: there is no {settings.outcome_event!r}. {suggestion(settings.outcome_event, events)}"
        )
    return rows


def _export_decision(export: LongExport, settings: TableSettings) -> Decision:
    source = f"the event {export.baseline!r}" if export.baseline else "each patient's first form"
    if settings.time:
        source += f" and from the first values by {settings.time.column!r}"
    outcome = f", and the outcome from {settings.outcome_event!r}" if settings.outcome_event else ""
    return Decision(
        f"The table was a long export, and became one row a patient: predictors came only from {source}{outcome}.",
        stated=False,
    )


def _for_an_export(
    frame: pd.DataFrame, export: LongExport, patients: Array, strata: Array, settings: TableSettings
) -> RowPolicy:
    outcomes = outcomes_of_each(patients, np.where(outcome_rows(frame, export, settings), strata, -1))
    changes = (outcomes["different"] > 1).any()
    if settings.rows and not settings.outcome_event and (outcomes["labelled"] > 1).mean() > SLIPS:
        baseline_has_outcomes = (strata[export.baseline_rows(frame, patients)] >= 0).mean() > 0.5
        if baseline_has_outcomes:
            return RowPolicy()  # Every visit has its own predictors and outcome, and the study asks for them all.
    if changes and export.event and not settings.outcome_event:
        return RowPolicy(export, question=_which_event(frame, export, strata, settings))
    return RowPolicy(export, _export_decision(export, settings))


def choose_row_policy(
    table: Table, patient: str | None, patients: Array, strata: Array, settings: TableSettings
) -> RowPolicy:
    frame = table.frame
    if settings.time and settings.time.window is not None and not has_repeats(patients):
        raise InputError(
            "time: no patient has more than one row, so there are no rows to choose among. `time` is not a horizon. "
            "Predicting the time to an event takes a `duration` and a `horizon`, which caretune does not have yet. "
            "If patients do repeat, name their column with `group:`."
        )
    if settings.time and patient is None:
        raise InputError("time: no column identifies the patient. Name it with `group:`.")
    if patient is None or not has_repeats(patients):
        return RowPolicy()
    export = redcap_export(frame, patients)
    if export is None and _is_one_form_a_row(frame.drop(columns=[patient, settings.target]), patients, strata):
        export = LongExport()
    if export is not None:
        return _for_an_export(frame, export, patients, strata, settings)
    if settings.time or settings.rows or not has_one_outcome_each(patients, strata):
        return RowPolicy()
    # Rows that differ in nothing but an identifier are copies, and none of them is later than another.
    measures = [name for name, kind in table.kinds.items() if kind != "identifier" or name == patient]
    if not has_repeats(pd.factorize(patients[~row_hashes(frame[measures]).duplicated().to_numpy()])[0]):
        return RowPolicy()
    return RowPolicy(question=_which_rows(table, patient, patients, settings))
