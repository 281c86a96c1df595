"""The curves and counts that a report shows of held-out class probabilities, and their charts."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ....datasets.arrays import Array
from ....datasets.ranking import scored_classes, sweep
from ..results import Line, LineChart, Points, Predictions, Resamples, thinned
from ..risk_curves import RiskCurves, risk_charts, risk_curves
from .scores import risks_of_class


@dataclass(frozen=True, kw_only=True)
class ClassCurves(RiskCurves):
    """One class against the rest."""

    precision_recall: Line
    slope: float | None = None
    intercept: float | None = None
    """A run in format 1 has its calibration in these two. A later one has it among its scores."""


@dataclass(frozen=True)
class ClassDiagnostics:
    curves: dict[str, ClassCurves]
    """By label. With two classes, only the positive one has curves."""
    confusion: list[list[int]]
    """The rows are the true classes, and the columns the answers."""


def net_benefit(event: Array, risk: Array, thresholds: Array, weights: Array) -> Array:
    """(R, thresholds): true positives less false ones. A false one weighs as much as the threshold's odds."""
    gains = np.where(event[:, None], 1, -thresholds / (1 - thresholds)) * (risk[:, None] >= thresholds)
    benefit: Array = weights @ gains / weights.sum(1, keepdims=True)
    return benefit


def diagnose(
    held: Predictions, reference: Array | None, threshold: float | None, resamples: Resamples, classes: Sequence[str]
) -> ClassDiagnostics:
    count = len(classes)
    curves = {}
    for label in scored_classes(count):
        risks = risks_of_class(held.y, held.p, label)
        if not risks.event.any():
            continue
        theirs = None if reference is None else reference[:, label]
        shared = risk_curves(risks, functools.partial(net_benefit, risks.event), theirs, threshold, resamples)
        _, (true,), (false,) = sweep(risks.event, risks.risk)
        precision_recall = thinned(true / true[-1], true / (true + false))
        curves[classes[label]] = ClassCurves(**vars(shared), precision_recall=precision_recall)
    confusion = np.bincount(held.y * count + held.answers, minlength=count**2).reshape(count, count)
    return ClassDiagnostics(curves, confusion.tolist())


def charts(diagnostics: ClassDiagnostics) -> dict[str, LineChart]:
    several = len(diagnostics.curves) > 1
    curves = {label if several else "model": each for label, each in diagnostics.curves.items()}
    guides: dict[str, Points] = {}
    if not several:
        guides["prevalence"] = [[0, curves["model"].prevalence], [1, curves["model"].prevalence]]
    series = {name: each.precision_recall for name, each in curves.items()}
    precision_recall = LineChart("Precision and recall", "Recall", "Precision", series, guides, y_range=(0, 1.02))
    return risk_charts(curves, "logistic regression") | {"precision-recall": precision_recall}
