"""What the held-out scores of a time to an event mean, in plain sentences."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ....datasets.arrays import Array
from ....datasets.incidence import EVENT, cut_at, followed_through
from ....datasets.wording import counted, plain_number
from .. import verdicts
from ..results import HeldOutScores

FEWEST_FOLLOWED = 20  # With fewer patients followed to a horizon, each stands for many and the scores swing.


def events_by(y: Array, horizon: float) -> int:
    return int((cut_at(y, horizon)[:, 1] == EVENT).sum())


def verdict(scores: HeldOutScores, horizon: float) -> str:
    on_discrimination = verdicts.on_discrimination(scores, at=f" at {plain_number(horizon)}")
    if not verdicts.beats_chance(scores):
        return verdicts.joined(on_discrimination, verdicts.on_the_mean_risk(scores))
    return verdicts.joined(
        on_discrimination,
        verdicts.beside_the_reference(scores, "a Cox model", "auc", "AUC"),
        verdicts.on_the_mean_risk(scores),
        verdicts.on_the_slope(scores, "risks"),
    )


def development_warnings(y: Array, horizon: float, predictors: int) -> Iterator[str]:
    having = f"the event by {plain_number(horizon)}"
    return verdicts.on_few_development_events(events_by(y, horizon), predictors, having)


def warnings(scores: HeldOutScores, held_out: Array, horizons: Sequence[float]) -> Iterator[str]:
    no_gain = "the held-out Brier score is no lower than that of one risk for everybody"
    yield from verdicts.doubts_about_risks(scores, "brier", no_gain)
    first = horizons[0]
    yield from verdicts.on_few_held_out_events(events_by(held_out, first), f"the event by {plain_number(first)}")
    for horizon in horizons:
        followed = int(followed_through(held_out, horizon).sum())
        if not followed:
            yield f"No held-out patient was followed to the horizon {plain_number(horizon)}, so it has no scores."
        elif followed < FEWEST_FOLLOWED:
            yield (
                f"The horizon {plain_number(horizon)} has only {counted(followed, 'held-out patient')} still followed "
                "and free of any event, so the scores there are unsteady. An earlier horizon has more."
            )
