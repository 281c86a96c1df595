"""A study: every setting of a run, from a file, flags or keywords."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

import yaml
from pydantic import Field, ValidationError

from ..datasets.errors import InputError
from ..datasets.files import existing, is_remote
from ..datasets.settings import TableSettings, explain
from ..models.scores import Metric
from .hyperparameters import Grid, checked_grid


class Study(TableSettings):
    data: str | None = None
    test: str | None = None
    preset: Literal["quick", "default", "thorough", "paper"] = "default"
    metric: Metric = "log_loss"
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
    def modules(self) -> dict[str, str]:
        """By family, the `file.py:Net` of each user's module."""
        return {name: axes["module"][0] for grid in self.grids for name, axes in grid.items() if "module" in axes}

    def as_yaml(self) -> str:
        return yaml.safe_dump(
            self.model_dump(), sort_keys=False, allow_unicode=True, default_flow_style=None, width=120
        )


class _Loader(yaml.SafeLoader):
    """Leaves scalars as text, for the settings to interpret: a label `no` or `007` stays what it is."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]

    def construct_mapping(self, node: Any, deep: bool = False) -> dict[Any, Any]:
        keys = [key.value for key, _ in node.value]
        if repeated := [key for key in keys if keys.count(key) > 1]:
            raise yaml.MarkedYAMLError(problem=f"{repeated[0]!r} is given twice", problem_mark=node.start_mark)
        return super().construct_mapping(node, deep)


_Loader.add_implicit_resolver("tag:yaml.org,2002:null", re.compile(r"^(?:~|null|)$"), ["~", "n", ""])
_Loader.add_implicit_resolver("tag:yaml.org,2002:merge", re.compile(r"^<<$"), ["<"])


def _parse_yaml(text: str | bytes, where: str) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{where}{line}: {error.problem}. Quote a value that holds `:`, `#` or `,`.") from None
    except yaml.YAMLError:
        raise InputError(f"{where} is not text in UTF-8. Save it as UTF-8.") from None


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """`--set key=value`, where the value is YAML."""
    settings = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(f"--set takes KEY=VALUE, not {assignment!r}.")
        settings[key.strip()] = _parse_yaml(value, f"--set {key}") if len(value) > 1 else value
    return settings


def _anchored(settings: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """The settings, with paths made absolute."""

    def anchor(path: Any) -> Any:
        local = isinstance(path, str | os.PathLike) and not is_remote(path)
        return os.path.normpath(folder / Path(path).expanduser()) if local else path

    def walk(value: Any, key: str = "") -> Any:
        if isinstance(value, dict):
            return {name: walk(item, name) for name, item in value.items()}
        if isinstance(value, list):
            return [walk(item, key) for item in value]
        return anchor(value) if key == "module" else value

    files = {key: anchor(settings[key]) for key in ("data", "test") if key in settings}
    return {
        **settings,
        **files,
        **{key: walk(settings[key]) for key in ("models", "phases", "always") if key in settings},
    }


def make_study(data: object, overrides: Mapping[str, Any]) -> Study:
    """`data` is a study file, a table's path, or anything else for a table that has none."""
    settings: dict[str, Any] = {}
    if isinstance(data, str | os.PathLike) and Path(data).suffix.lower() in (".yaml", ".yml"):
        path = existing(data)
        written = _parse_yaml(path.read_bytes(), path.name) or {}
        if not isinstance(written, dict):
            raise InputError(f"{path.name} must hold `key: value` lines, such as `data: cohort.csv`.")
        settings = _anchored(written, path.parent)
    elif isinstance(data, str | os.PathLike):
        settings = _anchored({"data": data}, Path.cwd())
    settings = {key: value for key, value in (settings | _anchored(overrides, Path.cwd())).items() if value is not None}
    modules: dict[str, str] = {}
    if "models" in settings:
        settings["models"] = checked_grid(settings["models"], "models", modules)
    if "phases" in settings:
        if not isinstance(settings["phases"], list):
            raise InputError("phases: give a list, with a grid like that of `models:` for each phase.")
        settings["phases"] = [
            checked_grid(grid, f"phases[{i}]", modules) for i, grid in enumerate(settings["phases"], 1)
        ]
    if "always" in settings:
        settings["always"] = checked_grid(settings["always"], "always", modules)
    try:
        study = Study(**settings)
    except ValidationError as error:
        raise explain(error, Study.model_fields) from None
    if study.time and study.rows:
        raise InputError("Give `time:` or `rows: all`, not both.")
    return study
