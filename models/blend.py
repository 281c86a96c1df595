"""Makes one model from the best configurations of a search. Every choice rests on out-of-fold predictions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..datasets.arrays import Array
from .families.base import Family
from .fitted import Component, FittedModel, FoldModels, weighted_mean
from .problem import Problem
from .tasks.base import Task
from .trials import TrialResult

RESAMPLES = 24  # The selection is repeated on so many resamples of the rows, as one alone would fit their noise.
PICKS = 12  # In each resample, candidates are picked so many times. One may be picked again.
RESAMPLED_ROWS = 4000  # More rows than this would cost time and change little.
EVENTS_FOR_HALF_TRUST = 100  # With so many events, the selection and the usual shares count equally.
SMALLEST_SHARE = 0.015  # A component with less is not worth its time at prediction.


@dataclass(frozen=True)
class Candidate:
    """A trained configuration that may join a blend."""

    result: TrialResult
    models: FoldModels
    out_of_fold: Array  # (rows, outputs)

    @classmethod
    def of(cls, result: TrialResult, family: Family, problem: Problem) -> Candidate:
        assert result.weights is not None
        assert result.out_of_fold is not None
        models = FoldModels(family, result.config, result.weights, problem.shape, problem.task)
        return cls(result, models, result.out_of_fold)


def _greedy_shares(terms: Array, task: Task, seed: int) -> Array:
    """How often each candidate is the one that most improves the blend. `terms` are (candidates, rows)."""
    random = np.random.default_rng(seed)
    rows = terms.shape[1]
    shares = np.zeros(len(terms))
    for _ in range(RESAMPLES):
        sample = terms[:, random.integers(rows, size=min(rows, RESAMPLED_ROWS))]
        picked_so_far = np.zeros(sample.shape[1], sample.dtype)
        for _ in range(PICKS):
            best = task.blend_fit(picked_so_far + sample).sum(1).argmax()
            picked_so_far += sample[best]
            shares[best] += 1 / (RESAMPLES * PICKS)
    return shares


def blend_shares(predictions: Sequence[Array], families: Sequence[Family], task: Task, y: Array, seed: int) -> Array:
    """Each candidate's share: a greedy selection, shrunk toward its family's usual share.

    With a few dozen events the selection is mostly noise, so the usual shares then count for more.
    """
    selected = _greedy_shares(np.stack([task.blend_terms(y, each) for each in predictions]), task, seed)
    names = [family.name for family in families]
    usual = np.array([family.usual_blend_share / names.count(family.name) for family in families])
    events = task.events(y)
    trust = events / (events + EVENTS_FOR_HALF_TRUST)
    shares: Array = trust * selected + (1 - trust) * usual / usual.sum()
    shares[shares < min(SMALLEST_SHARE, shares.max())] = 0
    shares /= shares.sum()
    return shares


def fit_blend(candidates: Sequence[Candidate], problem: Problem) -> FittedModel:
    """Blend the candidates and calibrate the result. A single candidate is only calibrated."""
    shares = [1.0]
    if len(candidates) > 1:
        predictions = [candidate.out_of_fold for candidate in candidates]
        families = [candidate.models.family for candidate in candidates]
        shares = blend_shares(predictions, families, problem.task, problem.y, problem.seed).tolist()
    chosen = [candidate for candidate, share in zip(candidates, shares) if share]
    shares = [share for share in shares if share]
    blended = weighted_mean([candidate.out_of_fold for candidate in chosen], shares)
    components = [Component(candidate.models, share) for candidate, share in zip(chosen, shares)]
    calibration = problem.task.calibrate(problem.y, blended, problem.honest_share)
    return FittedModel(problem.task, problem.shape, components, calibration)
