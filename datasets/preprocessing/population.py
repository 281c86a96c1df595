"""What the development patients were like, with none of them kept: each predictor's distribution, and the correlations.

It says which values the rest of a row makes plausible for an empty cell. Everywhere, `values` is (features, rows), as
`Encoder.values` gives it. Nothing here is left to chance, so one patient always gets one answer.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..arrays import Array, distinct_rows
from .encoding import FEWEST_PATIENTS, Encoder
from .marginals import MOST_SCORED_LEVELS, Marginal

DRAWS = 20
MOST_SCORES = 300  # In a wider table, only the predictors that say most of the outcome are related to one another.
SMALLEST_EIGENVALUE = 0.02  # So that no score is ever taken to be fixed exactly by the others.
CELLS_AT_ONCE = 2_000_000
# A model has learned what a gap means if this share of development had it, within these bounds on the number of rows.
FAMILIAR_SHARE = 0.01
FAMILIAR_ROWS = (10, 100)
# A predictor was not collected if it is empty in all of at least so many rows, and that is less likely than this.
FEWEST_ROWS_TO_TELL = 30
CHANCE_OF_ALL_EMPTY = 1e-6


def even_levels(count: int) -> Array:
    """So many levels between 0 and 1, each in the middle of an equal share."""
    return (np.arange(count) + 0.5) / count


class _Unknown(NamedTuple):
    """The scores that are missing in some rows, each of which lacks M of them."""

    rows: Array
    places: Array  # (rows, M)
    means: Array  # (rows, M)
    covariances: Array  # (rows, M, M)


def _consistent(covariances: Array) -> Array:
    """Pairs that come from different rows can contradict one another, and then an eigenvalue is negative."""
    eigenvalues, axes = np.linalg.eigh(covariances)
    floor = max(SMALLEST_EIGENVALUE, -eigenvalues.min(initial=0))
    consistent: Array = (axes * np.maximum(eigenvalues, floor)) @ axes.T
    return consistent


def _correlations(scores: Array) -> Array:
    """Each pair's is taken from the rows that have both, and is shrunk as far as those are few."""
    present = (~np.isnan(scores)).astype(np.float32)
    known = np.nan_to_num(scores).astype(np.float32)
    squares = (known**2).T @ present
    pairs = present.T @ present
    correlations = (known.T @ known).astype(float) / np.sqrt(np.maximum(squares * squares.T, 1e-9))
    correlations *= pairs / (pairs + scores.shape[1])
    # One that rests on a few patients with a high or a low score would give away their other values.
    above = (known > 0).T.astype(np.float32) @ present
    has_enough = np.minimum(above, pairs - above) >= FEWEST_PATIENTS
    correlations *= has_enough & has_enough.T
    np.fill_diagonal(correlations, 1)
    consistent = _consistent(correlations)
    spreads = np.sqrt(consistent.diagonal())
    rescaled: Array = consistent / np.outer(spreads, spreads)
    return rescaled


def _gap_covariances(gaps: Array, scores: Array) -> Array:
    """Those of being empty (gaps, rows) with each score, from the rows that have the score, and then with each gap."""
    present = (~np.isnan(scores)).astype(np.float32)
    empty = gaps.astype(np.float32)
    rows = present.sum(0)
    with_a_gap = empty @ present
    has_enough = np.minimum(with_a_gap, rows - with_a_gap) >= FEWEST_PATIENTS
    with_scores = has_enough * (empty @ np.nan_to_num(scores)) / (rows + scores.shape[1])
    are_common = np.minimum(gaps.sum(1), (~gaps).sum(1)) >= FEWEST_PATIENTS
    centred = (empty - empty.mean(1, keepdims=True)) * are_common[:, None]
    return np.hstack([with_scores, centred @ centred.T / (gaps.shape[1] + len(gaps))])


def _features_to_relate(marginals: list[Marginal], values: Array, strata: Array) -> Array:
    widths = np.array([marginal.width for marginal in marginals])
    scored: Array = np.flatnonzero(widths)
    if widths.sum() <= MOST_SCORES:
        return scored
    outcome = strata[:, None] == np.unique(strata)
    outcome = (outcome - outcome.mean(0)).T
    strengths = [np.square(outcome @ np.nan_to_num(marginals[each].scores(values[each]))).sum() for each in scored]
    strongest = scored[np.argsort(np.negative(strengths), kind="stable")]
    related: Array = np.sort(strongest[np.cumsum(widths[strongest]) <= MOST_SCORES])
    return related


def _scores(marginals: list[Marginal], related: Array, values: Array) -> Array:
    return np.hstack([np.empty((values.shape[1], 0)), *(marginals[each].scores(values[each]) for each in related)])


