"""The search: ask the searcher what each split should train, have it trained, record it, and ask again."""

from __future__ import annotations

import math
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from ...datasets.cohort.splits import SHIPPED
from ...models.problem import Shape
from ..storage.tensorboard import TensorBoardWriter
from .jobs import Batch, Executor, Job, TrialOptions, WorkerReport, Workers
from .ledger import Ledger
from .meter import Meter, Standing
from .placement import assign, cheapest_first
from .searchers.base import Round, Searcher
from .stopwatch import Stopwatch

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
    owes_a_step: bool = field(default=True, init=False)
    """However short its limit, a run takes a network at least one step further. Repeating it then gets somewhere."""
    is_complete: bool = field(default=False, init=False)

    def run(self) -> SearchEnd:
        forecast = self.searcher.forecast()
        self.stopwatch = Stopwatch(self.ledger)
        self.executor.run(
            self._batches(Meter(self.searcher.plan, forecast)), lambda: self._is_out_of_time(GRACE_SECONDS)
        )
        self.stopwatch.stop()
        self.tensorboard.finish(self.ledger.history(SHIPPED).latest())
        if self.is_complete or not self._next_rounds():
            return SearchEnd(complete=True)
        return SearchEnd(complete=False, not_tried=self._not_tried(forecast))

    def _batches(self, meter: Meter) -> Iterator[Batch]:
        """The splits' rounds run together."""
        while rounds := self._next_rounds():
            batch = self._batch(rounds, meter)
            self.owes_a_step &= batch.jobs[0].family.trains_by_epoch
            if self._is_out_of_time():
                return
            yield batch
            if not all(each.is_done(self.ledger.history(split)) for split, each in rounds.items()):
                return
        self.is_complete = True

    def _next_rounds(self) -> dict[int, Round]:
        rounds = {split: self.searcher.ask(self.ledger.history(split)) for split in range(len(self.shapes))}
        return {split: each for split, each in rounds.items() if each is not None}

    def _is_out_of_time(self, grace: float = 0.0) -> bool:
        """Having a model for every split comes before the deadline, and so does the step that is owed."""
        if time.time() <= self.deadline + grace or self.owes_a_step:
            return False
        return all(self.ledger.has_model(split) for split in range(len(self.shapes)))

    def _jobs(self, rounds: Mapping[int, Round], workers: Workers) -> list[Job]:
        watched = self.searcher.plan.study.watched
        jobs = [
            Job(split, each.stage, (pack,), keeps_states=each.keeps_states)
            for split, each in rounds.items()
            for pack in each.packs(self.shapes[split], watched=watched)
            if not self.ledger.history(split).has_results(each.stage, pack.configs)
        ]
        jobs = assign(jobs, workers, self.shapes, may_join=not watched)
        return jobs if self.deadline == math.inf else cheapest_first(jobs)

    def _batch(self, rounds: Mapping[int, Round], meter: Meter) -> Batch:
        plan = self.searcher.plan
        for split, each in rounds.items():
            self.ledger.keep_states_for(split, each.stage, {training.id for training in each.trainings})
        workers = self.executor.workers()
        jobs = self._jobs(rounds, workers)
        meter.begin(rounds, jobs, [self.ledger.history(split) for split in range(len(self.shapes))])
        self.show(meter.standing())

        def receive(position: int, report: WorkerReport) -> None:
            self._keep(jobs[position], report)
            meter.add(position, report)
            self.show(meter.standing())

        options = TrialOptions(plan.ranking, plan.leaders, self.deadline, report_seconds(workers), plan.study.watched)
        return Batch(jobs, workers, options, self.ledger.states_of, receive)

    def _keep(self, job: Job, report: WorkerReport) -> None:
        if job.split == SHIPPED:
            self.tensorboard.add_curves(job.configs, report.curves)
            for result in report.results if report.finished else []:
                self.tensorboard.add_result(result)
        if report.finished:
            self.ledger.record(job, report)
            self.owes_a_step = False
            self.stopwatch.note(report.results if job.split == SHIPPED else [])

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
