"""Counts the workers that a session's Ray has, or that its autoscaler could start."""

from __future__ import annotations

from pathlib import Path

import yaml

from ..datasets.errors import InputError
from .placement import Workers
from .session import Session

DEFAULT_TRIALS_PER_GPU = 2


def find_workers(session: Session) -> Workers:
    """What there is to train on. A request that can never be met is refused now, not left pending."""
    import ray

    asked = session.trials_per_gpu
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    groups = [] if session.is_local else _node_groups()
    cpus, gpus = (int(sum(node.get(kind, 0) for node in nodes)) for kind in ("CPU", "GPU"))
    if not cpus and not groups:
        raise InputError("This Ray has no CPU to train on, and cannot start a worker that has.")
    if asked and not gpus:
        startable = [(resources, count) for resources, count in groups if resources.get("GPU")]
        if not startable:
            raise InputError("--trials-per-gpu asks for a GPU, and Ray has none, nor any that it could start.")
        nodes += [resources for resources, _ in startable]
        gpus = sum(int(resources["GPU"]) * count for resources, count in startable)
        cpus += sum(int(resources.get("CPU", 0)) * count for resources, count in startable)
    if not gpus or asked == 0 or (session.is_local and not _torch_has_gpu(asked)):
        return Workers(max(cpus, 1))
    sharing = asked or DEFAULT_TRIALS_PER_GPU
    room = min(node.get("CPU", 0) / node["GPU"] for node in nodes if node.get("GPU"))
    return Workers(max(cpus, 1), gpus, sharing, min(1.0, room / sharing))


def _torch_has_gpu(asked: int | None) -> bool:
    import torch

    if asked and not torch.cuda.is_available():
        raise InputError("--trials-per-gpu asks for a GPU, and this build of torch cannot use the one here.")
    return torch.cuda.is_available()


def _node_groups() -> list[tuple[dict[str, float], int]]:
    """The resources and the greatest number of each kind of worker, from the file that `ray up` leaves on a head."""
    path = Path("~/ray_bootstrap_config.yaml").expanduser()
    kinds = yaml.safe_load(path.read_bytes()).get("available_node_types", {}) if path.exists() else {}
    return [(kind.get("resources", {}), kind["max_workers"]) for kind in kinds.values() if kind.get("max_workers")]
