"""What a task and the evaluation hand to each other: predictions, their scores, and charts."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated

import numpy as np
from pydantic import BeforeValidator

from ...datasets.arrays import Array
from ..trials import Scores

Interval = tuple[float, float]
Points = Sequence[Sequence[float]]
Number = Annotated[float, BeforeValidator(lambda value: math.nan if value is None else value)]
"""One that is not defined is NaN here, and null in a file."""
Estimate = tuple[Number, Number, Number]
"""A value, and the two ends of its 95% interval."""
Line = list[list[Number]]
"""Each point is x and y."""
Banded = list[list[Number]]
"""Each point is x, y, and the lower and upper edge of a band around y."""

POINTS_ON_A_CURVE = 100
TAILS = (0.05, 0.95)  # A patient's own range is a 90% one.
STANDARD_DEVIATIONS_IN_A_MARGIN = 1.645


def thinned(x: Array, y: Array) -> Line:
    kept = np.unique(np.linspace(0, len(x) - 1, POINTS_ON_A_CURVE).round().astype(int))
    line: Line = np.stack([x[kept], y[kept]], 1).round(4).tolist()
    return line


def groups_by_prediction(predicted: Array, most: int = 10, fewest_rows: int = 20) -> list[Array]:
    """The rows, from the lowest prediction to the highest, in groups of equal size."""
    return np.array_split(np.argsort(predicted, kind="stable"), min(most, max(1, len(predicted) // fewest_rows)))


@dataclass(frozen=True)
class Resamples:
    """Resamples of the held-out patients, for the bands around a report's curves."""

    weights: Array  # (R, rows): how often each row was drawn. With very many rows there are none, and no bands.
    widening: float = 1.0

    def banded(self, x: Array, curve: Callable[[Array], Array], within: Interval = (-math.inf, math.inf)) -> Banded:
        """`curve` gives its heights (R, points) at `x`, under any R weightings of the rows. The band is its 95% one."""
        real = curve(np.ones((1, self.weights.shape[1])))[0]
        edges = np.full((2, len(x)), np.nan)
        if len(self.weights):
            with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # A point may never be defined.
                edges = np.nanquantile(curve(self.weights), [0.025, 0.975], axis=0)
        points: Banded = np.column_stack([x, real, *(real + self.widening * (edges - real)).clip(*within)]).tolist()
        return points


@dataclass(frozen=True)
class Predictions:
    """One model's predictions for held-out rows."""

    y: Array  # (rows,)
    p: Array  # (rows, outputs)
    answers: Array  # (rows,): what the model decided, such as a class

    def take(self, rows: Array) -> Predictions:
        return Predictions(self.y[rows], self.p[rows], self.answers[rows])


@dataclass(frozen=True)
class Difference:
    """The shipped model's score less another's, on the same rows."""

    difference: float
    interval: Interval


@dataclass(frozen=True)
class HeldOutScores:
    model: Scores
    intervals: dict[str, Interval]
    baseline: Scores
    """Those of a model that sees no predictor."""
    reference: Scores
    """Those of the task's plain model, such as logistic regression. A validation has none."""
    against_reference: dict[str, Difference]

    def scores_as_the_reference(self) -> bool:
        """So it does when the search found nothing but the reference."""
        return np.array_equal(list(self.model.values()), list(self.reference.values()), equal_nan=True)


@dataclass(frozen=True)
class LineChart:
    title: str
    x_label: str
    y_label: str
    series: Mapping[str, Points]
    """By the name in the legend, the points of each line, as a `Line` or as `Banded`."""
    guides: Mapping[str, Points] = field(default_factory=dict)
    """Dashed lines to compare with. The axes are not stretched to hold them."""
    x_range: tuple[float, float] | None = None
    y_range: tuple[float, float] | None = None
    marks: Points = ()
    """Single points that belong to the first line."""
    spread: Points = ()
    """A histogram to draw along the foot: each bar's middle and its height."""
    levels: Sequence[str] = ()
    """The names of the places 0, 1, 2 and so on, if the horizontal axis is a category's."""
    legend: str = "best"
    """Its corner, in matplotlib's words."""
    dots: bool = False
    from_zero: bool = True
    """Whether the horizontal axis must show 0."""
