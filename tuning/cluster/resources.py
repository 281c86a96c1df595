"""Counts the workers that a session's Ray has, or that its autoscaler could start."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

import yaml

from ...datasets.errors import InputError
from ..search.jobs import Workers
from .private_api import CLUSTER_FILE
from .session import Session

DEFAULT_TRIALS_PER_GPU = 2
MAX_TRIALS_PER_GPU = 64


class _Machines(NamedTuple):
    """So many machines of one kind."""

    cpus: float
    gpus: float
    number: int


def check_trials_per_gpu(trials_per_gpu: int | None) -> None:
    if trials_per_gpu is not None and not 0 <= trials_per_gpu <= MAX_TRIALS_PER_GPU:
        raise InputError(f"--trials-per-gpu is a whole number from 0 to {MAX_TRIALS_PER_GPU}, not {trials_per_gpu}.")


def _machines(resources: dict[str, float], number: int) -> _Machines:
    return _Machines(resources.get("CPU", 0), resources.get("GPU", 0), number)


def _startable() -> list[_Machines]:
    """The workers that the cluster's file allows."""
    path = Path(CLUSTER_FILE).expanduser()
    kinds = yaml.safe_load(path.read_bytes()).get("available_node_types", {}) if path.exists() else {}
    return [
        _machines(kind.get("resources", {}), kind["max_workers"]) for kind in kinds.values() if kind.get("max_workers")
    ]


def _torch_has_gpu(*, required: bool) -> bool:
    import torch

    if required and not torch.cuda.is_available():
        raise InputError("--trials-per-gpu asks for a GPU, and this build of torch cannot use the one here.")
    return torch.cuda.is_available()


def find_workers(session: Session, trials_per_gpu: int | None) -> Workers:
    """What there is to train on. A request that can never be met is refused now, and not left pending."""
    import ray

    machines = [_machines(node["Resources"], 1) for node in ray.nodes() if node["Alive"]]
    startable = [] if session.is_private else _startable()
    if not startable and not any(each.cpus for each in machines):
        raise InputError("This Ray has no CPU to train on, and cannot start a worker that has.")
    if trials_per_gpu and not any(each.gpus for each in machines):
        if not any(each.gpus for each in startable):
            raise InputError("--trials-per-gpu asks for a GPU, and Ray has none, nor any that it could start.")
        machines += [each for each in startable if each.gpus]
    cpus = max(1, int(sum(each.cpus * each.number for each in machines)))
    gpus = int(sum(each.gpus * each.number for each in machines))
    if not gpus or trials_per_gpu == 0:
        return Workers(cpus)
    if session.is_private and not _torch_has_gpu(required=bool(trials_per_gpu)):
        return Workers(cpus)
    sharing = trials_per_gpu or DEFAULT_TRIALS_PER_GPU
    fewest_cpus_a_gpu = min(each.cpus / each.gpus for each in machines if each.gpus)
    return Workers(cpus, gpus, sharing, cpus_per_gpu_trial=min(1.0, fewest_cpus_a_gpu / sharing))
