"""From a typed table to the rows and columns that a study is about. Nothing is learned here."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from .copies import originals
from .eligibility import Rule, parse_rule
from .errors import InputError, counted, listed
from .identity import find_patient_column
from .kinds import MAX_LEVELS, doubt_about
from .labels import Labels, find_labels
from .patients import filled_down, first_values, outcome_is_the_patients, patient_numbers
from .settings import TableSettings
from .source import Source
from .table import Table, read_table

_LEFT_OUT = {"identifier": "an identifier", "text": "free text", "date": "a date", "empty": "empty"}


@dataclass
class Rows:
    """Labelled, eligible rows. The frame's index is each row's number in its file, counting from 1."""

    frame: pd.DataFrame
    y: Any
    patients: Any
    flow: list[dict[str, Any]]
    """The rows, and the count of each class, after each step."""

    def losses(self) -> list[str]:
        return [
            f"The step {after['step']!r} leaves {counted(before['rows'] - after['rows'], 'row')} fewer."
            for before, after in itertools.pairwise(self.flow)
            if after["rows"] < before["rows"]
        ]


@dataclass
class Cohort:
    source: Source
    table: Table
    predictors: list[str]
    left_out: dict[str, str]
    """Why each other column is not a predictor."""
    identifier: str | None
    rules: list[Rule]
    labels: Labels | None = None
    rows: Rows | None = None
    notes: list[str] = field(default_factory=list)
    undecided: str = ""
    """A question that the study must answer before it can run."""


def _why_left_out(name: str, table: Table, settings: TableSettings) -> str:
    roles = {
        settings.time.column if settings.time else None: "orders a patient's rows",
        settings.site: "the site that is held out",
        settings.date: "the date that is held out",
        settings.group: "an identifier",
        settings.target: "the target",
    }
    kind, asked = table.kinds[name], name in (settings.features or [])
    if name in roles:
        return roles[name]
    if name in settings.drop:
        return "dropped by the study"
    if settings.features is not None and not asked:
        return "not among the study's features"
    if kind == "constant" and table.frame[name].notna().all():
        return "constant"  # With gaps it may be a tick box, and say something by being there.
    if asked and kind in ("identifier", "text"):
        raise InputError(
            f"features: {name!r} looks like {_LEFT_OUT[kind]}. To use it all the same, state its kind, as in "
            f"`kinds: {{{name}: {'number' if table.columns[name].read == 'number' else 'category'}}}`."
        )
    return "" if asked and kind == "date" else _LEFT_OUT.get(kind, "")


def _check_levels(table: Table, predictors: Sequence[str]) -> None:
    for name in predictors:
        if table.kinds[name] == "category" and (levels := table.frame[name].nunique()) > MAX_LEVELS:
            raise InputError(f"Column {name!r} has {levels:,} levels, and the limit is {MAX_LEVELS:,}. Drop it.")


def select_rows(frame: pd.DataFrame, cohort: Cohort, settings: TableSettings) -> Rows:
    """Reduce to a row a patient if the study says so, and leave out the unlabelled and the ineligible."""
    assert cohort.labels is not None and settings.target is not None
    classes, flow = len(cohort.labels.classes), []
    frame, y = frame.set_axis(pd.RangeIndex(1, len(frame) + 1)), cohort.labels.encode(frame[settings.target])

    def record(step: str) -> None:
        flow.append({"step": step, "rows": len(y), "classes": np.bincount(y[y >= 0], minlength=classes).tolist()})

    record("Read")
    known = cohort.identifier is not None and cohort.identifier in frame
    if known:
        frame[cohort.identifier] = filled_down(frame[cohort.identifier], None if settings.time else y, expected=True)
    if settings.time:
        assert cohort.identifier is not None
        outcomes = pd.Series(np.where(y < 0, np.nan, y)).groupby(patient_numbers(frame[cohort.identifier]))
        if mixed := int((outcomes.nunique() > 1).sum()):
            raise InputError(
                f"time: the outcome differs between the rows of {counted(mixed, 'patient')}, so they cannot become "
                "one row. Give each patient one outcome, or use `rows: all`."
            )
        frame, y = first_values(frame, cohort.identifier, settings.time), outcomes.max().fillna(-1).to_numpy(int)
        record("One row a patient")
    for rule in (None, *cohort.rules):
        kept = y >= 0 if rule is None else rule.holds(frame, cohort.table.columns)
        if not kept.all():
            frame, y = frame[kept], y[kept]
        record("With a label" if rule is None else f"Eligible: {rule.text}")
        if not len(y):
            raise InputError(f"No row is left after the step {flow[-1]['step']!r}.")
    return Rows(frame, y, patient_numbers(frame[cohort.identifier]) if known else np.arange(len(y)), flow)


def _which_rows(cohort: Cohort, patients: Any) -> str:
    table = cohort.table
    dates = [name for name, kind in table.kinds.items() if kind == "date"]
    when = max(dates, key=lambda name: table.frame[name].nunique(), default="COLUMN")
    return (
        f"{cohort.identifier!r} repeats (up to {np.bincount(patients).max()} rows a patient) and each patient has one "
        "outcome, so late rows may give it away. Say which rows to use:\n"
        f"  time: {{column: {when}, window: 2}}   one row a patient: each column's first value, within 2 days\n"
        "  rows: all   every row, with each patient on one side of every split\n"
        f"On the command line: --set 'time={{column: {when}, window: 2}}' or --set rows=all.\n"
        f"If it is not the patient, state its kind: `kinds: {{{cohort.identifier}: category}}`."
    )


def _add_outcome(cohort: Cohort, settings: TableSettings, y: Any) -> None:
    frame, identifier = cohort.table.frame, cohort.identifier
    if identifier is not None:
        identifiers = filled_down(frame[identifier], y)
        patients = patient_numbers(identifiers)
        if patients.max() + 1 < len(patients) and (unknown := int(identifiers.isna().sum())):
            cohort.notes.append(f"{counted(unknown, 'row')} without {identifier!r}: each counts as another patient.")
        if not settings.time and patients.max() + 1 < len(patients):
            cohort.notes.append(f"{identifier!r} repeats, so a patient's rows stay on one side of every split.")
            if not settings.rows and outcome_is_the_patients(patients, y):
                cohort.undecided = _which_rows(cohort, patients)
    cohort.rows = rows = select_rows(frame, cohort, settings)
    cohort.notes += rows.losses()
    if cohort.predictors and rows.patients.max() + 1 == len(rows.y):
        rows.patients = originals(rows.frame[cohort.predictors], rows.y)
        if copies := len(rows.y) - int(rows.patients.max()) - 1:
            cohort.notes.append(
                f"{counted(copies, 'row')} with the very values of another: copies stay on one side of every split."
            )


def build_cohort(source: Source, settings: TableSettings, start_ray: Callable[[], object] | None = None) -> Cohort:
    """`settings` must name columns exactly. Without a target there are no rows."""
    clauses = [clause for text in settings.include for clause in parse_rule(text, source.names).clauses]
    table = read_table(source, settings, [name for c in clauses if c.value for name in c.columns], start_ray)
    labels = None if settings.target is None else find_labels(table.frame[settings.target], settings)
    y = labels.encode(table.frame[settings.target]) if labels else None
    identifier = find_patient_column(table, settings, y)
    reasons = {name: _why_left_out(name, table, settings) for name in table.columns}
    predictors = [name for name, reason in reasons.items() if not reason]
    _check_levels(table, predictors)
    cohort = Cohort(
        source,
        table,
        predictors,
        {name: reason for name, reason in reasons.items() if reason},
        identifier,
        [parse_rule(text, source.names, predictors) for text in settings.include],
        labels,
        notes=source.notes + [f"{name!r}: {remark}." for name, remark in table.remarks.items() if name in predictors],
    )
    if not source.headed and settings.columns is None:
        cohort.notes.insert(0, "There is no header, so the columns are column_1 and so on; `columns:` names them.")
    cohort.notes += [f"{name!r}: {doubt}." for name in predictors if (doubt := doubt_about(table.frame[name]))]
    for rule in cohort.rules:
        rule.check_levels(table.frame, table.columns)
    if settings.time and cohort.identifier is None:
        raise InputError("time: no column identifies the patient. Name it with `group:`.")
    for reason in ("an identifier", "free text", "a date", "constant"):
        if names := [name for name, why in cohort.left_out.items() if why == reason]:
            cohort.notes.append(f"Left out as {reason}: {listed(names, 20)}.")
    if labels:
        _add_outcome(cohort, settings, y)
    return cohort
