"""Regresses whether each patient had the event on a predicted risk, which is how calibration is measured."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...datasets.arrays import Array

STEPS = 60
LARGEST_STEP = 2  # A full step from a poor start can overshoot without end.
SETTLED = 1e-7
SMALLEST_RISK = 1e-9
SPLINE_KNOTS = (0.1, 0.5, 0.9)  # The customary quantiles for three knots.


class Link(NamedTuple):
    """A scale on which risks are regressed."""

    of: Callable[[Array], Array]
    risk: Callable[[Array], Array]
    """The inverse of `of`."""
    slope: Callable[[Array], Array]
    """How fast the risk rises along the scale, given the risk."""


def _inside(risk: Array) -> Array:
    clipped: Array = np.clip(risk, SMALLEST_RISK, 1 - SMALLEST_RISK, dtype=float)
    return clipped


LOGIT = Link(
    of=lambda risk: np.log(_inside(risk)) - np.log1p(-_inside(risk)),
    risk=lambda logit: 0.5 + 0.5 * np.tanh(logit / 2),  # The logistic function, without overflow.
    slope=lambda risk: risk * (1 - risk),
)
LOG_HAZARD = Link(  # The complementary log-log. On it, a Cox model's risks lie on a straight line.
    of=lambda risk: np.log(-np.log1p(-_inside(risk))),
    risk=lambda log_hazard: -np.expm1(-np.exp(np.minimum(log_hazard, 5))),
    slope=lambda risk: -(1 - risk) * np.log1p(-risk),
)


class RiskRegression:
    """A binomial regression, fitted by Fisher's scoring. Its `terms` are NaN if no finite fit exists."""

    def __init__(
        self, event: Array, design: Array, link: Link, weights: Array | None = None, offset: Array | float = 0.0
    ) -> None:
        self.event = event
        self.design = design
        self.link = link
        self.offset = offset
        weights = np.ones((1, len(event))) if weights is None else weights
        self.terms = np.zeros(design.shape[1])
        for _ in range(STEPS):
            step = self._steps(weights)[0]
            self.terms += np.clip(step, -LARGEST_STEP, LARGEST_STEP)
            if np.abs(step).max() < SETTLED:
                return
        self.terms *= np.nan

    def _steps(self, weights: Array) -> Array:
        design = self.design
        risk = _inside(self.link.risk(design @ self.terms + self.offset))
        slope = self.link.slope(risk)
        pull = slope / (risk * (1 - risk))
        gradients = weights @ (design * (pull * (self.event - risk))[:, None])
        products = (design[:, :, None] * design[:, None, :]).reshape(len(design), -1)
        curvatures = (weights @ (products * (pull * slope)[:, None])).reshape(len(weights), *2 * self.terms.shape)
        steps: Array = (np.linalg.pinv(curvatures, hermitian=True) @ gradients[:, :, None])[:, :, 0]
        return steps

    def terms_under(self, weights: Array) -> Array:
        """The terms (R, terms) under R other weightings. One step from this fit is close enough for a resample."""
        if np.isnan(self.terms).any():
            return np.tile(self.terms, (len(weights), 1))
        terms: Array = self.terms + self._steps(weights)
        return terms


def has_a_slope(event: Array, risk: Array) -> bool:
    """It has none if the risks are all equal, or if they separate the patients with the event from the rest."""
    if event.all() or not event.any():
        return False
    return bool(risk[event].min() < risk[~event].max() and risk[~event].min() < risk[event].max())


def straight_line(scaled: Array) -> Array:
    return np.column_stack([np.ones(len(scaled)), scaled])


def smooth_line(scaled: Array, knots: Array) -> Array:
    """A restricted cubic spline with three knots: it bends between them, and is straight outside."""
    first, middle, last = knots
    if not first < middle < last:
        return straight_line(scaled)
    beyond_first, beyond_middle, beyond_last = np.maximum(scaled - knots[:, None], 0) ** 3
    bend = beyond_first - (beyond_middle * (last - first) - beyond_last * (middle - first)) / (last - middle)
    return np.column_stack([straight_line(scaled), bend / (last - first) ** 2])
