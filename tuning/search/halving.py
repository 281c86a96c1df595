"""Successive halving: each rung trains a little further, and only the most promising go on to the next.

Everything here is a pure function of the study and the table's shape, and never of the machine. The rule was chosen on
recorded learning curves, and benchmarks/halving.py judges it on others.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from ...models.packs import grouped, make_packs, trainings_of
from ...models.problem import Shape
from ...models.trials import Training, TrialResult
from ..study.plan import SearchPlan
from . import states


class Rung(NamedTuple):
    fraction: float
    """The share of its epochs that a training has had by the end of this rung."""
    kept: float
    """The share of the trainings that go on from it."""


RUNGS = (Rung(4 / 60, 0.7), Rung(8 / 60, 0.65), Rung(16 / 60, 0.6), Rung(30 / 60, 0.55), Rung(1.0, 0.0))
ONE_RUNG = RUNGS[-1:]
FEWEST_EPOCHS = 3  # Before this, a score says little but how large the learning rate is.
SECONDS_WORTH_RUNGS = 2  # Less training than this is over before the rungs could save any of it.
SECONDS_A_PACK = 0.1  # Stopping a pack at every rung and starting it again costs about this much.
# A `patience` of up to this share of the epochs has made most of the saving that rungs would, so such work counts less.
SHORT_PATIENCE = 0.25
SAVING_BY_PATIENCE = 20
# The states of two rungs are on disk together, and their size is only estimated.
STATE_BYTES_OF_A_RUNG = states.MOST_BYTES // 3


def _by_family(trainings: Iterable[Training]) -> list[list[Training]]:
    return grouped(trainings, lambda training: training.config.family)


def _prunable(trainings: Iterable[Training], never_pruned: Collection[str] = ()) -> list[Training]:
    """The trainings that can be stopped early, and that have enough rivals in their own family. Of two, both go on."""
    stoppable = (t for t in trainings if t.family.trains_by_epoch and t.config.training_id not in never_pruned)
    return [training for family in _by_family(stoppable) if len(family) > 2 for training in family]


def rungs_for(trainings: Sequence[Training], plan: SearchPlan, repeats: int = 1) -> Sequence[Rung]:
    """`repeats` says how many such sets of trainings the search will have."""
    if plan.study.scheduler != "halving":
        return ONE_RUNG
    seconds = 0.0
    for pack in make_packs(_prunable(trainings), plan.shape):
        first = pack.trainings[0]
        is_impatient = (first.config.params.get("patience") or math.inf) <= SHORT_PATIENCE * first.epochs
        seconds += (pack.seconds / SAVING_BY_PATIENCE if is_impatient else pack.seconds) - SECONDS_A_PACK
    return RUNGS if repeats * plan.splits * seconds > SECONDS_WORTH_RUNGS else ONE_RUNG


def shortened(trainings: Sequence[Training], rung: Rung, never_pruned: Collection[str] = ()) -> list[Training]:
    """A rung's trainings. One that cannot be pruned goes straight to its end."""
    prunable = {training.id for training in _prunable(trainings, never_pruned)}

    def cut(training: Training) -> Training:
        epochs = max(FEWEST_EPOCHS, training.done + 1, round(training.epochs * rung.fraction))
        return training._replace(epochs=min(training.epochs, epochs))

    return [cut(training) if training.id in prunable else training for training in trainings]


def states_fit(trainings: Iterable[Training], shape: Shape, splits: int) -> bool:
    """Whether a rung's states can be kept. If not, the next rung's trainings start again from their seeds."""
    paused = (training for training in trainings if training.epochs < training.configs[-1].epochs)
    return splits * sum(each.family.state_bytes(each.config, shape) for each in paused) <= STATE_BYTES_OF_A_RUNG


def by_promise(results: Collection[TrialResult], plan: SearchPlan) -> list[TrialResult]:
    """The most promising first: by where the loss is heading, and by the study's metric too if that is another."""
    by_outlook = sorted(results, key=lambda result: (result.outlook, *plan.ranking.by_score(result)))
    if plan.ranking.metric == plan.ranking.tie_breaker:
        return by_outlook
    place = {result.config.id: rank for rank, result in enumerate(sorted(results, key=plan.ranking.by_score))}
    summed_ranks = [rank + place[result.config.id] for rank, result in enumerate(by_outlook)]
    return [by_outlook[rank] for rank in sorted(range(len(by_outlook)), key=summed_ranks.__getitem__)]


def survivors(
    trainings: Iterable[Training],
    results: Mapping[str, TrialResult],
    rung: Rung,
    plan: SearchPlan,
    rivals: Iterable[TrialResult] = (),
) -> list[Training]:
    """The most promising of each family's unfinished trainings. Earlier `rivals` at this rung count in the ranks."""
    unfinished = (config for each in trainings for config in each.configs if results[config.id].status == "pruned")
    rivals = [rival for rival in rivals if rival.status == "pruned"]
    kept = []
    for family in _by_family(trainings_of(unfinished, plan.families)):
        by_id = {training.id: training for training in family}
        field = [results[training_id] for training_id in by_id]
        field += [rival for rival in rivals if rival.config.family == family[0].config.family]
        best = by_promise(field, plan)[: math.ceil(len(field) * rung.kept)]
        kept += [by_id[result.config.id] for result in best if result.config.id in by_id]
    return kept


def expected_survivors(trainings: Iterable[Training], rung: Rung) -> list[Training]:
    """Evenly spread ones in place of the real ones, for an estimate of time."""
    kept = []
    for family in _by_family(each for each in trainings if each.epochs < each.configs[-1].epochs):
        count = math.ceil(len(family) * rung.kept)
        kept += [family[index * len(family) // count] for index in range(count)]
    return [training._replace(epochs=training.configs[-1].epochs) for training in kept]
