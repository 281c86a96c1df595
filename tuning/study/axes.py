"""Checks the grids that a study gives, and turns every axis into a list of valid values."""

from __future__ import annotations

import functools
import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator, Field, TypeAdapter, ValidationError

from ...datasets.errors import InputError
from ...datasets.settings import Settings, as_list
from ...datasets.wording import suggestion
from ...models.families import FAMILIES
from ...models.families.hyperparameters import Axes, Hyperparameter
from ...models.families.own import OwnFamily
from .ray_spaces import as_an_axis

Grid = dict[str, Axes]
"""By family, the values of each hyperparameter."""


class Range(Settings):
    """Every value from one bound to the other or, with a `count`, so many that are evenly spaced."""

    min: int | float
    max: int | float
    count: Annotated[int, Field(ge=2, le=1_000_000)] | None = None
    log: bool = False

    @property
    def is_whole(self) -> bool:
        return isinstance(self.min, int) and isinstance(self.max, int)

    def values(self, *, whole_numbers: bool) -> list[Any]:
        """Without a `count`, these are its two ends."""
        if self.min >= self.max or (self.log and self.min <= 0):
            raise InputError("a range needs min below max and, on a log scale, above 0")
        span = (self.min, self.max, self.count or 2)
        points = (np.geomspace(*span) if self.log else np.linspace(*span)).tolist()
        # Eight digits, so that 0.01 is not 0.010000000000000002 in an id or a report.
        return [round(point) if whole_numbers else float(f"{point:.8g}") for point in points]


def _is_a_range(value: Any) -> bool:
    return isinstance(value, dict) and value.keys() == {"min", "max", "log"}


def range_in(values: Sequence[Any]) -> Range | None:
    """An axis that is continuous holds its range as its only value."""
    return Range.model_construct(**values[0]) if len(values) == 1 and _is_a_range(values[0]) else None


def continuous_axes(grids: Iterable[Grid]) -> list[str]:
    return [f"{name}.{key}" for grid in grids for name, axes in grid.items() for key in axes if range_in(axes[key])]


@functools.cache
def _validator(rule: Hyperparameter) -> TypeAdapter[list[Any]]:
    kind: Any
    if rule.choices:
        kind = Literal[rule.choices]
    else:
        limits = Field(gt=rule.above, ge=rule.at_least, lt=rule.below, le=rule.at_most, pattern=rule.pattern)
        kind = Annotated[rule.kind, limits]
    if rule.kind is float:
        kind = Annotated[kind, Field(allow_inf_nan=False)]
    if rule.prepare:
        prepare = rule.prepare
        kind = Annotated[kind, BeforeValidator(lambda value: prepare(value))]
    return TypeAdapter(list[kind | None] if rule.optional else list[kind])


def _as_typed(value: Any) -> Any:
    """The value of a key that no rule describes. A study file gives it as text, so `3` and `true` are read here."""
    if isinstance(value, list | tuple):
        return [_as_typed(item) for item in value]
    if isinstance(value, str):
        with suppress(ValueError):
            return json.loads({"True": "true", "False": "false", "None": "null"}.get(value, value))
    if isinstance(value, np.generic):
        return value.item()
    if not isinstance(value, str | int | float | dict | None):
        raise InputError(f"give numbers, words or lists of them, not a {type(value).__name__}")
    return value


def _values_of(given: Any, rule: Hyperparameter | None) -> list[Any]:
    if isinstance(given, list) and len(given) == 1 and _is_a_range(given[0]):
        (given,) = given  # A saved study has it so.
    span = None
    if isinstance(given, dict):
        span = Range(**given)
        whole_bounds = all(isinstance(_as_typed(given.get(bound)), int) for bound in ("min", "max"))
        given = span.values(whole_numbers=rule.kind is not float if rule else whole_bounds)
    values = _validator(rule).validate_python(as_list(given)) if rule else _as_typed(as_list(given))
    if span and span.count is None:
        if rule and (rule.choices or rule.kind is str):
            raise InputError("give a list of its values, or a range with a `count`")
        return [{"min": values[0], "max": values[1], "log": span.log}] if values[0] < values[1] else values[:1]
    if not values:
        raise InputError("it has no values")
    return list({repr(value): value for value in values}.values())


def _checked_axis(given: Any, rule: Hyperparameter | None, where: str) -> list[Any]:
    try:
        return _values_of(given, rule)
    except ValidationError as error:
        first = error.errors()[0]
        if isinstance(given, dict) and isinstance(first["loc"][0], str):
            where += f" ({first['loc'][0]})"  # The fault is in one key of a range.
        has_form = rule is not None and rule.form and first["type"] != "missing"
        remedy = f"write {rule.form}" if rule and has_form else first["msg"]
        raise InputError(f"{where}: {remedy}, not {first['input']!r}.") from None
    except InputError as error:
        raise InputError(f"{where}: {error}.") from None


def _as_axes(given: Any) -> Any:
    """In Python, an estimator or a module's class may stand alone for its family."""
    if hasattr(given, "get_params"):
        return {"estimator": given}
    return {"module": given} if callable(given) else given


def by_family(given: Any, where: str) -> dict[str, Mapping[str, Any]]:
    """A grid as it was typed, which may be only a list of families, as a mapping of mappings."""
    if not isinstance(given, dict):
        given = dict.fromkeys(map(str, as_list(given)))
    given = {name: _as_axes(each) for name, each in given.items()}
    for name, axes in given.items():
        if axes and not isinstance(axes, dict):
            raise InputError(f"{where}.{name}: give its hyperparameters, as in `{name}: {{epochs: [20, 50]}}`.")
    return {
        name: {key: as_an_axis(axis, f"{where}.{name}.{key}") for key, axis in (axes or {}).items()}
        for name, axes in given.items()
    }


def checked_grid(
    given: Mapping[str, Mapping[str, Any]], where: str, own: Mapping[str, type[OwnFamily]] | None = None
) -> Grid:
    """`own` has the kinds of the families that are the user's own. `where` names the grid in a message."""
    known: dict[str, Any] = {**FAMILIES, **(own or {})}
    grid: Grid = {}
    for name, axes in given.items():
        if name not in known:
            raise InputError(f"{where}: there is no family {name!r}. {suggestion(str(name), FAMILIES)}")
        family = known[name]
        grid[name] = {}
        for key, values in axes.items():
            rule = family.hyperparameters.get(key)
            if rule is None and not family.takes_other_keys:
                raise InputError(f"{where}.{name}: unknown key {key!r}. {suggestion(str(key), family.hyperparameters)}")
            grid[name][key] = _checked_axis(values, rule, f"{where}.{name}.{key}")
    return grid
