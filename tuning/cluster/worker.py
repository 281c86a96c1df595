"""The Tune trainable: one trial trains one job, and its actor is reused for the next."""

from __future__ import annotations

import ctypes
import functools
import pickle
import sys
from dataclasses import replace
from typing import Any

import ray
from ray import tune

from ...models.problem import Problem
from ..search.job_run import JobRun
from ..search.jobs import Job, TrialOptions, WorkerReport

# The key of a trial's configuration, and those of its results.
JOB = "job"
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


def _device(job: Job) -> str:
    """A cluster may declare GPUs that torch cannot use."""
    if not job.on_gpu:
        return "cpu"
    import torch

    return "cuda" if torch.cuda.is_available() else "cpu"


class ReadOnce:
    """Holds a report until the driver takes it. Tune keeps every trial's last result, which must not hold weights."""

    def __init__(self, report: WorkerReport) -> None:
        self.content = [report]

    def take(self) -> WorkerReport:
        return self.content.pop()


class JobTrial(tune.Trainable):
    def setup(self, config: dict[str, Any], **shared: Any) -> None:
        self.jobs: list[bytes] = shared["jobs"]
        """Each is pickled apart, so that a worker unpickles only those that it runs."""
        self.problems: list[ray.ObjectRef[Problem]] = shared["problems"]
        self.options: TrialOptions = shared["options"]
        self.reset_config(config)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self.job: Job = pickle.loads(self.jobs[new_config[JOB]])
        self.run: JobRun | None = None
        return True

    def step(self) -> dict[str, Any]:
        job = self.job
        if self.run is None:
            _keep_freed_memory()
            job.family.prepare_worker()
            self.run = JobRun(ray.get(self.problems[job.split]), job, self.options, _device(job))
        worker = ray.util.get_node_ip_address() + ("/gpu" if job.on_gpu else "")
        report = replace(self.run.step(), worker=worker)
        best = report.results[0] if report.results else None
        return {
            "done": report.finished,
            REPORT: ReadOnce(report),
            EPOCH: best.epochs_trained if best else 0,
            SORT_KEY: min(self.options.ranking.metric.sort_key(best.scores if best else {}), WORST_SORT_KEY),
        }
