"""The shipped model: a blend of configurations, its calibration and its threshold, all chosen out of fold."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .problem import Array, Config, Outcome
from .scores import choose_threshold

FLOOR = 1e-5
PRIOR = 4.0  # How firmly calibration stays at the identity; it matters only with a few dozen events.
RESAMPLES, ROUNDS, BLEND_ROWS = 24, 12, 4000
SMALLEST_WEIGHT = 0.015
USUAL_SHARES = {"ann": 3, "cnn": 0.5, "rnn": 0.5, "extra_trees": 3, "boosting": 2, "logistic": 1.5}


@dataclass(frozen=True)
class Member:
    id: str
    model: str
    params: dict[str, Any]
    weight: float

    @property
    def config(self) -> Config:
        return Config.of(self.model, self.params)


def _centred_logs(p: Array) -> Array:
    logs = np.log(np.maximum(p, FLOOR), dtype=np.float64)
    centred: Array = logs - logs.mean(-1, keepdims=True)
    return centred


def softmax(logits: Array) -> Array:
    odds = np.exp(logits - logits.max(-1, keepdims=True))
    p: Array = odds / odds.sum(-1, keepdims=True)
    return p


@dataclass(frozen=True)
class Ensemble:
    """softmax(slope * log(weighted mean of the members' probabilities) + shifts)"""

    members: list[Member]
    slope: float
    shifts: list[float]
    threshold: float | None = None

    def pooled(self, predictions: Sequence[Array]) -> Array:
        return _centred_logs(sum((m.weight * p for m, p in zip(self.members, predictions)), np.zeros(())))

    def combine(self, predictions: Sequence[Array]) -> Array:
        """The members' probabilities, in order, each (rows, classes) -> the model's."""
        return softmax(self.slope * self.pooled(predictions) + np.array(self.shifts))


def _calibrate(logits: Array, y: Array) -> tuple[float, list[float]]:
    """One slope and a shift a class, by penalised likelihood."""
    from scipy.optimize import minimize

    truth = np.eye(logits.shape[1])[y]
    identity = np.append(1.0, np.zeros(logits.shape[1]))
    firmness = np.append(PRIOR, np.full(logits.shape[1], PRIOR / 4))

    def objective(terms: Array) -> tuple[float, Array]:
        p = softmax(terms[0] * logits + terms[1:])
        away = terms - identity
        loss = -np.log(np.maximum((p * truth).sum(1), 1e-300)).sum() + (firmness * away**2).sum() / 2
        return loss / len(y), (np.append(((p - truth) * logits).sum(), (p - truth).sum(0)) + firmness * away) / len(y)

    # A slope near zero would leave the ranking of patients to rounding, and a negative one would reverse it.
    bounds = [(0.25, 4.0)] + [(None, None)] * logits.shape[1]
    slope, *shifts = minimize(objective, identity, jac=True, method="L-BFGS-B", bounds=bounds).x.tolist()
    return slope, shifts


def blend_weights(predictions: Sequence[Array], families: Sequence[str], y: Array, seed: int) -> Array:
    """Greedy selection by log loss on resamples of the rows, shrunk toward each family's usual share.

    With a few dozen events the selection is mostly noise, so the usual shares count for more.
    """
    random = np.random.default_rng(seed)
    right = np.maximum(np.stack([p[np.arange(len(y)), y] for p in predictions]), FLOOR)  # (candidates, rows)
    chosen = np.zeros(len(right))
    for _ in range(RESAMPLES):
        sample = right[:, random.integers(len(y), size=min(len(y), BLEND_ROWS))]
        total = np.zeros(sample.shape[1], sample.dtype)
        for _ in range(ROUNDS):
            best = np.log(total + sample).sum(1).argmax()
            total += sample[best]
            chosen[best] += 1 / (RESAMPLES * ROUNDS)
    usual = np.array([USUAL_SHARES.get(family, 3) / families.count(family) for family in families])
    trust = np.bincount(y).min() / (np.bincount(y).min() + 50)
    weights = trust * chosen + (1 - trust) * usual / usual.sum()
    weights[weights < min(SMALLEST_WEIGHT, weights.max())] = 0
    shares: Array = weights / weights.sum()
    return shares


def fit_ensemble(leaders: Sequence[Outcome], y: Array, sensitivity: float | None, seed: int) -> Ensemble:
    """Blend the leaders, or calibrate a single one."""
    predictions = [leader.out_of_fold for leader in leaders if leader.out_of_fold is not None]
    families = [leader.config.model for leader in leaders]
    weights = blend_weights(predictions, families, y, seed) if len(leaders) > 1 else np.ones(1)
    members = [Member(o.config.id, o.config.model, o.config.params, float(w)) for o, w in zip(leaders, weights) if w]
    predictions = [p for p, weight in zip(predictions, weights) if weight]
    ensemble = Ensemble(members, *_calibrate(Ensemble(members, 1.0, []).pooled(predictions), y))
    return replace(ensemble, threshold=choose_threshold(y, ensemble.combine(predictions), sensitivity))
