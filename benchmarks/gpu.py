"""A search's networks on one GPU, beside one core of the same machine. It needs no Ray, and its tables are made up.

The GPU trains every pack, merged and shared as in a run. The core's time is scaled up from a few epochs of one pack
of each kind. Both leave out the start of a worker, which is shown apart.
"""

import argparse
import math
import multiprocessing
import statistics
import time

import numpy as np
import torch
from harness import AXES, print_table

from caretune.models.families import FAMILIES
from caretune.models.packs import grouped, make_packs, pack_key, trainings_of
from caretune.models.problem import Problem, Shape
from caretune.models.tasks.classes.task import Classes
from caretune.tuning.search.history import Stage
from caretune.tuning.search.job_run import JobRun
from caretune.tuning.search.jobs import Job, TrialOptions, Workers
from caretune.tuning.search.placement import assign
from caretune.tuning.study.grid import configurations
from caretune.tuning.study.plan import plan_search
from caretune.tuning.study.study import make_study

TASK = Classes(["no", "yes"])
NETWORKS = {"ann": {}, "cnn": {}, "rnn": {}}
CERVICAL = Shape(rows=600, width=27, outputs=2, folds=5, steps=27)  # Under the paper's encoding.
SMALL, MEDIUM, LARGE = (Shape(rows, width, 2, 5, 8) for rows, width in ((600, 40), (9000, 64), (100_000, 104)))
WORK = {
    **{f"{name.upper()}, whole grid": (CERVICAL, {"models": {name: AXES}}) for name in NETWORKS},
    "`default`, 600 rows": (SMALL, {"models": NETWORKS}),
    "`default`, 9,000 rows": (MEDIUM, {"models": NETWORKS}),
    "`thorough`, 9,000 rows": (MEDIUM, {"models": NETWORKS, "preset": "thorough"}),
    "`thorough`, 100,000 rows": (LARGE, {"models": NETWORKS, "preset": "thorough"}),
}
PROBLEMS = {}


def make_problems():
    for shape in (CERVICAL, SMALL, MEDIUM, LARGE):
        random = np.random.default_rng(0)
        x = random.standard_normal((shape.rows, shape.width), np.float32)
        y = (x[:, 0] * x[:, 1] + x[:, 2] + random.logistic(size=shape.rows) > 1).astype(int)
        PROBLEMS[shape] = Problem(TASK, x, y, np.arange(shape.rows) % shape.folds, np.ones(shape.rows, bool), shape)


def jobs_of(shape, settings):
    study = plan_search(make_study(None, settings), TASK, FAMILIES, shape, 1).study
    trainings = trainings_of(configurations(study.models, FAMILIES), FAMILIES)
    return [Job(0, Stage(0, 0), (pack,)) for pack in make_packs(trainings, shape)]


def core_seconds(shape, jobs):
    total = 0
    for kind in grouped((job.packs[0] for job in jobs), lambda pack: pack_key(pack.trainings[0])):
        trainer = kind[0].family.trainer(PROBLEMS[shape], kind[0].trainings, "cpu", watched=False)
        times = []
        while len(times) < 3 and sum(times) < 0.3:
            began = time.perf_counter()
            trainer.advance()
            times.append(time.perf_counter() - began)
        epochs = sum(training.epochs for pack in kind for training in pack.trainings)
        total += min(times) / len(kind[0].trainings) * epochs
    return total


def train(shape, job, device):
    run = JobRun(PROBLEMS[shape], job, TrialOptions(TASK.ranking("log_loss", None), 1, report_seconds=math.inf), device)
    report = run.step()
    assert not report.gpu_fault, f"The CPU trained a pack that the GPU could not: {report.gpu_fault}"
    failed = [result.note for result in report.results if result.status == "failed"]
    assert not failed, failed


def start_worker(device, all_workers):
    """CUDA loads each kernel when it is first used, so every family trains a little. It returns the time taken."""
    all_workers.wait()  # So each worker takes one of these calls.
    make_problems()
    FAMILIES["ann"].prepare_worker()
    jobs = jobs_of(SMALL, {"models": {name: {"epochs": 2, "optimizer": ["sgd", "adamw"]} for name in NETWORKS}})
    began = time.perf_counter()
    for job in jobs:
        train(SMALL, job, device)
    return time.perf_counter() - began


def gpu_seconds(args, sharing):
    """By work, the median time with so many packs on the GPU at once."""
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, context.Pool(sharing) as pool:
        starts = pool.starmap(start_worker, [(args.device, manager.Barrier(sharing))] * sharing, chunksize=1)
        print(f"With {sharing} on the GPU, a worker starts in {max(starts):.1f} s.")
        medians = {}
        for name, (shape, settings) in WORK.items():
            jobs = assign(jobs_of(shape, settings), Workers(sharing, 1, sharing), [shape], may_join=True)
            times = []
            for _ in range(args.repeats):
                began = time.perf_counter()
                pool.starmap(train, [(shape, job, args.device) for job in jobs], chunksize=1)
                times.append(time.perf_counter() - began)
            medians[name] = statistics.median(times)
    return medians


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda", choices=["cuda", "cpu"], help="cpu tries out this script")
    parser.add_argument("--sharing", type=int, nargs="+", default=[1, 2, 4])
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    if args.device == "cuda" and not torch.cuda.is_available():
        parser.error("torch finds no GPU that it can use.")
    print(f"{torch.cuda.get_device_name() if args.device == 'cuda' else 'CPU'}, torch {torch.__version__}")
    by_sharing = [gpu_seconds(args, sharing) for sharing in args.sharing]
    make_problems()
    FAMILIES["ann"].prepare_worker()
    rows = []
    for name, (shape, settings) in WORK.items():
        core = core_seconds(shape, jobs_of(shape, settings))
        rows.append([name, f"{core:,.1f} s", *(f"{gpu[name]:.1f} s, {core / gpu[name]:.1f}x" for gpu in by_sharing)])
    print_table(["Work", "One core", *(f"GPU, {sharing} at once" for sharing in args.sharing)], rows)


if __name__ == "__main__":
    main()
