"""From the axes of a grid to its configurations."""

from __future__ import annotations

import itertools
import math
import random
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ...datasets.errors import InputError
from ...models.families import Family
from ...models.families.hyperparameters import Axes
from ...models.trials import Config
from .axes import Grid

MAX_CONFIGURATIONS = 1_000_000


def _size(axes: Axes) -> int:
    return math.prod(len(values) for values in axes.values())


def _point_number(number: int, axes: Axes) -> list[Any]:
    """The point at this place in the grid's order, found without listing those before it."""
    point = []
    for values in reversed(axes.values()):
        number, position = divmod(number, len(values))
        point.append(values[position])
    return point[::-1]


def _points(axes: Axes, sample: int | None, seed: int) -> Iterator[Iterable[Any]]:
    size = _size(axes)
    if sample is None or sample >= size:
        return itertools.product(*axes.values())
    generator = random.Random(seed)
    drawn: set[int] = set()
    while len(drawn) < sample:
        drawn.add(generator.randrange(size))
    return (_point_number(number, axes) for number in sorted(drawn))


def check_size(grid: Grid, sample: int | None) -> None:
    size = sum(min(_size(axes), sample or math.inf) for axes in grid.values())
    if size > MAX_CONFIGURATIONS:
        raise InputError(
            f"The grid has {size:,} configurations, and the limit is {MAX_CONFIGURATIONS:,}. "
            "Use `sample:` or `phases:`, or shorten its axes."
        )


def configurations(
    grid: Grid, families: Mapping[str, Family], sample: int | None = None, seed: int = 0
) -> list[Config]:
    """Each distinct point once. With `sample`, so many are drawn from each family."""
    by_id = {}
    for name, axes in grid.items():
        for point in _points(axes, sample, seed):
            params = families[name].canonical(dict(zip(axes, point)))
            if params is not None:
                config = Config.of(name, params)
                by_id[config.id] = config
    return list(by_id.values())
