"""Reads an external test file, and keeps the development file's patients out of its score."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from .arrays import Array
from .cells import key
from .cohort.agreement import CodedColumns, Pairs
from .cohort.build import Cohort
from .cohort.copies import copy_groups, joined
from .cohort.rows import FlowStep, Rows
from .errors import InputError
from .files.source import Data
from .labelled import check_it_can_score, on_the_unit, read_labelled
from .new_data import Reader
from .settings import TableSettings
from .wording import counted, listed

FEWEST_SHARED_TO_COMPARE = 10  # With fewer shared identifiers, the rows cannot show that they are different people.
# One person's rows agree in some column, such as age or sex, at least this strongly, and beyond chance.
SAME_PEOPLE_CORRELATION = 0.5
SAME_PEOPLE_STANDARD_ERRORS = 3
SURE_STANDARD_ERRORS = 6  # So many show that some are the same people, even if the rest are not.
# A few copies are left out of the score. So many mean that the file is not an independent test.
MOST_COPIED_SHARE = 0.1
FEWEST_COPIES_TO_REFUSE = 5


@dataclass(frozen=True)
class ExternalTest:
    rows: Rows
    fingerprint: str
    notes: list[str]


def _first_row_of_each(frame: pd.DataFrame, identifier: str) -> dict[str, int]:
    """By identifier, a position. Zeros are disregarded, since a spreadsheet may have removed them from one file."""
    cells = frame[identifier].reset_index(drop=True).dropna().drop_duplicates()
    return {key(str(cell)): position for position, cell in cells.items()}


def _as_numbers(ours: pd.Series, theirs: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Ranks of a number, or whether a category has its commonest level."""
    ours, theirs = ours.reset_index(drop=True), theirs.reset_index(drop=True)
    both = ours.notna() & theirs.notna()
    ours, theirs = ours[both], theirs[both]
    if pd.api.types.is_float_dtype(ours):
        return ours.rank(), theirs.rank()
    commonest = ours.mode().iloc[0] if len(ours) else None
    return (ours.astype(object) == commonest).astype(float), (theirs.astype(object) == commonest).astype(float)


def _rows_agree(ours: pd.DataFrame, theirs: pd.DataFrame) -> bool:
    """Whether the rows that are paired by their identifiers, or some of them, are alike in some column."""
    rows = np.arange(len(ours))
    both = CodedColumns(pd.concat([ours, theirs], ignore_index=True))
    if both.agreement(Pairs(rows, len(ours) + rows)).beyond_chance(kappa=0).any():
        return True
    for name in ours:
        first, second = _as_numbers(ours[name], theirs[name])
        if first.nunique() < 2 or second.nunique() < 2:
            continue
        correlation = first.corr(second)
        standard_errors = correlation * np.sqrt(len(first))
        is_strong = correlation >= SAME_PEOPLE_CORRELATION and standard_errors >= SAME_PEOPLE_STANDARD_ERRORS
        if is_strong or standard_errors >= SURE_STANDARD_ERRORS:
            return True
    return False


def _check_shared_patients(cohort: Cohort, test: Rows, identifier: str) -> list[str]:
    """Refuse a file with the development file's patients. Two cohorts may also each number their own from 1."""
    ours = _first_row_of_each(cohort.rows.frame, identifier)
    theirs = _first_row_of_each(test.frame, identifier)
    shared = sorted(ours.keys() & theirs.keys())
    if not shared:
        return []
    # Cohorts that are numbered alike share most of the smaller one's numbers. A few shared ones are the same people.
    numbered_alike = len(shared) >= max(FEWEST_SHARED_TO_COMPARE, min(len(ours), len(theirs)) / 2)
    our_rows = cohort.rows.frame[cohort.predictors].iloc[[ours[name] for name in shared]]
    their_rows = test.frame[cohort.predictors].iloc[[theirs[name] for name in shared]]
    if numbered_alike and not _rows_agree(our_rows, their_rows):
        return [
            f"{len(shared):,} values of {identifier!r} are also in the development file. Their rows are unrelated in "
            "every column, so they are taken to be different people."
        ]
    up_to = "up to " if numbered_alike else ""
    raise InputError(
        f"The test file has {up_to}{counted(len(shared), 'patient')} of the development file ({identifier}: "
        f"{listed(shared, 3)}). Remove them from one of the two or, if they are different people, "
        "remove that column from the test file."
    )


def _copy_groups_of_both(cohort: Cohort, test: Rows) -> tuple[Array, Array]:
    frames = [rows.frame[cohort.predictors] for rows in (cohort.rows, test)]
    strata = cohort.rows.target.followed_by([test.target]).strata
    groups = copy_groups(pd.concat(frames, ignore_index=True), strata)
    return groups[: len(cohort.rows)], groups[len(cohort.rows) :]


def _without_copies(cohort: Cohort, test: Rows) -> Rows:
    development_groups, test_groups = _copy_groups_of_both(cohort, test)
    test = replace(test, patients=joined(test.patients, pd.factorize(test_groups)[0]))
    is_copy = np.isin(test_groups, development_groups)
    copies = int(is_copy.sum())
    if copies >= max(FEWEST_COPIES_TO_REFUSE, MOST_COPIED_SHARE * len(test)):
        raise InputError(
            f"The test file has {counted(copies, 'row')} with the very values of a development row, which is far more "
            "than chance would give. Remove those patients from one of the two files."
        )
    if not copies:
        return test
    test = test.take(np.flatnonzero(~is_copy))
    return replace(test, flow=[*test.flow, FlowStep.of("Not a copy of a development row", test.target)])


def read_test(data: Data, cohort: Cohort, settings: TableSettings) -> ExternalTest:
    outcome = cohort.outcome
    table = Reader.of(cohort, settings, [*cohort.predictors, *settings.subgroups, *outcome.names]).open(data)
    if table.source.fingerprint == cohort.source.fingerprint:
        raise InputError("The test file is the development file, so its score would mean nothing.")
    rows = read_labelled(table, outcome, settings, where=f"In the test file {table.source.name}")
    notes = _check_shared_patients(cohort, rows, table.patient) if table.patient else []
    notes += on_the_unit(outcome, cohort.rows.target.usual_measure, rows.target)
    rows = _without_copies(cohort, rows)
    check_it_can_score(rows, table.source.name)
    notes = [f"In the test file: {note}" for note in (*table.notes, *notes, *rows.exclusion_notes())]
    return ExternalTest(rows, table.source.fingerprint, notes)
