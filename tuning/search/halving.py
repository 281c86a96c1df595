"""Successive halving: each rung trains for a share of the epochs, and only the most promising go on to the next.

Everything here is a pure function of the study and the table's shape, and never of the machine.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence

from ...models.packs import grouped, make_packs, trainings_of
from ...models.problem import Shape
from ...models.trials import Training, TrialResult
from ..study.plan import SearchPlan

KEPT_SHARE = 1 / 5
FEWEST_EPOCHS = 3  # Before this, a score says little but how large the learning rate is.
# Starting a rung takes a few seconds. It is repaid only when there are more seconds of training than these.
SECONDS_FOR_TWO_RUNGS = 16
SECONDS_FOR_THREE_RUNGS = 80
SAVING_BY_PATIENCE = 3  # `patience` has already made most of the saving that a rung would, so such work counts less.


def _by_family(trainings: Iterable[Training]) -> list[list[Training]]:
    return grouped(trainings, lambda training: training.config.family)


def _prunable(trainings: Iterable[Training], never_pruned: Collection[str] = ()) -> list[Training]:
    """The trainings that can be stopped early, and that have a rival in their own family."""
    stoppable = (t for t in trainings if t.family.trains_by_epoch and t.config.training_id not in never_pruned)
    return [training for family in _by_family(stoppable) if len(family) > 1 for training in family]


def rung_fractions(trainings: Sequence[Training], shape: Shape, splits: int) -> tuple[float, ...]:
    """For each rung, the share of its epochs that a training gets."""
    seconds = 0.0
    for pack in make_packs(_prunable(trainings), shape):
        has_patience = pack.trainings[0].config.params.get("patience")
        seconds += pack.seconds / SAVING_BY_PATIENCE if has_patience else pack.seconds
    if splits * seconds > SECONDS_FOR_THREE_RUNGS:
        return (1 / 15, 1 / 4, 1.0)
    if splits * seconds > SECONDS_FOR_TWO_RUNGS:
        return (1 / 4, 1.0)
    return (1.0,)


def shortened(trainings: Sequence[Training], fraction: float, never_pruned: Collection[str] = ()) -> list[Training]:
    """A rung's trainings. One that cannot be pruned goes straight to its end."""
    prunable = {training.config.training_id for training in _prunable(trainings, never_pruned)}

    def cut(training: Training) -> Training:
        epochs = max(FEWEST_EPOCHS, math.ceil(training.epochs * fraction))
        return Training(training.family, training.configs, min(training.epochs, epochs))

    return [cut(training) if training.config.training_id in prunable else training for training in trainings]


def survivors(trainings: Iterable[Training], results: Mapping[str, TrialResult], plan: SearchPlan) -> list[Training]:
    """The most promising of each family's unfinished trainings, by the sum of their ranks on two scores.

    The study's metric alone would mislead. Early on, a network that already orders the patients well can have
    the loss of one that has learned nothing.
    """
    unfinished = (config for each in trainings for config in each.configs if results[config.id].status == "pruned")
    kept = []
    for family in _by_family(trainings_of(unfinished, plan.families)):
        by_id = {training.config.id: training for training in family}
        summed_ranks: Counter[str] = Counter()
        for ranking in (plan.ranking, plan.task.ranking(plan.task.headline_metric)):
            in_order = sorted((results[config_id] for config_id in by_id), key=ranking.by_score)
            summed_ranks.update({result.config.id: rank for rank, result in enumerate(in_order)})
        best_first = sorted(summed_ranks, key=lambda config_id: summed_ranks[config_id])
        kept += [by_id[config_id] for config_id in best_first[: math.ceil(len(family) * KEPT_SHARE)]]
    return kept


def expected_rungs(
    trainings: Sequence[Training], fractions: Sequence[float], never_pruned: Collection[str]
) -> list[list[Training]]:
    """The trainings of each rung, with evenly spread survivors in place of the real ones."""
    rungs = []
    for fraction in fractions:
        rung = shortened(trainings, fraction, never_pruned)
        rungs.append(rung)
        unfinished = [whole for whole, cut in zip(trainings, rung) if cut.epochs < whole.epochs]
        trainings = [training for family in _by_family(unfinished) for training in family[:: round(1 / KEPT_SHARE)]]
    return rungs
