"""Groups configurations into trainings, and trainings into packs.

A pack's size changes how its arithmetic rounds. So packs depend on the study and the table's shape alone, and
never on the machine.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import NamedTuple

from .families.base import Family
from .problem import Shape
from .trials import Config, Training


class Pack(NamedTuple):
    """Trainings of one family that one trainer takes together."""

    trainings: tuple[Training, ...]
    seconds: float
    """The estimated time on one core."""

    @property
    def family(self) -> Family:
        return self.trainings[0].family

    @property
    def configs(self) -> list[Config]:
        return [config for training in self.trainings for config in training.configs]


def grouped[T](items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    """The groups of items with equal keys, in order of first appearance."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def trainings_of(configs: Iterable[Config], families: Mapping[str, Family], *, shared: bool = True) -> list[Training]:
    """With `shared`, configurations that differ only in `epochs` are one training."""
    trainings = []
    for group in grouped(configs, lambda config: config.training_id if shared else config.id):
        group.sort(key=lambda config: config.epochs)
        trainings.append(Training(families[group[0].family], tuple(group), group[-1].epochs))
    return trainings


def pack_key(training: Training) -> Hashable:
    """Trainings may share a pack if this is the same for them."""
    return training.family.name, training.done, training.family.pack_key(training.config)


def make_packs(trainings: Iterable[Training], shape: Shape, *, size: int | None = None) -> list[Pack]:
    """Packs of even size, which hold at most `size` trainings, or as many as their family advises."""
    packs = []
    for group in grouped(trainings, pack_key):
        # Trainings of like length end together, and a pack without momentum skips that part of every step.
        group.sort(key=lambda training: (training.epochs, training.config.params.get("momentum", 0)))
        family = group[0].family
        count = math.ceil(len(group) / (size or family.pack_size(group[0].config, shape)))
        for index in range(count):
            members = tuple(group[index * len(group) // count : (index + 1) * len(group) // count])
            packs.append(Pack(members, family.pack_seconds(members, shape)))
    return packs
