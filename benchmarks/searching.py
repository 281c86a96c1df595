"""Bayesian search with halving, given a fifth of the time of two peers that also stop trials early.

All three search the same space on the same folds. A loss is the best out-of-fold log loss of a finished training. Each
tool's clock starts with its search. So it counts starting workers and loading torch, but not reading the table or
starting Ray. caretune's clock is the one in its report.
"""

import math
from functools import partial

import numpy as np
from harness import arguments, paper_study, print_table, remembered, run_caretune, run_peer

PEERS = ("optuna", "ray-tune")
SPACE = {
    "layers": ["32-16-8", "64-32", "128-64-32"],
    "activation": ["relu", "softplus", "sigmoid"],
    "learning_rate": {"min": 0.003, "max": 0.5, "log": True},
    "momentum": {"min": 0.0, "max": 0.9, "log": False},
    "weight_decay": {"min": 1e-5, "max": 0.1, "log": True},
    "batch_size": [30, 45],
    "epochs": [60],
}
TABLES = ["heart-hungary", "horse-colic", "arrhythmia", "einstein-blood", "cervical"]
SAMPLE = 256
SECONDS_OUTSIDE_THE_SEARCH = 18  # A time limit covers the whole command.


def by_a_peer(peer, study, seconds):
    asked = {"space": SPACE | {"model": ["ann"]}, "seed": study["seed"], "seconds": seconds}
    result = run_peer(peer, study, asked, script="search_peers.py")
    return {"seconds": result["seconds"], "loss": min(trial["loss"] for trial in result["trials"])}


def by_caretune(study, seconds):
    result = run_caretune(study, "--time-limit", seconds + SECONDS_OUTSIDE_THE_SEARCH)
    loss = min((loss for clock, loss in result["progress"] if clock <= seconds), default=math.inf)
    return {"seconds": result["seconds"], "progress": result["progress"], "loss": loss}


def main():
    args = arguments(__doc__, tables=TABLES, seeds=[0, 1, 2], seconds=80.0)
    measured = {table: [] for table in args.tables}
    for seed in args.seeds:
        for table in args.tables:
            study = paper_study(
                args.tasks / f"{table}.csv", {"ann": SPACE}, "halving", search="bayes", sample=SAMPLE, seed=seed
            )
            tools = {"caretune": partial(by_caretune, study, args.seconds / 5)}
            tools |= {peer: partial(by_a_peer, peer, study, args.seconds) for peer in PEERS}
            runs = [remembered(args, f"searching-{table}-{seed}-{name}", measure) for name, measure in tools.items()]
            measured[table].append([run["loss"] for run in runs])
    measured["All"] = [losses for table in args.tables for losses in measured[table]]
    rows = []
    for table, by_seed in measured.items():
        losses = np.array(by_seed)
        reached = [f"{count} of {len(losses)}" for count in (losses[:, :1] <= losses[:, 1:]).sum(0)]
        rows.append([table, *(f"{loss:.4f}" for loss in losses.mean(0)), *reached])
    print_table(["Table", "caretune", *PEERS, *(f"At least as good as {peer}" for peer in PEERS)], rows)


if __name__ == "__main__":
    main()
