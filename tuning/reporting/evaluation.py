"""Scores held-out predictions, with intervals from resampling patients."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...models.problem import Array
from ...models.scores import score

RESAMPLES, FEWEST_RESAMPLES = 1000, 100
RESAMPLED_CELLS, CELLS_AT_ONCE = 20_000_000, 250_000
Scores = dict[str, float]


@dataclass(frozen=True)
class Predictions:
    """One model's answers for the held-out rows."""

    y: Array
    p: Array
    predicted: Array
    patients: Array
    widening: float = 1.0

    @classmethod
    def joined(cls, parts: Sequence[Predictions]) -> Predictions:
        """Outer folds train on one another's test rows, so their pooled score varies more than a resample shows.

        With no signal its variance doubles, since each pair of rows then counts twice.
        """
        y, p, predicted, patients = map(np.concatenate, zip(*((x.y, x.p, x.predicted, x.patients) for x in parts)))
        return cls(y, p, predicted, patients, math.sqrt(2) if len(parts) > 1 else 1.0)

    def subset(self, rows: Array) -> Predictions:
        return Predictions(self.y[rows], self.p[rows], self.predicted[rows], self.patients[rows], self.widening)

    def scores(self) -> Scores:
        return {name: float(value[0]) for name, value in score(self.y, self.p, self.predicted).items()}

    def _weights(self, seed: int, most: int) -> Iterator[Array]:
        patients = pd.factorize(self.patients)[0]
        count, random = int(patients.max()) + 1, np.random.default_rng(seed)
        resamples = min(most, max(FEWEST_RESAMPLES, RESAMPLED_CELLS // self.p.size))
        at_once = max(1, CELLS_AT_ONCE // len(self.y))
        for start in range(0, resamples, at_once):
            drawn = random.integers(count, size=(min(at_once, resamples - start), count))
            yield np.stack([np.bincount(draw, minlength=count) for draw in drawn]).take(patients, axis=1).astype(float)

    def resampled(self, seed: int, most: int = RESAMPLES) -> dict[str, Array]:
        """Every score on each resample. One seed gives every model of these rows the same resamples."""
        parts = [score(self.y, self.p, self.predicted, weights) for weights in self._weights(seed, most)]
        widened = {
            name: centre + self.widening * (np.concatenate([part[name] for part in parts]) - centre)
            for name, centre in self.scores().items()
        }
        return {name: v.clip(0, None if name in ("log_loss", "brier") else 1) for name, v in widened.items()}


def interval(resampled: Array) -> list[float]:
    """The 95% percentile interval, over the resamples on which the score is defined."""
    defined = resampled[np.isfinite(resampled)]
    return np.quantile(defined, [0.025, 0.975]).tolist() if len(defined) else [np.nan, np.nan]


def majority(held: Predictions, development_y: Array) -> Predictions:
    """Predicts the prevalence, and so always the commonest class."""
    prevalence = np.bincount(development_y, minlength=held.p.shape[1]) / len(development_y)
    p = np.tile(prevalence, (len(held.y), 1))
    return Predictions(held.y, p, p.argmax(1), held.patients)
