"""How far a search has come, in configurations and in estimated seconds of work."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ...datasets.cohort.splits import SHIPPED
from ...models.trials import TrialResult
from ..study.plan import SearchPlan
from .history import History
from .jobs import Job, WorkerReport
from .searchers.base import Round

# Until a job ends it counts for at most this share of its estimate, which may be too low. So does the whole search.
MOST_OF_A_RUNNING_JOB = 0.9
MOST_OF_A_RUNNING_SEARCH = 0.99


@dataclass(frozen=True)
class Standing:
    share: float
    """Of the estimated work."""
    settled: int
    """The configurations that will train no further, as a mean over the splits."""
    configurations: int
    best: str
    """The best selection score so far, in words."""


class Meter:
    def __init__(self, plan: SearchPlan, forecast: Sequence[Round]) -> None:
        self.plan = plan
        self.configurations = len({config.id for each in forecast for config in each.configs})
        self.expected_seconds = {
            each.stage: sum(pack.seconds for pack in each.packs(plan.shape, watched=plan.study.watched))
            for each in forecast
        }

    def begin(self, rounds: Mapping[int, Round], jobs: Sequence[Job], histories: Sequence[History]) -> None:
        """Take stock as the jobs are about to start. `rounds` are by split, and a split without one has finished."""
        self.jobs = jobs
        self.credited = [0.0] * len(jobs)
        self.best: TrialResult | None = next(iter(histories[SHIPPED].latest()), None)
        self.settled = 0
        later = 0.0
        for split, history in enumerate(histories):
            tried = {config_id for results in history.stages.values() for config_id in results}
            if split in rounds:
                tried -= {config.id for config in rounds[split].configs}
                later += sum(seconds for stage, seconds in self.expected_seconds.items() if stage > rounds[split].stage)
            self.settled += len(tried)
        self.seconds_left = later + sum(job.seconds for job in jobs)
        self.seconds_done = max(0.0, len(histories) * sum(self.expected_seconds.values()) - self.seconds_left)

    def add(self, position: int, report: WorkerReport) -> None:
        job = self.jobs[position]
        credit = job.seconds if report.finished else min(report.seconds, MOST_OF_A_RUNNING_JOB * job.seconds)
        self.seconds_done += credit - self.credited[position]
        self.seconds_left -= credit - self.credited[position]
        self.credited[position] = credit
        if not report.finished:
            return
        # Under halving a pruned configuration may yet go on. Under Ray's schedulers it will not.
        self.settled += sum(result.status != "pruned" or self.plan.study.watched for result in report.results)
        if job.split == SHIPPED and report.results:
            contenders = report.results[:1] + ([self.best] if self.best else [])
            self.best = min(contenders, key=self.plan.ranking).without_arrays()

    def standing(self) -> Standing:
        metric = self.plan.ranking.metric.name
        return Standing(
            share=min(MOST_OF_A_RUNNING_SEARCH, self.seconds_done / (self.seconds_done + self.seconds_left)),
            settled=min(self.configurations, self.settled // self.plan.splits),
            configurations=self.configurations,
            best=f"{metric} {self.best.scores[metric]:.4g}" if self.best and self.best.scores else "",
        )
