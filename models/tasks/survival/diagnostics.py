"""The curves that a report shows of held-out risks at the first horizon, and their charts."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass

import numpy as np

from ....datasets.arrays import Array
from ....datasets.incidence import EVENT, cumulative_incidence
from ....datasets.ranking import sweep
from ....datasets.wording import plain_number
from ..results import Banded, Line, LineChart, Number, Predictions, Resamples, groups_by_prediction, thinned
from ..risk_regression import LOG_HAZARD, SPLINE_KNOTS, RiskRegression, has_a_slope, smooth_line
from .scores import AtHorizon

RISK_GROUPS = ("low risk", "middle risk", "high risk")
FEWEST_IN_A_RISK_GROUP = 10  # A smaller group's curve could point at a patient.
STEPS_OF_A_CURVE = 40
STEPS_BETWEEN_COUNTS = 8  # The numbers at risk are given at every so many steps.
POINTS_ON_THE_SMOOTH_CURVE = 41
THRESHOLDS = 20


@dataclass(frozen=True)
class RiskGroup:
    name: str
    mean_risk: float
    """As predicted, by the first horizon."""
    observed: tuple[Number, Number, Number]
    """The risk that was seen by then, and its 95% interval."""
    incidence: Banded
    at_risk: list[int]
    """At each of the `counted_times`."""


@dataclass(frozen=True)
class SurvivalDiagnostics:
    horizon: float
    counted_times: list[float]
    risk_groups: list[RiskGroup]
    roc: Line
    calibration: Banded
    """A smooth curve of the observed risk against the predicted one. It is empty if none can be fitted."""
    calibration_error: tuple[Number, Number, Number]
    """The patients' mean distance between the two, and the least and the most that the curve's band allows."""
    net_benefit: Banded
    treat_all: Line


def _incidence(y: Array, rows: Array, times: Array, weights: Array) -> Array:
    return cumulative_incidence(y[rows], times, weights[:, rows])


def _risk_groups(y: Array, risk: Array, horizon: float, times: Array, resamples: Resamples) -> list[RiskGroup]:
    groups = groups_by_prediction(risk, most=len(RISK_GROUPS), fewest_rows=FEWEST_IN_A_RISK_GROUP)
    names = {1: ["all patients"], 2: ["lower risk", "higher risk"]}.get(len(groups), RISK_GROUPS)
    found = []
    for name, rows in zip(names, groups):
        with_horizon = np.append(times, horizon)
        *curve, (_, observed, low, high) = resamples.banded(
            with_horizon, functools.partial(_incidence, y, rows, with_horizon), within=(0, 1)
        )
        at_risk = (y[rows, :1] >= times[::STEPS_BETWEEN_COUNTS]).sum(0).tolist()
        found.append(RiskGroup(name, float(risk[rows].mean()), (observed, low, high), curve, at_risk))
    return found


def _smooth_calibration(at: AtHorizon, risk: Array, resamples: Resamples) -> tuple[Banded, tuple[float, float, float]]:
    if not has_a_slope(at.had_the_event[at.is_known], risk[at.is_known]):
        return [], (math.nan, math.nan, math.nan)
    knots = np.quantile(LOG_HAZARD.of(risk), SPLINE_KNOTS)
    design = smooth_line(LOG_HAZARD.of(risk), knots)
    fit = RiskRegression(at.had_the_event, design, LOG_HAZARD, at.weights)
    # Each point stands for an equal share of the patients.
    points = np.quantile(risk, (np.arange(POINTS_ON_THE_SMOOTH_CURVE) + 0.5) / POINTS_ON_THE_SMOOTH_CURVE)

    def observed(weights: Array) -> Array:
        return LOG_HAZARD.risk(fit.terms_under(at.weigh(weights)[0]) @ smooth_line(LOG_HAZARD.of(points), knots).T)

    curve = resamples.banded(points, observed, within=(0, 1))
    _, _, low, high = np.array(curve).T
    error = float(np.abs(LOG_HAZARD.risk(design @ fit.terms) - risk).mean())
    least = float(np.abs(np.clip(points, low, high) - points).mean())
    most = float(np.maximum(high - points, points - low).mean())
    return curve, (error, least, most)


def net_benefit(y: Array, risk: Array, horizon: float, thresholds: Array, weights: Array) -> Array:
    """(R, thresholds). Among those at or above a threshold, the true positives are the incidence by the horizon."""
    benefit = np.zeros((len(weights), len(thresholds)))
    for column, threshold in enumerate(thresholds):
        if len(treated := np.flatnonzero(risk >= threshold)):
            share = weights[:, treated].sum(1) / weights.sum(1)
            incidence = _incidence(y, treated, np.array([horizon]), weights)[:, 0]
            benefit[:, column] = np.where(share > 0, share * (incidence - threshold) / (1 - threshold), 0)
    return benefit


def diagnose(held: Predictions, horizons: list[float], resamples: Resamples) -> SurvivalDiagnostics:
    horizon = horizons[0]
    risk = held.p[:, 0]
    at = AtHorizon(held.y, horizon)
    times = np.linspace(0, max(horizons), STEPS_OF_A_CURVE + 1)
    if max(horizons) >= STEPS_OF_A_CURVE:
        times = times.round().clip(max=max(horizons))
    _, (true,), (false,) = sweep(at.y[:, 1] == EVENT, risk, at.weights)
    observed = true[-1] / (true[-1] + false[-1])
    # Nobody would wait to treat until the risk is many times the usual one.
    thresholds = np.linspace(0.01, np.clip(3 * observed, 0.3, 0.95), THRESHOLDS)
    calibration, calibration_error = _smooth_calibration(at, risk, resamples)
    return SurvivalDiagnostics(
        horizon=horizon,
        counted_times=times[::STEPS_BETWEEN_COUNTS].tolist(),
        risk_groups=_risk_groups(held.y, risk, horizon, times, resamples),
        roc=thinned(np.append(0, false / false[-1]), np.append(0, true / true[-1])),
        calibration=calibration,
        calibration_error=calibration_error,
        net_benefit=resamples.banded(thresholds, functools.partial(net_benefit, at.y, risk, horizon, thresholds)),
        treat_all=thinned(thresholds, (observed - thresholds) / (1 - thresholds)),
    )


def charts(found: SurvivalDiagnostics) -> dict[str, LineChart]:
    at = plain_number(found.horizon)
    diagonal = [[0, 0], [1, 1]]
    incidence = {group.name: group.incidence for group in found.risk_groups}
    highest_benefit = found.treat_all[0][1]
    highest_risk = np.nanmax(np.array([[0.01] * 4, *found.calibration]))
    return {
        "incidence": LineChart("Observed risk, by predicted risk", "Time", "Cumulative incidence", incidence),
        "calibration": LineChart(
            f"Calibration at {at}",
            "Predicted risk",
            "Observed risk",
            {"model": found.calibration},
            {"ideal": diagonal},
            y_range=(0, float(highest_risk)),
        ),
        "roc": LineChart(
            f"ROC curve at {at}", "1 − specificity", "Sensitivity", {"model": found.roc}, {"chance": diagonal}
        ),
        "decision-curve": LineChart(
            f"Decision curve at {at}",
            "Risk threshold",
            "Net benefit",
            {"model": found.net_benefit},
            {"treat nobody": [[0, 0], [1, 0]], "treat everyone": found.treat_all},
            y_range=(-0.1 * abs(highest_benefit), abs(highest_benefit)),
        ),
    }
