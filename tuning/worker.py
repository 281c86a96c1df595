"""The Tune trainable: one trial trains one pack, and its actor is reused for the next."""

from __future__ import annotations

import ctypes
import functools
import pickle
import sys
from typing import Any

import ray
from ray import tune

from ..models.problem import CLASSICAL, Problem
from ..models.scores import badness
from .placement import Job
from .training import PackRun, Parcel, Terms

WORST = 1e6  # Ray's schedulers never stop a NaN, and an infinity can poison their cut-off.


@functools.cache
def get_ready(networks: bool) -> None:
    """Load a kind of trainer, and hold it to one core: results then do not depend on the core count."""
    if sys.platform == "linux":  # Keep freed memory, or every large tensor is mapped and zeroed anew.
        for trim_and_map_threshold in (-1, -3):
            ctypes.CDLL(None).mallopt(trim_and_map_threshold, 2**28)
    if networks:
        import torch

        torch.set_num_threads(1)
        torch.set_flush_denormal(True)
    else:
        from threadpoolctl import threadpool_limits

        from ..models import classical  # noqa: F401

        threadpool_limits(1)


def _device(job: Job) -> str:
    """A cluster may declare GPUs that torch cannot use."""
    if not job.on_gpu:
        return "cpu"
    import torch

    return "cuda" if torch.cuda.is_available() else "cpu"


class Envelope:
    """Tune keeps what a trial reports. The driver empties this, so that it keeps nothing large."""

    def __init__(self, parcel: Parcel) -> None:
        self.content = [parcel]

    def open(self) -> Parcel:
        return self.content.pop()


class PackTrial(tune.Trainable):
    def setup(self, config: dict[str, Any], **shared: Any) -> None:
        self.jobs: list[bytes] = shared["jobs"]
        self.problems: list[ray.ObjectRef[Problem]] = shared["problems"]
        self.terms: Terms = shared["terms"]
        self.reset_config(config)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self.job: Job = pickle.loads(self.jobs[new_config["pack"]])
        self.run: PackRun | None = None
        return True

    def step(self) -> dict[str, Any]:
        pack = self.job.pack
        if self.run is None:
            get_ready(pack.config.model not in CLASSICAL)
            self.run = PackRun(ray.get(self.problems[pack.split]), pack, self.terms, _device(self.job))
        parcel = self.run.step()
        parcel.worker = ray.util.get_node_ip_address() + ("/gpu" if self.job.on_gpu else "")
        best = parcel.outcomes[0] if parcel.outcomes else None
        return {
            "done": parcel.finished,
            "envelope": Envelope(parcel),
            "epoch": best.epochs_trained if best else 0,
            "badness": min(badness(best.scores, self.terms.metric)[0], WORST) if best else WORST,
        }
