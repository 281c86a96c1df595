"""Scores of class probabilities, for many weightings of the rows at once.

A bootstrap is then a few array passes, and a worker need not import scikit-learn. The tests hold
every score to scikit-learn's.
"""

from __future__ import annotations

from typing import Literal, get_args

import numpy as np

from .problem import Array

Metric = Literal["log_loss", "auc", "average_precision", "f1", "accuracy"]
SELECTION: tuple[Metric, ...] = get_args(Metric)
EPSILON = float(np.finfo(np.float64).eps)


def ratio(top: Array, bottom: Array, undefined: float = 0.0) -> Array:
    top, bottom = np.broadcast_arrays(top, bottom)
    result: Array = np.divide(top, bottom, out=np.full(top.shape, undefined), where=bottom != 0)
    return result


def row_losses(y: Array, p: Array) -> Array:
    losses: Array = -np.log(np.clip(p[np.arange(len(y)), y].astype(np.float64), EPSILON, 1 - EPSILON))
    return losses


def sweep(event: Array, risk: Array, weights: Array | None = None) -> tuple[Array, Array, Array]:
    """Each distinct risk, falling (T,), with the true and false positives at or above it (R, T)."""
    order = np.argsort(-risk, kind="stable")
    last = np.flatnonzero(np.append(np.diff(risk[order]) != 0, True))
    weights = np.ones((1, len(risk))) if weights is None else weights.take(order, axis=1)
    true = np.cumsum(weights * event[order], axis=1).take(last, axis=1)
    return risk[order][last], true, np.cumsum(weights, axis=1).take(last, axis=1) - true


def ranking_scores(event: Array, risk: Array, weights: Array | None = None) -> tuple[Array, Array]:
    """AUC and average precision (R,), which are NaN without both events and non-events."""
    _, true, false = sweep(event, risk, weights)
    gained = np.diff(true, prepend=0)
    pairs = true[:, -1] * false[:, -1]
    auc = ratio((np.diff(false, prepend=0) * (true - gained / 2)).sum(1), pairs, np.nan)
    precision = ratio((gained * ratio(true, true + false)).sum(1), true[:, -1] * (pairs > 0), np.nan)
    return auc, precision


def scored_classes(classes: int) -> list[int]:
    """The classes whose one-against-the-rest scores are averaged."""
    return [1] if classes == 2 else list(range(classes))


def macro_auc(y: Array, risks: Array) -> float:
    """Of any scores (rows, classes) that rise with the chance of their class."""
    return float(np.mean([ranking_scores(y == k, risks[:, k])[0] for k in scored_classes(risks.shape[1])]))


def score(y: Array, p: Array, predicted: Array, weights: Array | None = None) -> dict[str, Array]:
    """Every score (R,) of probabilities `p` (rows, classes) under `weights` (R, rows)."""
    weights = np.ones((1, len(y))) if weights is None else weights
    total = weights.sum(1)
    classes = np.arange(p.shape[1])
    scored = scored_classes(len(classes))
    actual, called = weights @ (y[:, None] == classes), weights @ (predicted[:, None] == classes)
    hits = weights @ ((y[:, None] == classes) & (predicted == y)[:, None])
    ranking = np.array([ranking_scores(y == k, p[:, k], weights) for k in scored])  # (classes, 2, R)
    auc, average_precision = ratio(np.nansum(ranking, axis=0), np.isfinite(ranking).sum(0), np.nan)
    by_class = {"precision": ratio(hits, called), "recall": ratio(hits, actual), "f1": ratio(2 * hits, actual + called)}
    others, met = total[:, None] - actual, actual + called > 0
    return {
        "auc": auc,
        "average_precision": average_precision,
        "log_loss": weights @ row_losses(y, p) / total,
        "brier": weights @ ((p - (y[:, None] == classes))[:, scored] ** 2).sum(1) / total,
        "accuracy": hits.sum(1) / total,
        **{name: ratio((value * met)[:, scored].sum(1), met[:, scored].sum(1)) for name, value in by_class.items()},
        "specificity": ratio(others - called + hits, others)[:, scored].mean(1),
        **{f"weighted_{name}": (value * actual).sum(1) / total for name, value in by_class.items()},
    }


def choose_threshold(y: Array, p: Array, sensitivity: float | None = None) -> float | None:
    """The cut with the best F1, or the highest that reaches `sensitivity`. Several classes have none."""
    if p.shape[1] > 2:
        return None
    cuts, (true,), (false,) = sweep(y == 1, p[:, 1])
    merit = true / (true + false + true[-1]) if sensitivity is None else true >= sensitivity * true[-1] - 1e-9
    best = int(np.argmax(merit))
    return float((cuts[best] + np.append(cuts, 0)[best + 1]) / 2)


def decide(p: Array, threshold: float | None) -> Array:
    decided: Array = p.argmax(1) if threshold is None else (p[:, 1] >= threshold).astype(np.int64)
    return decided


def selection_scores(y: Array, p: Array) -> dict[str, float]:
    """What configurations are ranked by. F1 is at its best threshold, accuracy at the likeliest class."""
    scores = score(y, p, decide(p, choose_threshold(y, p)))
    return {name: float(scores[name][0]) for name in SELECTION} | {"accuracy": float(np.mean(p.argmax(1) == y))}


def badness(scores: dict[str, float], metric: str) -> tuple[float, float]:
    """The one sort key for selection scores: lower is better, log loss breaks ties, no score is worst."""
    if not scores:
        return np.inf, np.inf
    return scores[metric] * (1 if metric == "log_loss" else -1), scores["log_loss"]
