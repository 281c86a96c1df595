"""Feeds round after round to one Ray Tune experiment. Each round is a `grid_search` over the positions of its jobs."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ray import cloudpickle, tune
from ray.tune.search import BasicVariantGenerator, SearchAlgorithm

from ...models.trials import TrialResult
from ..search.jobs import Batch, Job, WorkerReport
from .schedulers import SchedulersByFamily
from .worker import JOB, ORDER, RESOURCES, Order, Parcel


class Rounds(SearchAlgorithm):
    def __init__(self, first: Batch, later: Iterator[Batch], scheduler: str) -> None:
        self.batch = first
        self.later = later
        self.scheduler = scheduler
        self.started: set[Any] = set()
        """The trials of this round that have not finished."""
        self.error: Exception | None = None
        """It may be a full disk. Tune must stop its trials before this is raised."""

    def add_configurations(self, experiments: Any) -> None:
        (self.experiment,) = experiments
        self._begin(self.batch)

    def _begin(self, batch: Batch) -> None:
        self.batch = batch
        self.jobs_left = len(batch.jobs)
        self.schedulers = SchedulersByFamily(self.scheduler, batch.jobs) if batch.options.watched else None
        self.experiment.spec["config"] = {JOB: tune.grid_search(list(range(len(batch.jobs))))}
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
        if trial is not None:
            job = self.job_at(trial.config)
            trial.config[ORDER] = Parcel(Order(cloudpickle.dumps(job), self.batch.options, self.batch.states_of(job)))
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
            self.started.remove(trial)
            self.jobs_left -= 1
            trial.config[ORDER].take()
        try:
            self.batch.receive(trial.config[JOB], report)
        except Exception as error:
            self.error = self.error or error

    def give_up(self, trial: Any, note: str) -> None:
        if trial in self.started:
            results = [TrialResult(config, "failed", note=note) for config in self.job_at(trial.config).configs]
            self.deliver(trial, WorkerReport(results=results, finished=True))
