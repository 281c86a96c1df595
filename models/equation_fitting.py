"""Chooses the equation's predictors and fits it, on one split's development rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..datasets.arrays import Array
from ..datasets.preprocessing.encoding import FEWEST_PATIENTS, Feature
from .equation import Equation, Points, Term
from .tasks.base import Task

MOST_PREDICTORS = 8
MOST_CANDIDATES = 60  # In a wider table, only so many are considered: those that say most alone.
MOST_LEVELS = 8
FEWEST_GAPS_FOR_A_TERM = 10  # With fewer, an empty cell counts as the median, or as the commonest level.
PENALTY = 2.0  # A light ridge on standardised terms. It keeps a coefficient finite when a level has no event.
DIGITS = 4
DIGITS_OF_A_CONSTANT = 6


def _rounded(values: Array, digits: int = DIGITS) -> Points:
    return [float(f"{value:.{digits}g}") for value in values]


@dataclass(frozen=True)
class _Candidate:
    """A predictor, as columns of a regression. The last one marks its gaps, if it `has_gaps`."""

    feature: Feature
    columns: Array  # (rows, any)
    has_gaps: bool
    levels: list[str]
    limits: list[float]

    @classmethod
    def of(cls, feature: Feature, values: Array) -> _Candidate:
        empty = np.isnan(values)
        levels: list[str] = []
        limits: list[float] = []
        columns: Array
        if feature.levels is not None:
            counts = np.bincount(values[~empty].astype(int))
            others = np.argsort(-counts, kind="stable")[1:MOST_LEVELS]  # The commonest level is the reference.
            others = np.sort(others[counts[others] >= FEWEST_PATIENTS])
            levels = [feature.levels[position] for position in others]
            columns = values[:, None] == others
        elif feature.usual and feature.limits:
            has_a_usual_range = feature.usual[0] < feature.usual[1]
            limits = _rounded(np.array(feature.usual if has_a_usual_range else feature.limits))
            columns = np.clip(np.where(empty, feature.fill, values).astype(float), limits[0], limits[1])[:, None]
        else:
            columns = np.empty((len(values), 0))
        has_gaps = bool(min(empty.sum(), (~empty).sum()) >= FEWEST_GAPS_FOR_A_TERM)
        columns = np.column_stack([columns, empty]) if has_gaps else columns
        return cls(feature, columns.astype(float), has_gaps, levels, limits)

    def term(self, coefficients: Array) -> Term:
        """`coefficients` are (its columns, any), in the predictor's own unit."""
        if_empty = coefficients[-1] * self.has_gaps
        if not self.limits:
            by_level = {level: _rounded(own) for level, own in zip(self.levels, coefficients)}
            return Term(self.feature.name, _rounded(if_empty), by_level=by_level)
        per_unit = _rounded(coefficients[0])
        if_empty = if_empty + np.clip(self.feature.fill, self.limits[0], self.limits[1]) * np.array(per_unit)
        return Term(self.feature.name, _rounded(if_empty, DIGITS_OF_A_CONSTANT), per_unit, self.limits)


def _standardised(columns: Array) -> tuple[Array, Array]:
    """The columns with mean 0 and variance 1, and what each was divided by."""
    spreads = columns.std(0)
    spreads[spreads == 0] = 1
    return (columns - columns.mean(0)) / spreads, spreads


class _Selection:
    """Forward selection by least squares, which orders predictors much as a likelihood does and costs far less."""

    def __init__(self, candidates: Sequence[_Candidate], targets: Array) -> None:
        self.design = _standardised(np.hstack([each.columns for each in candidates]))[0]
        self.targets = targets - targets.mean(0)
        self.owners = np.repeat(np.arange(len(candidates)), [each.columns.shape[1] for each in candidates])

    def path(self, rows: Array) -> list[tuple[list[int], Array]]:
        """After each step on these rows: the candidates so far, and the coefficients of all columns."""
        design = self.design[rows]
        curvature = design.T @ design + PENALTY * np.eye(design.shape[1])
        pull = design.T @ self.targets[rows]
        noise = np.square(self.targets[rows]).sum() / len(design)  # What a useless column would seem to explain.

        def fitted(chosen: list[int]) -> tuple[float, list[int], Array]:
            own = np.flatnonzero(np.isin(self.owners, chosen, kind="table"))
            coefficients = np.zeros_like(pull)
            coefficients[own] = np.linalg.solve(curvature[np.ix_(own, own)], pull[own])
            return float((coefficients * pull).sum() - 2 * noise * len(own)), chosen, coefficients

        candidates = range(self.owners[-1] + 1)
        steps: list[tuple[list[int], Array]] = []
        chosen: list[int] = []
        for _ in candidates[:MOST_PREDICTORS]:
            tried = (fitted([*chosen, each]) for each in candidates if each not in chosen)
            _, chosen, coefficients = max(tried, key=lambda fit: fit[0])
            steps.append((chosen, coefficients))
        return steps

    def chosen(self, fold: Array) -> list[int]:
        """The selection is repeated in each fold, and goes as far as predicts the other rows best."""
        errors = [
            [np.square(self.targets[held] - self.design[held] @ fit).sum() for _, fit in self.path(~held)]
            for held in (fold == number for number in np.unique(fold))
        ]
        return self.path(np.ones(len(fold), bool))[int(np.sum(errors, axis=0).argmin())][0]


def _candidates(features: Sequence[Feature], values: Array, targets: Array) -> list[_Candidate]:
    centred = targets - targets.mean(0)

    def strength(position: int) -> float:
        columns = _Candidate.of(features[position], values[position]).columns
        return float(np.square(_standardised(columns)[0].T @ centred).sum(1).max(initial=0))

    positions = list(range(len(features)))
    if len(positions) > MOST_CANDIDATES:
        positions = sorted(positions, key=strength, reverse=True)[:MOST_CANDIDATES]
    candidates = (_Candidate.of(features[position], values[position]) for position in positions)
    return [each for each in candidates if each.columns.shape[1]]


def fit_equation(task: Task, features: Sequence[Feature], values: Array, y: Array, fold: Array) -> Equation:
    """`values` are (features, rows)."""
    regression = task.regression
    targets = regression.targets(y)
    candidates = _candidates(features, values, targets)
    if not candidates:
        return Equation(_rounded(regression.fit(np.zeros((len(y), 1)), y, PENALTY)[0], DIGITS_OF_A_CONSTANT), [])
    chosen = [candidates[position] for position in _Selection(candidates, targets).chosen(fold)]
    design, spreads = _standardised(np.hstack([each.columns for each in chosen]))
    constants, coefficients = regression.fit(design, y, PENALTY)
    ends = np.cumsum([each.columns.shape[1] for each in chosen])[:-1]
    terms = [each.term(own) for each, own in zip(chosen, np.split(coefficients / spreads[:, None], ends))]
    # The design was centred, so the constants give up the mean of what the rounded terms add.
    values_of = {feature.name: own for feature, own in zip(features, values)}
    added = sum(term.points(each.feature, values_of[term.column]).mean(0) for term, each in zip(terms, chosen))
    return Equation(_rounded(constants - added, DIGITS_OF_A_CONSTANT), terms)
