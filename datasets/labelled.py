"""Reads the patients of a later file with their outcomes, as the development file's were read."""

from __future__ import annotations

from dataclasses import replace

from .cohort.rows import Rows
from .cohort.selection import as_rows, eligible_rows, labelled_rows, unlabelled_question, with_one_row_each
from .decisions import OpenQuestions
from .errors import InputError
from .new_data import NewTable
from .outcomes.target import Outcome, Target
from .settings import TableSettings

ANOTHER_UNIT = 6  # An outcome so many times as large in one file is probably in another unit, as days are to weeks.


def read_labelled(table: NewTable, outcome: Outcome, settings: TableSettings, where: str) -> Rows:
    """The eligible rows that have an outcome. They raise the same errors and questions as development's."""
    frame = table.whole()
    patients = table.patients(frame)
    try:
        rows = as_rows(frame, outcome.target_of(frame, patients if table.joins_rows else None), patients)
        if table.joins_rows:
            rows = with_one_row_each(rows, table.reader.export, settings)
        rows = eligible_rows(rows, table.reader.rules, {column.name: column for column in table.columns})
        questions = outcome.review_rows(rows.target, rows.frame.index.to_numpy(), settings)
        labelled = labelled_rows(rows)
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
    if unlabelled := unlabelled_question(rows, outcome, settings):
        questions.append(unlabelled)
    if questions:
        raise OpenQuestions([replace(question, asks=f"{where}: {question.asks}") for question in questions])
    return labelled


def check_it_can_score(rows: Rows, name: str) -> None:
    if lacking := rows.target.why_it_cannot_score():
        raise InputError(f"The rows of {name} cannot score a model, because {lacking}.")


def on_the_unit(outcome: Outcome, in_development: float | None, target: Target) -> list[str]:
    """A note, if the outcome's `usual_measure` is far from development's."""
    here = target.usual_measure
    if here is None or in_development is None or max(here, in_development) <= ANOTHER_UNIT * min(here, in_development):
        return []
    return [
        f"{outcome.names[-1]!r} averages {here:.3g}, and {in_development:.3g} in the development file. "
        "Check that it has the same unit."
    ]
