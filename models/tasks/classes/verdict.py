"""What the held-out scores of a classifier mean, in plain sentences."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from .. import verdicts
from ..results import HeldOutScores

MOST_CLASSES_NAMED = 3


def _on_the_mean_risks(scores: HeldOutScores, classes: Sequence[str]) -> str:
    if len(classes) == 2:
        return verdicts.on_the_mean_risk(scores)
    wrong = [label for label in classes if verdicts.is_not_one(scores, f"observed_expected_{label}")]
    if wrong:
        wrong.sort(key=lambda label: -abs(scores.model[f"observed_risk_{label}"] - scores.model[f"mean_risk_{label}"]))
        named = wrong[:MOST_CLASSES_NAMED]
        return " ".join(verdicts.on_the_mean_risk(scores, f" of {label!r}", f"_{label}") for label in named)
    if all(verdicts.is_close_to_one(scores, f"observed_expected_{label}") for label in classes):
        return "Its mean risk of each class agrees with what was seen."
    return "Its mean risk of no class is shown to be wrong, but some could be."


def verdict(scores: HeldOutScores, classes: Sequence[str]) -> str:
    if not verdicts.beats_chance(scores):
        return verdicts.joined(verdicts.on_discrimination(scores), _on_the_mean_risks(scores, classes))
    return verdicts.joined(
        verdicts.on_discrimination(scores),
        verdicts.beside_the_reference(scores, "logistic regression", "auc", "AUC"),
        _on_the_mean_risks(scores, classes),
        verdicts.on_the_slope(scores, "risks"),
    )


def warnings(scores: HeldOutScores, events: int) -> Iterator[str]:
    """The events are the held-out rows of the rarest class."""
    no_gain = "the held-out log loss is no lower than that of the prevalence"
    yield from verdicts.doubts_about_risks(scores, "log_loss", no_gain)
    yield from verdicts.on_few_held_out_events(events, "the rarest class")
