"""A study: every setting of a run, from a file, flags or keywords. docs/study.md describes each key."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from pydantic import Field, ValidationError

from ...datasets.errors import InputError
from ...datasets.files.locate import existing, is_remote
from ...datasets.settings import TableSettings, explain
from ...datasets.wording import suggestion
from ...models.tasks import TASKS
from .axes import Grid, by_family, checked_grid, continuous_axes
from .own_modules import module_references, with_references
from .yaml_text import parse_yaml

FILE_KEYS = ("data", "test")
USUAL_SAMPLE = 64


class Study(TableSettings):
    """A new key needs a default that keeps today's behaviour. Run folders from before it then still match."""

    data: str | None = None
    test: str | None = None
    preset: Literal["quick", "default", "thorough", "paper"] = "default"
    metric: str | None = None
    search: str = "grid"
    scheduler: Literal["halving", "asha", "median", "none"] = "halving"
    models: Grid = Field(default_factory=dict)
    phases: list[Grid] = Field(default_factory=list)
    always: Grid = Field(default_factory=dict)
    sample: Annotated[int, Field(ge=1)] | None = None
    blend: bool | None = None
    sensitivity: Annotated[float, Field(gt=0, le=1)] | None = None

    @property
    def grids(self) -> list[Grid]:
        return [self.models, *self.phases, self.always]

    @property
    def watched(self) -> bool:
        """Whether one of Ray's schedulers judges every epoch. Each trial then holds a single configuration."""
        return self.scheduler in ("asha", "median")

    def as_yaml(self) -> str:
        settings = self.model_dump()
        return yaml.safe_dump(settings, sort_keys=False, allow_unicode=True, default_flow_style=None, width=120)


def with_grids(settings: Mapping[str, Any], change: Callable[[Any, str], Any]) -> dict[str, Any]:
    """The settings, with `change(grid, its name in a message)` in place of each grid."""
    changed = dict(settings)
    for key in ("models", "always"):
        if settings.get(key) is not None:
            changed[key] = change(settings[key], key)
    if settings.get("phases") is not None:
        if not isinstance(settings["phases"], list):
            raise InputError("phases: give a list, with a grid like that of `models:` for each phase.")
        changed["phases"] = [change(grid, f"phases[{number}]") for number, grid in enumerate(settings["phases"], 1)]
    return changed


def _with_absolute_paths(settings: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    def absolute(path: Any) -> Any:
        if not isinstance(path, str | os.PathLike) or is_remote(path):
            return path
        return os.path.normpath(folder / Path(path).expanduser())

    def with_absolute_modules(grid: Any, where: str) -> dict[str, Any]:
        return with_references(by_family(grid, where), lambda _, reference: [absolute(reference)])

    files = {key: absolute(settings[key]) for key in FILE_KEYS if key in settings}
    return with_grids(settings, with_absolute_modules) | files


def _settings_in(data: object) -> dict[str, Any]:
    """What a study file says, or the one setting that a table's path stands for."""
    if not isinstance(data, str | os.PathLike):
        return {}
    if Path(data).suffix.lower() not in (".yaml", ".yml"):
        return _with_absolute_paths({"data": data}, Path.cwd())
    path = existing(data)
    written = parse_yaml(path.read_bytes(), path.name) or {}
    if not isinstance(written, dict):
        raise InputError(f"{path.name} must hold `key: value` lines, such as `data: cohort.csv`.")
    return _with_absolute_paths(written, path.parent)


def _with_a_budget(study: Study) -> Study:
    """A continuous range has no end of points, so it implies a search that draws so many of them."""
    if ranges := continuous_axes([study.always]):
        raise InputError(f"always.{ranges[0]}: give a list of values, or a range with a `count`.")
    ranges = continuous_axes(study.grids)
    if ranges and "search" not in study.model_fields_set:
        study = study.changed(search="random")
    if ranges and study.search == "grid":
        raise InputError(
            f"{ranges[0]}: a grid cannot try every value of a range. Give the range a `count`, or state "
            "`search: random` or `search: bayes`."
        )
    draws = ranges or study.search in ("random", "bayes")
    return study.changed(sample=USUAL_SAMPLE) if draws and study.sample is None else study


def make_study(data: object, overrides: Mapping[str, Any]) -> Study:
    """`data` is a study file, a table's path, or anything else for a table that has no path."""
    settings = _settings_in(data) | _with_absolute_paths(overrides, Path.cwd())
    settings = {key: value for key, value in settings.items() if value is not None}
    own_modules = module_references(
        [settings.get("models", {}), *settings.get("phases", []), settings.get("always", {})]
    )
    settings = with_grids(settings, lambda grid, where: checked_grid(grid, where, own_modules))
    try:
        study = Study(**settings)
    except ValidationError as error:
        raise explain(error, Study.model_fields) from None
    metrics = [metric for task in TASKS.values() for metric in task.selection_metrics]
    if study.metric is not None and study.metric not in metrics:
        raise InputError(
            f"metric: configurations cannot be ranked by {study.metric!r}. {suggestion(study.metric, metrics)}"
        )
    study.check_outcome_keys()
    if study.time and study.rows:
        raise InputError("Give `time:` or `rows: all`, not both.")
    return _with_a_budget(study)
