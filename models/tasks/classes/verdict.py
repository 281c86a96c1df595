"""What the held-out scores of a classifier mean, in plain sentences."""

from __future__ import annotations

from collections.abc import Iterator

from ....datasets.wording import counted
from ..results import HeldOutScores

CHANCE_AUC = 0.5
EVENTS_FOR_EACH_PREDICTOR = 10  # The customary rule of thumb for a prediction model.
FEWEST_HELD_OUT_EVENTS = 30  # With fewer, the interval of an AUC is about 0.2 wide or more.


def _beats_chance(scores: HeldOutScores) -> bool:
    return scores.intervals["auc"][0] > CHANCE_AUC


def _beside_logistic_regression(scores: HeldOutScores) -> str:
    if scores.model == scores.reference:
        return "It is a logistic regression."
    gain = scores.against_reference["auc"]
    low, high = gain.interval
    if low > 0:
        relation = "better than"
    elif high < 0:
        relation = "worse than"
    else:
        relation = "not clearly different from"
    return f"It is {relation} logistic regression ({gain.difference:+.3f} in AUC, interval {low:+.3f} to {high:+.3f})."


def verdict(scores: HeldOutScores) -> str:
    low, high = scores.intervals["auc"]
    evidence = f"its held-out AUC is {scores.model['auc']:.3f} (95% interval {low:.3f} to {high:.3f})"
    if not _beats_chance(scores):
        return f"The model is no better than chance: {evidence}, and guessing scores 0.5."
    return f"The model is better than chance: {evidence}. {_beside_logistic_regression(scores)}"


def warnings(scores: HeldOutScores, development_events: int, held_out_events: int, predictors: int) -> Iterator[str]:
    """The two counts of events are those of the rarest class."""
    if not _beats_chance(scores):
        yield "The model is no better than chance: the interval of its held-out AUC reaches 0.5."
    elif scores.model["log_loss"] >= scores.baseline["log_loss"]:
        yield "No gain over the baseline: the held-out log loss is no lower than that of the prevalence."
    if development_events < EVENTS_FOR_EACH_PREDICTOR * predictors:
        yield (
            f"Few events for the predictors: the rarest class has {counted(development_events, 'development row')} "
            f"for {counted(predictors, 'predictor')}, so the model may change much with new data."
        )
    if held_out_events < FEWEST_HELD_OUT_EVENTS:
        yield (
            f"The rarest class has only {counted(held_out_events, 'held-out row')}, so trust the intervals, "
            "not the scores."
        )
