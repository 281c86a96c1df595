"""Held-out predictions, their scores, and intervals from resampling patients."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ...datasets.arrays import Array
from ...datasets.cohort.splits import SHIPPED
from ...datasets.outcomes.target import Target
from ...models.fitted import FittedModel
from ...models.tasks.base import Scorer, Task
from ...models.tasks.results import Interval, Predictions, Resamples
from ...models.trials import Scores
from .split_models import SplitModels

FEWEST_EVENTS = 5
FEW_EVENTS = 10
RESAMPLES = 1000
# A very large test set gets fewer resamples, as its interval is narrow anyway.
FEWEST_RESAMPLES = 100
MOST_RESAMPLED_CELLS = 20_000_000
RESAMPLES_FOR_A_BAND = 200
MOST_ROWS_FOR_A_BAND = 20_000  # With more, a band around a curve would be too narrow to see.
WEIGHTS_AT_ONCE = 250_000  # So many fit in the cache.
# Outer folds train on one another's test rows, so their pooled score varies more than a resample shows. With no
# signal its variance doubles, since each pair of rows then counts twice.
POOLED_WIDENING = math.sqrt(2)


@dataclass(frozen=True)
class HeldOut:
    """One model's predictions for the held-out rows, with all that is needed to score them."""

    task: Task
    predictions: Predictions
    patients: Array
    widening: float = 1.0
    """How far to stretch the resampled scores about the real one."""
    final_answers: Array | None = None
    """The answers that the shipped model's threshold would give, if each outer fold answered by its own."""

    def take(self, rows: Array) -> HeldOut:
        final_answers = None if self.final_answers is None else self.final_answers[rows]
        predictions = self.predictions.take(rows)
        return replace(self, predictions=predictions, patients=self.patients[rows], final_answers=final_answers)

    @functools.cached_property
    def scorer(self) -> Scorer:
        return self.task.scorer(self.predictions)

    def scores(self) -> Scores:
        as_they_are = np.ones((1, len(self.patients)))
        return {name: float(values[0]) for name, values in self.scorer(as_they_are).items()}

    def for_bands(self, seed: int) -> Resamples:
        rows = len(self.patients)
        batches = self._weights(seed, RESAMPLES_FOR_A_BAND) if rows <= MOST_ROWS_FOR_A_BAND else []
        return Resamples(np.concatenate([np.empty((0, rows)), *batches]), self.widening)

    def resample_count(self, most: int = RESAMPLES) -> int:
        return min(most, max(FEWEST_RESAMPLES, MOST_RESAMPLED_CELLS // (len(self.patients) * self.task.outputs)))

    def _weights(self, seed: int, most: int) -> Iterator[Array]:
        """Batches (R, rows) of how often each row's patient was drawn."""
        patient_of_row = pd.factorize(self.patients)[0]
        patients = int(patient_of_row.max()) + 1
        random = np.random.default_rng(seed)
        resamples = self.resample_count(most)
        at_once = max(1, WEIGHTS_AT_ONCE // len(patient_of_row))
        for start in range(0, resamples, at_once):
            draws = random.integers(patients, size=(min(at_once, resamples - start), patients))
            times_drawn = np.stack([np.bincount(draw, minlength=patients) for draw in draws])
            yield times_drawn.take(patient_of_row, axis=1).astype(float)

    def _scores_under(self, weights: Array, real: Scores) -> dict[str, Array]:
        stretched = {}
        metrics = self.task.metrics
        for name, values in self.scorer(weights).items():
            metric = metrics[name]
            stretched[name] = (real[name] + self.widening * (values - real[name])).clip(metric.lowest, metric.highest)
        return stretched

    def resampled(self, seed: int, most: int = RESAMPLES) -> dict[str, Array]:
        """Every score on each resample. One seed gives every model of these rows the same resamples.

        The best threshold moves a lot from one fold to the next, and recall moves with it. So half the resamples take
        the shipped model's threshold, and the interval then holds for the model that is shipped.
        """
        if (seed, most) not in self._resampled:
            self._resampled[seed, most] = self._resample(seed, most)
        return self._resampled[seed, most]

    def intervals(self, seed: int, most: int = RESAMPLES) -> dict[str, Interval]:
        """Resamples cannot show how little a handful of events say, so an observed risk then has Poisson's bounds."""
        found = {name: interval(values) for name, values in self.resampled(seed, most).items()}
        scores = self.scores()
        rows = len(self.patients)
        for suffix in (name.removeprefix("observed_risk") for name in scores if name.startswith("observed_risk")):
            if (events := rows * scores[f"observed_risk{suffix}"]) < FEW_EVENTS:
                low, high = (min(end / rows, 1) for end in _poisson_interval(events))
                expected = scores[f"mean_risk{suffix}"] or math.nan
                found[f"observed_risk{suffix}"] = low, high
                found[f"observed_expected{suffix}"] = low / expected, high / expected
        return found

    @functools.cached_property
    def _resampled(self) -> dict[tuple[int, int], dict[str, Array]]:
        return {}

    def _resample(self, seed: int, most: int) -> dict[str, Array]:
        readings = [self]
        if self.final_answers is not None:
            readings.append(replace(self, predictions=replace(self.predictions, answers=self.final_answers)))
        real = [reading.scores() for reading in readings]
        batches = [
            reading._scores_under(part, scores)
            for weights in self._weights(seed, most)
            for part, reading, scores in zip(np.array_split(weights, len(readings)), readings, real)
            if len(part)
        ]
        return {name: np.concatenate([batch[name] for batch in batches]) for name in real[0]}


def widening_for(tested: Sequence[SplitModels]) -> float:
    return POOLED_WIDENING if len(tested) > 1 else 1.0


def pooled(tested: Sequence[SplitModels], model_of: Callable[[SplitModels], FittedModel | None]) -> HeldOut:
    """Each split's model on that split's held-out rows, joined in the order of the splits."""
    p = []
    answers = []
    for split in tested:
        model = model_of(split)
        assert model is not None
        p.append(split.held_out_predictions(model))
        answers.append(model.calibration.decide(p[-1]))
    y = np.concatenate([split.data.held_out.target.values for split in tested])
    patients = np.concatenate([split.data.held_out.patients for split in tested])
    predictions = Predictions(y, np.concatenate(p), np.concatenate(answers))
    return HeldOut(tested[0].data.problem.task, predictions, patients, widening_for(tested))


def of_shipped_model(models: Sequence[SplitModels]) -> HeldOut:
    """The held-out predictions that stand for the shipped model."""
    tested = [split for split in models if len(split.data.held_out)]
    held = pooled(tested, lambda split: split.shipped)
    final_answers = models[SHIPPED].shipped.calibration.decide(held.predictions.p)
    return (
        held if np.array_equal(final_answers, held.predictions.answers) else replace(held, final_answers=final_answers)
    )


def can_have_intervals(target: Target) -> bool:
    """Resamples of three events would seem as sure as those three happen to look."""
    return bool(sorted(np.bincount(target.strata, minlength=2))[-2] >= FEWEST_EVENTS)


def _poisson_interval(count: float) -> Interval:
    from scipy.special import gammaincinv

    return float(gammaincinv(count, 0.025)) if count else 0.0, float(gammaincinv(count + 1, 0.975))


def interval(resampled: Array) -> Interval:
    """The 95% percentile interval, over the resamples on which the score is defined."""
    defined = resampled[np.isfinite(resampled)]
    if not len(defined):
        return math.nan, math.nan
    low, high = np.quantile(defined, [0.025, 0.975]).tolist()
    return low, high
