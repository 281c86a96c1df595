"""Turns a blend's hazards into calibrated risks at the horizons."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ....datasets.arrays import Array
from ....datasets.incidence import cut_at
from .hazards import Intervals, hazards_from_odds, log_losses, log_odds_of, risks_of

# How firmly calibration is held to changing nothing. One fold's model is noisier than the mean of all folds that is
# shipped, so out-of-fold predictions ask for too low a slope. Only some hundreds of events should overrule 1.
SLOPE_PENALTY = 60.0
SLOPE_PENALTY_OF_AN_UPDATE = 4.0  # New patients are predicted by that very mean.
SHIFT_PENALTY = 1.0
LARGEST_DEPARTURE = 6  # Or a few patients with a hazard of almost 1 would set the slope.
SLOPE_BOUNDS = (0.25, 4.0)
MOST_ROWS = 100_000  # A few dozen terms are settled long before this.


def _departures(p: Array, intervals: Intervals) -> Array:
    """How far each patient's log odds (rows, C, K) lie from the usual ones."""
    departures = log_odds_of(intervals.hazards_in(p)) - np.array(intervals.usual_log_odds)
    clipped: Array = departures.clip(-LARGEST_DEPARTURE, LARGEST_DEPARTURE)
    return clipped


@dataclass(frozen=True)
class HazardCalibration:
    """How far a patient's log odds lie from the usual ones is multiplied by a slope, and then shifted.

    The result has a column for each horizon, with the risk of the event. If there are competing events, as many
    columns follow with their risk.
    """

    intervals: Intervals
    horizons: list[float]
    slopes: list[float]  # (C,)
    shifts: list[list[float]]  # (C, K)
    threshold: float | None = None

    def apply(self, p: Array) -> Array:
        usual = np.array(self.intervals.usual_log_odds)
        departures = _departures(p, self.intervals)
        hazards = hazards_from_odds(usual + np.array(self.slopes)[:, None] * departures + np.array(self.shifts))
        at_horizons = [self.intervals.edges.index(horizon) for horizon in self.horizons]
        return risks_of(hazards)[:, :, at_horizons].reshape(len(p), -1)

    def decide(self, p: Array) -> Array:
        """The risk by the first horizon or, if there is a threshold, whether it is reached."""
        return p[:, 0] if self.threshold is None else p[:, 0] >= self.threshold

    def saved(self) -> dict[str, Any]:
        return {"slopes": self.slopes, "shifts": self.shifts, "threshold": self.threshold}


def fit_calibration(
    y: Array,
    p: Array,
    intervals: Intervals,
    horizons: list[float],
    honest_share: float = 1.0,
    slope_penalty: float = SLOPE_PENALTY,
) -> HazardCalibration:
    """Fit the slopes and the shifts by penalised likelihood, on the follow-up until the last horizon."""
    from scipy.optimize import minimize

    rows = np.random.default_rng(0).permutation(len(y))[:MOST_ROWS]
    table = intervals.life_table(cut_at(y[rows], max(horizons)))
    causes = intervals.causes
    usual = np.array(intervals.usual_log_odds)
    departures = _departures(p[rows], intervals)
    # In all three of these, the slopes come first and the shifts follow.
    unchanged = np.append(np.ones(causes), np.zeros(usual.size))
    penalties = np.append(np.full(causes, slope_penalty), np.full(usual.size, SHIFT_PENALTY))
    events = max(1.0, float(table.events.sum()))

    def loss_and_gradient(terms: Array) -> tuple[float, Array]:
        hazards = hazards_from_odds(usual + terms[:causes, None] * departures + terms[causes:].reshape(usual.shape))
        errors = hazards * table.at_risk[:, None] - table.events
        change = terms - unchanged
        loss = log_losses(table, hazards).sum() + (penalties * change**2).sum() / 2
        gradient = np.append((errors * departures).sum((0, 2)), errors.sum(0)) + penalties * change
        return loss / events, gradient / events

    def fit(slope_bounds: list[tuple[float, float]]) -> Array:
        bounds = [*slope_bounds, *[(None, None)] * usual.size]
        terms: Array = minimize(loss_and_gradient, unchanged, jac=True, method="L-BFGS-B", bounds=bounds).x
        return terms

    terms = fit([SLOPE_BOUNDS] * causes)
    if honest_share < 1:
        terms = fit([(slope, slope) for slope in np.maximum(terms[:causes] * honest_share, SLOPE_BOUNDS[0])])
    return HazardCalibration(intervals, horizons, terms[:causes].tolist(), terms[causes:].reshape(usual.shape).tolist())
