"""How a large search would scale: the driver's measured costs, played through the real schedule.

This is a model. No cluster of these sizes has run it.
"""

import heapq
import itertools
import tempfile
import time
from dataclasses import replace
from unittest import mock

import numpy as np
from harness import AXES, arguments, paper_study, print_table, problem_of

from caretune.tuning import tune
from caretune.tuning.cluster.executor import RayExecutor
from caretune.tuning.cluster.session import Session
from caretune.tuning.search import placement
from caretune.tuning.search.jobs import Job, Workers
from caretune.tuning.search.loop import report_seconds
from caretune.tuning.search.placement import assign
from caretune.tuning.search.searchers import searcher_for
from caretune.tuning.study.loading import load_study
from caretune.tuning.study.plan import plan_for
from caretune.tuning.study.study import make_study

RATES = {
    "learning_rate": {"min": 0.003, "max": 0.5, "count": 90, "log": True},
    "momentum": {"min": 0, "max": 0.9, "count": 10},
}


def driver_costs(data):
    """The driver's own seconds: for the search's start, for a trial, for a configuration and for a report."""
    rungs = []
    real_run = RayExecutor.run

    def measured(executor, batches, should_stop):
        batch = next(batches)
        starts = []
        began, used = time.time(), time.thread_time()

        def note_and_receive(position, report):
            starts.append(report.started)
            batch.receive(position, report)

        real_run(executor, itertools.chain([replace(batch, receive=note_and_receive)], batches), should_stop)
        jobs, configs = len(batch.jobs), sum(len(job.configs) for job in batch.jobs)
        rungs.append((jobs, configs, len(starts) - jobs, time.thread_time() - used, min(starts) - began))

    RayExecutor.run = measured
    short = {"layers": [str(n) for n in range(1, 401)], "epochs": 1, "batch_size": 500}
    # With one pack a trial, the cost of a trial can be told from the other costs.
    with Session() as session, mock.patch.object(placement, "SECONDS_TO_REPAY_A_TRIAL", 0):
        session.start()
        for axes, scheduler in (
            (short, "none"),
            (
                short
                | {
                    "layers": short["layers"][:100],
                    "epochs": [1, 2, 3],
                    "momentum": {"min": 0, "max": 0.9, "count": 8},
                },
                "none",
            ),
            (short | {"layers": short["layers"][:10], "epochs": 100}, "asha"),
        ):
            with tempfile.TemporaryDirectory() as out:
                study = paper_study(data, {"ann": axes}, scheduler)
                tune(study.pop("data"), out=out, quiet=True, **study)
    table = np.array(rungs)
    return float(np.median(table[:, 4])), *np.linalg.solve(table[:, :3], table[:, 3])


def play(jobs, workers, trial, config, report):
    """A rung's seconds. A worker that finishes waits for the driver, which serves one at a time."""
    interval = report_seconds(Workers(workers))
    free, driver = [0.0] * workers, 0.0
    for job in jobs:
        cost = trial + config * len(job.configs) + report * (job.seconds // interval)
        driver = max(driver, heapq.heappop(free)) + cost
        heapq.heappush(free, driver + job.seconds)
    return max(free)


def main():
    args = arguments(__doc__)
    start, *costs = driver_costs(args.tasks / "heart-hungary.csv")
    trial, config, report = costs
    print(f"A search starts in {start:.1f} s. The driver spends {trial * 1e3:.1f} ms a trial, {config * 1e3:.2f} ms a "
          f"configuration and {report * 1e3:.1f} ms a report.\n")  # fmt: skip
    rows = []
    for task in ("cervical", "support2"):
        study = paper_study(args.tasks / f"{task}.csv", dict.fromkeys(("ann", "cnn", "rnn"), AXES | RATES), "halving")
        shape, began = problem_of(study | {"models": {"ann": AXES}})[1].shape, time.time()
        forecast = searcher_for(plan_for(*load_study(make_study(None, study)))).forecast()
        rounds = [[Job(0, each.stage, (pack,)) for pack in each.packs(shape, watched=False)] for each in forecast]
        work = sum(job.seconds for jobs in rounds for job in jobs)
        planning, row = time.time() - began, []
        for workers in (16, 128, 1024):
            rungs = [assign(jobs, Workers(workers), [shape], may_join=True) for jobs in rounds]
            seconds = planning + start + sum(play(jobs, workers, *costs) for jobs in rungs)
            row.append(f"{seconds:,.0f} s, {work / workers / seconds:.0%}")
        rows.append([task, f"{len(forecast[0].configs):,}", f"{planning:.1f} s", f"{work / 3600:.1f} h", *row])
    print_table(["Table", "Configurations", "Planning", "One core", "16 workers", "128", "1,024"], rows)


if __name__ == "__main__":
    main()
