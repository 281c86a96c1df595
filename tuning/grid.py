"""From axes to configurations."""

from __future__ import annotations

import itertools
import math
import random
from collections.abc import Iterable, Iterator
from pathlib import PurePath
from typing import Any

from ..datasets.errors import InputError
from ..models.problem import NETWORKS, Config
from .hyperparameters import Axes, Grid

MAX_CONFIGURATIONS = 1_000_000


def grid_size(grid: Grid) -> int:
    return sum(math.prod(map(len, axes.values())) for axes in grid.values())


def _canonical(family: str, params: dict[str, Any]) -> dict[str, Any] | None:
    """One spelling for points that train alike, or None for activations that do not match the layers."""
    if params.get("optimizer") == "adamw":
        params["momentum"] = 0.0
    if "module" in params:
        params["module"] = PurePath(params["module"]).name
    if family in NETWORKS:
        activations = ["tanh"] if params.get("cell", "elman") != "elman" else params["activation"].split("-")
        if len(activations) not in (1, params["layers"].count("-") + 1):
            return None
        if len(set(activations)) == 1:
            params["activation"] = activations[0]
    return params


def _points(axes: Axes, sample: int | None, seed: int) -> Iterator[Iterable[Any]]:
    size = math.prod(map(len, axes.values()))
    if sample is None or sample >= size:
        yield from itertools.product(*axes.values())
        return
    draw, drawn = random.Random(seed), set[int]()
    while len(drawn) < sample:
        drawn.add(draw.randrange(size))
    for number in sorted(drawn):
        point = []
        for values in reversed(axes.values()):
            number, position = divmod(number, len(values))
            point.append(values[position])
        yield reversed(point)


def check_size(grid: Grid, sample: int | None) -> None:
    size = sum(min(grid_size({family: axes}), sample or math.inf) for family, axes in grid.items())
    if size > MAX_CONFIGURATIONS:
        raise InputError(
            f"The grid has {size:,} configurations, and the limit is {MAX_CONFIGURATIONS:,}. "
            "Use `sample:` or `phases:`, or shorten its axes."
        )


def configurations(grid: Grid, sample: int | None = None, seed: int = 0) -> list[Config]:
    """Each distinct point once. `sample` draws that many from each family, without listing its grid."""
    configs = {}
    for family, axes in grid.items():
        for point in _points(axes, sample, seed):
            if (params := _canonical(family, dict(zip(axes, point)))) is not None:
                config = Config.of(family, params)
                configs[config.id] = config
    return list(configs.values())
