"""The sentences that the verdicts of several tasks share."""

from __future__ import annotations

import math
from collections.abc import Iterator

from ...datasets.wording import counted
from .results import HeldOutScores

CHANCE_AUC = 0.5
EVENTS_FOR_EACH_PREDICTOR = 10  # The customary rule of thumb for a prediction model.
FEWEST_HELD_OUT_EVENTS = 30  # With fewer, the interval of an AUC is about 0.2 wide or more.


def with_interval(scores: HeldOutScores, metric: str, form: str = ".3f") -> str:
    low, high = scores.intervals[metric]
    return f"{scores.model[metric]:{form}} (95% interval {low:{form}} to {high:{form}})"


def beats_chance(scores: HeldOutScores) -> bool:
    return scores.intervals["auc"][0] > CHANCE_AUC


def beside_the_reference(scores: HeldOutScores, reference: str, metric: str, title: str) -> str:
    """`reference` names the plain model, and `metric` is a score for which higher is better."""
    if scores.scores_as_the_reference():
        return f"It is {reference} and nothing more."
    gain = scores.against_reference[metric]
    low, high = gain.interval
    if low > 0:
        relation = "better than"
    elif high < 0:
        relation = "worse than"
    else:
        relation = "not clearly different from"
    return f"It is {relation} {reference} ({gain.difference:+.3f} in {title}, interval {low:+.3f} to {high:+.3f})."


def on_discrimination(scores: HeldOutScores, reference: str, at: str = "") -> str:
    """`at` says where the AUC was taken, if it could be taken in several places."""
    evidence = f"its held-out AUC{at} is {with_interval(scores, 'auc')}"
    if not beats_chance(scores):
        return f"The model is no better than chance: {evidence}, and guessing scores 0.5."
    return f"The model is better than chance: {evidence}. {beside_the_reference(scores, reference, 'auc', 'AUC')}"


def on_the_slope(scores: HeldOutScores, predictions: str) -> str:
    """A sentence if the calibration slope is clearly not 1, and otherwise nothing."""
    low, high = scores.intervals["calibration_slope"]
    if math.isnan(low) or low <= 1 <= high:
        return ""
    fault = "too extreme" if high < 1 else "too close to their average"
    return (
        f"Its {predictions} are {fault}: the calibration slope is {with_interval(scores, 'calibration_slope', '.2f')}."
    )


def on_few_events(development: int, held_out: int, predictors: int, having: str) -> Iterator[str]:
    """The two counts are of the rows that are scarcest. `having` says what those rows have."""
    if development < EVENTS_FOR_EACH_PREDICTOR * predictors:
        yield (
            f"Few events for the predictors: {having} has {counted(development, 'development row')} "
            f"for {counted(predictors, 'predictor')}, so the model may change much with new data."
        )
    if held_out < FEWEST_HELD_OUT_EVENTS:
        yield (
            f"{having[0].upper()}{having[1:]} has only {counted(held_out, 'held-out row')}, so trust the intervals, "
            "not the scores."
        )
