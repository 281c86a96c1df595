"""From a source to the rows and columns that a study is about, with every decision that this takes."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..arrays import Array
from ..cells import name_key
from ..decisions import Decision, Question
from ..files.blocks import Distribute
from ..files.source import Source
from ..outcomes.kinds import find_outcome
from ..outcomes.target import UNKNOWN, Outcome
from ..parsing.table import Table, read_table
from ..settings import TableSettings
from ..wording import counted, listed
from .copies import copy_groups, joined
from .eligibility import compared_columns
from .identity import Identity, find_identity
from .look_alikes import find_look_alikes, find_shared_stems
from .patients import filled_down, has_repeats, patient_numbers
from .repeated import choose_row_policy
from .roles import Columns, kept_columns, notes_on_columns, rules_of, statuses_of
from .rows import Rows
from .selection import as_rows, eligible_rows, labelled_rows, unlabelled_question, with_one_row_each
from .status import ColumnStatus


@dataclass(frozen=True)
class Cohort(Columns):
    """While any question is open, the cohort rests on one of its answers, and nothing may be trained on it."""

    outcome: Outcome
    rows: Rows
    decisions: list[Decision]
    questions: list[Question]


def _read(source: Source, settings: TableSettings, distribute: Distribute | None) -> Table:
    compared = compared_columns(settings.include)
    return read_table(source, settings, [name for name in source.names if name_key(name) in compared], distribute)


def _with_patient_as_identifier(table: Table, identity: Identity) -> Table:
    """A column that only its structure shows to be the patient's was read as a number or a category."""
    if identity.patient is None or identity.decision is None:
        return table
    return replace(table, kinds=table.kinds | {identity.patient: "identifier"})


def patients_in(frame: pd.DataFrame, column: str | None, *, written_once: bool) -> Array:
    if column is None or column not in frame:
        return np.arange(len(frame))
    return patient_numbers(filled_down(frame[column]) if written_once else frame[column])


def read_columns(source: Source, settings: TableSettings, distribute: Distribute | None = None) -> Columns:
    """For a study with no target."""
    table = _read(source, settings, distribute)
    identity = find_identity(table, settings, np.full(len(table.frame), UNKNOWN))
    table = _with_patient_as_identifier(table, identity)
    statuses = statuses_of(table, identity, None, settings)
    rules = rules_of(table, kept_columns(statuses), settings)
    return Columns(source, table, identity, None, statuses, rules, notes_on_columns(source, table, statuses, settings))


def _kept_together(rows: Rows, predictors: list[str], identity: Identity) -> tuple[Rows, list[Decision]]:
    """The rows, with copies and with the rows of unnamed patients joined to the groups that no split divides."""
    if not predictors:
        return rows, []
    frame = rows.frame[predictors]
    groupings = [rows.patients, copy_groups(frame, rows.target.strata)]
    decisions = []
    if copies := int(rows.patients.max() - joined(*groupings).max()):
        text = f"{counted(copies, 'row')} had the very values of another, and copies stayed on one side of every split."
        decisions.append(Decision(text, stated=False))
    identifier = None if has_repeats(rows.patients) else identity.row_identifier
    if identifier and (stems := find_shared_stems(rows.frame[identifier], rows.target.strata)) is not None:
        groupings.append(stems)
        text = f"Rows whose {identifier!r} differs only in its ending were taken to be one patient's."
        decisions.append(Decision(text, stated=False))
    elif not has_repeats(rows.patients) and (look_alikes := find_look_alikes(frame, rows.target.strata)):
        groupings.append(look_alikes.groups)
        text = (
            f"Rows with the same {listed(look_alikes.columns)} were taken to be one patient's, as they were far too "
            "common for chance and tended to share their outcome."
        )
        decisions.append(Decision(text, stated=False))
    return replace(rows, patients=joined(*groupings)), decisions


def build_cohort(source: Source, settings: TableSettings, distribute: Distribute | None = None) -> Cohort:
    """`settings` must have a target, and spell columns as the table does."""
    assert settings.target is not None
    table = _read(source, settings, distribute)
    outcome = find_outcome(table, settings)
    target = outcome.target_of(table.frame)
    identity = find_identity(table, settings, target.strata)
    table = _with_patient_as_identifier(table, identity)
    patients = patients_in(table.frame, identity.patient, written_once=identity.written_once)
    by_patient = outcome.target_of(table.frame, patients) if has_repeats(patients) else target
    policy = choose_row_policy(table, identity.patient, patients, by_patient, settings)
    statuses = statuses_of(table, identity, policy.export, settings)

    joins_rows = bool(settings.time or policy.export)
    rows = as_rows(table.frame, by_patient if joins_rows else target, patients)
    if joins_rows:
        rows = with_one_row_each(rows, policy.export, settings, provisional=policy.question is not None)
        for name in kept_columns(statuses):
            if policy.export and rows.frame[name].isna().all():
                statuses[name] = ColumnStatus.AFTER_BASELINE
    predictors = kept_columns(statuses)
    rules = rules_of(table, predictors, settings)
    eligible = eligible_rows(rows, rules, table.columns)
    rows, togetherness = _kept_together(labelled_rows(eligible), predictors, identity)

    notes = notes_on_columns(source, table, statuses, settings) + rows.exclusion_notes()
    if identity.decision and not identity.written_once and (blank := int(table.frame[identity.patient].isna().sum())):
        notes.append(f"{counted(blank, 'row')} without {identity.patient!r}: each counts as another patient.")
    decisions = [identity.decision, policy.decision, *togetherness, *outcome.decisions]
    questions = [
        identity.question,
        policy.question,
        *outcome.questions,
        *outcome.review_rows(eligible.target, eligible.frame.index.to_numpy(), settings),
        *outcome.review_cohort(rows.target, settings),
        unlabelled_question(eligible, outcome, settings),
    ]
    return Cohort(
        source=source,
        table=table,
        identity=identity,
        export=policy.export,
        statuses=statuses,
        rules=rules,
        notes=notes,
        outcome=outcome,
        rows=rows,
        decisions=[decision for decision in decisions if decision],
        questions=[question for question in questions if question],
    )
