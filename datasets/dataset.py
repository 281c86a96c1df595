"""A study's table, loaded: read, typed, reduced to its cohort, split and screened. Nothing is learned from it yet."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .checks.screen import Screen, screen
from .cohort.build import Cohort, build_cohort
from .cohort.rows import Rows
from .cohort.splits import SHIPPED, Split, choose_validation, make_splits
from .decisions import Decision, OpenQuestions, Question
from .errors import InputError
from .external import ExternalTest, read_test
from .files.blocks import Distribute
from .files.source import Data, Source
from .settings import TableSettings


def questions_of(cohort: Cohort, screened: Screen) -> list[Question]:
    return [*cohort.questions, screened.question] if screened.question else cohort.questions


@dataclass(frozen=True)
class Dataset:
    cohort: Cohort
    validation: str
    """The study's `validation` with `auto` resolved, or `external` if there is a test file."""
    splits: list[Split]
    external: ExternalTest | None
    screen: Screen

    @property
    def rows(self) -> Rows:
        return self.cohort.rows

    @property
    def decisions(self) -> list[Decision]:
        return self.cohort.decisions + self.screen.decisions

    @property
    def notes(self) -> list[str]:
        """All that the user should know of how the table was read, including each decision that was evident."""
        evident = [decision.text for decision in self.decisions if not decision.stated]
        return self.cohort.notes + evident + (self.external.notes if self.external else [])

    def held_out(self, split: Split) -> Rows:
        return self.external.rows if self.external else self.rows.take(split.test)

    def require_answers(self) -> None:
        """Nothing may be trained while a question is open."""
        if questions := questions_of(self.cohort, self.screen):
            raise OpenQuestions(questions)


def load_dataset(
    source: Source, settings: TableSettings, test: Data | None = None, distribute: Distribute | None = None
) -> Dataset:
    """`settings` must spell columns as the table does. `distribute` takes the blocks of a large table."""
    cohort = build_cohort(source, settings, distribute)
    try:
        if not cohort.predictors:
            raise InputError("No column is left to predict from. `caretune inspect` shows what became of each.")
        validation = choose_validation(cohort.rows, settings, external=test is not None)
        splits = make_splits(cohort.rows, settings, validation)
        external = None if test is None else read_test(test, cohort, settings)
    except InputError:
        if not cohort.questions:
            raise
        # The error may come from the answer that was assumed, so the questions are asked first.
        raise OpenQuestions(questions_of(cohort, screen(cohort, np.arange(len(cohort.rows)), settings))) from None
    return Dataset(cohort, validation, splits, external, screen(cohort, splits[SHIPPED].development, settings))
