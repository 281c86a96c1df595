"""Finds a column that looks like the follow-up time.

Such a time ends at the event, so it is known only with the outcome. It has a shape that few measures have. For
patients with the event it starts near zero and thins out. For the others it is longer, and stops short when the
study closes, with no long tail.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from ..arrays import Array
from ..parsing.names import names_a_follow_up
from ..ranking import ranking_scores

FEWEST_VALUES = 20
FEWEST_PRESENT = 0.95  # Every patient who was followed has a time.
FEWEST_OF_EACH = 10
STANDARD_ERRORS = 4.0
STANDARD_ERRORS_IF_NAMED = 2.0
LEAST_AUC = 0.65
EARLY_QUANTILE = 0.05
NEAR_ZERO = 0.2  # The earliest events come within this share of the longest usual time.
MOST_SKEW_WITHOUT_EVENT = 1.0
LEAST_SKEW_DIFFERENCE = 0.1

# A time ends with another if it has the very same value in so many rows, and so many times as often as by chance.
SAME_VALUE_SHARE = 0.1
SAME_VALUE_LIFT = 3
NEARLY_ALL = 0.98
USUAL = 0.7


def _could_be_a_time(cells: pd.Series) -> bool:
    if not pd.api.types.is_float_dtype(cells) or cells.count() < FEWEST_PRESENT * len(cells):
        return False
    is_a_probability = cells.max() <= 1
    return bool(cells.nunique() >= FEWEST_VALUES and not is_a_probability)


def _skew(values: Array) -> float:
    deviations = values - values.mean()
    return float((deviations**3).mean() / max(deviations.std() ** 3, 1e-300))


def _has_the_shape(with_event: Array, without: Array) -> bool:
    starts_near_zero = np.quantile(with_event, EARLY_QUANTILE) <= NEAR_ZERO * np.quantile(without, 1 - EARLY_QUANTILE)
    stops_short = _skew(without) <= MOST_SKEW_WITHOUT_EVENT
    thins_out = _skew(with_event) >= _skew(without) + LEAST_SKEW_DIFFERENCE
    return bool(starts_near_zero and stops_short and thins_out)


def _looks_like_follow_up(name: str, times: Array, event: Array) -> bool:
    events = int(event.sum())
    others = len(event) - events
    if min(events, others) < FEWEST_OF_EACH:
        return False
    auc = float(ranking_scores(event, -times)[0][0])
    standard_error = math.sqrt((events + others + 1) / (12 * events * others))
    if names_a_follow_up(name) and abs(auc - 0.5) >= STANDARD_ERRORS_IF_NAMED * standard_error:
        return True
    is_shorter = auc >= max(LEAST_AUC, 0.5 + STANDARD_ERRORS * standard_error)
    return is_shorter and _has_the_shape(times[event], times[~event])


def find_follow_up(frame: pd.DataFrame, strata: Array, names: Sequence[str]) -> dict[str, str]:
    """By column, why it looks like one. With more than two strata, any but the first may be the event."""
    found = {}
    for column, cells in frame.items():
        if not _could_be_a_time(cells) or cells.min() < 0:
            continue
        present = cells.notna().to_numpy()
        times = cells.to_numpy(float)[present]
        for stratum in range(1, len(names)):
            event = strata[present] == stratum
            if column not in found and _looks_like_follow_up(column, times, event):
                found[column] = (
                    f"it looks like the follow-up time, with a median of {np.median(times[event]):.4g} where the "
                    f"outcome is {names[stratum]!r} and {np.median(times[~event]):.4g} elsewhere"
                )
    return found


def _goes_with(answer: int, some: Array, every: Array) -> bool:
    """Whether nearly all of `some` answers are this one, which is far from usual among `every` answer."""
    return len(some) >= FEWEST_VALUES and bool(
        np.mean(some == answer) >= NEARLY_ALL and np.mean(every == answer) <= USUAL
    )


def statuses_of(times: Iterable[str], frame: pd.DataFrame, duration: Array) -> dict[str, str]:
    """By column, why a yes or no looks like the status of one of these times, as `relapse` is of `days_to_relapse`."""
    found = {}
    answers = {name: pd.factorize(cells)[0] for name, cells in frame.items() if cells.nunique() == 2}
    for time in times:
        days = frame[time].to_numpy(float)
        for name, codes in answers.items():
            rows = (codes >= 0) & ~np.isnan(days)
            ended_sooner = codes[rows & (days < duration)]
            if any(
                _goes_with(answer, ended_sooner, codes[rows])
                or _looks_like_follow_up("", days[rows], codes[rows] == answer)
                for answer in (0, 1)
            ):
                found[name] = f"it looks like the status that goes with the follow-up time {time!r}"
    return found


def times_that_end_with(frame: pd.DataFrame, later: Iterable[str]) -> dict[str, str]:
    """By column, the later column whose value it often has. A stay in hospital does so when it ends in death."""
    waiting = [name for name in later if _could_be_a_time(frame[name])]
    times = {name: cells.to_numpy() for name, cells in frame.items() if waiting and _could_be_a_time(cells)}
    found: dict[str, str] = {}
    known = set(waiting)
    while waiting:
        name = waiting.pop(0)
        shuffled = np.random.default_rng(0).permutation(times[name])
        for other in sorted(times.keys() - known):
            same = np.mean(times[other] == times[name])
            if same >= max(SAME_VALUE_SHARE, SAME_VALUE_LIFT * np.mean(times[other] == shuffled)):
                found[other] = f"it has the very value of {name!r} in {same:.0%} of the rows, as if they end together"
                known.add(other)
                waiting.append(other)
    return found
