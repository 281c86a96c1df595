"""A model's held-out scores beside those of the models that it is compared with."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

from ...datasets.arrays import Array
from ...datasets.outcomes.target import Target
from ...models.tasks.results import Difference, HeldOutScores, Predictions
from .bootstrap import HeldOut, can_have_intervals, interval

NO_INTERVAL = (math.nan, math.nan)


def differences(ours: HeldOut, theirs: HeldOut, metrics: Sequence[str], seed: int) -> dict[str, Difference]:
    """Our scores less theirs. Both are resampled alike, so an interval is that of the difference itself."""
    our_scores, their_scores = ours.scores(), theirs.scores()
    our_resamples, their_resamples = ours.resampled(seed), theirs.resampled(seed)
    return {
        name: Difference(our_scores[name] - their_scores[name], interval(our_resamples[name] - their_resamples[name]))
        for name in metrics
    }


def held_out_scores(
    held: HeldOut, target: Target, reference: HeldOut | None, baseline_y: Array, seed: int
) -> HeldOutScores:
    """`target` is that of the held-out rows. The baseline learns from `baseline_y`."""
    y = held.predictions.y
    baseline = replace(held, predictions=Predictions(y, *held.task.baseline(baseline_y, len(y))))
    return HeldOutScores(
        model=held.scores(),
        intervals=held.intervals(seed) if can_have_intervals(target) else dict.fromkeys(held.scores(), NO_INTERVAL),
        baseline=baseline.scores(),
        reference=reference.scores() if reference else {},
        against_reference=differences(held, reference, held.task.compared_metrics, seed) if reference else {},
    )
