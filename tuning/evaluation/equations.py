"""The equation's held-out scores, and its worked example."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...datasets.arrays import Array
from ...datasets.preprocessing.population import Population
from ...datasets.wording import rounded_within
from ...models.equation import Equation
from ...models.tasks.base import Task
from ..storage.records import EquationScores, ExampleLine, WorkedExample
from .bootstrap import HeldOut
from .scoring import differences

EXAMPLE_QUANTILE = np.array([0.75])


def equation_scores(held: HeldOut, results: Array, seed: int) -> EquationScores:
    """`results` are the equation's for the rows of `held`."""
    task = held.task
    theirs = replace(held, predictions=task.regression.predictions(held.predictions.y, results), final_answers=None)
    scores = theirs.scores()
    shown = [*task.compared_metrics, *(name for name in task.calibration_metrics if name != "coverage")]
    return EquationScores(
        test={name: scores[name] for name in shown},
        against_model=differences(theirs, held, task.compared_metrics, seed),
    )


def equation_columns(task: Task, results: Array) -> dict[str, Array]:
    """Those of predictions.csv."""
    names: Sequence[str] = task.regression.sum_names
    return dict(zip([f"equation_{name}" for name in names] if len(names) > 1 else ["equation"], results.T))


def worked_example(equation: Equation, population: Population, task: Task) -> WorkedExample:
    """For a made-up patient, who is at the upper quartile of each number and has a common level of each category."""
    lines = []
    sums = np.array(equation.constants)
    for term in equation.terms:
        position = population.encoder.names.index(term.column)
        feature = population.encoder.features[position]
        (value,) = population.marginals[position].quantiles(EXAMPLE_QUANTILE).tolist()
        span = (term.limits[1] - term.limits[0]) / 4 if term.limits else 0  # About that between the quartiles.
        cell = rounded_within(value, span) if feature.levels is None else feature.levels[int(value)]
        (points,) = term.points(feature, np.array([float(cell) if feature.levels is None else value]))
        lines.append(ExampleLine(column=term.column, cell=cell, points=points.tolist()))
        sums = sums + points
    return WorkedExample(lines=lines, sums=sums.tolist(), results=task.regression.results(sums[None])[0].tolist())
