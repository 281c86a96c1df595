"""Finds the values of a study that name a user's own code."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from ....datasets.errors import InputError
from ....datasets.settings import as_list
from ....models.families import FAMILIES, OWN_FAMILIES
from ....models.families.own import OwnFamily
from ....models.families.own_estimator import OwnEstimator
from ....models.own_code import is_reference

LOSS = "loss"
METRIC = "metric"
EXAMPLES = {
    "module": "my_net: {module: file.py:Net}",
    "estimator": "my_forest: {estimator: sklearn.ensemble.RandomForestClassifier}",
}

AnyGrid = Mapping[str, Mapping[str, Any]]


def names_code(key: str, value: Any) -> bool:
    """In Python the value may be the class or the function itself."""
    return key in OWN_FAMILIES or (key in (LOSS, METRIC) and (is_reference(value) or callable(value)))


def _values_of(axis: Any) -> list[Any]:
    """An estimator such as a pipeline can be indexed, but is one value."""
    return list(axis) if isinstance(axis, list | tuple) else [axis]


def with_references(grid: AnyGrid, change: Callable[[str, str, Any], list[Any]]) -> dict[str, Any]:
    """The grid, with the values `change(family, key, value)` in place of each value that names code."""
    changed = {name: dict(axes) for name, axes in grid.items()}
    for name, axes in changed.items():
        for key, axis in axes.items():
            if any(names_code(key, value) for value in _values_of(axis)):
                parts = (change(name, key, old) if names_code(key, old) else [old] for old in _values_of(axis))
                axes[key] = [new for part in parts for new in part]
    return changed


def references_in(grids: Iterable[AnyGrid], key: str) -> dict[str, list[str]]:
    """By family, the code that this key names."""
    found: dict[str, dict[str, None]] = {}
    for grid in grids:
        for name, axes in grid.items():
            for value in as_list(axes.get(key, [])):
                if names_code(key, value):
                    found.setdefault(name, {})[str(value)] = None
    return {name: list(references) for name, references in found.items()}


def own_families(grids: Sequence[AnyGrid]) -> dict[str, type[OwnFamily]]:
    """By name, the kind of each family that is a user's own."""
    kinds: dict[str, type[OwnFamily]] = {}
    for key, kind in OWN_FAMILIES.items():
        for name, references in references_in(grids, key).items():
            is_well_formed = all(is_reference(each) or (kind is OwnEstimator and "." in each) for each in references)
            if name in FAMILIES or not str(name).isidentifier() or not is_well_formed:
                raise InputError(f"{name}: give the {key} a family name of its own, as in `{EXAMPLES[key]}`.")
            if kinds.setdefault(name, kind) is not kind:
                raise InputError(f"{name}: a family has a `module` or an `estimator`, not both.")
    return kinds


def naming_their_code(grid: AnyGrid, grids: Sequence[AnyGrid]) -> dict[str, Any]:
    """A study need name a family's code only once. This names it in a grid that left it out."""
    named = {name: {key: each} for key in OWN_FAMILIES for name, each in references_in(grids, key).items()}
    return {name: named.get(name, {}) | dict(axes) for name, axes in grid.items()}
