"""Feeds round after round to one Ray Tune experiment. Each round is a `grid_search` over the positions of its jobs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Any

from ray import cloudpickle, tune
from ray.tune.search import BasicVariantGenerator, SearchAlgorithm

from ...models.trials import TrialResult
from ..search.jobs import Batch, Job, WorkerReport
from .schedulers import SchedulersByFamily
from .worker import JOB, ORDER, RESOURCES, Order, Parcel

RETRIES = 3  # These are for a worker that dies. A worker itself retries a pack that raises.


class Rounds(SearchAlgorithm):
    """It also repeats the jobs that are lost. Tune's own retries give up on a trial whose reused worker is dead."""

    def __init__(self, first: Batch, later: Iterator[Batch], scheduler: str) -> None:
        self.batch = first
        self.later = later
        self.scheduler = scheduler
        self.started: set[Any] = set()
        """The trials of this round that have not finished."""
        self.training: set[Any] = set()
        """Those of them that have reached a living worker."""
        self.possibly_dead = 0
        """How many workers may have died while they were idle. A job is not to blame for meeting one of them."""
        self.error: Exception | None = None
        """It may be a full disk. Tune must stop its trials before this is raised."""

    def add_configurations(self, experiments: Any) -> None:
        (self.experiment,) = experiments
        self._begin(self.batch)

    def _begin(self, batch: Batch) -> None:
        self.batch = batch
        self.jobs_left = len(batch.jobs)
        self.schedulers = SchedulersByFamily(self.scheduler, batch.jobs) if batch.options.watched else None
        self.losses: Counter[int] = Counter()
        self.to_repeat: dict[int, Order] = {}
        self._search(list(range(len(batch.jobs))))

    def _search(self, positions: list[int]) -> None:
        self.experiment.spec["config"] = {JOB: tune.grid_search(positions)}
        self.grid = BasicVariantGenerator()
        self.grid.add_configurations([self.experiment])

    def job_at(self, config: dict[str, Any]) -> Job:
        job: Job = self.batch.jobs[config[JOB]]
        return job

    def _next_trial(self) -> Any:
        if not self.jobs_left:
            if (batch := next(self.later, None)) is None:
                return None
            self._begin(batch)
        trial = self.grid.next_trial()
        if trial is None and self.to_repeat:
            self._search(list(self.to_repeat))
            trial = self.grid.next_trial()
        if trial is not None:
            job = self.job_at(trial.config)
            order = self.to_repeat.pop(trial.config[JOB], None)
            order = order or Order(cloudpickle.dumps(job), self.batch.options, self.batch.states_of(job))
            trial.config[ORDER] = Parcel(order)
            trial.config[RESOURCES] = self.batch.workers.resources(job.on_gpu)
            self.started.add(trial)
        return trial

    def next_trial(self) -> Any:
        try:
            trial = None if self.error else self._next_trial()
        except Exception as error:
            self.error = error
        if self.error or not self.jobs_left:
            self.set_finished()  # type: ignore[no-untyped-call]
            return None
        return trial

    def deliver(self, trial: Any, report: WorkerReport) -> None:
        if trial not in self.started:
            return
        if report.finished:
            self._forget(trial)
            self.jobs_left -= 1
            if report.worker:
                self.possibly_dead = self.batch.workers.cpus + self.batch.workers.gpu_slots
        try:
            self.batch.receive(trial.config[JOB], report)
        except Exception as error:
            self.error = self.error or error

    def _forget(self, trial: Any) -> Order:
        self.started.remove(trial)
        self.training.discard(trial)
        order: Order = trial.config[ORDER].take()
        return order

    def lose(self, trial: Any, cause: str) -> None:
        """The trial's worker has died. Its job gets a new trial, or fails if that has happened too often."""
        if trial not in self.started:
            return
        position = trial.config[JOB]
        if self.possibly_dead and trial not in self.training:
            self.possibly_dead -= 1
        else:
            self.losses[position] += 1
        if self.losses[position] <= RETRIES:
            self.to_repeat[position] = self._forget(trial)
            return
        note = f"Its worker was lost {RETRIES + 1} times. {cause}"
        results = [TrialResult(config, "failed", note=note) for config in self.job_at(trial.config).configs]
        self.deliver(trial, WorkerReport(results=results, finished=True))
