"""What the held-out scores of a time to an event mean, in plain sentences."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ....datasets.arrays import Array
from ....datasets.incidence import EVENT, cut_at, followed_through
from ....datasets.wording import counted, plain_number
from ..results import HeldOutScores
from ..verdicts import beats_chance, on_discrimination, on_few_events, on_the_slope, with_interval

FEWEST_FOLLOWED = 20  # With fewer patients followed to a horizon, each stands for many and the scores swing.


def events_by(y: Array, horizon: float) -> int:
    return int((cut_at(y, horizon)[:, 1] == EVENT).sum())


def _on_the_mean_risk(scores: HeldOutScores) -> str:
    low, high = scores.intervals["observed_expected"]
    if low > 1:
        finding = "Its risks are too low"
    elif high < 1:
        finding = "Its risks are too high"
    else:
        finding = "Its mean risk agrees with what was seen"
    return (
        f"{finding}: it predicted {scores.model['mean_risk']:.1%} where {scores.model['observed_risk']:.1%} had the "
        f"event, so observed over expected is {with_interval(scores, 'observed_expected', '.2f')}."
    )


def verdict(scores: HeldOutScores, horizon: float) -> str:
    sentences = [
        on_discrimination(scores, "a Cox model", at=f" at {plain_number(horizon)}"),
        _on_the_mean_risk(scores),
        on_the_slope(scores, "risks") if beats_chance(scores) else "",
    ]
    return " ".join(filter(None, sentences))


def warnings(
    scores: HeldOutScores, development: Array, held_out: Array, horizons: Sequence[float], predictors: int
) -> Iterator[str]:
    if not beats_chance(scores):
        yield "The model is no better than chance: the interval of its held-out AUC reaches 0.5."
    elif scores.model["brier"] >= scores.baseline["brier"]:
        yield "No gain over the baseline: the held-out Brier score is no lower than that of one risk for everybody."
    first = horizons[0]
    having = f"the event by {plain_number(first)}"
    yield from on_few_events(events_by(development, first), events_by(held_out, first), predictors, having)
    for horizon in horizons:
        followed = int(followed_through(held_out, horizon).sum())
        if not followed:
            yield f"No held-out patient was followed to the horizon {plain_number(horizon)}, so it has no scores."
        elif followed < FEWEST_FOLLOWED:
            yield (
                f"The horizon {plain_number(horizon)} has only {counted(followed, 'held-out patient')} still followed "
                "and free of any event, so the scores there are unsteady. An earlier horizon has more."
            )
