"""What each scheduler loses against the whole grid, and the share of the epochs that it takes.

The product's own rules are replayed on recorded learning curves, with no Ray started. Ray's schedulers get two workers.
"""

import collections
import itertools
import math
import multiprocessing
import types

import numpy as np
import pandas as pd
from curves import EPOCHS, GRIDS, curves_of, tables
from harness import CORES, arguments, print_table
from without_ray import one_core

from caretune.models.families import FAMILIES
from caretune.models.problem import Shape
from caretune.models.stopping import outlook
from caretune.models.tasks.classes.task import Classes
from caretune.models.trials import Config, TrialResult
from caretune.tuning.cluster.schedulers import SchedulersByFamily
from caretune.tuning.cluster.worker import EPOCH, JOB, SORT_KEY, sort_key
from caretune.tuning.search.history import History
from caretune.tuning.search.jobs import Job, Workers
from caretune.tuning.search.placement import assign
from caretune.tuning.search.searchers import searcher_for
from caretune.tuning.study.plan import plan_search
from caretune.tuning.study.study import make_study

SHAPE = Shape(rows=500, width=30, outputs=2, folds=5, steps=30)
WORKERS = 2
SCHEDULERS = ("halving", "asha", "median", "a random third")


def result_after(config, losses, epochs):
    if len(losses) < epochs:
        return TrialResult(config, "diverged", len(losses) + 1)
    status = "complete" if epochs == config.epochs else "pruned"
    scores = {"log_loss": losses[epochs - 1]}
    return TrialResult(config, status, epochs, scores=scores, outlook=outlook(losses[:epochs], config.epochs))


def by_halving(searcher, losses):
    history = History({}, searcher.plan.ranking)
    while asked := searcher.ask(history):
        results = (result_after(each.config, losses[each.id], each.epochs) for each in asked.trainings)
        history.stages[asked.stage] = {result.config.id: result for result in results}
    return history.latest()


def by_rays_scheduler(searcher, losses):
    plan = searcher.plan
    asked = searcher.ask(History({}, plan.ranking))
    jobs = [Job(0, asked.stage, (pack,)) for pack in asked.packs(SHAPE, watched=True)]
    jobs = assign(jobs, Workers(WORKERS), [SHAPE], may_join=False)
    schedulers = SchedulersByFamily(plan.study.scheduler, jobs)
    controller = types.SimpleNamespace(get_live_trials=list)
    waiting = collections.deque(type("Trial", (), {"config": {JOB: n}, "trial_id": str(n)})() for n in range(len(jobs)))
    running = collections.deque()
    results = []
    while waiting or running:
        while waiting and len(running) < WORKERS:
            running.append((waiting.popleft(), 1))
            schedulers.of(running[-1][0]).on_trial_add(controller, running[-1][0])
        trial, epoch = running.popleft()
        (config,) = jobs[trial.config[JOB]].configs
        result = result_after(config, losses[config.id], epoch)
        reported = {EPOCH: epoch, SORT_KEY: sort_key(result, plan.ranking)}
        if schedulers.of(trial).on_trial_result(controller, trial, reported) == "STOP" or result.status != "pruned":
            results.append(result)
        else:
            running.append((trial, epoch + 1))
    return results


def replay(recorded, family, optimizer, scheduler):
    """The loss against the whole grid's best, and the share of the epochs."""
    losses = {Config.of(family, each["params"]).id: np.array(each["curve"]).reshape(-1, 4)[:, 1] for each in recorded}
    final = np.array([curve[-1] if len(curve) == EPOCHS else math.inf for curve in losses.values()])
    if scheduler == "a random third":
        random = np.random.default_rng(0)
        return np.median(
            [random.choice(final, len(final) // 3, replace=False).min() for _ in range(51)]
        ) - final.min(), 1 / 3
    study = make_study(None, {"models": {family: GRIDS[family, optimizer]}, "scheduler": scheduler})
    searcher = searcher_for(plan_search(study, Classes(["0", "1"]), FAMILIES, SHAPE, splits=10))
    results = (by_halving if scheduler == "halving" else by_rays_scheduler)(searcher, losses)
    best = min(result.scores["log_loss"] for result in results if result.status == "complete")
    return best - final.min(), sum(result.epochs_trained for result in results) / (EPOCHS * len(results))


def on_a_table(args, name, table):
    return [
        (family, scheduler, *replay(recorded, family, optimizer, scheduler))
        for family, optimizer in GRIDS
        for recorded in [curves_of(args, name, table, family, optimizer)]
        for scheduler in args.schedulers
    ]


def main():
    args = arguments(__doc__, schedulers=list(SCHEDULERS), parts=["chose", "judge"])
    with multiprocessing.get_context("spawn").Pool(CORES, one_core) as pool:
        for part, named in zip(("chose", "judge"), tables(args)):
            if part not in args.parts:
                continue
            found = pool.starmap(on_a_table, [(args, name, table) for name, table in named.items()])
            results = pd.DataFrame(itertools.chain(*found), columns=["family", "scheduler", "lost", "epochs"])
            rows = [
                [
                    scheduler,
                    *(f"{lost.mean():.4f} ({lost.max():.3f})" for _, lost in own.groupby("family").lost),
                    f"{own.epochs.mean():.0%}",
                ]
                for scheduler, own in results.groupby("scheduler", sort=False)
            ]
            print_table([f"On the {len(named)} tables that {part} it", "ANN", "CNN", "RNN", "Epochs"], rows)


if __name__ == "__main__":
    main()
