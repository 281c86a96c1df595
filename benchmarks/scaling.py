"""How a large search would scale: the driver's measured costs, played through the real schedule.

This is a model. No cluster of these sizes has run it.
"""

import heapq
import tempfile
import time

import numpy as np
from harness import AXES, arguments, paper_study, print_table, problem_of

from caretune.tuning import search, tune
from caretune.tuning.placement import Workers, assign
from caretune.tuning.plan import Plan
from caretune.tuning.session import Session
from caretune.tuning.study import make_study

RATES = {
    "learning_rate": {"min": 0.003, "max": 0.5, "count": 90, "log": True},
    "momentum": {"min": 0, "max": 0.9, "count": 10},
}


def driver_costs(data):
    """Seconds of the driver's main thread: for a rung's start, for a trial, for a configuration and for a report."""
    rungs, run_jobs = [], search.run_jobs

    def measured(jobs, *args, receive, **options):
        reports, began, used = [], time.time(), time.thread_time()
        run_jobs(
            jobs, *args, receive=lambda job, parcel: (reports.append(parcel.started), receive(job, parcel)), **options
        )
        configs = sum(len(job.pack.configs) for job in jobs)
        rungs.append((len(jobs), configs, len(reports) - len(jobs), time.thread_time() - used, min(reports) - began))

    search.run_jobs, short = measured, {"layers": [str(n) for n in range(1, 401)], "epochs": 1, "batch_size": 500}
    with Session() as session:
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


def play(jobs, workers, start, trial, config, report):
    """A rung's seconds. A worker that finishes waits for the driver, which serves one at a time."""
    interval = search.report_interval(Workers(workers))
    free, driver = [start] * workers, 0.0
    for job in jobs:
        cost = trial + config * len(job.pack.configs) + report * (job.pack.seconds // interval)
        driver = max(driver, heapq.heappop(free)) + cost
        heapq.heappush(free, driver + job.pack.seconds)
    return max(free)


def main():
    args = arguments(__doc__)
    start, trial, config, report = costs = driver_costs(args.tasks / "heart-hungary.csv")
    print(f"A rung starts in {start:.1f} s. The driver spends {trial * 1e3:.1f} ms a trial, {config * 1e3:.2f} ms a "
          f"configuration and {report * 1e3:.1f} ms a report.\n")  # fmt: skip
    rows = []
    for task in ("cervical", "support2"):
        study = paper_study(args.tasks / f"{task}.csv", dict.fromkeys(("ann", "cnn", "rnn"), AXES | RATES), "halving")
        shape, began = problem_of(study | {"models": {"ann": AXES}})[1].shape, time.time()
        plan = Plan(make_study(None, study))
        planning, row = time.time() - began, []
        for workers in (16, 128, 1024):
            rungs = [assign(packs, Workers(workers), [shape], merge=True) for packs in plan.phases[0].rungs]
            seconds = planning + sum(play(jobs, workers, *costs) for jobs in rungs)
            row.append(f"{seconds:,.0f} s, {plan.seconds / workers / seconds:.0%}")
        rows.append(
            [task, f"{len(plan.phases[0].configs):,}", f"{planning:.1f} s", f"{plan.seconds / 3600:.1f} h", *row]
        )
    print_table(["Table", "Configurations", "Planning", "One core", "16 workers", "128", "1,024"], rows)


if __name__ == "__main__":
    main()
