"""A study's table, loaded: read, typed, reduced to its cohort and split. Nothing has been learned from it yet."""

from __future__ import annotations

from dataclasses import dataclass

from .checks.leaks import Screen, screen
from .cohort.build import Cohort, build_cohort
from .cohort.rows import Rows
from .cohort.splits import SHIPPED, Split, choose_validation, make_splits
from .errors import InputError
from .external import ExternalTest, read_test
from .files.blocks import Distribute
from .files.source import Data, Source
from .settings import TableSettings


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
    def notes(self) -> list[str]:
        return self.cohort.notes + (self.external.notes if self.external else [])

    def held_out(self, split: Split) -> Rows:
        return self.external.rows if self.external else self.rows.take(split.test)


def load_dataset(
    source: Source, settings: TableSettings, test: Data | None = None, distribute: Distribute | None = None
) -> Dataset:
    """`settings` must spell columns as the table does. `distribute` takes the blocks of a large table."""
    cohort = build_cohort(source, settings, distribute)
    if cohort.undecided:
        raise InputError(cohort.undecided)
    if not cohort.predictors:
        raise InputError("No column is left to predict from. `caretune inspect` shows what became of each.")
    validation = choose_validation(cohort.rows, settings, external=test is not None)
    splits = make_splits(cohort.rows, settings, validation)
    external = None if test is None else read_test(test, cohort, settings)
    frame, target = cohort.rows.frame[cohort.predictors], cohort.rows.target
    screened = screen(frame, target.strata, target.stratum_names, settings.not_leaks, splits[SHIPPED].development)
    return Dataset(cohort, validation, splits, external, screened)
