"""Ray's own early stopping, `asha` and `median`, applied within each family."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ray.tune.schedulers import ASHAScheduler, FIFOScheduler, MedianStoppingRule, TrialScheduler

from ...models.packs import grouped
from ..search.halving import FEWEST_EPOCHS
from ..search.jobs import Job
from .worker import EPOCH, JOB, SORT_KEY

# No trial is stopped before this share of the longest trial's epochs. benchmarks/halving.py judges these.
GRACE_SHARES = {"asha": 8 / 60, "median": 4 / 60}
ASHA_KEEPS_ONE_IN = 2


def _scheduler(name: str, jobs: Sequence[Job]) -> TrialScheduler:
    epochs = max(config.epochs for job in jobs for config in job.configs)
    grace = max(FEWEST_EPOCHS, round(epochs * GRACE_SHARES[name]))
    if not jobs[0].family.trains_by_epoch or epochs <= grace:
        return FIFOScheduler()
    shared: dict[str, Any] = {"time_attr": EPOCH, "metric": SORT_KEY, "mode": "min", "grace_period": grace}
    if name == "asha":
        return ASHAScheduler(max_t=epochs + 1, reduction_factor=ASHA_KEEPS_ONE_IN, **shared)
    return MedianStoppingRule(min_time_slice=epochs + 1, **shared)  # A shorter slice would pause trials.


def _contest(job: Job) -> tuple[int, str]:
    return job.split, job.family.name


class SchedulersByFamily:
    """One of Ray's schedulers for each family of each split in a round, so that every family keeps its best."""

    def __init__(self, name: str, jobs: Sequence[Job]) -> None:
        self.contests = [_contest(job) for job in jobs]
        self.schedulers = {_contest(rivals[0]): _scheduler(name, rivals) for rivals in grouped(jobs, _contest)}

    def of(self, trial: Any) -> TrialScheduler:
        return self.schedulers[self.contests[trial.config[JOB]]]
