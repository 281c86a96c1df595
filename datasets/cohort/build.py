"""From a typed table to the rows and columns that a study is about. Nothing is learned here."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError
from ..files.blocks import Distribute
from ..files.source import Source
from ..parsing.kinds import MAX_LEVELS, doubt_about
from ..parsing.table import Table, read_table
from ..settings import TableSettings
from ..wording import counted, listed
from .copies import duplicate_groups
from .eligibility import Rule, parse_rule
from .identity import find_patient_column
from .labels import Labels, find_labels
from .patients import filled_down, first_values, outcome_is_the_patients, patient_numbers
from .rows import FlowStep, Rows
from .status import ColumnStatus
from .target import ClassTarget

_STATUS_OF_KIND = {
    "identifier": ColumnStatus.IDENTIFIER,
    "text": ColumnStatus.FREE_TEXT,
    "date": ColumnStatus.DATE,
    "empty": ColumnStatus.EMPTY,
}


@dataclass(frozen=True)
class Columns:
    """A table, and the part that each of its columns plays. This much can be known without an outcome."""

    source: Source
    table: Table
    statuses: dict[str, ColumnStatus]
    identifier: str | None
    rules: list[Rule]
    notes: list[str]

    @property
    def predictors(self) -> list[str]:
        return [name for name, status in self.statuses.items() if status is ColumnStatus.KEPT]


@dataclass(frozen=True)
class Cohort(Columns):
    labels: Labels
    rows: Rows
    undecided: str
    """A question that the study must answer before it can run."""


def _status_of(name: str, table: Table, settings: TableSettings) -> ColumnStatus:
    roles = {
        settings.time.column if settings.time else None: ColumnStatus.ORDERS_ROWS,
        settings.site: ColumnStatus.HELD_OUT_SITE,
        settings.date: ColumnStatus.HELD_OUT_DATE,
        settings.group: ColumnStatus.IDENTIFIER,
        settings.target: ColumnStatus.TARGET,
    }
    kind, asked = table.kinds[name], name in (settings.features or [])
    if name in roles:
        return roles[name]
    if name in settings.drop:
        return ColumnStatus.DROPPED
    if settings.features is not None and not asked:
        return ColumnStatus.NOT_A_FEATURE
    if kind == "constant" and table.frame[name].notna().all():
        return ColumnStatus.CONSTANT  # With gaps it may be a tick box, and say something by being there.
    if asked and kind in ("identifier", "text"):
        raise InputError(
            f"features: {name!r} looks like {_STATUS_OF_KIND[kind].reason}. To use it all the same, state its kind, "
            f"as in `kinds: {{{name}: {'number' if table.columns[name].read == 'number' else 'category'}}}`."
        )
    return ColumnStatus.KEPT if asked and kind == "date" else _STATUS_OF_KIND.get(kind, ColumnStatus.KEPT)


def _check_levels(table: Table, predictors: Sequence[str]) -> None:
    for name in predictors:
        if table.kinds[name] == "category" and (levels := table.frame[name].nunique()) > MAX_LEVELS:
            raise InputError(f"Column {name!r} has {levels:,} levels, and the limit is {MAX_LEVELS:,}. Drop it.")


def select_rows(frame: pd.DataFrame, cohort: Columns, labels: Labels, settings: TableSettings) -> Rows:
    """Reduce to a row a patient if the study says so, and leave out the unlabelled and the ineligible."""
    flow = []
    frame, y = frame.set_axis(pd.RangeIndex(1, len(frame) + 1)), labels.encode(frame[settings.target])

    def record(step: str) -> None:
        flow.append(FlowStep.of(step, ClassTarget(y, labels.classes)))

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
            raise InputError(f"No row is left after the step {flow[-1].title!r}.")
    return Rows(
        frame,
        ClassTarget(y, labels.classes),
        patient_numbers(frame[cohort.identifier]) if known else np.arange(len(y)),
        flow,
    )


def _which_rows(cohort: Columns, patients: Any) -> str:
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


def _read(source: Source, settings: TableSettings, distribute: Distribute | None) -> Table:
    clauses = [clause for text in settings.include for clause in parse_rule(text, source.names).clauses]
    return read_table(source, settings, [name for c in clauses if c.value for name in c.columns], distribute)


def _columns(source: Source, table: Table, settings: TableSettings, y: Any) -> Columns:
    identifier = find_patient_column(table, settings, y)
    statuses = {name: _status_of(name, table, settings) for name in table.columns}
    predictors = [name for name, status in statuses.items() if status is ColumnStatus.KEPT]
    _check_levels(table, predictors)
    rules = [parse_rule(text, source.names, predictors) for text in settings.include]
    notes = source.notes + [f"{name!r}: {remark}." for name, remark in table.remarks.items() if name in predictors]
    if not source.headed and settings.columns is None:
        notes.insert(0, "There is no header, so the columns are column_1 and so on; `columns:` names them.")
    notes += [f"{name!r}: {doubt}." for name in predictors if (doubt := doubt_about(table.frame[name]))]
    for rule in rules:
        rule.check_levels(table.frame, table.columns)
    if settings.time and identifier is None:
        raise InputError("time: no column identifies the patient. Name it with `group:`.")
    for status in (ColumnStatus.IDENTIFIER, ColumnStatus.FREE_TEXT, ColumnStatus.DATE, ColumnStatus.CONSTANT):
        if names := [name for name in statuses if statuses[name] is status]:
            notes.append(f"Left out as {status.reason}: {listed(names, 20)}.")
    return Columns(source, table, statuses, identifier, rules, notes)


def read_columns(source: Source, settings: TableSettings, distribute: Distribute | None = None) -> Columns:
    """For a study with no target."""
    return _columns(source, _read(source, settings, distribute), settings, None)


def build_cohort(source: Source, settings: TableSettings, distribute: Distribute | None = None) -> Cohort:
    """`settings` must name columns exactly."""
    table = _read(source, settings, distribute)
    labels = find_labels(table.frame[settings.target], settings)
    y = labels.encode(table.frame[settings.target])
    columns = _columns(source, table, settings, y)
    frame, identifier, notes, undecided = table.frame, columns.identifier, columns.notes, ""
    if identifier is not None:
        identifiers = filled_down(frame[identifier], y)
        patients = patient_numbers(identifiers)
        if patients.max() + 1 < len(patients) and (unknown := int(identifiers.isna().sum())):
            notes.append(f"{counted(unknown, 'row')} without {identifier!r}: each counts as another patient.")
        if not settings.time and patients.max() + 1 < len(patients):
            notes.append(f"{identifier!r} repeats, so a patient's rows stay on one side of every split.")
            if not settings.rows and outcome_is_the_patients(patients, y):
                undecided = _which_rows(columns, patients)
    rows = select_rows(frame, columns, labels, settings)
    notes += rows.exclusion_notes()
    if columns.predictors and rows.patients.max() + 1 == len(rows):
        rows = replace(rows, patients=duplicate_groups(rows.frame[columns.predictors], rows.target.strata))
        if copies := len(rows) - int(rows.patients.max()) - 1:
            notes.append(
                f"{counted(copies, 'row')} with the very values of another: copies stay on one side of every split."
            )
    return Cohort(**vars(columns), labels=labels, rows=rows, undecided=undecided)
