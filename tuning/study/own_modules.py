"""The users' own modules that a study names. This is the only part of a study that knows the `module` key."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from ...datasets.errors import InputError
from ...datasets.files.locate import existing
from ...datasets.settings import as_list
from ...models.families import FAMILIES, Family
from ...models.families.own_module import MODULE_KEY, OwnModule
from .axes import Grid


def module_references(grids: Iterable[Mapping[str, Mapping[str, Any]]]) -> dict[str, str]:
    """By family, the `file.py:Net` of each module in these grids."""
    references: dict[str, str] = {}
    for grid in grids:
        for name, axes in grid.items():
            for reference in map(str, as_list(axes.get(MODULE_KEY, []))):
                if name in FAMILIES or not str(name).isidentifier() or ".py:" not in reference:
                    raise InputError(f"{name}: give a module a name of its own: `my_net: {{module: file.py:Net}}`.")
                if references.setdefault(name, reference) != reference:
                    raise InputError(
                        f"{name}: a family has one module, and this one names {references[name]!r} and {reference!r}. "
                        "Give each module a family name of its own."
                    )
    return references


def with_references(grid: Mapping[str, Mapping[str, Any]], change: Callable[[str, str], list[Any]]) -> dict[str, Any]:
    """The grid, with `change(family, reference)` in place of each reference to a module."""
    changed = {name: dict(axes) for name, axes in grid.items()}
    for name, axes in changed.items():
        if MODULE_KEY in axes:
            axes[MODULE_KEY] = [new for old in as_list(axes[MODULE_KEY]) for new in change(name, str(old))]
    return changed


def naming_their_modules(grid: Grid, references: Mapping[str, str]) -> Grid:
    """A study need name a family's module only once. This names it in a grid that left it out."""
    return {
        name: {MODULE_KEY: [references[name]]} | axes if name in references else axes for name, axes in grid.items()
    }


def families_of(grids: Sequence[Grid]) -> dict[str, Family]:
    """Every family that a study with these grids can use. Each module is read, and checked against its keys."""
    families = dict(FAMILIES)
    for name, reference in module_references(grids).items():
        source = existing(reference.rsplit(":", 1)[0]).read_text(encoding="utf-8-sig")
        family = OwnModule(name, reference, source)
        family.check({key for grid in grids for key in grid.get(name, {})})
        families[name] = family
    return families
