"""The curves and counts that a report shows of held-out class probabilities, and their charts."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ....datasets.arrays import Array
from ....datasets.ranking import scored_classes, sweep
from ..results import Line, LineChart, Points, Predictions, groups_by_prediction, thinned
from ..risk_regression import LOGIT, RiskRegression, has_a_slope, straight_line


@dataclass(frozen=True)
class ClassCurves:
    """One class against the rest."""

    roc: Line
    precision_recall: Line
    calibration: Line
    net_benefit: Line
    treat_all: Line
    """The net benefit of treating every patient."""
    prevalence: float
    slope: float | None
    """The calibration slope, or None if the risks separate the classes."""
    intercept: float | None


@dataclass(frozen=True)
class ClassDiagnostics:
    curves: dict[str, ClassCurves]
    """By label. With two classes, only the positive one has curves."""
    confusion: list[list[int]]
    """The rows are the true classes, and the columns the answers."""


def calibration_terms(event: Array, risk: Array) -> tuple[float, float]:
    """The slope of the outcome on the risk's logit, and the intercept with that slope held at 1."""
    logit = LOGIT.of(risk)
    intercept = float(RiskRegression(event, np.ones((len(risk), 1)), LOGIT, offset=logit).terms[0])
    if not has_a_slope(event, logit):
        return math.nan, intercept
    return float(RiskRegression(event, straight_line(logit), LOGIT).terms[1]), intercept


def net_benefit(event: Array, risk: Array, thresholds: Array) -> Array:
    """At each threshold, true positives less false ones. A false one weighs as much as the threshold's odds."""
    odds = thresholds / (1 - thresholds)
    return np.array([np.mean((risk >= cut) * np.where(event, 1, -harm)) for cut, harm in zip(thresholds, odds)])


def _class_curves(event: Array, risk: Array) -> ClassCurves:
    _, (true,), (false,) = sweep(event, risk)
    prevalence = float(event.mean())
    groups = groups_by_prediction(risk)
    # Nobody would wait to treat until the risk is many times the prevalence.
    thresholds = np.linspace(0.01, np.clip(3 * prevalence, 0.3, 0.95), 50)
    slope, intercept = calibration_terms(event, risk)
    return ClassCurves(
        roc=thinned(np.append(0, false / false[-1]), np.append(0, true / true[-1])),
        precision_recall=thinned(true / true[-1], true / (true + false)),
        calibration=[[float(risk[rows].mean()), float(event[rows].mean())] for rows in groups],
        net_benefit=thinned(thresholds, net_benefit(event, risk, thresholds)),
        treat_all=thinned(thresholds, net_benefit(event, np.ones(len(risk)), thresholds)),
        prevalence=prevalence,
        slope=slope,
        intercept=intercept,
    )


def diagnose(held: Predictions, classes: Sequence[str]) -> ClassDiagnostics:
    count = len(classes)
    present = [label for label in scored_classes(count) if (held.y == label).any()]
    curves = {classes[label]: _class_curves(held.y == label, held.p[:, label]) for label in present}
    confusion = np.bincount(held.y * count + held.answers, minlength=count**2).reshape(count, count)
    return ClassDiagnostics(curves, confusion.tolist())


def charts(diagnostics: ClassDiagnostics) -> dict[str, LineChart]:
    curves = diagnostics.curves

    def series(line_of: Callable[[ClassCurves], Line]) -> dict[str, Line]:
        return {label if len(curves) > 1 else "model": line_of(each) for label, each in curves.items()}

    diagonal = [[0, 0], [1, 1]]
    prevalence = max(each.prevalence for each in curves.values())
    highest_risk = max(value for each in curves.values() for point in each.calibration for value in point)
    precision_guides: dict[str, Points] = {}
    benefit_guides: dict[str, Points] = {"treat nobody": [[0, 0], [1, 0]]}
    if len(curves) == 1:  # With several classes, each would need guides of its own.
        (only,) = curves.values()
        precision_guides["prevalence"] = [[0, prevalence], [1, prevalence]]
        benefit_guides["treat everyone"] = only.treat_all
    return {
        "roc": LineChart(
            "ROC curve", "1 − specificity", "Sensitivity", series(lambda each: each.roc), {"chance": diagonal}
        ),
        "precision-recall": LineChart(
            "Precision and recall",
            "Recall",
            "Precision",
            series(lambda each: each.precision_recall),
            precision_guides,
            y_range=(0, 1),
        ),
        "calibration": LineChart(
            "Calibration",
            "Predicted risk",
            "Observed share",
            series(lambda each: each.calibration),
            {"ideal": diagonal},
            y_range=(0, highest_risk),
            dots=True,
        ),
        "decision-curve": LineChart(
            "Decision curve",
            "Risk threshold",
            "Net benefit",
            series(lambda each: each.net_benefit),
            benefit_guides,
            y_range=(-0.1 * prevalence, prevalence),
        ),
    }
