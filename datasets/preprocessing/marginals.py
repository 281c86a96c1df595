"""One predictor's distribution among the development patients, in a few dozen numbers.

A predictor also has scores, through which `population.py` relates it to the others. A number has one, its normal
score. A category has one for each common level but the commonest. Every score has mean 0 and variance 1.
"""

from __future__ import annotations

import functools
from dataclasses import dataclass

import numpy as np

from ..arrays import Array
from .encoding import FEWEST_PATIENTS, Feature

MOST_VALUES = 40
MOST_SCORED_LEVELS = 12


@dataclass(frozen=True)
class Marginal:
    values: Array
    """A number's typical values, rising. For a category, positions in its levels, with the commonest first."""
    shares: Array
    """The share of the patients that each value stands for."""
    is_a_category: bool

    @classmethod
    def fit(cls, feature: Feature, values: Array) -> Marginal:
        """`values` are those of the development rows, as `Feature.values` gives them."""
        present = values[~np.isnan(values)]
        distinct, counts = np.unique(present, return_counts=True)
        if feature.levels is not None:
            # A rare level is left out. Its correlations would spell out the other values of the few who have it.
            common = np.clip((counts >= FEWEST_PATIENTS).sum(), 1, MOST_VALUES)
            commonest = np.argsort(-counts, kind="stable")[:common]
            return cls(distinct[commonest], counts[commonest] / counts[commonest].sum(), is_a_category=True)
        if len(present) < 2 * FEWEST_PATIENTS:
            return cls.assumed(feature)
        # Each typical value has several patients on either side of it, or is shared by several.
        count = min(len(present) // (2 * FEWEST_PATIENTS), MOST_VALUES)
        typical = np.unique(np.quantile(present, (np.arange(count) + 0.5) / count, method="lower"))
        if len(distinct) <= MOST_VALUES:
            typical = np.union1d(typical, distinct[counts >= FEWEST_PATIENTS])
        nearest = np.searchsorted((typical[1:] + typical[:-1]) / 2, present)
        return cls(typical, np.bincount(nearest, minlength=len(typical)) / len(present), is_a_category=False)

    @classmethod
    def assumed(cls, feature: Feature) -> Marginal:
        """Where none is known: every patient has the value that fills a gap, or the first level."""
        value = feature.fill if feature.tick is None else feature.tick
        return cls(np.array([value], np.float32), np.ones(1), is_a_category=feature.levels is not None)

    @property
    def width(self) -> int:
        """How many scores it has."""
        return min(len(self.values) - 1, MOST_SCORED_LEVELS if self.is_a_category else 1)

    @functools.cached_property
    def _normal_scores(self) -> Array:
        """For each of a number's typical values."""
        from scipy.special import ndtri

        scores = ndtri(np.cumsum(self.shares) - self.shares / 2)
        scores -= self.shares @ scores
        standardised: Array = scores / np.sqrt(self.shares @ scores**2)
        return standardised

    def scores(self, values: Array) -> Array:
        """(rows, width). Those of an empty cell are NaN."""
        scores: Array
        if self.is_a_category:
            shares = self.shares[1 : 1 + self.width]
            has_level = values[:, None] == self.values[1 : 1 + self.width]
            scores = (has_level - shares) / np.sqrt(shares * (1 - shares))
            scores[np.isnan(values)] = np.nan
        else:
            scores = np.interp(values[:, None], self.values, self._normal_scores)
        return scores

    def chances(self, means: Array, covariances: Array, before: Array) -> Array:
        """The chance (rows, values) of each value, given what the rest of each row says of the scores.

        That is their `means` (rows, width) and `covariances`. Without the row, their covariance was `before`. The ratio
        of the two normal densities is the evidence in Bayes' rule, so a value that many share keeps its true share.
        """
        scores = self.scores(self.values)
        apart = scores - means[:, None]
        evidence = (
            np.vecdot(scores @ np.linalg.inv(before), scores) - np.vecdot(apart @ np.linalg.inv(covariances), apart)
        ) / 2
        chances: Array = self.shares * np.exp(evidence - evidence.max(1, keepdims=True))
        chances /= chances.sum(1, keepdims=True)
        return chances

    def quantiles(self, levels: Array, chances: Array | None = None) -> Array:
        """The values at these `levels` (..., any) between 0 and 1, under `chances` (..., values) or the shares."""
        cumulative = np.cumsum(self.shares if chances is None else chances, axis=-1)[..., :-1]
        values: Array = self.values[(cumulative[..., None, :] < levels[..., None]).sum(-1)]
        return values
