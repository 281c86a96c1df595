"""The times at which a risk is predicted, set against the follow-up that a table has."""

from __future__ import annotations

from collections.abc import Sequence
from decimal import ROUND_DOWN, Context

import numpy as np

from ..arrays import Array
from ..decisions import Answer, Question
from ..errors import InputError
from ..incidence import CENSORED, EVENT, followed_through, risk_by
from ..settings import TableSettings
from ..wording import counted, plain_number

# A number does not say its unit. Follow-up that is longer than each of these is likely in days, months and years.
CUSTOMARY = {
    180: (30, 90, 180, 365, 730, 1096, 1826, 3652),
    25: (3, 6, 12, 24, 36, 60, 120),
    0: (1, 2, 3, 5, 10, 15, 20),
}
MOST_OFFERED = 4
FOLLOWED_SHARE = 0.1  # An offered horizon has at least this share of the patients still followed.
FEWEST_EVENTS = 10


def offered_horizons(y: Array) -> list[float]:
    """A few round times by which there are both events and patients who are still followed. There is at least one."""
    times = y[:, 0]
    event_times = times[y[:, 1] == EVENT]
    customary = next((each for longest, each in CUSTOMARY.items() if times.max() > longest), ())
    offered = [
        float(horizon)
        for horizon in customary
        if followed_through(y, horizon).mean() >= FOLLOWED_SHARE and (event_times <= horizon).sum() >= FEWEST_EVENTS
    ]
    if times.max() > 0 and followed_through(y, times.max()).mean() >= FOLLOWED_SHARE:
        # Many were followed to one and the same end, which must not be rounded up.
        end = float(Context(prec=4, rounding=ROUND_DOWN).create_decimal(repr(float(times.max()))))
        offered += [end] if end not in offered else []
    middle = np.median(event_times if len(event_times) else times) or times.mean() or 1
    return offered[-MOST_OFFERED:] or [float(f"{middle:.2g}")]


def follow_up_in_words(y: Array) -> str:
    times, endings = y.T
    return (
        f"Follow-up runs from {times.min():g} to {times.max():g}, with a median of {np.median(times):g}. It ends in "
        f"the event for {int((endings == EVENT).sum()):,} of {counted(len(y), 'patient')}, and "
        f"{int((endings == CENSORED).sum()):,} are censored."
    )


def horizon_question(y: Array, unit: str, settings: TableSettings) -> Question:
    def offer(horizon: float) -> Answer:
        meaning = (
            f"By {plain_number(horizon)}. The risk is then {risk_by(y, horizon):.0%}, and "
            f"{counted(int(followed_through(y, horizon).sum()), 'patient')} are still followed."
        )
        return Answer.adding(meaning, settings, horizon=[plain_number(horizon)])

    return Question(
        asks=f"By what time do you want to predict the risk? Give it in {unit}.",
        seen=follow_up_in_words(y),
        matters="A risk is always the risk by some time, which is called the horizon. The model is scored there.",
        answers=[offer(horizon) for horizon in offered_horizons(y)],
        remark="Any other time within the follow-up will do. Give --horizon several times for several risks.",
    )


def lacking_at(y: Array, horizons: Sequence[float]) -> str:
    """Why these rows can say nothing of the risk by one of the horizons. It is empty if they can."""
    for horizon in horizons:
        at = plain_number(horizon)
        if not followed_through(y, horizon).any():
            return f"the horizon {at} is past their follow-up, which ends at {y[:, 0].max():g}"
        if not ((y[:, 0] <= horizon) & (y[:, 1] == EVENT)).any():
            return f"they have no events by the horizon {at}"
    return ""


def check_horizons(y: Array, horizons: Sequence[float], unit: str) -> None:
    if not (y[:, 1] == EVENT).any():
        raise InputError("There are no events among the eligible patients, so there is no risk to predict.")
    if lacking := lacking_at(y, horizons):
        raise InputError(
            f"horizon: no risk can be estimated from these patients, because {lacking}. {follow_up_in_words(y)} "
            f"Give the horizon in {unit}, such as {' or '.join(map(plain_number, offered_horizons(y)))}."
        )
