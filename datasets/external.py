"""Reads an external test file, and refuses one whose score would mean nothing."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .cohort.build import Cohort, select_rows
from .cohort.copies import copied_rows
from .cohort.patients import shared_patients
from .cohort.rows import Rows
from .errors import InputError
from .files.source import Data
from .new_data import Reader
from .settings import TableSettings
from .wording import counted, listed


@dataclass(frozen=True)
class ExternalTest:
    rows: Rows
    fingerprint: str
    notes: list[str]


def read_test(data: Data, cohort: Cohort, settings: TableSettings) -> ExternalTest:
    opened = Reader.of(cohort, settings, [*cohort.predictors, *settings.subgroups, str(settings.target)]).open(data)
    if opened.source.fingerprint == cohort.source.fingerprint:
        raise InputError("The test file is the development file, so its score would mean nothing.")
    rows = select_rows(opened.whole(), cohort, cohort.labels, settings)
    notes = [f"In the test file: {note}" for note in opened.notes + rows.exclusion_notes()]
    if len(np.unique(rows.target.strata)) < 2:
        raise InputError(f"{opened.source.name} has a single class, so it cannot score a model.")
    if opened.identifier and (shared := shared_patients(cohort.rows.frame, rows.frame, opened.identifier)):
        raise InputError(
            f"The test file has {counted(len(shared), 'patient')} of the development file ({opened.identifier}: "
            f"{listed(shared, 3)}). Remove them from one of the two or, if they are different people, "
            "remove that column from the test file."
        )
    if copies := copied_rows(cohort.rows.frame[cohort.predictors], rows.frame[cohort.predictors]):
        raise InputError(
            f"The test file has {counted(copies, 'row')} with the very values of a development row, which is far more "
            "than chance would give. Remove those patients from one of the two files."
        )
    return ExternalTest(rows, opened.source.fingerprint, notes)
