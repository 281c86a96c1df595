"""The curves and counts that a report shows of held-out class probabilities, and their charts."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ....datasets.arrays import Array
from ....datasets.ranking import scored_classes, sweep
from ..results import LineChart, Points, Predictions

POINTS_ON_A_CURVE = 100
CALIBRATION_GROUPS = 10
FEWEST_ROWS_IN_A_GROUP = 20
NEWTON_STEPS = 60
LARGEST_NEWTON_STEP = 2  # On the logit scale. A full step from a poor start can overshoot without end.

Line = list[list[float]]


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


def _line(x: Array, y: Array) -> Line:
    kept = np.unique(np.linspace(0, len(x) - 1, POINTS_ON_A_CURVE).round().astype(int))
    line: Line = np.stack([x[kept], y[kept]], 1).round(4).tolist()
    return line


def _logistic_fit(event: Array, design: Array, offset: Array | float) -> Array:
    """The terms of a logistic regression, by Newton's method. They are NaN if no finite fit exists."""
    terms = np.zeros(design.shape[1])
    for _ in range(NEWTON_STEPS):
        p = 0.5 + 0.5 * np.tanh((design @ terms + offset) / 2)  # The logistic function, without overflow.
        curvature = (design.T * (p * (1 - p))) @ design
        step = np.linalg.lstsq(curvature, design.T @ (event - p))[0]
        terms += np.clip(step, -LARGEST_NEWTON_STEP, LARGEST_NEWTON_STEP)
        if np.abs(step).max() < 1e-7:
            return terms
    return terms * np.nan


def calibration_terms(event: Array, risk: Array) -> tuple[float, float]:
    """The slope of the outcome on the risk's logit, and the intercept with that slope held at 1."""
    clipped = np.clip(risk, 1e-9, 1 - 1e-9)
    logit = np.log(clipped) - np.log1p(-clipped)
    ones = np.ones((len(risk), 1))
    intercept = float(_logistic_fit(event, ones, logit)[0])
    if event.all() or not event.any() or np.ptp(logit) == 0 or risk[event].min() > risk[~event].max():
        return math.nan, intercept
    return float(_logistic_fit(event, np.column_stack([ones, logit]), 0.0)[1]), intercept


def net_benefit(event: Array, risk: Array, thresholds: Array) -> Array:
    """At each threshold, true positives less false ones. A false one weighs as much as the threshold's odds."""
    odds = thresholds / (1 - thresholds)
    return np.array([np.mean((risk >= cut) * np.where(event, 1, -harm)) for cut, harm in zip(thresholds, odds)])


def _class_curves(event: Array, risk: Array) -> ClassCurves:
    _, (true,), (false,) = sweep(event, risk)
    prevalence = float(event.mean())
    group_count = min(CALIBRATION_GROUPS, max(1, len(risk) // FEWEST_ROWS_IN_A_GROUP))
    groups = np.array_split(np.argsort(risk, kind="stable"), group_count)
    # Nobody would wait to treat until the risk is many times the prevalence.
    thresholds = np.linspace(0.01, np.clip(3 * prevalence, 0.3, 0.95), 50)
    slope, intercept = calibration_terms(event, risk)
    return ClassCurves(
        roc=_line(np.append(0, false / false[-1]), np.append(0, true / true[-1])),
        precision_recall=_line(true / true[-1], true / (true + false)),
        calibration=[[float(risk[rows].mean()), float(event[rows].mean())] for rows in groups],
        net_benefit=_line(thresholds, net_benefit(event, risk, thresholds)),
        treat_all=_line(thresholds, net_benefit(event, np.ones(len(risk)), thresholds)),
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
