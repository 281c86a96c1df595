"""Time cut into K intervals, and what models predict for them.

A hazard is the chance that a follow-up ends in an interval, for a patient who entered it. There is one for each
interval and each of C causes: the event and, if there are any, the competing events together. Risks are built up from
the hazards, so they cannot fall with time, and those of different causes cannot sum past 1.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ....datasets.arrays import Array
from ....datasets.incidence import CENSORED

FEWEST_INTERVALS = 4
MOST_INTERVALS = 8
EVENTS_IN_AN_INTERVAL = 15
LAST_QUANTILE = 0.9  # The very last events come when too few are followed to learn from.
PRIOR_EVENTS = 0.1  # So that an interval in which nobody, or everybody, had an event still has finite odds.
SMALLEST_CHANCE = 1e-7
LARGEST_LOG_ODDS = 30
JUST_UNDER_ONE = 1 - 1e-12  # Rounding must not take a sum of risks past 1.
TREND_SCALE = 0.4
BEND_SCALE = 0.25
SHAPES = 3  # For each cause, a network gives the level of the log odds, their trend over time, and their bend.


class LifeTable(NamedTuple):
    """What each patient's follow-up says of each interval."""

    at_risk: Array  # (rows, K): 1 if they entered it. If they were censored in it, the share of it that they saw.
    events: Array  # (rows, C, K): 1 where their follow-up ended in that cause

    @property
    def survived(self) -> Array:
        survived: Array = self.at_risk - self.events.sum(1)
        return survived

    @property
    def exposure(self) -> Array:
        """The time at risk (rows, K), in intervals. An event is taken to come halfway through its own."""
        exposure: Array = self.at_risk - self.events.sum(1) / 2
        return exposure


def life_table(y: Array, edges: Sequence[float], causes: int) -> LifeTable:
    """An interval holds its upper edge, and the first one holds 0 too."""
    times, endings = y.T
    ends = np.array(edges)
    starts = np.append(0, ends[:-1])
    ends_here = np.searchsorted(ends, times)[:, None] == np.arange(len(ends))
    events = ends_here[:, None] & (endings[:, None, None] == 1 + np.arange(causes)[:, None])
    seen = np.clip((times[:, None] - starts) / (ends - starts), 0, 1)
    return LifeTable(np.maximum(seen, events.any(1), dtype=np.float32), events.astype(np.float32))


def hazards_from_odds(log_odds: Array) -> Array:
    """Both are (..., C, K). The odds are those of each cause against no event."""
    odds = np.exp(np.minimum(log_odds, LARGEST_LOG_ODDS))
    hazards: Array = odds / (1 + odds.sum(-2, keepdims=True))
    return hazards


def hazards_from_rates(rates: Array) -> Array:
    """Both are (..., C, K). A rate is the expected number of events in a whole interval at risk."""
    total = np.maximum(rates.sum(-2, keepdims=True), 1e-30)
    hazards: Array = rates / total * -np.expm1(-total)
    return hazards


def log_odds_of(hazards: Array) -> Array:
    staying = np.maximum(1 - hazards.sum(-2, keepdims=True, dtype=float), SMALLEST_CHANCE)
    log_odds: Array = np.log(np.maximum(hazards, SMALLEST_CHANCE) / staying)
    return log_odds


def risks_of(hazards: Array) -> Array:
    """Hazards (rows, C, K) -> each cause's risk by the end of each interval."""
    staying = np.cumprod(np.maximum(1 - hazards.sum(1, keepdims=True), 0), axis=2)
    ending = hazards.copy()
    ending[:, :, 1:] *= staying[:, :, :-1]
    risks: Array = np.cumsum(ending, axis=2) * JUST_UNDER_ONE
    return risks


def log_losses(table: LifeTable, hazards: Array) -> Array:
    """Each patient's negative log likelihood."""
    of_staying = np.log(np.maximum(1 - hazards.sum(1), SMALLEST_CHANCE))
    of_ending = np.log(np.maximum(hazards, SMALLEST_CHANCE))
    losses: Array = -np.einsum("rk,rk->r", table.survived, of_staying) - np.einsum(
        "rck,rck->r", table.events, of_ending
    )
    return losses.astype(float)


@dataclass(frozen=True)
class Intervals:
    edges: list[float]
    """The end of each interval. Every horizon is one of them."""
    usual_log_odds: list[list[float]]
    """(C, K): those of all development patients together. Models predict how a patient differs from these."""

    @classmethod
    def fit(cls, y: Array, horizons: Sequence[float], causes: int) -> Intervals:
        """The intervals hold about equally many events."""
        event_times = y[y[:, 1] != CENSORED, 0]
        count = int(np.clip(len(event_times) // EVENTS_IN_AN_INTERVAL, FEWEST_INTERVALS, MOST_INTERVALS))
        shares_by_horizon = (event_times[:, None] <= np.array(horizons)).mean(0)
        last_share = max(LAST_QUANTILE, shares_by_horizon.max())
        shares = np.linspace(0, last_share, count + 1)[1:]
        # A horizon takes the place of the edge that is nearest to it.
        shares = shares[np.abs(shares[:, None] - shares_by_horizon).min(1) >= shares[0] / 2]
        edges = np.unique(np.append(np.quantile(event_times, shares, method="lower"), horizons))
        edges = edges[edges > 0].tolist()

        table = life_table(y, edges, causes)
        odds = (table.events.sum(0, dtype=float) + PRIOR_EVENTS) / (table.survived.sum(0, dtype=float) + PRIOR_EVENTS)
        return cls(edges, np.log(odds).tolist())

    @property
    def causes(self) -> int:
        return len(self.usual_log_odds)

    def life_table(self, y: Array) -> LifeTable:
        return life_table(y, self.edges, self.causes)

    def hazards_in(self, p: Array) -> Array:
        """A model's predictions (rows, C * K) as (rows, C, K)."""
        return p.reshape(len(p), self.causes, len(self.edges))

    @functools.cached_property
    def usual_rates(self) -> Array:
        """(C, K): the inverse of `hazards_from_rates`, for the usual hazards."""
        hazards = hazards_from_odds(np.array(self.usual_log_odds))
        rates: Array = hazards / hazards.sum(0) * -np.log1p(-hazards.sum(0))
        return rates

    @property
    def shapes(self) -> Array:
        """(K, SHAPES): how each of a network's outputs for a cause moves that cause's log odds.

        The first moves all intervals alike, as in a Cox model. The other two let an effect change over time. They are
        scaled down, so that a network learns them only as far as the data insist.
        """
        place = (2 * np.arange(len(self.edges)) + 1) / len(self.edges) - 1
        return np.column_stack([np.ones_like(place), TREND_SCALE * place, BEND_SCALE * (1.5 * place**2 - 0.5)])
