"""How much memory a search needs, and whether this machine has it."""

from __future__ import annotations

from collections.abc import Iterable

import psutil

from ...datasets.errors import InputError
from ...models.packs import Pack
from ...models.problem import Shape
from ..study.plan import SearchPlan
from .searchers.base import Round

# These were measured, with Ray and torch loaded.
DRIVER_BYTES = 0.8e9
WORKER_BYTES = 0.35e9
COPIES_OF_THE_MATRIX = 2  # One is the driver's, and the workers share the other.
CELL_BYTES = 4


def pack_bytes(pack: Pack, shape: Shape) -> int:
    return len(pack.trainings) * pack.family.memory_bytes(pack.configs[0], shape)


def peak_bytes(plan: SearchPlan, packs: Iterable[Pack], cores: int) -> float:
    """While the largest packs train, one on each core."""
    shape = plan.shape
    largest = sorted(pack_bytes(pack, shape) for pack in packs)[-cores:]
    matrices = COPIES_OF_THE_MATRIX * plan.splits * shape.rows * shape.width * CELL_BYTES
    return DRIVER_BYTES + matrices + cores * WORKER_BYTES + sum(largest)


def check_memory(plan: SearchPlan, rounds: Iterable[Round]) -> None:
    """Refuse a network that would not fit on this machine even if it trained alone."""
    limit = psutil.virtual_memory().total
    by_shape = {
        (each.family.name, each.family.pack_key(each.config)): each for asked in rounds for each in asked.trainings
    }
    for training in by_shape.values():
        config = training.config
        needed = training.family.memory_bytes(config, plan.shape)
        if needed and needed + DRIVER_BYTES + WORKER_BYTES > limit:
            known = training.family.hyperparameters
            shown = [key for key in config.params if key in ("layers", "batch_size") or key not in known]
            settings = ", ".join(f"{key} {config.params[key]}" for key in shown)
            raise InputError(
                f"{config.family} with {settings} needs about {needed / 1e9:,.1f} GB for its {plan.shape.folds} folds, "
                f"and this machine has {limit / 1e9:,.1f} GB. Choose a smaller network, or fewer folds."
            )
