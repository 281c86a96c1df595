"""What the held-out scores of a classifier mean, in plain sentences."""

from __future__ import annotations

from collections.abc import Iterator

from ..results import HeldOutScores
from ..verdicts import beats_chance, on_discrimination, on_few_events


def verdict(scores: HeldOutScores) -> str:
    return on_discrimination(scores, "logistic regression")


def warnings(scores: HeldOutScores, development_events: int, held_out_events: int, predictors: int) -> Iterator[str]:
    """The two counts of events are those of the rarest class."""
    if not beats_chance(scores):
        yield "The model is no better than chance: the interval of its held-out AUC reaches 0.5."
    elif scores.model["log_loss"] >= scores.baseline["log_loss"]:
        yield "No gain over the baseline: the held-out log loss is no lower than that of the prevalence."
    yield from on_few_events(development_events, held_out_events, predictors, "the rarest class")
