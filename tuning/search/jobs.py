"""What the search hands to whatever runs it, and what it gets back."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from ...datasets.arrays import Array
from ...models.families import Family
from ...models.packs import Pack
from ...models.tasks.base import Ranking
from ...models.trials import Config, TrialResult
from .history import Stage

RESOURCE_UNITS = 10_000  # Ray counts a CPU or a GPU in so many parts.


class Workers(NamedTuple):
    cpus: int
    gpus: int = 0
    trials_per_gpu: int = 1
    cpus_per_gpu_trial: float = 1.0

    @property
    def gpu_slots(self) -> int:
        return self.gpus * self.trials_per_gpu

    @property
    def cpu_slots(self) -> int:
        """The cores that are left once every GPU trial has its own."""
        return max(0, math.floor(self.cpus - self.gpu_slots * self.cpus_per_gpu_trial))

    def resources(self, on_gpu: bool) -> dict[str, float]:
        """What one trial asks for. A share is rounded down, so that N of them fit and N + 1 do not."""
        if not on_gpu:
            return {"CPU": 1}
        shares = {"CPU": self.cpus_per_gpu_trial, "GPU": 1 / self.trials_per_gpu}
        return {name: math.floor(share * RESOURCE_UNITS) / RESOURCE_UNITS for name, share in shares.items()}


class Job(NamedTuple):
    """One trial: packs of one family, which a worker trains one after another."""

    split: int
    stage: Stage
    packs: tuple[Pack, ...]
    on_gpu: bool = False
    keeps_states: bool = False
    """Whether the trainings that reach the end of this rung send their states, for the next one to go on from."""

    @property
    def family(self) -> Family:
        return self.packs[0].family

    @property
    def seconds(self) -> float:
        return sum(pack.seconds for pack in self.packs)

    @property
    def configs(self) -> list[Config]:
        return [config for pack in self.packs for config in pack.configs]


@dataclass(frozen=True)
class TrialOptions:
    """How every trial of a round is to behave."""

    ranking: Ranking
    leaders: int
    """How many of a job's best results come back with their weights and predictions."""
    deadline: float = math.inf
    report_seconds: float = 0.5
    """The time between a trial's reports."""
    watched: bool = False
    """Whether a scheduler judges every epoch."""


@dataclass(frozen=True)
class WorkerReport:
    curves: dict[str, Array] = field(default_factory=dict)
    """The learning curves so far, by configuration id."""
    results: list[TrialResult] = field(default_factory=list)
    """The best comes first."""
    finished: bool = False
    unfinished: frozenset[str] = frozenset()
    """The ids of the configurations in the pack that the deadline cut short."""
    states: dict[str, bytes] = field(default_factory=dict)
    """By training id: those of that pack, and those of the trainings that a later rung may go on with."""
    seconds: float = 0.0
    worker: str = ""
    started: float = 0.0
    gpu_fault: str = ""
    """Why a job that was given a GPU has trained on the CPU."""


@dataclass(frozen=True)
class Batch:
    """The jobs of one round, in the order in which they are to start."""

    jobs: Sequence[Job]
    workers: Workers
    options: TrialOptions
    states_of: Callable[[Job], dict[str, bytes]]
    """By training id, those that a job goes on from. They are large, so they are read only as it is about to start."""
    receive: Callable[[int, WorkerReport], None]
    """Takes each report, with its job's position."""


class Executor(Protocol):
    """Runs jobs on workers."""

    def workers(self) -> Workers:
        """What there is to train on now. A cluster may have grown since the last round."""

    def run(self, batches: Iterator[Batch], should_stop: Callable[[], bool]) -> None:
        """Take the next batch once every job of the one before has finished."""