@dataclass(frozen=True)
class Population:
    encoder: Encoder
    marginals: list[Marginal]
    related: Array
    """The positions of the features whose scores are in `correlations`."""
    correlations: Array
    gap_covariances: Array
    """(related, scores + related): how being empty goes with each score, and then with each gap."""
    seldom_empty: Array
    """For each feature, whether it was empty too seldom for a model to learn what that means."""
    not_collected: tuple[int, ...] = ()
    """The features that one file lacks altogether. There, a gap says nothing of the patient."""

    @classmethod
    def fit(cls, encoder: Encoder, values: Array, strata: Array, development_rows: int) -> Population:
        """`values` and `strata` may be those of a sample of the development rows."""
        marginals = [Marginal.fit(feature, own) for feature, own in zip(encoder.features, values)]
        related = _features_to_relate(marginals, values, strata)
        gaps = np.round([(1 - feature.present) * development_rows for feature in encoder.features])
        seldom_empty = gaps < np.clip(FAMILIAR_SHARE * development_rows, *FAMILIAR_ROWS)
        scores = _scores(marginals, related, values)
        gap_covariances = _gap_covariances(np.isnan(values[related]), scores)
        return cls(encoder, marginals, related, _correlations(scores), gap_covariances, seldom_empty)

    @classmethod
    def assumed(cls, encoder: Encoder) -> Population:
        """For a model that did not save one. It fills every gap as that model always did."""
        marginals = [Marginal.assumed(feature) for feature in encoder.features]
        return cls(
            encoder, marginals, np.empty(0, int), np.empty((0, 0)), np.empty((0, 0)), np.zeros(len(marginals), bool)
        )

    def in_a_file(self, empty_throughout: Collection[str], rows: int) -> Population:
        """For a file of so many rows, in which these columns have no value."""
        if rows < FEWEST_ROWS_TO_TELL or not len(self.related):
            return self
        lacking = {
            position
            for position, feature in enumerate(self.encoder.features)
            if feature.name in empty_throughout
            and not feature.is_a_tick_box
            and (1 - feature.present) ** rows < CHANCE_OF_ALL_EMPTY
        }
        for members in map(set, self.encoder.panels):
            if not members <= lacking:  # The rest of the panel still shows whether it was ordered.
                lacking -= members
        return replace(self, not_collected=tuple(sorted(lacking))) if lacking else self

    def with_these(self, values: Array) -> Population:
        """Likewise, for a file that has these values and no others."""
        empty = itertools.compress(self.encoder.names, np.isnan(values).all(1))
        return self.in_a_file(set(empty), values.shape[1])

    @functools.cached_property
    def _precision(self) -> Array:
        return np.linalg.inv(self.correlations)

    @functools.cached_property
    def owners(self) -> Array:
        """For each score, the position of its feature."""
        return np.repeat(self.related, [self.marginals[each].width for each in self.related])

    def _unknowns(self, scores: Array) -> Iterator[_Unknown]:
        """The scores are taken to be jointly normal. Rows that lack equally many are solved together."""
        missing = np.isnan(scores)
        pull = np.nan_to_num(scores) @ self._precision
        counts = missing.sum(1)
        for count in np.unique(counts[counts > 0]).tolist():
            alike = np.flatnonzero(counts == count)
            for rows in np.array_split(alike, math.ceil(len(alike) * count**2 / CELLS_AT_ONCE)):
                patterns, pattern_of_row = distinct_rows(missing[rows])
                patterns = patterns.nonzero()[1].reshape(-1, count)
                places = patterns[pattern_of_row]
                covariances = np.linalg.inv(self._precision[patterns[:, :, None], patterns[:, None]])[pattern_of_row]
                means = -np.matvec(covariances, pull[rows[:, None], places])
                yield _Unknown(rows, places, means, covariances)

    def expected_scores(self, values: Array) -> Array:
        """(rows, scores), in which a missing one is what the rest of its row predicts."""
        scores = _scores(self.marginals, self.related, values)
        for unknown in self._unknowns(scores.copy()):
            scores[unknown.rows[:, None], unknown.places] = unknown.means
        return scores

    def unfamiliar_gaps(self, values: Array) -> Array:
        """Which cells (features, rows) are empty in a way that development hardly saw.

        That is so if the predictor was seldom empty, if it was not collected, or if the rest of its panel was measured.
        """
        empty = self.encoder.gaps(values)
        unfamiliar: Array = empty & self.seldom_empty[:, None]
        unfamiliar[list(self.not_collected)] = empty[list(self.not_collected)]
        for members in self.encoder.panels:
            unfamiliar[members] |= empty[members] & ~empty[members].all(0)
        return unfamiliar

    def hidden_variance(self, values: Array, weights: Array) -> Array:
        """The variance (rows,) that the familiar gaps leave in a weighted sum of the scores (rows, scores)."""
        weights = weights * ~self.unfamiliar_gaps(values)[self.owners].T
        variances = np.zeros(values.shape[1])
        for unknown in self._unknowns(_scores(self.marginals, self.related, values)):
            own = weights[unknown.rows[:, None], unknown.places]
            variances[unknown.rows] = np.vecdot(own, np.matvec(unknown.covariances, own))
        return variances

    @functools.cached_property
    def _noise(self) -> Array:
        """Fixed random numbers (DRAWS,) for each score, and then for each feature."""
        return np.random.default_rng(0).standard_normal((len(self.owners) + len(self.marginals), DRAWS))

    def _chance_of_a_value(self, feature: int, expected_scores: Array, values: Array) -> Array:
        """Had the predictor been collected. It is a linear regression on the rest of each row and on its gaps."""
        usual = np.array([each.present for each in self.encoder.features])
        if feature not in self.related:
            return np.full(len(expected_scores), usual[feature])
        known = np.hstack([expected_scores, np.isnan(values[self.related]).T - (1 - usual[self.related])])
        usable = np.flatnonzero(~np.isin(np.append(self.owners, self.related), self.not_collected))
        with_scores = np.hstack([self.correlations, self.gap_covariances[:, : len(self.owners)].T])
        covariances = _consistent(np.vstack([with_scores, self.gap_covariances])[np.ix_(usable, usable)])
        weights = np.linalg.solve(covariances, self.gap_covariances[self.related == feature][0, usable])
        chances: Array = (usual[feature] - known[:, usable] @ weights).clip(0, 1)
        return chances

    def completed(self, values: Array) -> Array:
        """DRAWS versions (features, rows, DRAWS) of each row, with plausible values in its unfamiliar gaps."""
        scores = _scores(self.marginals, self.related, values)
        means = np.nan_to_num(scores)
        place_in_feature = np.arange(len(self.owners)) - np.searchsorted(self.owners, self.owners)
        covariances = np.zeros((*scores.shape, MOST_SCORED_LEVELS))  # Of each score, with those of its own feature.
        noise = np.zeros((*scores.shape, DRAWS))
        for unknown in self._unknowns(scores):
            cells = unknown.rows[:, None], unknown.places
            means[cells] = unknown.means
            count = unknown.places.shape[1]
            firsts = np.arange(count) - place_in_feature[unknown.places]
            neighbours = np.minimum(firsts[:, :, None] + np.arange(MOST_SCORED_LEVELS), count - 1)
            covariances[cells] = np.take_along_axis(unknown.covariances, neighbours, axis=2)
            noise[cells] = np.linalg.cholesky(unknown.covariances) @ self._noise[unknown.places]

        versions = np.repeat(values[:, :, None], DRAWS, axis=2)
        unfamiliar = self.unfamiliar_gaps(values)
        for feature in np.flatnonzero(unfamiliar.any(1)).tolist():
            marginal = self.marginals[feature]
            rows = np.flatnonzero(unfamiliar[feature])
            own = np.flatnonzero(self.owners == feature)
            chances = None
            own_noise = self._noise[len(self.owners) + feature]
            if len(own):
                cells = rows[:, None], own
                before = self.correlations[np.ix_(own, own)]
                chances = marginal.chances(means[cells], covariances[cells][:, :, : len(own)], before)
                own_noise = noise[rows, own[0]]
            # The draws cover a predictor's range evenly. The noise only says which of them go together.
            filled = np.full((len(rows), 1), DRAWS)
            if feature in self.not_collected:  # It might have been empty anyway.
                filled = np.round(filled * self._chance_of_a_value(feature, means[rows], values[:, rows])[:, None])
            has_a_value = np.arange(DRAWS) < filled
            ranks = np.where(has_a_value, own_noise, np.inf).argsort().argsort()
            drawn = marginal.quantiles((ranks + 0.5) / np.maximum(filled, 1), chances)
            versions[feature, rows] = np.where(has_a_value, drawn, np.nan)
        return versions

    def made_up_patients(self, count: int, random: np.random.Generator) -> Array:
        """The values of patients who, together, have development's distributions, correlations and gaps."""
        related = np.linalg.cholesky(self.correlations) @ random.standard_normal((len(self.owners), count))
        noise = random.standard_normal((len(self.marginals), count))
        noise[self.related] = related[np.searchsorted(self.owners, self.related)]
        levels = even_levels(count)[noise.argsort().argsort()]
        values = np.stack([marginal.quantiles(own) for marginal, own in zip(self.marginals, levels)])
        # The patients who lack a common test tend to lack the rarer ones too. Tick boxes have no such order.
        emptiness = random.permutation(even_levels(count))
        for feature, own in zip(self.encoder.features, values):
            own[(random.permutation(emptiness) if feature.is_a_tick_box else emptiness) > feature.present] = np.nan
        return values
