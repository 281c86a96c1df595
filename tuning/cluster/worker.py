"""The Tune trainable: one trial trains one job, and its actor is reused for the next."""

from __future__ import annotations

import ctypes
import functools
import pickle
import sys
from dataclasses import replace
from typing import Any, NamedTuple

import ray
from ray import tune

from ...models.problem import Problem
from ...models.tasks.base import Ranking
from ...models.trials import TrialResult
from ..garbage import collect_garbage_rarely
from ..search.job_run import JobRun
from ..search.jobs import Job, TrialOptions

# The keys of a trial's configuration, and those of its results.
JOB = "job"
ORDER = "order"
RESOURCES = "resources"
REPORT = "report"
EPOCH = "epoch"
SORT_KEY = "sort_key"
WORST_SORT_KEY = 1e35  # Ray's schedulers never stop a NaN, and an infinity can turn their cut-off into one.

# Two options of the C library's allocator, and the size below which freed memory is then kept.
M_TRIM_THRESHOLD = -1
M_MMAP_THRESHOLD = -3
KEPT_BYTES = 2**28


@functools.cache
def _keep_freed_memory() -> None:
    """Otherwise every large tensor is mapped and zeroed anew."""
    if sys.platform == "linux":
        for option in (M_TRIM_THRESHOLD, M_MMAP_THRESHOLD):
            ctypes.CDLL(None).mallopt(option, KEPT_BYTES)


def sort_key(result: TrialResult, ranking: Ranking) -> float:
    """What Ray's schedulers judge a trial by: where its loss is heading, unless the study ranks by another metric."""
    by_outlook = result.status == "pruned" and ranking.metric == ranking.tie_breaker
    return min(result.outlook if by_outlook else ranking.metric.sort_key(result.scores), WORST_SORT_KEY)


class Parcel[T]:
    """Holds something large until it is taken. Tune keeps every trial's configuration and its last result."""

    def __init__(self, content: T) -> None:
        self.content = [content]

    def take(self) -> T:
        return self.content.pop()

    def __deepcopy__(self, memo: dict[int, Any]) -> Parcel[T]:
        return self


class Order(NamedTuple):
    """All that a worker needs for one trial, but the table."""

    job: bytes
    """It is pickled with cloudpickle, which can send a family that was defined in the user's script."""
    options: TrialOptions
    states: dict[str, bytes]


class JobTrial(tune.Trainable):
    @classmethod
    def default_resource_request(cls, config: dict[str, Any]) -> tune.PlacementGroupFactory:
        """Tune also asks this of the experiment's own configuration, which is no job."""
        return tune.PlacementGroupFactory([config.get(RESOURCES, {"CPU": 1})])

    def setup(self, config: dict[str, Any], **shared: Any) -> None:
        self.problems: list[ray.ObjectRef[Problem]] = shared["problems"]
        self.reset_config(config)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self.order: Order = new_config[ORDER].take()
        self.job: Job = pickle.loads(self.order.job)
        self.run: JobRun | None = None
        return True

    def step(self) -> dict[str, Any]:
        job = self.job
        options = self.order.options
        if self.run is None:
            _keep_freed_memory()
            collect_garbage_rarely()
            job.family.prepare_worker()
            device = "cuda" if job.on_gpu else "cpu"
            self.run = JobRun(ray.get(self.problems[job.split]), job, options, device, self.order.states)
        report = self.run.step()
        report = replace(report, worker=ray.util.get_node_ip_address() + ("/gpu" if self.run.device == "cuda" else ""))
        best = report.results[0] if report.results else None
        return {
            REPORT: Parcel(report),
            EPOCH: best.epochs_trained if best else 0,
            SORT_KEY: sort_key(best, options.ranking) if best else WORST_SORT_KEY,
        }
