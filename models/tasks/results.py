"""What a task and the evaluation hand to each other: predictions, their scores, and charts."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ...datasets.arrays import Array
from ..trials import Scores

Interval = tuple[float, float]
Points = Sequence[Sequence[float]]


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
    """Those of the task's plain model, such as logistic regression."""
    against_reference: dict[str, Difference]


@dataclass(frozen=True)
class LineChart:
    title: str
    x_label: str
    y_label: str
    series: Mapping[str, Points]
    """By the name in the legend, the points of each line."""
    guides: Mapping[str, Points] = field(default_factory=dict)
    """Dashed lines to compare with. The axes are not stretched to hold them."""
    y_range: tuple[float, float] | None = None
    dots: bool = False
