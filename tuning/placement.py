"""Gives a rung's packs to CPU and GPU workers by their estimated cost."""

from __future__ import annotations

import heapq
import math
from collections.abc import Sequence
from typing import NamedTuple

from ..models.cost import pack_key, pack_size
from ..models.problem import CLASSICAL, Shape
from .schedule import Pack, grouped

GPU_SPEED = 20.0  # Assumed, not measured: how many cores one GPU is worth on large packs.
SECONDS_A_WORKER, FEWEST_TURNS = 0.03, 4


class Workers(NamedTuple):
    cpus: int
    gpus: int = 0
    trials_per_gpu: int = 1
    cpus_per_gpu_trial: float = 1.0

    @property
    def gpu_slots(self) -> int:
        return self.gpus * self.trials_per_gpu

    @property
    def cpu_slots(self) -> int:
        return max(0, math.floor(self.cpus - self.gpu_slots * self.cpus_per_gpu_trial))

    def resources(self, on_gpu: bool) -> dict[str, float]:
        """Ray counts in ten-thousandths, so a share is rounded down: N of them fit, and N + 1 do not."""
        if not on_gpu:
            return {"CPU": 1}
        shares = {"CPU": self.cpus_per_gpu_trial, "GPU": 1 / self.trials_per_gpu}
        return {name: math.floor(share * 1e4) / 1e4 for name, share in shares.items()}


class Job(NamedTuple):
    """One Tune trial."""

    pack: Pack
    on_gpu: bool = False


def _merged(packs: Sequence[Pack], shapes: Sequence[Shape], slots: int) -> list[Pack]:
    """A GPU wants larger packs than a cache allows, though not so few that its other slots stand idle."""
    merged, fair_share = [], sum(pack.seconds for pack in packs) / slots
    for group in grouped(packs, lambda pack: (pack.split, pack_key(pack.config))):
        most, joined = pack_size(group[0].config, shapes[group[0].split], on_gpu=True), group[0]
        for pack in group[1:]:
            both = Pack(pack.split, joined.trainings + pack.trainings, joined.seconds + pack.seconds)
            if len(both.trainings) > most or both.seconds > 1.001 * fair_share:
                merged.append(joined)
                both = pack
            joined = both
        merged.append(joined)
    return merged


def _bundled(packs: Sequence[Pack], cpus: int) -> list[Pack]:
    """With many workers, short packs share a trial, or the driver could not keep up. No result changes."""
    most = min(cpus * SECONDS_A_WORKER, sum(pack.seconds for pack in packs) / (cpus * FEWEST_TURNS))
    bundles: list[list[Pack]] = []
    for group in grouped(packs, lambda pack: (pack.split, pack.config.model)):
        room = 0.0
        for pack in group:
            if pack.seconds > room:
                bundles.append([])
                room = most
            bundles[-1].append(pack)
            room -= pack.seconds
    return [
        Pack(
            bundle[0].split,
            tuple(training for pack in bundle for training in pack.trainings),
            sum(pack.seconds for pack in bundle),
            tuple(pack.trainings for pack in bundle),
        )
        for bundle in bundles
    ]


def assign(packs: Sequence[Pack], workers: Workers, shapes: Sequence[Shape], *, merge: bool) -> list[Job]:
    """The costliest first, each to the kind of worker that would finish it soonest, in order of starting."""
    packs = sorted(packs, key=lambda pack: -pack.seconds)
    if not workers.gpus:
        packs = _bundled(packs, workers.cpus) if merge else packs
        return [Job(pack) for pack in sorted(packs, key=lambda pack: -pack.seconds)]
    free = {False: [0.0] * max(workers.cpu_slots, 1), True: [0.0] * workers.gpu_slots}
    speed = {False: 1.0, True: max(GPU_SPEED / workers.trials_per_gpu, 2.0)}
    chosen: dict[bool, list[Pack]] = {False: [], True: []}
    for pack in packs:
        if pack.config.model in CLASSICAL:
            on_gpu = False
        elif not workers.cpu_slots:
            on_gpu = True
        else:
            on_gpu = free[True][0] + pack.seconds / speed[True] <= free[False][0] + pack.seconds
        heapq.heapreplace(free[on_gpu], free[on_gpu][0] + pack.seconds / speed[on_gpu])
        chosen[on_gpu].append(pack)
    if merge and chosen[True]:
        chosen[True] = _merged(chosen[True], shapes, workers.gpu_slots)
    turns = [(i // len(free[kind]), not kind, Job(p, kind)) for kind in chosen for i, p in enumerate(chosen[kind])]
    return [job for *_, job in sorted(turns, key=lambda turn: turn[:2])]
