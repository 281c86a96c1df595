"""The curves that a report shows of held-out risks at the first horizon, and their charts."""

from __future__ import annotations

import functools
from dataclasses import dataclass

import numpy as np

from ....datasets.arrays import Array
from ....datasets.incidence import cumulative_incidence
from ....datasets.wording import plain_number
from ..results import Banded, Estimate, LineChart, Predictions, Resamples, groups_by_prediction
from ..risk_curves import RiskCurves, risk_charts, risk_curves
from .scores import AtHorizon

RISK_GROUPS = ("low risk", "middle risk", "high risk")
FEWEST_IN_A_RISK_GROUP = 10  # A smaller group's curve could point at a patient.
STEPS_OF_A_CURVE = 40
STEPS_BETWEEN_COUNTS = 8  # The numbers at risk are given at every so many steps.


@dataclass(frozen=True)
class RiskGroup:
    name: str
    mean_risk: float
    """As predicted, by the first horizon."""
    observed: Estimate
    """The risk that was seen by then, and its 95% interval."""
    incidence: Banded
    at_risk: list[int]
    """At each of the `counted_times`."""


@dataclass(frozen=True)
class SurvivalDiagnostics:
    horizon: float
    counted_times: list[float]
    risk_groups: list[RiskGroup]
    curves: RiskCurves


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


def net_benefit(y: Array, horizon: float, risk: Array, thresholds: Array, weights: Array) -> Array:
    """(R, thresholds). Among those at or above a threshold, the true positives are the incidence by the horizon."""
    benefit = np.zeros((len(weights), len(thresholds)))
    for column, threshold in enumerate(thresholds):
        if len(treated := np.flatnonzero(risk >= threshold)):
            share = weights[:, treated].sum(1) / weights.sum(1)
            incidence = _incidence(y, treated, np.array([horizon]), weights)[:, 0]
            benefit[:, column] = np.where(share > 0, share * (incidence - threshold) / (1 - threshold), 0)
    return benefit


def diagnose(
    held: Predictions, reference: Array | None, threshold: float | None, resamples: Resamples, horizons: list[float]
) -> SurvivalDiagnostics:
    horizon = horizons[0]
    risk = held.p[:, 0]
    at = AtHorizon(held.y, horizon)
    times = np.linspace(0, max(horizons), STEPS_OF_A_CURVE + 1)
    if max(horizons) >= STEPS_OF_A_CURVE:
        times = times.round().clip(max=max(horizons))
    theirs = None if reference is None else reference[:, 0]
    return SurvivalDiagnostics(
        horizon=horizon,
        counted_times=times[::STEPS_BETWEEN_COUNTS].tolist(),
        risk_groups=_risk_groups(held.y, risk, horizon, times, resamples),
        curves=risk_curves(
            at.judging(risk), functools.partial(net_benefit, at.y, horizon), theirs, threshold, resamples
        ),
    )


def charts(found: SurvivalDiagnostics) -> dict[str, LineChart]:
    incidence = {group.name: group.incidence for group in found.risk_groups}
    return risk_charts({"model": found.curves}, "Cox model", at=f" at {plain_number(found.horizon)}") | {
        "incidence": LineChart("Observed risk, by predicted risk", "Time", "Cumulative incidence", incidence)
    }
