"""A study met with its table: every setting resolved, the splits made and the search laid out. No training."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from ..datasets.cohort import Rows, build_cohort
from ..datasets.encoding import ONE_HOT_LEVELS
from ..datasets.errors import InputError
from ..datasets.external import read_test
from ..datasets.missing_care import select
from ..datasets.source import Source
from ..datasets.splits import Split, choose_validation, make_splits
from ..datasets.table import with_exact_names
from ..models.cost import pack_seconds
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


def open_source(study: Study, frame: pd.DataFrame | None = None) -> tuple[Study, Source]:
    """The study, with its columns spelled as the table spells them, and the open table."""
    data = study.data if frame is None else frame
    if data is None:
        raise InputError("The study names no table. Add `data: FILE`.")
    source = Source(data, study, [study.target] if study.target and study.columns is None else [])
    return study.model_copy(update=with_exact_names(study, source.names)), source


@dataclass(frozen=True)
class Phase:
    """A phase on one split, as it can be foreseen before its first rung."""

    configs: list[Config]
    fractions: tuple[float, ...]
    rungs: list[list[Pack]]

    @functools.cached_property
    def seconds(self) -> float:
        return sum(pack.seconds for rung in self.rungs for pack in rung)


class Plan:
    def __init__(
        self, study: Study, frame: pd.DataFrame | None = None, test: pd.DataFrame | None = None,
        start_ray: Callable[[], object] | None = None,
    ) -> None:  # fmt: skip
        if study.target is None:
            raise InputError("Name the outcome's column, with --target or `target:`.")
        test_data = study.test if test is None else test
        for grid in study.grids:  # Refuses too large a grid before a large table is read.
            check_size(grid, study.sample)
        self.sources = module_sources(study)
        study, self.source = open_source(with_preset_settings(study), frame)
        self.cohort = build_cohort(self.source, study, start_ray)
        assert self.cohort.rows is not None and self.cohort.labels is not None
        if self.cohort.undecided:
            raise InputError(self.cohort.undecided)
        if not self.cohort.predictors:
            raise InputError("No column is left to predict from. `caretune inspect` shows each column's fate.")
        self.rows, self.classes = self.cohort.rows, self.cohort.labels.classes
        if study.sensitivity and len(self.classes) > 2:
            raise InputError("sensitivity: a threshold needs two classes.")
        external = test_data is not None
        self.validation = choose_validation(self.rows, study, external=external)
        self.splits: list[Split] = make_splits(self.rows, self.classes, study, self.validation)
        self.shape = shape_of(len(self.splits[0].development), self._likely_width(study), len(self.classes), study)
        self.study = resolve_grids(study, self.shape, len(self.splits)).model_copy(update={
            "validation": "holdout" if external else self.validation,
            "positive": self.classes[1] if len(self.classes) == 2 else None,
        })  # fmt: skip
        self.exempt = {config.run for config in configurations(self.study.always)}
        self.phases = self._foresee()
        self.external: Rows | None = None
        self.test_fingerprint: str | None = None
        if test_data is not None:
            self.external, self.test_fingerprint = read_test(test_data, self.cohort, self.study)

    def _likely_width(self, study: Study) -> int:
        """The encoded width, closely enough to size a preset before Missing Care has run."""
        care, names = study.missing_care, self.cohort.predictors
        frame = self.rows.frame.iloc[self.splits[0].development[:20_000]]
        if care.method == "threshold":
            names = select(frame, None, names, care).columns or names
        elif care.method == "importance":
            names = names[: care.top]
        if study.preprocessing == "paper":
            return len(names)
        width, gaps = 0, set()
        for cells in (frame[name] for name in names):
            width += min(cells.nunique(), ONE_HOT_LEVELS) if isinstance(cells.dtype, pd.CategoricalDtype) else 1
            gaps.add(cells.count())
        return width + len(gaps)

    def _later_configs(self, phase: int, earlier: Sequence[Outcome]) -> list[Config]:
        """A phase's new configurations. Each family starts from the best of its `earlier` results."""
        study, grid = self.study, {}
        for family, axes in study.phases[phase - 1].items():
            best = next((outcome.config for outcome in earlier if outcome.config.model == family), None)
            start = {key: [value] for key, value in best.params.items()} if best else {}
            grid[family] = start | axes if best else with_defaults(family, axes, study.modules)
        tried = {outcome.config.id for outcome in earlier}
        return [config for config in configurations(grid, study.sample, study.seed) if config.id not in tried]

    def _first_configs(self) -> list[Config]:
        study = self.study
        configs = configurations(study.models, study.sample, study.seed) + configurations(study.always)
        if barren := study.models.keys() - {config.model for config in configs}:
            raise InputError(f"models.{min(barren)}: give one activation, or as many as there are layers.")
        return list({config.id: config for config in configs}.values())

    def phase(self, number: int, earlier: Sequence[Outcome]) -> Phase:
        """`earlier` are the results so far, the best first. What they leave to train decides the rungs."""
        configs = self._later_configs(number, earlier) if number else self._first_configs()
        trainings, halving = trainings_of(configs), self.study.scheduler == "halving"
        fractions = rung_fractions(trainings, self.shape, len(self.splits)) if halving else (1.0,)
        return Phase(configs, fractions, expected_rungs(trainings, self.shape, fractions))

    def _foresee(self) -> list[Phase]:
        """Each phase as if the costliest configuration before it had won."""
        phases: list[Phase] = []
        for number in range(1 + len(self.study.phases)):
            earlier = trainings_of((config for phase in phases for config in phase.configs), shared=False)
            earlier.sort(key=lambda training: -pack_seconds([training], self.shape))
            phases.append(self.phase(number, [Outcome(training.config, "complete") for training in earlier]))
        return phases

    @property
    def seconds(self) -> float:
        """The estimated training, in seconds of one core."""
        return len(self.splits) * sum(phase.seconds for phase in self.phases)

    def identity(self) -> dict[str, Any]:
        """What makes two runs the same: the settings, and the contents of the files in place of their paths."""
        settings = self.study.model_dump()
        for grid in (settings["models"], *settings["phases"], settings["always"]):
            for family in grid.keys() & self.sources.keys():
                grid[family]["module"] = [Path(self.study.modules[family]).name, digest(self.sources[family])]
        return settings | {"data": self.source.fingerprint, "test": self.test_fingerprint}
