"""Rungs, survivors and packs: pure functions of the study and the table's shape, never of the machine."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple, TypeVar

from ..models.cost import pack_key, pack_seconds, pack_size
from ..models.problem import CLASSICAL, STATUSES, Config, Outcome, Shape, Training
from ..models.scores import badness

T = TypeVar("T")
KEPT = 1 / 5
FRACTIONS = {1: (1.0,), 2: (1 / 4, 1.0), 3: (1 / 15, 1 / 4, 1.0)}
RUNG_WORTH = (16, 80)  # The seconds of training from which a second rung, and a third, repay their start.
FEWEST_EPOCHS = 3


class Pack(NamedTuple):
    split: int
    trainings: tuple[Training, ...]
    seconds: float
    parts: tuple[tuple[Training, ...], ...] = ()
    """If this is a bundle, the packs to train one after another."""

    @property
    def config(self) -> Config:
        """The first, which has the shape of all."""
        return self.trainings[0].config

    @property
    def configs(self) -> list[Config]:
        return [config for training in self.trainings for config in training.configs]


def grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def trainings_of(configs: Iterable[Config], *, shared: bool = True) -> list[Training]:
    """With `shared`, configurations that differ only in `epochs` are one training."""
    groups = grouped(configs, lambda config: config.run if shared else config.id)
    return [Training(tuple(sorted(group, key=lambda c: c.epochs)), max(c.epochs for c in group)) for group in groups]


def make_packs(split: int, trainings: Iterable[Training], shape: Shape, *, size: int | None = None) -> list[Pack]:
    """Trainings of one shape, in packs of even size. Alike lengths and momenta go together."""
    packs = []
    for group in grouped(trainings, lambda training: pack_key(training.config)):
        group.sort(key=lambda training: (training.epochs, training.config.params.get("momentum", 0)))
        count = math.ceil(len(group) / (size or pack_size(group[0].config, shape)))
        for index in range(count):
            members = tuple(group[index * len(group) // count : (index + 1) * len(group) // count])
            packs.append(Pack(split, members, pack_seconds(members, shape)))
    return packs


def _contested(trainings: Iterable[Training], exempt: Collection[str]) -> list[list[Training]]:
    """By family, the trainings that may be stopped early."""
    able = (t for t in trainings if t.config.model not in CLASSICAL and t.config.run not in exempt)
    return [family for family in grouped(able, lambda training: training.config.model) if len(family) > 1]


def rung_fractions(trainings: Sequence[Training], shape: Shape, splits: int) -> tuple[float, ...]:
    """The share of its epochs that a training gets in each rung."""
    contested = [training for family in _contested(trainings, ()) for training in family]
    # `patience` has already made most of the saving that a rung would.
    packs = make_packs(0, contested, shape)
    seconds = splits * sum(pack.seconds / (3 if pack.config.params["patience"] else 1) for pack in packs)
    return FRACTIONS[1 + sum(seconds > worth for worth in RUNG_WORTH)]


def shortened(trainings: Sequence[Training], fraction: float, exempt: Collection[str] = ()) -> list[Training]:
    """A rung's trainings. One with no rival in its family goes straight to its end."""
    contested = {training.config.run for family in _contested(trainings, exempt) for training in family}
    return [
        Training(t.configs, min(t.epochs, max(FEWEST_EPOCHS, math.ceil(t.epochs * fraction))))
        if t.config.run in contested
        else t
        for t in trainings
    ]


def survivors(trainings: Iterable[Training], outcomes: Mapping[str, Outcome], metric: str) -> list[Training]:
    """The most promising fifth of each family's unfinished trainings, by their ranks on the metric and on AUC.

    Early on, a network that already orders the patients well can have the loss of one that has learned nothing.
    """
    unfinished = trainings_of(c for t in trainings for c in t.configs if outcomes[c.id].status == "pruned")
    kept = []
    for family in grouped(unfinished, lambda training: training.config.model):
        by_id, ranks = {training.config.id: training for training in family}, Counter[str]()
        for score in (metric, "auc"):
            order = sorted((badness(outcomes[key].scores, score), key) for key in by_id)
            ranks.update({key: rank for rank, (_, key) in enumerate(order)})
        kept += [by_id[key] for key in sorted(ranks, key=ranks.__getitem__)[: math.ceil(len(family) * KEPT)]]
    return kept


def expected_rungs(trainings: Sequence[Training], shape: Shape, fractions: Sequence[float]) -> list[list[Pack]]:
    """The packs of each rung, with evenly spread survivors in place of the real ones."""
    rungs = []
    for fraction in fractions:
        rung = shortened(trainings, fraction)
        rungs.append(make_packs(0, rung, shape))
        unfinished = [whole for whole, cut in zip(trainings, rung) if cut.epochs < whole.epochs]
        families = grouped(unfinished, lambda training: training.config.model)
        trainings = [training for family in families for training in family[:: round(1 / KEPT)]]
    return rungs


def ranking(metric: str) -> Callable[[Outcome], tuple[object, ...]]:
    """The one order of results: complete ones first, then the best score, then the id."""
    return lambda outcome: (STATUSES.index(outcome.status), badness(outcome.scores, metric), outcome.config.id)
