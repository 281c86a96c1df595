"""The sentences that the verdicts of several tasks share."""

from __future__ import annotations

import math
from collections.abc import Iterator

from ...datasets.wording import counted
from .results import HeldOutScores

CHANCE_AUC = 0.5
WEAK_AUC = 0.65  # An interval that ends below this shows that the model tells patients apart weakly at best.
CLOSE_TO_ONE = (0.8, 1.25)  # A ratio or a slope is shown to be right only if its whole interval lies in here.
EVENTS_FOR_EACH_PREDICTOR = 10  # The customary rule of thumb for a prediction model.
FEWEST_HELD_OUT_EVENTS = 30  # With fewer, the interval of an AUC is about 0.2 wide or more.


def with_interval(scores: HeldOutScores, metric: str, form: str = ".3f") -> str:
    low, high = scores.intervals[metric]
    if math.isnan(low):
        return f"{scores.model[metric]:{form}} (with too few patients for an interval)"
    return f"{scores.model[metric]:{form}} (95% interval {low:{form}} to {high:{form}})"


def joined(*sentences: str) -> str:
    return " ".join(filter(None, sentences))


def beats_chance(scores: HeldOutScores) -> bool:
    return scores.intervals["auc"][0] > CHANCE_AUC


def ranks_backwards(scores: HeldOutScores) -> bool:
    return "auc" in scores.intervals and scores.intervals["auc"][1] < CHANCE_AUC


def beside_the_reference(scores: HeldOutScores, reference: str, metric: str, title: str) -> str:
    """`reference` names the plain model, and `metric` is a score for which higher is better."""
    if not scores.reference:
        return ""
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


def _standing(scores: HeldOutScores) -> str:
    """An interval that reaches chance is evidence of no use only if it is narrow too."""
    if beats_chance(scores):
        return "The model is better than chance"
    if ranks_backwards(scores):
        return "The model is no better than chance, and here does worse"
    if scores.intervals["auc"][1] < WEAK_AUC:
        return "The model is little or no better than chance"
    return "These patients are too few to show whether the model is better than chance"


def on_discrimination(scores: HeldOutScores, at: str = "") -> str:
    """`at` says where the AUC was taken, if it could be taken in several places."""
    guessing = "" if beats_chance(scores) else ", and guessing scores 0.5"
    return f"{_standing(scores)}: its held-out AUC{at} is {with_interval(scores, 'auc')}{guessing}."


def is_not_one(scores: HeldOutScores, metric: str) -> bool:
    low, high = scores.intervals[metric]
    return low > 1 or high < 1


def is_close_to_one(scores: HeldOutScores, metric: str) -> bool:
    low, high = scores.intervals[metric]
    return CLOSE_TO_ONE[0] <= low and high <= CLOSE_TO_ONE[1]


def on_the_mean_risk(scores: HeldOutScores, of: str = "", suffix: str = "") -> str:
    """`of` names one of several classes, whose scores have this `suffix`."""
    metric = f"observed_expected{suffix}"
    if is_not_one(scores, metric):
        finding = f"Its risks{of} are too {'low' if scores.model[metric] > 1 else 'high'}"
    elif is_close_to_one(scores, metric):
        finding = f"Its mean risk{of} agrees with what was seen"
    else:
        finding = f"Its mean risk{of} is not shown to be wrong, but could be"
    return (
        f"{finding}: it predicted {scores.model[f'mean_risk{suffix}']:.1%} where "
        f"{scores.model[f'observed_risk{suffix}']:.1%} had the event, so observed over expected is "
        f"{with_interval(scores, metric, '.2f')}."
    )


def on_the_slope(scores: HeldOutScores, predictions: str) -> str:
    if math.isnan(scores.intervals["calibration_slope"][0]):
        return ""
    if is_not_one(scores, "calibration_slope"):
        fault = "too extreme" if scores.model["calibration_slope"] < 1 else "too close to their average"
        finding = f"Its {predictions} are {fault}"
    elif is_close_to_one(scores, "calibration_slope"):
        finding = f"Its {predictions} are spread about as widely as they should be"
    else:
        finding = f"Whether its {predictions} are spread as widely as they should be is not settled"
    return f"{finding}: the calibration slope is {with_interval(scores, 'calibration_slope', '.2f')}."


def doubts_about_risks(scores: HeldOutScores, error: str, no_gain: str) -> Iterator[str]:
    """`no_gain` is what to say if the score called `error` is no lower than the baseline's."""
    if ranks_backwards(scores):
        yield (
            "The model gives the higher risks to the wrong patients. If they come from another file, check that it "
            "does not code the outcome, or a predictor, the other way round."
        )
        return
    if not beats_chance(scores):
        yield f"{_standing(scores)}."
    elif scores.model[error] >= scores.baseline[error]:
        yield f"No gain over the baseline: {no_gain}."
    for metric in scores.model:
        is_far_off = not CLOSE_TO_ONE[0] <= scores.model[metric] <= CLOSE_TO_ONE[1]
        if metric.startswith("observed_expected") and is_far_off and is_not_one(scores, metric):
            yield (
                "The model's risks are clearly too high or too low for these patients. Before they are used, "
                "`caretune validate --recalibrate` can update them on patients like these."
            )
            return


def on_few_development_events(events: int, predictors: int, having: str) -> Iterator[str]:
    """The events are the rows that are scarcest. `having` says what those rows have."""
    if events < EVENTS_FOR_EACH_PREDICTOR * predictors:
        yield (
            f"Few events for the predictors: {having} has {counted(events, 'development row')} "
            f"for {counted(predictors, 'predictor')}, so the model may change much with new data."
        )


def on_few_held_out_events(events: int, having: str) -> Iterator[str]:
    if events < FEWEST_HELD_OUT_EVENTS:
        yield (
            f"{having[0].upper()}{having[1:]} has only {counted(events, 'held-out row')}, so trust the intervals, "
            "not the scores."
            if events
            else f"{having[0].upper()}{having[1:]} has no held-out row, so the scores say nothing of it."
        )
