"""What a worker does with a pack: train it in pieces, survive its faults, and parcel up the results."""

from __future__ import annotations

import gc
import math
import time
import traceback
from dataclasses import dataclass, field, replace

from ..models.families import trainer_for
from ..models.problem import Array, Outcome, Problem, Trainer, Training
from .schedule import Pack, ranking

ATTEMPTS = 2


@dataclass(frozen=True)
class Terms:
    """How every trial of a rung is to behave."""

    metric: str
    leaders: int
    """How many of a pack's best send their weights and predictions."""
    deadline: float = math.inf
    interval: float = 0.5
    """Seconds between a trial's reports."""
    watched: bool = False
    """Whether a scheduler of Ray's judges every epoch."""


@dataclass
class Parcel:
    """One report from a worker."""

    curves: dict[str, Array] = field(default_factory=dict)
    outcomes: list[Outcome] = field(default_factory=list)
    finished: bool = False
    cut_short: bool = False
    seconds: float = 0.0
    worker: str = ""
    started: float = 0.0


def _is_out_of_memory(error: Exception) -> bool:
    return isinstance(error, MemoryError) or "out of memory" in str(error) or "can't allocate memory" in str(error)


def _cause(error: Exception, training: Training) -> str:
    if "module" not in training.config.params:
        return traceback.format_exception_only(error)[-1].strip()
    from ..models.custom import own_traceback

    return own_traceback(error, training.config.params["module"])


class PackRun:
    """A pack in training. Out of memory, it is halved; after another fault it starts over, once."""

    def __init__(self, problem: Problem, pack: Pack, terms: Terms, device: str) -> None:
        self.problem, self.terms, self.device = problem, terms, device
        self.live = pack.split == 0  # TensorBoard shows the search behind the shipped model.
        self.waiting = list(pack.parts or [pack.trainings])
        self.trainer: Trainer | None = None
        self.done: list[Outcome] = []
        self.attempts = 0
        self.started, self.seconds = time.time(), 0.0

    def _advance(self) -> None:
        trainings = self.waiting[0]
        try:
            self.trainer = self.trainer or trainer_for(self.problem, trainings, self.device, watched=self.terms.watched)
            self.trainer.advance(self.terms.deadline)
            if not self.trainer.finished:
                return
            self.done += self.trainer.outcomes()
        except Exception as error:
            self.trainer = None
            gc.collect()
            if _is_out_of_memory(error) and len(trainings) > 1:
                self.waiting[:1] = trainings[: len(trainings) // 2], trainings[len(trainings) // 2 :]
                return
            self.attempts += 1
            if self.attempts < ATTEMPTS:
                return
            note = _cause(error, trainings[0])
            self.done += [Outcome(config, "failed", note=note) for training in trainings for config in training.configs]
        self.trainer, self.attempts = None, 0
        self.waiting.pop(0)

    def step(self) -> Parcel:
        """Train until the next report is due."""
        begun = time.time()
        while True:
            self._advance()
            now = time.time()
            late = now > self.terms.deadline and bool(self.done or self.trainer)
            if not self.waiting or late or self.terms.watched or now - begun > self.terms.interval:
                break
        self.seconds += now - begun
        finished, cut_short = late or not self.waiting, late and bool(self.waiting)
        parcel = Parcel(finished=finished, cut_short=cut_short, seconds=self.seconds, started=self.started)
        if self.live and self.trainer:
            parcel.curves = self.trainer.curves()
        if finished or self.terms.watched:
            outcomes = sorted(
                self.done + (self.trainer.outcomes() if self.trainer else []), key=ranking(self.terms.metric)
            )
            leaders = (self.terms.leaders if outcomes and outcomes[0].status == "complete" else 1) * finished
            rest = [replace(o, out_of_fold=None, weights=None, curve=o.curve if self.live else None) for o in outcomes]
            parcel.outcomes = outcomes[:leaders] + rest[leaders:]
        return parcel
