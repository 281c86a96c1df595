"""The search: ask the searcher what each split should train, have it trained, record it, and ask again."""

from __future__ import annotations

import math
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from ...datasets.cohort.splits import SHIPPED
from ...models.problem import Shape
from ..storage.tensorboard import TensorBoardWriter
from .jobs import Executor, Job, TrialOptions, WorkerReport, Workers
from .ledger import Ledger
from .meter import Meter, Standing
from .placement import assign, cheapest_first
from .searchers.base import Round, Searcher

GRACE_SECONDS = 1.5  # Past the deadline, running jobs have this long to send what they have.
REPORTS_A_SECOND = 40  # From all workers together, as every report passes through the driver.
SHORTEST_REPORT_SECONDS = 0.5


def report_seconds(workers: Workers) -> float:
    return max(SHORTEST_REPORT_SECONDS, (workers.cpus + workers.gpu_slots) / REPORTS_A_SECOND)


@dataclass(frozen=True)
class SearchEnd:
    complete: bool
    not_tried: dict[str, int] = field(default_factory=dict)
    """By family, the shipped split's configurations that the time limit left with no result."""


@dataclass
class Search:
    searcher: Searcher
    shapes: Sequence[Shape]
    """Those of the splits' matrices."""
    ledger: Ledger
    executor: Executor
    tensorboard: TensorBoardWriter
    show: Callable[[Standing], None]
    deadline: float = math.inf

    def run(self) -> SearchEnd:
        """The splits' rounds run together, so that the workers start once for all of them."""
        forecast = self.searcher.forecast()
        meter = Meter(self.searcher.plan, forecast)
        while rounds := self._next_rounds():
            if not self._is_out_of_time():
                self._train(rounds, meter)
            if not all(each.is_done(self.ledger.history(split)) for split, each in rounds.items()):
                return SearchEnd(complete=False, not_tried=self._not_tried(forecast))
        return SearchEnd(complete=True)

    def _next_rounds(self) -> dict[int, Round]:
        rounds = {split: self.searcher.ask(self.ledger.history(split)) for split in range(len(self.shapes))}
        return {split: each for split, each in rounds.items() if each is not None}

    def _is_out_of_time(self, grace: float = 0.0) -> bool:
        """Having a model for every split comes before the deadline."""
        if time.time() <= self.deadline + grace:
            return False
        return all(self.ledger.has_model(split) for split in range(len(self.shapes)))

    def _jobs(self, rounds: Mapping[int, Round], workers: Workers) -> list[Job]:
        watched = self.searcher.plan.study.watched
        jobs = [
            Job(split, each.stage, (pack,))
            for split, each in rounds.items()
            for pack in each.packs(self.shapes[split], watched=watched)
            if not self.ledger.history(split).has_results(each.stage, pack.configs)
        ]
        jobs = assign(jobs, workers, self.shapes, may_join=not watched)
        return jobs if self.deadline == math.inf else cheapest_first(jobs)

    def _train(self, rounds: Mapping[int, Round], meter: Meter) -> None:
        plan = self.searcher.plan
        workers = self.executor.workers()
        jobs = self._jobs(rounds, workers)
        meter.begin(rounds, jobs, [self.ledger.history(split) for split in range(len(self.shapes))])
        self.show(meter.standing())

        def receive(position: int, report: WorkerReport) -> None:
            self._keep(jobs[position], report)
            meter.add(position, report)
            self.show(meter.standing())

        options = TrialOptions(plan.ranking, plan.leaders, self.deadline, report_seconds(workers), plan.study.watched)
        self.executor.run(jobs, workers, options, receive, lambda: self._is_out_of_time(GRACE_SECONDS))

    def _keep(self, job: Job, report: WorkerReport) -> None:
        if job.split == SHIPPED:
            self.tensorboard.add_curves(job.configs, report.curves)
            for result in report.results if report.finished else []:
                self.tensorboard.add_result(result)
        if report.finished:
            self.ledger.record(job.split, job.stage, report)

    def _not_tried(self, forecast: Sequence[Round]) -> dict[str, int]:
        history = self.ledger.history(SHIPPED)
        current = self.searcher.ask(history)
        if current is None:
            return {}
        rounds = [current, *(each for each in forecast if each.stage.phase > current.stage.phase)]
        untried = {config.id: config.family for each in rounds for config in each.configs}
        for result in history.latest():
            untried.pop(result.config.id, None)
        return dict(Counter(untried.values()))
