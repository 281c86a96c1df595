"""Keeps workers alive from one round to the next.

Tune hands a finished trial's worker to the next trial only if that trial is already waiting. At the end of a round
none is, so the worker would be stopped, and the next round would pay seconds for a new one to load torch. So a trial
that has finished is left standing, and is stopped only when another can take its seat.
"""

from __future__ import annotations

import time
from collections import Counter
from typing import Any

LONGEST_IDLE_SECONDS = 30  # After so long a worker is let go, so that a cluster can shrink.


def _kind(trial: Any) -> Any:
    """Trials of one kind ask for the same resources, and can take one another's workers."""
    return trial.placement_group_factory


class Seats:
    def __init__(self) -> None:
        self.idle: dict[Any, float] = {}
        """By finished trial, when it finished."""
        self.arriving: list[Any] = []
        self.waiting: list[Any] = []
        """Tune can reuse a worker for a trial from the step after the one in which that trial arrives."""
        self.vacant: Counter[Any] = Counter()
        """By kind, the seats that were given up and that no trial has taken yet."""

    def hold(self, trial: Any) -> None:
        self.idle[trial] = time.time()

    def expect(self, trial: Any) -> None:
        self.arriving.append(trial)

    def to_vacate(self) -> list[Any]:
        """The finished trials to stop now. This is asked once in each of Tune's steps."""
        self.vacant -= Counter(_kind(trial) for trial in self.waiting if trial.status != "PENDING")
        self.waiting = [trial for trial in self.waiting if trial.status == "PENDING"]
        needed = Counter(map(_kind, self.waiting)) - self.vacant if self.idle else Counter()
        leaving = []
        for trial in list(self.idle):
            if needed[_kind(trial)] > 0:
                needed[_kind(trial)] -= 1
                self.vacant[_kind(trial)] += 1
                leaving.append(trial)
                del self.idle[trial]
        # An idle worker of another kind may hold the very core that a waiting trial needs.
        for trial, since in list(self.idle.items()):
            if needed.total() or time.time() - since > LONGEST_IDLE_SECONDS:
                leaving.append(trial)
                del self.idle[trial]
        self.waiting += self.arriving
        self.arriving = []
        return leaving
