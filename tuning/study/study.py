"""A study: every setting of a run, from a file, flags or keywords. docs/study.md describes each key."""

from __future__ import annotations

import itertools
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
from ...models.own_code import is_reference
from ...models.tasks import TASKS
from .axes import Grid, by_family, checked_grid, continuous_axes
from .own_code.as_text import as_a_file
from .own_code.references import METRIC, names_code, own_families, with_references
from .yaml_text import parse_yaml

FILE_KEYS = ("data", "test")
USUAL_SAMPLE = 64


class Study(TableSettings):
    """A new key needs a default that keeps today's behaviour. Run folders from before it then still match."""

    data: str | None = None
    test: str | None = None
    preset: Literal["quick", "default", "thorough", "paper"] = "default"
    metric: str | None = None
    lower_is_better: bool | None = None
    search: str = "grid"
    scheduler: Literal["halving", "asha", "median", "none"] = "halving"
    models: Grid = Field(default_factory=dict)
    phases: list[Grid] = Field(default_factory=list)
    always: Grid = Field(default_factory=dict)
    sample: Annotated[int, Field(ge=1)] | None = None
    blend: bool | None = None
    sensitivity: Annotated[float, Field(gt=0, le=1)] | None = None
    threshold: Annotated[float, Field(gt=0, lt=1)] | None = None
    code: dict[str, str] = Field(default_factory=dict)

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


def with_code(settings: Mapping[str, Any], change: Callable[[str, str, Any], list[Any]]) -> dict[str, Any]:
    """The settings, with the values `change(family, key, value)` in place of each value that names a user's code."""
    changed = with_grids(settings, lambda grid, where: with_references(by_family(grid, where), change))
    if names_code(METRIC, settings.get(METRIC)):
        (changed[METRIC],) = change("", METRIC, settings[METRIC])
    return changed


def _with_objects_as_text(settings: Mapping[str, Any]) -> dict[str, Any]:
    """A class, a function or an estimator that was given in Python becomes a file under `code`."""
    code = dict(settings.get("code") or {})

    def reference_to(family: str, key: str, value: Any) -> list[Any]:
        if isinstance(value, str | os.PathLike):
            return [os.fspath(value)]
        name, text = as_a_file(value, key)
        files = (f"{name}_{number}.py" for number in itertools.count(1))
        file = next(each for each in files if code.setdefault(each, text) == text)
        return [f"{file}:{name}"]

    return with_code(settings, reference_to) | ({"code": code} if code else {})


def _with_absolute_paths(settings: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    def absolute(path: Any) -> Any:
        if not isinstance(path, str | os.PathLike) or is_remote(path):
            return path
        return os.path.normpath(folder / Path(path).expanduser())

    def absolute_reference(family: str, key: str, value: Any) -> list[Any]:
        is_on_disk = is_reference(value) and value.rsplit(":", 1)[0] not in (settings.get("code") or {})
        return [absolute(value) if is_on_disk else value]

    files = {key: absolute(settings[key]) for key in FILE_KEYS if key in settings}
    return with_code(settings, absolute_reference) | files


def _with_inner_keys(settings: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """An override such as `models.ann.learning_rate` changes that one value, and keeps those around it."""
    changed = dict(settings) | {key: value for key, value in overrides.items() if "." not in key}
    for path in (key for key in overrides if "." in key):
        outer, inner = path.split(".", 1)
        if outer == "phases":
            raise InputError(f"{path}: `phases` is a list, so give the whole of it.")
        if outer in ("models", "always"):
            grid = by_family(changed.get(outer) or {}, outer)
            family, _, key = inner.partition(".")
            axes = {**grid.get(family, {}), key: overrides[path]} if key else overrides[path]
            changed[outer] = grid | {family: axes}
        elif isinstance(changed.get(outer), dict | None):
            changed[outer] = (changed.get(outer) or {}) | {inner: overrides[path]}
        else:
            raise InputError(f"{path}: `{outer}` has no keys inside it here, so give the whole of it.")
    return changed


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


def _check_metric(study: Study) -> None:
    metrics = [metric for task in TASKS.values() for metric in task.selection_metrics]
    if is_reference(study.metric):
        if study.lower_is_better is None:
            raise InputError("metric: say which way your metric points, with `lower_is_better` as true or false.")
    elif study.metric is not None and study.metric not in metrics:
        raise InputError(
            f"metric: configurations cannot be ranked by {study.metric!r}. {suggestion(study.metric, metrics)}"
        )


def make_study(data: object, overrides: Mapping[str, Any]) -> Study:
    """`data` is a study file, a table's path, or anything else for a table that has no path."""
    settings = _with_objects_as_text(_with_inner_keys(_settings_in(data), overrides))
    settings = _with_absolute_paths(settings, Path.cwd())  # Those of a study file are absolute already.
    settings = {key: value for key, value in settings.items() if value is not None}
    own = own_families([settings.get("models", {}), *settings.get("phases", []), settings.get("always", {})])
    settings = with_grids(settings, lambda grid, where: checked_grid(grid, where, own))
    try:
        study = Study(**settings)
    except ValidationError as error:
        raise explain(error, Study.model_fields) from None
    _check_metric(study)
    study.check_outcome_keys()
    if study.time and study.rows:
        raise InputError("Give `time:` or `rows: all`, not both.")
    if study.threshold and study.sensitivity:
        raise InputError(
            "Give `threshold:` or `sensitivity:`, not both. A sensitivity is a way to choose the threshold."
        )
    return _with_a_budget(study)
