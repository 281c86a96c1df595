"""Finds where a family's best configuration lies at the edge of what was searched. A better one may lie beyond."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

from ...models.families import Hyperparameter
from ...models.families.hyperparameters import Axes
from ...models.trials import TrialResult
from ..storage.records import Edge
from ..study.axes import range_in
from ..study.plan import SearchPlan

FEWEST_VALUES = 3  # Of two values, the best is always at an edge.
NEAR = 0.05  # A value in a range is at its edge if it is within this share of the range.


def _searched(values: Sequence[Any], best: float) -> tuple[float, float, float] | None:
    """The lowest and the highest value of an axis, and how far along it the best one lies."""
    if span := range_in(values):
        scale = math.log if span.log else float
        inside = min(max(best, span.min), span.max)
        return span.min, span.max, (scale(inside) - scale(span.min)) / (scale(span.max) - scale(span.min))
    if len(values) < FEWEST_VALUES or best not in values or not all(type(each) in (int, float) for each in values):
        return None
    return min(values), max(values), {min(values): 0.0, max(values): 1.0}.get(best, 0.5)


def _edges_of(best: TrialResult, plan: SearchPlan) -> Iterator[Edge]:
    family = plan.families[best.config.family]
    axes: Axes = {}
    for grid in (plan.study.models, *plan.study.phases):
        axes |= grid.get(family.name, {})
    for key, values in axes.items():
        value = best.config.params[key]
        if type(value) not in (int, float) or (searched := _searched(values, value)) is None:
            continue
        lowest, highest, place = searched
        rule = family.hyperparameters.get(key, Hyperparameter(float, None))
        if place <= NEAR and lowest != rule.at_least and lowest != min(rule.choices, default=None):
            yield Edge(family=family.name, key=key, best=value, limit=lowest, side="lowest")
        # A training that `patience` ended would not have gained from more epochs.
        could_go_on = key != "epochs" or best.epochs_trained >= value
        if place >= 1 - NEAR and highest != rule.at_most and could_go_on:
            yield Edge(family=family.name, key=key, best=value, limit=highest, side="highest")


def edges(results: Sequence[TrialResult], plan: SearchPlan) -> list[Edge]:
    """`results` come best first. An edge beyond which no value is allowed is left out."""
    best = {result.config.family: result for result in reversed(results) if result.status == "complete"}
    return [edge for result in sorted(best.values(), key=plan.ranking) for edge in _edges_of(result, plan)]
