"""Scores of class probabilities, for R weightings of the rows at once.

A bootstrap is then a few passes over arrays, and a worker need not import scikit-learn. The tests hold every
score to scikit-learn's.
"""

from __future__ import annotations

import numpy as np

from ....datasets.arrays import Array
from ....datasets.ranking import ranking_scores, ratio, scored_classes

EPSILON = float(np.finfo(np.float64).eps)  # Where scikit-learn's log loss clips a probability.


def of_true_class(y: Array, p: Array) -> Array:
    probabilities: Array = p[np.arange(len(y)), y]
    return probabilities


def log_losses(y: Array, p: Array) -> Array:
    losses: Array = -np.log(np.clip(of_true_class(y, p).astype(np.float64), EPSILON, 1 - EPSILON))
    return losses


def _probability_scores(y: Array, p: Array, weights: Array) -> dict[str, Array]:
    scored = scored_classes(p.shape[1])
    total = weights.sum(1)
    by_class = np.array([ranking_scores(y == label, p[:, label], weights) for label in scored])  # (classes, 2, R)
    # A class that a resample lacks has no AUC there, and is left out of the mean.
    auc, average_precision = ratio(np.nansum(by_class, axis=0), np.isfinite(by_class).sum(0), np.nan)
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
