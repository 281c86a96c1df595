"""The search: phases of rungs, which all splits share."""

from __future__ import annotations

import functools
import math
import time
from collections import Counter
from collections.abc import Sequence
from itertools import zip_longest

import ray

from ..models.problem import Outcome, Problem, Training
from .board import Board
from .ledger import Ledger
from .placement import Job, Workers, assign
from .plan import Plan
from .progress import Narrator
from .resources import find_workers
from .schedule import Pack, make_packs, shortened, survivors, trainings_of
from .session import Session
from .training import Parcel, Terms
from .trials import run_jobs

STAGES_A_PHASE = 10
GRACE = 1.5  # Seconds past the deadline for running packs to send what they have.
REPORTS_A_SECOND = 40  # From all workers together: every report passes through the driver.


def report_interval(workers: Workers) -> float:
    return max(0.5, (workers.cpus + workers.gpu_slots) / REPORTS_A_SECOND)


class Search:
    def __init__(
        self, plan: Plan, problems: Sequence[Problem], session: Session, ledger: Ledger, board: Board,
        narrator: Narrator, deadline: float,
    ) -> None:  # fmt: skip
        self.plan, self.study, self.session = plan, plan.study, session
        self.ledger, self.board, self.narrator, self.deadline = ledger, board, narrator, deadline
        self.shapes = [problem.shape for problem in problems]
        self.problems = [ray.put(problem) for problem in problems]
        self.splits = range(len(problems))
        self.watched = self.study.scheduler in ("asha", "median")
        self.untried: Counter[str] = Counter()
        """By family, the shipped split's configurations that the time limit left with no result."""
        self.best = next(iter(ledger.latest(0)), None)
        self.settled, self.arrived, self.worked, self.work = 0, 0, 0.0, plan.seconds
        self.credited: dict[int, float] = {}

    def run(self) -> bool:
        """Whether the search is complete."""
        for number, foreseen in enumerate(self.plan.phases):
            phases = [self.plan.phase(number, self._earlier(s, number)) if number else foreseen for s in self.splits]
            self.work += sum(phase.seconds - foreseen.seconds for phase in phases)
            trainings = [trainings_of(phase.configs, shared=not self.watched) for phase in phases]
            for rung, fractions in enumerate(zip_longest(*(phase.fractions for phase in phases), fillvalue=1.0)):
                stage = number * STAGES_A_PHASE + rung
                if not self._run_rung(stage, trainings, fractions):
                    tried = {outcome.config.id for outcome in self.ledger.latest(0)}
                    rest = [config for each in (phases[0], *self.plan.phases[number + 1 :]) for config in each.configs]
                    self.untried.update(config.model for config in rest if config.id not in tried)
                    return False
                before = sum(len(training.configs) for each in trainings for training in each)
                trainings = [
                    survivors(trainings[s], self.ledger.stages[s, stage], self.study.metric) for s in self.splits
                ]
                self.settled += before - sum(len(training.configs) for each in trainings for training in each)
        return True

    def _earlier(self, split: int, phase: int) -> list[Outcome]:
        """The results of the phases before this one, and none that a resumed run may hold from after."""
        return self.ledger.latest(split, before=phase * STAGES_A_PHASE)

    def _run_rung(self, stage: int, trainings: Sequence[Sequence[Training]], fractions: Sequence[float]) -> bool:
        packs = [
            pack
            for split in self.splits
            for pack in make_packs(
                split, shortened(trainings[split], fractions[split], self.plan.exempt), self.shapes[split],
                size=1 if self.watched else None,
            )
        ]  # fmt: skip
        waiting = [pack for pack in packs if not self._is_done(stage, pack)]
        self.worked += sum(pack.seconds for pack in packs) - sum(pack.seconds for pack in waiting)
        self.arrived, self.credited = 0, {}
        if waiting and not self._out_of_time(0):
            workers = find_workers(self.session)
            jobs = assign(waiting, workers, self.shapes, merge=not self.watched)
            self._show()
            run_jobs(
                jobs if self.deadline == math.inf else _cheapest_first(jobs),
                self.session,
                workers,
                problems=self.problems,
                terms=Terms(self.study.metric, self.ledger.most, self.deadline, report_interval(workers), self.watched),
                scheduler=self.study.scheduler,
                receive=functools.partial(self._receive, stage),
                out_of_time=functools.partial(self._out_of_time, GRACE),
                say=self.narrator.say,
            )
        return all(self._is_done(stage, pack) for pack in waiting)

    def _is_done(self, stage: int, pack: Pack) -> bool:
        return all(config.id in self.ledger.stages[pack.split, stage] for config in pack.configs)

    def _out_of_time(self, grace: float) -> bool:
        """A usable model comes before the deadline."""
        return time.time() > self.deadline + grace and all(map(self.ledger.has_model, self.splits))

    def _receive(self, stage: int, job: Job, parcel: Parcel) -> None:
        pack = job.pack
        if pack.split == 0:
            self.board.grow(pack.configs, parcel.curves)
        if not parcel.finished:
            self._credit(job, min(parcel.seconds, 0.9 * pack.seconds))
            return
        if pack.split == 0 and parcel.outcomes:
            for outcome in parcel.outcomes:
                self.board.settle(outcome)
            self.best = min(filter(None, [self.best, *parcel.outcomes]), key=self.ledger.rank)
        self.ledger.record(pack.split, stage, parcel)
        self.arrived += sum(self.watched or outcome.status != "pruned" for outcome in parcel.outcomes)
        self._credit(job, pack.seconds)

    def _credit(self, job: Job, seconds: float) -> None:
        """Count so much of a job's estimated work as done."""
        self.worked += seconds - self.credited.get(id(job), 0.0)
        self.credited[id(job)] = seconds
        self._show()

    def _show(self) -> None:
        total, metric = sum(len(phase.configs) for phase in self.plan.phases), self.study.metric
        done = min(total, (self.settled + self.arrived) // len(self.splits))
        best = f"{metric} {self.best.scores[metric]:.4f}" if self.best and self.best.scores else ""
        self.narrator.show(min(0.99, self.worked / self.work), done, total, best)


def _cheapest_first(jobs: Sequence[Job]) -> list[Job]:
    """Against a time limit: each split's cheapest pack, then the rest by cost."""
    ordered = sorted(jobs, key=lambda job: job.pack.seconds)
    first = {job.pack.split: index for index, job in reversed(list(enumerate(ordered)))}.values()
    return [ordered[index] for index in sorted(range(len(ordered)), key=lambda index: index not in first)]
