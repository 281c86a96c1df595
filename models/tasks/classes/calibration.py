"""Turns a blend's probabilities into calibrated ones, and those into a class."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ....datasets.arrays import Array
from ....datasets.ranking import sweep

SMALLEST_PROBABILITY = 1e-5  # Trees can say 0, whose logarithm would outweigh every other row.
# How firmly calibration is held to changing nothing. This matters only with a few dozen events.
SLOPE_PENALTY = 4.0
SHIFT_PENALTY = 1.0
# A slope near zero would leave the order of the patients to rounding, and a negative one would reverse it.
SLOPE_BOUNDS = (0.25, 4.0)


def softmax(logits: Array) -> Array:
    odds = np.exp(logits - logits.max(-1, keepdims=True))
    p: Array = odds / odds.sum(-1, keepdims=True)
    return p


def _centred_logs(p: Array) -> Array:
    logs = np.log(np.maximum(p, SMALLEST_PROBABILITY), dtype=np.float64)
    centred: Array = logs - logs.mean(-1, keepdims=True)
    return centred


def without_bias_of(loss: str | None, y: Array, p: Array) -> Array:
    """The true probabilities for which `p` would be the best answer under this training loss."""
    if loss == "weighted_cross_entropy":
        odds = p * np.bincount(y, minlength=p.shape[1])  # It trains as if the classes were equally common.
    elif loss == "focal":
        # At the optimum, each true probability is in inverse proportion to the slope of -(1 - p)^2 log p.
        inside = p.astype(np.float64).clip(SMALLEST_PROBABILITY, 1 - SMALLEST_PROBABILITY)
        odds = inside / ((1 - inside) * (1 - inside - 2 * inside * np.log(inside)))
    else:
        return p
    unbiased: Array = odds / odds.sum(1, keepdims=True)
    return unbiased


def choose_threshold(y: Array, p: Array, sensitivity: float | None = None) -> float | None:
    """The cut with the best F1, or the highest that reaches `sensitivity`. More than two classes have none."""
    if p.shape[1] > 2:
        return None
    cuts, (true,), (false,) = sweep(y == 1, p[:, 1])
    events = true[-1]
    if sensitivity is None:
        half_of_f1 = true / (true + false + events)
        best = int(np.argmax(half_of_f1))
    else:
        reaches_it = true >= sensitivity * events - 1e-9
        best = int(np.argmax(reaches_it))
    next_lower = np.append(cuts.astype(float), 0)[best + 1]
    return float((cuts[best] + next_lower) / 2)


def decide(p: Array, threshold: float | None) -> Array:
    """Each row's class: by the threshold if there is one, and otherwise the likeliest."""
    answers: Array = p.argmax(1) if threshold is None else (p[:, 1] >= threshold).astype(np.int64)
    return answers


@dataclass(frozen=True)
class ClassCalibration:
    """softmax(slope * log(p) + shifts), with one slope for all classes and a shift for each."""

    slope: float
    shifts: list[float]
    threshold: float | None = None

    def apply(self, p: Array) -> Array:
        return softmax(self.slope * _centred_logs(p) + np.array(self.shifts))

    def decide(self, p: Array) -> Array:
        return decide(p, self.threshold)

    def saved(self) -> dict[str, Any]:
        return {"slope": self.slope, "shifts": self.shifts, "threshold": self.threshold}


def fit_calibration(
    y: Array, p: Array, sensitivity: float | None, honest_share: float = 1.0, threshold: float | None = None
) -> ClassCalibration:
    """Fit the slope and the shifts by penalised likelihood. Then choose the threshold, unless one is given."""
    from scipy.optimize import minimize

    classes = p.shape[1]
    logits = _centred_logs(p)
    truth = np.eye(classes)[y]
    # In both of these, the slope comes first and the shifts follow.
    unchanged = np.append(1.0, np.zeros(classes))
    penalties = np.append(SLOPE_PENALTY, np.full(classes, SHIFT_PENALTY))

    def loss_and_gradient(terms: Array) -> tuple[float, Array]:
        fitted = softmax(terms[0] * logits + terms[1:])
        change = terms - unchanged
        log_likelihood = np.log(np.maximum((fitted * truth).sum(1), 1e-300)).sum()
        loss = -log_likelihood + (penalties * change**2).sum() / 2
        errors = fitted - truth
        gradient = np.append((errors * logits).sum(), errors.sum(0)) + penalties * change
        return loss / len(y), gradient / len(y)

    def fit(slope_bounds: tuple[float, float]) -> list[float]:
        bounds = [slope_bounds, *[(None, None)] * classes]
        return list(minimize(loss_and_gradient, unchanged, jac=True, method="L-BFGS-B", bounds=bounds).x.tolist())

    slope, *shifts = fit(SLOPE_BOUNDS)
    if honest_share < 1:
        shrunk = max(slope * honest_share, SLOPE_BOUNDS[0])
        slope, *shifts = fit((shrunk, shrunk))
    calibration = ClassCalibration(slope, shifts)
    return replace(calibration, threshold=threshold or choose_threshold(y, calibration.apply(p), sensitivity))
