"""The curves that a report shows of the held-out risks of one event, and their charts."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from ...datasets.arrays import Array
from ...datasets.ranking import ratio, sweep
from .results import Banded, Estimate, Line, LineChart, Number, Points, Resamples, groups_by_prediction, thinned
from .risk_regression import LOGIT, SPLINE_KNOTS, RiskRegression, smooth_line
from .risks import Risks

POINTS_ON_THE_SMOOTH_CURVE = 41
POINTS_ON_THE_DECISION_CURVE = 30
BARS_OF_THE_SPREAD = 25
ROUND_THRESHOLDS = np.array([0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95])
THRESHOLDS_SHOWN = 6
DIAGONAL = [[0, 0], [1, 1]]

NetBenefit = Callable[[Array, Array, Array], Array]
"""Risks (rows,), thresholds, and R weightings of the rows -> the net benefit (R, thresholds)."""


@dataclass(frozen=True)
class AtThreshold:
    threshold: float
    is_the_models: bool
    measures: dict[str, Estimate]
    """By the names that `Risks.at_thresholds` gives them."""


@dataclass(frozen=True, kw_only=True)
class RiskCurves:
    """A run in format 1 lacks the fields that have a default."""

    prevalence: float
    roc: Line
    calibration: Line
    """The observed risk against the predicted one, in groups of like predictions."""
    net_benefit: Banded
    treat_all: Line
    """The net benefit of treating every patient."""
    reference_benefit: Line = field(default_factory=list)
    smooth_calibration: Banded = field(default_factory=list)
    calibration_error: tuple[Number, Number, Number] = (math.nan, math.nan, math.nan)
    """The patients' mean distance from the smooth curve, and the least and the most that its band allows."""
    spread: Line = field(default_factory=list)
    """The share of the patients in each of some equal bins of the predicted risk, by the bin's middle."""
    thresholds: list[AtThreshold] = field(default_factory=list)


def _smooth_calibration(risks: Risks, resamples: Resamples) -> tuple[Banded, Estimate]:
    if not risks.has_a_slope:
        return [], (math.nan, math.nan, math.nan)
    link = risks.link
    knots = np.quantile(link.of(risks.risk), SPLINE_KNOTS)
    design = smooth_line(link.of(risks.risk), knots)
    fit = RiskRegression(risks.event, design, link, risks.weights)
    # Each point stands for an equal share of the patients.
    points = np.quantile(risks.risk, (np.arange(POINTS_ON_THE_SMOOTH_CURVE) + 0.5) / POINTS_ON_THE_SMOOTH_CURVE)

    def observed(weights: Array) -> Array:
        return link.risk(fit.terms_under(risks.standing_for(weights)) @ smooth_line(link.of(points), knots).T)

    curve = resamples.banded(points, observed, within=(0, 1))
    _, _, low, high = np.array(curve).T
    error = float(np.abs(link.risk(design @ fit.terms) - risks.risk).mean())
    least = float(np.abs(np.clip(points, low, high) - points).mean())
    most = float(np.maximum(high - points, points - low).mean())
    return curve, (error, least, most)


def _by_group(risks: Risks) -> Line:
    groups = groups_by_prediction(risks.risk)
    weights = risks.weights[0]
    observed = [ratio(weights[rows] @ risks.event[rows], weights[rows].sum(), np.nan) for rows in groups]
    return [[float(risks.risk[rows].mean()), float(share)] for rows, share in zip(groups, observed)]


def _spread(risk: Array) -> Line:
    """The last bin also takes the highest one in a hundred, so that its edge is no patient's risk."""
    highest = float(np.quantile(risk, 0.99))
    counts, edges = np.histogram(np.minimum(risk, highest), BARS_OF_THE_SPREAD, (0, highest))
    spread: Line = np.column_stack([(edges[1:] + edges[:-1]) / 2, counts / len(risk)]).round(5).tolist()
    return spread


