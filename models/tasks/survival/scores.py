"""Scores of the risk by a horizon, for R weightings of the rows at once. The tests hold each to values from R.

A patient who was censored before the horizon has no known outcome there. Those who have one are weighted up to stand
for them, by the inverse of the chance of being followed that long. A patient with a competing event is one who did not
have the event.
"""

from __future__ import annotations

import functools

import numpy as np

from ....datasets.arrays import Array
from ....datasets.incidence import CENSORED, EVENT, Censoring, cut_at, followed_through
from ....datasets.ranking import ranking_scores, ratio
from ..risk_regression import LOG_HAZARD
from ..risks import Risks
from .concordance import Concordance


class AtHorizon:
    """What is known of each patient at one horizon."""

    def __init__(self, y: Array, horizon: float) -> None:
        self.y = cut_at(y, horizon)
        self.had_the_event = self.y[:, 1] == EVENT
        self.is_known = (self.y[:, 1] != CENSORED) | followed_through(y, horizon)
        self.censoring = Censoring(self.y)

    def weigh(self, weights: Array) -> tuple[Array, Array]:
        """Each row's weight for censoring, and its chance of being followed. All three are (R, rows).

        Where nobody was followed to the horizon, the weights cannot add up to all the patients, and so are 0.
        """
        followed = self.censoring.chance_of_being_followed(weights)
        standing_for = ratio(weights * self.is_known, followed)
        return standing_for * np.isclose(standing_for.sum(1), weights.sum(1))[:, None], followed

    @functools.cached_property
    def weights(self) -> Array:
        """Those (1, rows) of the rows as they are."""
        return self.weigh(np.ones((1, len(self.y))))[0]

    def judging(self, risk: Array) -> Risks:
        return Risks(self.had_the_event, risk, LOG_HAZARD, lambda weights: self.weigh(weights)[0])


def known_outcomes(y: Array, horizon: float) -> tuple[Array, Array]:
    """For each row, whether it had the event by the horizon, and its weight for censoring."""
    at = AtHorizon(y, horizon)
    return at.had_the_event, at.weights[0]


def risk_scores(event: Array, risk: Array, standing_for: Array) -> dict[str, Array]:
    """The scores that need nothing but the weights for censoring (R, rows)."""
    total = standing_for.sum(1)
    observed = ratio(standing_for @ event, total, np.nan)
    brier = ratio(standing_for @ (event - risk) ** 2, total, np.nan)
    return {
        "auc": ranking_scores(event, risk, standing_for)[0],
        "brier": brier,
        "scaled_brier": 1 - ratio(brier, observed * (1 - observed), np.nan),
    }


class HorizonScorer:
    """What does not depend on the weights is worked out once."""

    def __init__(self, y: Array, risk: Array, horizon: float, *, with_concordance: bool) -> None:
        self.at = AtHorizon(y, horizon)
        self.risks = self.at.judging(risk)
        self.concordance = Concordance(self.at.y, risk) if with_concordance else None

    def __call__(self, weights: Array) -> dict[str, Array]:
        standing_for, followed = self.at.weigh(weights)
        scores = risk_scores(self.at.had_the_event, self.risks.risk, standing_for)
        scores |= self.risks.calibration_scores(weights, standing_for)
        if self.concordance:
            scores["concordance"], scores["uno_concordance"] = self.concordance.scores(weights, followed)
        return scores
