"""How well a score puts the rows with an event above the rest. Missing Care and the tasks' scores both use this.

Each function takes R weightings of the rows at once, so that a bootstrap is a few passes over arrays.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .arrays import Array


class Sweep(NamedTuple):
    """What is called positive at each of T cuts."""

    cuts: Array  # (T,): each distinct risk, falling
    true_positives: Array  # (R, T)
    false_positives: Array  # (R, T)


def ratio(top: Array, bottom: Array, undefined: float = 0.0) -> Array:
    """`top / bottom`, with `undefined` wherever `bottom` is 0."""
    top, bottom = np.broadcast_arrays(top, bottom)
    result: Array = np.divide(top, bottom, out=np.full(top.shape, undefined), where=bottom != 0)
    return result


def sweep(event: Array, risk: Array, weights: Array | None = None) -> Sweep:
    """Lower the cut through every distinct risk, and count the rows at or above it."""
    order = np.argsort(-risk, kind="stable")
    last_of_each_tie = np.flatnonzero(np.append(np.diff(risk[order]) != 0, True))
    weights = np.ones((1, len(risk))) if weights is None else weights.take(order, axis=1)
    called = np.cumsum(weights, axis=1).take(last_of_each_tie, axis=1)
    true_positives = np.cumsum(weights * event[order], axis=1).take(last_of_each_tie, axis=1)
    return Sweep(risk[order][last_of_each_tie], true_positives, called - true_positives)


def ranking_scores(event: Array, risk: Array, weights: Array | None = None) -> tuple[Array, Array]:
    """AUC and average precision (R,). Both are NaN unless there are rows with the event and rows without."""
    _, true, false = sweep(event, risk, weights)
    new_true = np.diff(true, prepend=0)
    new_false = np.diff(false, prepend=0)
    pairs = true[:, -1] * false[:, -1]
    ordered_pairs = (new_false * (true - new_true / 2)).sum(1)  # A tie counts as half.
    summed_precision = (new_true * ratio(true, true + false)).sum(1)
    events = np.where(pairs > 0, true[:, -1], 0)
    return ratio(ordered_pairs, pairs, np.nan), ratio(summed_precision, events, np.nan)


def scored_classes(classes: int) -> list[int]:
    """The classes whose one-against-the-rest scores are averaged. Of two, that is the positive one alone."""
    return [1] if classes == 2 else list(range(classes))


def macro_auc(y: Array, risks: Array) -> float:
    """The mean AUC of any scores (rows, classes) that rise with the chance of their class."""
    aucs = [ranking_scores(y == label, risks[:, label])[0] for label in scored_classes(risks.shape[1])]
    return float(np.mean(aucs))
