"""Scores of class probabilities, for R weightings of the rows at once.

A bootstrap is then a few passes over arrays, and a worker need not import scikit-learn. The tests hold every
score to scikit-learn's.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ....datasets.arrays import Array
from ....datasets.ranking import ranking_scores, ratio, scored_classes
from ..results import Predictions
from ..risk_regression import LOGIT
from ..risks import Risks

AVERAGED_OVER_CLASSES = ("observed_expected", "calibration_intercept", "calibration_slope")
EPSILON = float(np.finfo(np.float64).eps)  # Where scikit-learn's log loss clips a probability.


def of_true_class(y: Array, p: Array) -> Array:
    probabilities: Array = p[np.arange(len(y)), y]
    return probabilities


def log_losses(y: Array, p: Array) -> Array:
    losses: Array = -np.log(np.clip(of_true_class(y, p).astype(np.float64), EPSILON, 1 - EPSILON))
    return losses


def _mean_over_classes(by_class: Array) -> Array:
    """A class that a resample lacks has no score there, and is left out."""
    return ratio(np.nansum(by_class, axis=0), np.isfinite(by_class).sum(0), np.nan)


def _probability_scores(y: Array, p: Array, weights: Array) -> dict[str, Array]:
    scored = scored_classes(p.shape[1])
    total = weights.sum(1)
    by_class = np.array([ranking_scores(y == label, p[:, label], weights) for label in scored])  # (classes, 2, R)
    auc, average_precision = _mean_over_classes(by_class)
    errors = p - (y[:, None] == np.arange(p.shape[1]))
    return {
        "auc": auc,
        "average_precision": average_precision,
        "log_loss": weights @ log_losses(y, p) / total,
        "brier": weights @ (errors[:, scored] ** 2).sum(1) / total,
    }


def _answer_scores(y: Array, answers: Array, classes: int, weights: Array) -> dict[str, Array]:
    scored = scored_classes(classes)
    total = weights.sum(1)
    is_class = y[:, None] == np.arange(classes)
    # Each of these four is (R, classes).
    actual = weights @ is_class
    called = weights @ (answers[:, None] == np.arange(classes))
    hits = weights @ (is_class & (answers == y)[:, None])
    others = total[:, None] - actual

    by_class = {
        "precision": ratio(hits, called),
        "recall": ratio(hits, actual),
        "f1": ratio(2 * hits, actual + called),
    }
    occurs = actual + called > 0
    scores = {"accuracy": hits.sum(1) / total}
    for name, values in by_class.items():
        scores[name] = ratio((values * occurs)[:, scored].sum(1), occurs[:, scored].sum(1))
    scores["specificity"] = ratio(others - called + hits, others)[:, scored].mean(1)
    for name, values in by_class.items():
        scores[f"weighted_{name}"] = (values * actual).sum(1) / total
    return scores


def all_scores(y: Array, p: Array, answers: Array, weights: Array | None = None) -> dict[str, Array]:
    """Every score (R,) of probabilities `p` (rows, classes) and of the classes answered, under `weights` (R, rows)."""
    if weights is None:
        weights = np.ones((1, len(y)))
    return _probability_scores(y, p, weights) | _answer_scores(y, answers, p.shape[1], weights)


def risks_of_class(y: Array, p: Array, label: int) -> Risks:
    return Risks(y == label, p[:, label], LOGIT)


class ClassScorer:
    """All those scores and the calibration. Of several classes, each has its own too, as in `mean_risk_<label>`."""

    def __init__(self, held: Predictions, classes: Sequence[str]) -> None:
        self.held = held
        self.risks = {classes[label]: risks_of_class(held.y, held.p, label) for label in scored_classes(len(classes))}

    def __call__(self, weights: Array) -> dict[str, Array]:
        scores = all_scores(self.held.y, self.held.p, self.held.answers, weights)
        by_class = {label: risks.calibration_scores(weights, weights) for label, risks in self.risks.items()}
        if len(by_class) == 1:
            return scores | by_class.popitem()[1]
        for name in AVERAGED_OVER_CLASSES:
            scores[name] = _mean_over_classes(np.array([own[name] for own in by_class.values()]))
        return scores | {f"{name}_{label}": own[name] for label, own in by_class.items() for name in own}
