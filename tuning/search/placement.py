"""Gives a round's packs to CPU and GPU workers by their estimated cost."""

from __future__ import annotations

import heapq
import itertools
import math
from collections.abc import Sequence

from ...models.families.own import OwnFamily
from ...models.packs import Pack, grouped, pack_key
from ...models.problem import Shape
from .jobs import Job, Workers

CORES_A_GPU = 20.0  # How many cores one GPU is worth on large packs. This is assumed, not measured.
FEWEST_CORES_A_GPU_SLOT = 2.0
DRIVER_SECONDS_A_TRIAL = 0.03  # A trial must last this long for each worker, or the driver cannot keep up.
SECONDS_TO_REPAY_A_TRIAL = 0.25  # A worker waits for about a fifth of this between two trials.
FEWEST_TURNS = 4  # Each worker should get so many trials, or the last ones would leave the others idle.


def _costliest_first(jobs: Sequence[Job]) -> list[Job]:
    return sorted(jobs, key=lambda job: -job.seconds)


def _merged_for_gpus(jobs: Sequence[Job], shapes: Sequence[Shape], slots: int) -> list[Job]:
    """A GPU wants larger packs than a cache allows, though not so few that its other slots stand idle."""
    fair_share = 1.001 * sum(job.seconds for job in jobs) / slots  # With a margin for rounding.
    merged = []
    for group in grouped(jobs, lambda job: (job.split, pack_key(job.packs[0].trainings[0]))):
        first = group[0]
        most = first.family.pack_size(first.configs[0], shapes[first.split], on_gpu=True)
        packs = [first.packs[0]]
        for job in group[1:]:
            (pack,) = job.packs
            both = Pack(packs[-1].trainings + pack.trainings, packs[-1].seconds + pack.seconds)
            if len(both.trainings) <= most and both.seconds <= fair_share:
                packs[-1] = both
            else:
                packs.append(pack)
        merged += [first._replace(packs=(pack,)) for pack in packs]
    return merged


def _bundled_for_cpus(jobs: Sequence[Job], cpus: int) -> list[Job]:
    """Short packs share a trial. Each is still trained apart, so no result changes."""
    fair_share = sum(job.seconds for job in jobs) / cpus
    to_repay_a_start = min(SECONDS_TO_REPAY_A_TRIAL, fair_share)
    to_spare_the_driver = min(cpus * DRIVER_SECONDS_A_TRIAL, fair_share / FEWEST_TURNS)
    length = max(to_repay_a_start, to_spare_the_driver)

    def stands_alone(job: Job) -> bool:
        """A user's code may crash its worker, and must not take other packs with it."""
        return job.seconds >= length or isinstance(job.family, OwnFamily)

    bundled = list(filter(stands_alone, jobs))
    for group in grouped(itertools.filterfalse(stands_alone, jobs), lambda job: (job.split, job.family.name)):
        count = max(1, math.ceil(round(sum(job.seconds for job in group) / length, 6)))
        bundles: list[tuple[float, int, tuple[Pack, ...]]] = [(0.0, number, ()) for number in range(count)]
        for job in group:  # The costliest comes first, and each joins the shortest bundle.
            seconds, number, packs = bundles[0]
            heapq.heapreplace(bundles, (seconds + job.seconds, number, packs + job.packs))
        bundled += [group[0]._replace(packs=packs) for *_, packs in bundles]
    return bundled


def _divided(jobs: Sequence[Job], workers: Workers) -> tuple[list[Job], list[Job]]:
    """The jobs for CPUs and those for GPUs. Each goes to the kind of worker that would finish it sooner."""
    gpu_speed = max(CORES_A_GPU / workers.trials_per_gpu, FEWEST_CORES_A_GPU_SLOT)
    # Heaps of the times at which each slot will be free.
    cpu_free = [0.0] * max(workers.cpu_slots, 1)
    gpu_free = [0.0] * workers.gpu_slots
    for_cpus = []
    for_gpus = []
    for job in jobs:
        end_on_cpu = cpu_free[0] + job.seconds
        end_on_gpu = gpu_free[0] + job.seconds / gpu_speed
        if job.family.uses_gpu and (end_on_gpu <= end_on_cpu or not workers.cpu_slots):
            heapq.heapreplace(gpu_free, end_on_gpu)
            for_gpus.append(job._replace(on_gpu=True))
        else:
            heapq.heapreplace(cpu_free, end_on_cpu)
            for_cpus.append(job)
    return for_cpus, for_gpus


def assign(jobs: Sequence[Job], workers: Workers, shapes: Sequence[Shape], *, may_join: bool) -> list[Job]:
    """Jobs of one pack each -> the trials to start, in order. The costliest start first, so that all end together.

    Jobs that may not join are watched by a scheduler, which judges each by those before it. So they are shuffled.
    """
    jobs = _costliest_first(jobs) if may_join else sorted(jobs, key=lambda job: job.configs[0].training_id)
    if not workers.gpus:
        return _costliest_first(_bundled_for_cpus(jobs, workers.cpus)) if may_join else jobs
    for_cpus, for_gpus = _divided(jobs, workers)
    if may_join and for_gpus:
        for_gpus = _merged_for_gpus(for_gpus, shapes, workers.gpu_slots)
    # The two kinds take turns, each filling all its slots, so that neither waits behind the other's queue.
    turns = [(index // workers.gpu_slots, job) for index, job in enumerate(for_gpus)]
    turns += [(index // max(workers.cpu_slots, 1), job) for index, job in enumerate(for_cpus)]
    return [job for _, job in sorted(turns, key=lambda turn: turn[0])]


def cheapest_first(jobs: Sequence[Job]) -> list[Job]:
    """The order under a time limit: each split's cheapest job, so that each has a model, and then the rest by cost."""
    firsts: dict[int, Job] = {}
    rest = []
    for job in sorted(jobs, key=lambda job: job.seconds):
        if job.split in firsts:
            rest.append(job)
        else:
            firsts[job.split] = job
    return [*firsts.values(), *rest]
