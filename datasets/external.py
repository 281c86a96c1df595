"""Reads an external test file, and refuses one whose score would mean nothing."""

from __future__ import annotations

import itertools

import numpy as np

from .cohort import Cohort, Rows, select_rows
from .errors import InputError, counted, listed
from .patients import shared_patients
from .reader import Reader
from .settings import TableSettings
from .source import Data


def read_test(data: Data, cohort: Cohort, settings: TableSettings) -> tuple[Rows, str]:
    """The file's rows and its fingerprint. The cohort gains the notes on it."""
    assert cohort.rows is not None
    opened = Reader.of(cohort, settings, [*cohort.predictors, *settings.subgroups, str(settings.target)]).open(data)
    if opened.source.fingerprint == cohort.source.fingerprint:
        raise InputError("The test file is the development file, so its score would mean nothing.")
    rows = select_rows(opened.whole(), cohort, settings)
    cohort.notes += [f"In the test file: {note}" for note in opened.notes]
    for before, after in itertools.pairwise(rows.flow):
        if lost := before["rows"] - after["rows"]:
            cohort.notes.append(f"In the test file, the step {after['step']!r} leaves {counted(lost, 'row')} fewer.")
    if len(np.unique(rows.y)) < 2:
        raise InputError(f"{opened.source.name} has a single class, so it cannot score a model.")
    if opened.identifier and (shared := shared_patients(cohort.rows.frame, rows.frame, opened.identifier)):
        raise InputError(
            f"The test file has {counted(len(shared), 'patient')} of the development file ({opened.identifier}: "
            f"{listed(shared, 3)}). Remove them from one of the two or, if they are different people, "
            "remove that column from the test file."
        )
    return rows, opened.source.fingerprint
