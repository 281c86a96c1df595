"""A study met with its table: every setting resolved, the splits made and the search laid out. No training."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..datasets.cohort import Cohort, Rows, build_cohort, select_rows
from ..datasets.encoding import ONE_HOT_LEVELS
from ..datasets.errors import InputError, counted, listed
from ..datasets.patients import shared_patients
from ..datasets.reader import Reader
from ..datasets.settings import Reading
from ..datasets.source import Data, Source
from ..datasets.splits import Split, choose_validation, make_splits
from ..datasets.table import with_exact_names
from ..models.problem import Config, Outcome, Shape, digest
from .grid import check_size, configurations
from .hyperparameters import with_defaults
from .modules import module_sources
from .presets import resolve_grids, with_preset_settings
from .schedule import Pack, expected_rungs, rung_fractions, trainings_of
from .study import Study

FOLDED_STEPS = 8


def shape_of(rows: int, width: int, classes: int, study: Study) -> Shape:
    """Under `paper` the CNN and the RNN read a feature a step; under `robust` a row folds into a few steps."""
    channels = 1 if study.preprocessing == "paper" else -(-width // FOLDED_STEPS)
    return Shape(rows, width, classes, study.folds, -(-width // channels))


def open_cohort(
    study: Study, frame: pd.DataFrame | None = None, start_ray: Callable[[], object] | None = None
) -> tuple[Study, Source, Cohort]:
    """The study, with its columns spelled as the table spells them, and the table."""
    data = study.data if frame is None else frame
    if data is None:
        raise InputError("The study names no table. Add `data: FILE`.")
    source = Source(data, study, [study.target] if study.target and study.columns is None else [])
    study = study.model_copy(update=with_exact_names(study, source.names))
    return study, source, build_cohort(source, study, start_ray)


@dataclass(frozen=True)
class Phase:
    """A phase as it can be foreseen: with the first configuration in place of the best so far."""

    configs: list[Config]
    fractions: tuple[float, ...]
    rungs: list[list[Pack]]


class Plan:
    def __init__(
        self, study: Study, frame: pd.DataFrame | None = None, test: pd.DataFrame | None = None,
        start_ray: Callable[[], object] | None = None,
    ) -> None:  # fmt: skip
        if study.target is None:
            raise InputError("Name the outcome's column, with --target or `target:`.")
        self.test_data: Data | None = study.test if test is None else test
        for grid in study.grids:  # Refuses too large a grid before a large table is read.
            check_size(grid, study.sample)
        self.sources = module_sources(study)
        study, self.source, self.cohort = open_cohort(with_preset_settings(study), frame, start_ray)
        assert self.cohort.rows is not None and self.cohort.labels is not None
        if self.cohort.undecided:
            raise InputError(self.cohort.undecided)
        if not self.cohort.predictors:
            raise InputError("No column is left to predict from. `caretune inspect` shows each column's fate.")
        self.rows, self.classes = self.cohort.rows, self.cohort.labels.classes
        if study.sensitivity and len(self.classes) > 2:
            raise InputError("sensitivity: a threshold needs two classes.")
        external = self.test_data is not None
        if external and (study.validation not in ("auto", "holdout") or study.site or study.date):
            raise InputError("A test file is the validation, so the study cannot also hold out folds, sites or dates.")
        self.validation = "external" if external else choose_validation(self.rows, study)
        self.splits: list[Split] = make_splits(self.rows, self.classes, study, self.validation)
        self.shape = shape_of(len(self.splits[0].development), self._likely_width(study), len(self.classes), study)
        self.study = resolve_grids(study, self.shape, len(self.splits)).model_copy(update={
            "validation": "holdout" if external else self.validation,
            "positive": self.classes[1] if len(self.classes) == 2 else None,
        })  # fmt: skip
        self.exempt = {config.run for config in configurations(self.study.always)}
        self.phases = self._foresee()
        self.external, self.test_fingerprint = self._read_test()

    def _likely_width(self, study: Study) -> int:
        """The encoded width, closely enough to size a preset before Missing Care has run."""
        if study.preprocessing == "paper":
            return len(self.cohort.predictors)
        width, gaps = 0, set()
        for name in self.cohort.predictors:
            cells = self.rows.frame[name].iloc[self.splits[0].development[:20_000]]
            width += min(cells.nunique(), ONE_HOT_LEVELS) if isinstance(cells.dtype, pd.CategoricalDtype) else 1
            gaps.add(cells.count())
        return width + len(gaps)

    def configs(self, phase: int, earlier: Sequence[Outcome]) -> list[Config]:
        """A phase's new configurations. Each family starts from the best of its `earlier` results."""
        study = self.study
        if phase == 0:
            return self._first_phase
        grid = {}
        for family, axes in study.phases[phase - 1].items():
            best = next((outcome.config for outcome in earlier if outcome.config.model == family), None)
            start = {key: [value] for key, value in best.params.items()} if best else {}
            grid[family] = start | axes if best else with_defaults(family, axes, study.modules)
        tried = {outcome.config.id for outcome in earlier}
        return [config for config in configurations(grid, study.sample, study.seed) if config.id not in tried]

    @functools.cached_property
    def _first_phase(self) -> list[Config]:
        study = self.study
        configs = configurations(study.models, study.sample, study.seed) + configurations(study.always)
        if barren := study.models.keys() - {config.model for config in configs}:
            raise InputError(f"models.{min(barren)}: give one activation, or as many as there are layers.")
        return list({config.id: config for config in configs}.values())

    def _foresee(self) -> list[Phase]:
        phases: list[Phase] = []
        for phase in range(1 + len(self.study.phases)):
            configs = self.configs(phase, [Outcome(c, "complete") for earlier in phases for c in earlier.configs])
            trainings = trainings_of(configs)
            halving = self.study.scheduler == "halving"
            fractions = rung_fractions(trainings, self.shape, len(self.splits)) if halving else (1.0,)
            phases.append(Phase(configs, fractions, expected_rungs(trainings, self.shape, fractions)))
        return phases

    @functools.cached_property
    def seconds(self) -> float:
        """The estimated training, in seconds of one core."""
        return len(self.splits) * sum(pack.seconds for phase in self.phases for rung in phase.rungs for pack in rung)

    def reader(self, names: Sequence[str]) -> Reader:
        """For another file that has these columns, and those that choose its rows."""
        cohort, study = self.cohort, self.study
        needed = {*names, *(name for rule in cohort.rules for clause in rule.clauses for name in clause.columns)}
        if study.time:
            needed |= {study.time.column, cohort.identifier or ""}
        columns = cohort.table.columns
        return Reader(
            [column for name, column in columns.items() if name in needed],
            self.source.names,
            self.source.header,
            str(study.target),
            Reading(**study.model_dump(include=set(Reading.model_fields))),
            columns[cohort.identifier] if cohort.identifier else None,
            study.time,
            cohort.rules,
        )

    def _read_test(self) -> tuple[Rows | None, str | None]:
        if self.test_data is None:
            return None, None
        study, identifier = self.study, self.cohort.identifier
        opened = self.reader([*self.cohort.predictors, *study.subgroups, str(study.target)]).open(self.test_data)
        if opened.source.fingerprint == self.source.fingerprint:
            raise InputError("The test file is the development file, so its score would mean nothing.")
        rows = select_rows(opened.whole(), self.cohort, study)
        self.cohort.notes += [f"In the test file: {note}" for note in opened.notes]
        for before, after in itertools.pairwise(rows.flow):
            if lost := before["rows"] - after["rows"]:
                self.cohort.notes.append(
                    f"In the test file, the step {after['step']!r} leaves {counted(lost, 'row')} fewer."
                )
        if len(np.unique(rows.y)) < 2:
            raise InputError(f"{opened.source.name} has a single class, so it cannot score a model.")
        if identifier is not None and opened.identifier is not None:
            shared = shared_patients(self.rows.frame, rows.frame, identifier)
            if shared:
                raise InputError(
                    f"The test file has {counted(len(shared), 'patient')} of the development file ({identifier}: "
                    f"{listed(shared, 3)}). Remove them from one of the two or, if they are different people, "
                    "remove that column from the test file."
                )
        return rows, opened.source.fingerprint

    def identity(self) -> dict[str, Any]:
        """What makes two runs the same: the settings, and the contents of the files in place of their paths."""
        settings = self.study.model_dump()
        for grid in (settings["models"], *settings["phases"], settings["always"]):
            for family in grid.keys() & self.sources.keys():
                grid[family]["module"] = [Path(self.study.modules[family]).name, digest(self.sources[family])]
        return settings | {"data": self.source.fingerprint, "test": self.test_fingerprint}
