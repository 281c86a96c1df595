"""What the held-out scores of a continuous outcome mean, in plain sentences."""

from __future__ import annotations

from collections.abc import Iterator

from ....datasets.wording import counted
from ..results import HeldOutScores
from ..verdicts import beside_the_reference, joined, on_the_slope, with_interval
from .calibration import COVERAGE

WEAK_R2 = 0.05  # An interval that ends below this shows that the model explains very little at best.
ROWS_FOR_EACH_PREDICTOR = 10
FEWEST_HELD_OUT_ROWS = 100  # With fewer, the interval of R² is about 0.3 wide or more.


def _beats_the_mean(scores: HeldOutScores) -> bool:
    return scores.intervals["r2"][0] > 0


def _shortfall(scores: HeldOutScores) -> str:
    if scores.intervals["r2"][1] < WEAK_R2:
        return "The model is little or no better than the mean"
    return "These patients are too few to show whether the model is better than the mean"


def _on_the_mean(scores: HeldOutScores) -> str:
    low, high = scores.intervals["mean_residual"]
    if not (low > 0 or high < 0):
        return ""
    side = "low" if low > 0 else "high"
    return (
        f"Its predictions are too {side}: observed less predicted is {with_interval(scores, 'mean_residual', '.3g')}."
    )


def verdict(scores: HeldOutScores) -> str:
    evidence = f"its held-out R² is {with_interval(scores, 'r2')}"
    if not _beats_the_mean(scores):
        return joined(f"{_shortfall(scores)}: {evidence}, and the mean scores 0.", _on_the_mean(scores))
    return joined(
        f"The model is better than the mean: {evidence}, and it is off by {scores.model['mae']:.3g} on average.",
        beside_the_reference(scores, "linear regression", "r2", "R²"),
        _on_the_mean(scores),
        on_the_slope(scores, "predictions"),
        f"Its 90% prediction intervals held {scores.model['coverage']:.0%} of the held-out values.",
    )


def warnings(scores: HeldOutScores, held_out_rows: int) -> Iterator[str]:
    if not _beats_the_mean(scores):
        yield f"{_shortfall(scores)}."
    if scores.intervals["coverage"][1] < COVERAGE:
        coverage = with_interval(scores, "coverage", ".0%")
        yield f"The 90% prediction intervals are too narrow for the held-out rows: they held {coverage}."
    if held_out_rows < FEWEST_HELD_OUT_ROWS:
        yield f"There are only {counted(held_out_rows, 'held-out row')}, so trust the intervals, not the scores."


def development_warnings(development_rows: int, predictors: int) -> Iterator[str]:
    if development_rows < ROWS_FOR_EACH_PREDICTOR * predictors:
        yield (
            f"Few rows for the predictors: there are {counted(development_rows, 'development row')} for "
            f"{counted(predictors, 'predictor')}, so the model may change much with new data."
        )