def _at_thresholds(risks: Risks, own: float | None, resamples: Resamples) -> list[AtThreshold]:
    """At the model's own threshold, and at the round ones that are nearest to the observed risk."""
    distances = np.abs(LOGIT.of(ROUND_THRESHOLDS) - LOGIT.of(np.array(risks.observed)))
    thresholds = np.union1d(ROUND_THRESHOLDS[np.argsort(distances)[:THRESHOLDS_SHOWN]], [] if own is None else [own])
    names = list(risks.at_thresholds(thresholds, risks.weights))

    def side_by_side(weights: Array) -> Array:
        return np.hstack(list(risks.at_thresholds(thresholds, weights).values()))

    banded = resamples.banded(np.tile(thresholds, len(names)), side_by_side, within=(0, 1))
    return [
        AtThreshold(cut, cut == own, {name: (value, low, high) for name, (_, value, low, high) in zip(names, points)})
        for position, cut in enumerate(thresholds.tolist())
        for points in [banded[position :: len(thresholds)]]
    ]


def risk_curves(
    risks: Risks, net_benefit: NetBenefit, reference: Array | None, threshold: float | None, resamples: Resamples
) -> RiskCurves:
    """`reference` are the plain model's risks for the same rows, and `threshold` is the model's own."""
    _, (true,), (false,) = sweep(risks.event, risks.risk, risks.weights)
    observed = risks.observed
    # Nobody would wait to treat until the risk is many times the usual one.
    cuts = np.linspace(0.01, np.clip(3 * observed, 0.3, 0.95), POINTS_ON_THE_DECISION_CURVE)
    as_they_are = np.ones((1, len(risks.risk)))
    smooth_calibration, calibration_error = _smooth_calibration(risks, resamples)
    return RiskCurves(
        prevalence=observed,
        roc=thinned(np.append(0, false / false[-1]), np.append(0, true / true[-1])),
        calibration=_by_group(risks),
        net_benefit=resamples.banded(cuts, functools.partial(net_benefit, risks.risk, cuts)),
        treat_all=thinned(cuts, (observed - cuts) / (1 - cuts)),
        reference_benefit=[] if reference is None else thinned(cuts, net_benefit(reference, cuts, as_they_are)[0]),
        smooth_calibration=smooth_calibration,
        calibration_error=calibration_error,
        spread=_spread(risks.risk),
        thresholds=_at_thresholds(risks, threshold, resamples),
    )


def risk_charts(curves: Mapping[str, RiskCurves], reference_title: str, at: str = "") -> dict[str, LineChart]:
    """`curves` are by their names in a legend. With several, what belongs to a single one is left out."""
    only = next(iter(curves.values())) if len(curves) == 1 else None
    prevalence = max(each.prevalence for each in curves.values())
    plotted = [point for each in curves.values() for point in (*each.calibration, *each.smooth_calibration)]
    highest_risk = min(1.0, 1.05 * float(np.nanmax([0.01, *(value for point in plotted for value in point)])))
    benefits: dict[str, Points] = {name: each.net_benefit for name, each in curves.items()}
    benefit_guides: dict[str, Points] = {"treat nobody": [[0, 0], [1, 0]]}
    if only:
        benefit_guides["treat everyone"] = only.treat_all
    if only and only.reference_benefit:
        benefits[reference_title] = only.reference_benefit
    return {
        "calibration": LineChart(
            f"Calibration{at}",
            "Predicted risk",
            "Observed risk",
            {name: each.smooth_calibration or each.calibration for name, each in curves.items()},
            {"ideal": DIAGONAL},
            x_range=(0, highest_risk),
            y_range=(0, highest_risk),
            marks=only.calibration if only else [],
            spread=only.spread if only else [],
            legend="upper left",
        ),
        "decision-curve": LineChart(
            f"Decision curve{at}",
            "Risk threshold",
            "Net benefit",
            benefits,
            benefit_guides,
            y_range=(-0.1 * prevalence, 1.05 * prevalence),
        ),
        "roc": LineChart(
            f"ROC curve{at}",
            "1 − specificity",
            "Sensitivity",
            {name: each.roc for name, each in curves.items()},
            {"chance": DIAGONAL},
        ),
    }
