"""From the axes of a grid to its configurations."""

from __future__ import annotations

import itertools
import math
import random
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ...datasets.errors import InputError
from ...models.families import Family
from ...models.families.hyperparameters import Axes
from ...models.trials import Config, Params
from .axes import Grid, Range, range_in

MAX_CONFIGURATIONS = 1_000_000
DIGITS_OF_A_DRAW = 4  # More would change nothing but the length of a leaderboard's lines.
DRAWS_FOR_EACH_POINT = 50  # Drawing ends here if nearly every point is a repeat, or cannot be built.


def _size(axes: Axes) -> float:
    return math.prod(math.inf if range_in(values) else len(values) for values in axes.values())


def rounded(value: float, span: Range) -> float:
    short = round(value) if span.is_whole else float(f"{value:.{DIGITS_OF_A_DRAW}g}")
    return min(max(short, span.min), span.max)


def holds(values: Sequence[Any], value: Any) -> bool:
    """Whether an axis has this value."""
    if span := range_in(values):
        return isinstance(value, int | float) and span.min <= value <= span.max
    return value in values


def _draw(values: Sequence[Any], generator: random.Random) -> Any:
    span = range_in(values)
    if span is None:
        return generator.choice(values)
    margin = 0.5 if span.is_whole else 0  # So that the two ends are as likely as their neighbours.
    low, high = span.min - margin, span.max + margin
    share = generator.random()
    return rounded(low * (high / low) ** share if span.log else low + (high - low) * share, span)


def _point_number(number: int, axes: Axes) -> list[Any]:
    """The point at this place in the grid's order, found without listing those before it."""
    point = []
    for values in reversed(axes.values()):
        number, position = divmod(number, len(values))
        point.append(values[position])
    return point[::-1]


def _points(axes: Axes, sample: int | None, seed: int, *, in_order: bool) -> Iterator[Sequence[Any]]:
    """A larger sample holds every point of a smaller one. Where an axis is a range, there are points to spare."""
    size = _size(axes)
    generator = random.Random(seed)
    if sample is None or sample >= size:
        return itertools.product(*axes.values())
    if size == math.inf:
        return ([_draw(values, generator) for values in axes.values()] for _ in range(DRAWS_FOR_EACH_POINT * sample))
    drawn: dict[int, None] = {}
    while len(drawn) < sample:
        drawn[generator.randrange(int(size))] = None
    return (_point_number(number, axes) for number in (sorted(drawn) if in_order else drawn))


def check_size(grid: Grid, sample: int | None) -> None:
    size = sum(min(_size(axes), sample or math.inf) for axes in grid.values())
    if size > MAX_CONFIGURATIONS:
        raise InputError(
            f"The grid has {size:,} configurations, and the limit is {MAX_CONFIGURATIONS:,}. "
            "Use `sample:` or `phases:`, or shorten its axes."
        )


def has_a_buildable_point(axes: Axes, family: Family) -> bool:
    first: Params = {key: span.min if (span := range_in(values)) else values[0] for key, values in axes.items()}
    points = itertools.product(*(axes[key] for key in family.constrained_keys))
    return any(family.canonical(first | dict(zip(family.constrained_keys, point))) for point in points) or not axes


def spelled(axes: Axes, family: Family) -> Axes:
    """The axes with their values as configurations have them."""
    return {key: [family.spelled(key, value) for value in values] for key, values in axes.items()}


def configurations(
    grid: Grid, families: Mapping[str, Family], sample: int | None = None, seed: int = 0, *, in_order: bool = True
) -> list[Config]:
    """Each distinct point once. With `sample`, so many are drawn from each family."""
    configs: list[Config] = []
    for name, given in grid.items():
        axes = spelled(given, families[name])
        by_id = {}
        for point in _points(axes, sample, seed, in_order=in_order):
            params = families[name].canonical(dict(zip(axes, point)))
            if params is not None:
                config = Config.of(name, params)
                by_id[config.id] = config
            if len(by_id) == sample:
                break
        configs += by_id.values()
    return configs
