"""From a patient's parsed cells to a prediction and its range. Held-out rows and new patients take this same path.

Where a row has a gap that the model did not learn from, the prediction is the mean over the values that the rest of
the row makes plausible.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..datasets.arrays import Array
from ..datasets.preprocessing.population import DRAWS, Population
from .fitted import FittedModel, weighted_mean
from .tasks.results import STANDARD_DEVIATIONS_IN_A_MARGIN, TAILS
from .tasks.risk_regression import LOGIT

CELLS_AT_ONCE = 8_000_000
RIDGE = 0.02  # For each row, on scores that have variance 1.
# These weigh the causes of doubt about a risk. They are above 1 because a model shrinks effects, which none of its
# parts shows. They were chosen on simulated cohorts, and benchmarks/ranges.py judges them on others.
FOLD_WEIGHT = 1.5
COMPONENT_WEIGHT = 2.0
SAMPLE_WEIGHT = 8.0
GAP_WEIGHT = 1.5


def completed_rows(population: Population, values: Array) -> Iterator[tuple[Array, Array]]:
    """Some of the rows that have unfamiliar gaps, and the matrix (rows * DRAWS, width) of their versions."""
    rows = np.flatnonzero(population.unfamiliar_gaps(values).any(0))
    at_once = max(1, CELLS_AT_ONCE // (DRAWS * population.encoder.width))
    for start in range(0, len(rows), at_once):
        some = rows[start : start + at_once]
        yield some, population.encoder.encode_values(population.completed(values[:, some]))


@dataclass(frozen=True)
class Inputs:
    """Some patients as a model reads them."""

    x: Array
    completed: list[tuple[Array, Array]]
    """What `completed_rows` gives."""

    def blended(self, model: FittedModel, *, threads: int = 1) -> Blended:
        completed = [(rows, model.blend(x, threads=threads)) for rows, x in self.completed]
        return Blended(model.blend(self.x, threads=threads), completed)


@dataclass(frozen=True)
class Blended:
    """A blend's predictions for some `Inputs`. Another calibration can finish them without predicting again."""

    p: Array
    completed: list[tuple[Array, Array]]

    def calibrated_by(self, model: FittedModel) -> Array:
        p = model.calibration.apply(self.p)
        for rows, own in self.completed:
            p[rows] = model.task.mean_of_draws(model.calibration.apply(own).reshape(len(rows), DRAWS, -1))
        return p

    def averaged(self) -> Array:
        p = self.p.copy()
        for rows, own in self.completed:
            p[rows] = own.reshape(len(rows), DRAWS, -1).mean(1)
        return p


class Forecast(NamedTuple):
    p: Array  # (rows, outputs)
    answers: Array
    range: Array | None
    """(2, rows): the ends of the 90% range of each headline risk. A continuous outcome has its own in `p`."""


def _with_variances(model: FittedModel, x: Array, threads: int) -> tuple[Array, Array]:
    """The predictions, and the variance of the log odds of each, from how far the model's parts disagree."""
    by_component = model.by_component(x, threads=threads)
    shares = model.shares
    means = [each.mean(0) for each in by_component]
    p = model.calibration.apply(weighted_mean(means, shares))
    if not model.task.predicts_risks:
        return p, np.zeros_like(p)

    def log_odds(blended: Array) -> Array:
        return LOGIT.of(model.calibration.apply(blended))

    folds = np.stack([log_odds(each) for each in weighted_mean(by_component, shares)])
    components = np.stack([log_odds(each) for each in means])
    by_folds = (len(folds) - 1) * folds.var(0)  # The jackknife, as each fold's model left out some patients.
    by_components = np.average(np.square(components - np.average(components, 0, shares)), 0, shares)
    by_sample = 1 / (model.shape.rows * p * (1 - p) + 1)  # Even with no predictor, a risk is known only so well.
    return p, FOLD_WEIGHT * by_folds + COMPONENT_WEIGHT * by_components + SAMPLE_WEIGHT * by_sample


@dataclass(frozen=True)
class Forecaster:
    population: Population
    fitted: FittedModel
    slopes: Array
    """(scores, outputs): about how much each of the population's scores moves the log odds of each risk."""
    mean: Array | None
    """The mean prediction (outputs,) among the patients that it was made for, if that is known."""

    @classmethod
    def fit(cls, population: Population, fitted: FittedModel, values: Array) -> Forecaster:
        """`values` are those of some development rows."""
        p = fitted.predict(population.encoder.encode_values(values))
        scores = population.expected_scores(values)
        design = np.hstack([scores, np.isnan(values[population.related].T)])
        design -= design.mean(0)
        curvature = design.T @ design + RIDGE * len(design) * np.eye(design.shape[1])
        slopes = np.linalg.solve(curvature, design.T @ LOGIT.of(p))[: scores.shape[1]]
        return cls(population, fitted, slopes * fitted.task.predicts_risks, p.mean(0))

    def with_calibration_of(self, updated: FittedModel, blended: Array) -> Forecaster:
        """The slopes grow or shrink as the log odds of these `blended` predictions do."""
        before, after = (each.calibration.apply(blended) for each in (self.fitted, updated))
        growth = LOGIT.of(after).std(0) / np.maximum(LOGIT.of(before).std(0), 1e-9)
        mean = None if self.mean is None else self.mean + (after - before).mean(0)
        return replace(self, fitted=updated, slopes=self.slopes * growth, mean=mean)

    def inputs(self, values: Array) -> Inputs:
        """`values` are those of a whole file."""
        completed = completed_rows(self.population.with_these(values), values)
        return Inputs(self.population.encoder.encode_values(values), list(completed))

    def forecast(self, values: Array, *, threads: int = 1) -> Forecast:
        task = self.fitted.task
        p, variances = _with_variances(self.fitted, self.population.encoder.encode_values(values), threads)
        tails = np.stack([p, p])  # How low and how high the plausible values of its gaps take each risk.
        for rows, x in completed_rows(self.population, values):
            draws, own_variances = _with_variances(self.fitted, x, threads)
            draws = draws.reshape(len(rows), DRAWS, -1)
            p[rows] = task.mean_of_draws(draws)
            variances[rows] = own_variances.reshape(draws.shape).mean(1)
            tails[:, rows] = np.quantile(draws, TAILS, axis=1, method="hazen")
        answers = self.fitted.calibration.decide(p)
        if not task.predicts_risks:
            return Forecast(p, answers, None)

        rows = np.arange(len(p))
        columns = task.headline_columns(answers)
        hidden = self.population.hidden_variance(values, self.slopes.T[columns])
        centre = LOGIT.of(p[rows, columns])
        by_draws = np.square(LOGIT.of(tails[:, rows, columns]) - centre)
        variance = variances[rows, columns] + GAP_WEIGHT * hidden
        margins = np.sqrt(GAP_WEIGHT * by_draws + STANDARD_DEVIATIONS_IN_A_MARGIN**2 * variance)
        lower, upper = LOGIT.risk(centre + margins * [[-1], [1]])
        return Forecast(
            p, answers, np.stack([np.minimum(lower, p[rows, columns]), np.maximum(upper, p[rows, columns])])
        )
