"""Bayesian search with halving, beside two peers that also stop trials early.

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
SAMPLE = 512
SHARES = (0.2, 0.5, 1.0)
SECONDS_OUTSIDE_THE_SEARCH = 12  # A time limit covers the whole command.


def by_a_peer(peer, study, seconds):
    asked = {"space": SPACE | {"model": ["ann"]}, "seed": study["seed"], "seconds": seconds}
    result = run_peer(peer, study, asked, script="search_peers.py")
    return {"seconds": result["seconds"], "loss": min(trial["loss"] for trial in result["trials"])}


def by_caretune(study, seconds):
    result = run_caretune(study, "--time-limit", seconds + SECONDS_OUTSIDE_THE_SEARCH)
    return {"seconds": result["seconds"], "progress": result["progress"]}


def compared(ours, peers, seconds):
    """Our loss after each share of the peers' time, their losses, and the share of it that we took to reach each."""
    progress = [(clock / seconds, loss) for clock, loss in ours["progress"] if clock <= seconds]
    so_far = [min((loss for taken, loss in progress if taken <= share), default=math.nan) for share in SHARES]
    needed = [min((taken for taken, loss in progress if loss <= peer["loss"]), default=math.inf) for peer in peers]
    return [*so_far, *(peer["loss"] for peer in peers)], needed


def main():
    args = arguments(__doc__, tables=TABLES, seeds=[0, 1, 2], seconds=60.0)
    measured = {table: [] for table in args.tables}
    for seed in args.seeds:
        for table in args.tables:
            study = paper_study(
                args.tasks / f"{table}.csv", {"ann": SPACE}, "halving", search="bayes", sample=SAMPLE, seed=seed
            )
            tools = {"caretune": by_caretune} | {peer: partial(by_a_peer, peer) for peer in PEERS}
            ours, *peers = (
                remembered(args, f"searching-{table}-{seed}-{name}", partial(measure, study, args.seconds))
                for name, measure in tools.items()
            )
            measured[table].append(compared(ours, peers, args.seconds))
    measured["Mean"] = [case for table in args.tables for case in measured[table]]
    rows = [
        [table, *(f"{loss:.4f}" for loss in np.mean([losses for losses, _ in cases], 0))]
        for table, cases in measured.items()
    ]
    print_table(["Table", *(f"caretune, {share:.0%} of the time" for share in SHARES), *PEERS], rows)
    needed = np.array([needed for _, needed in measured["Mean"]])
    rows = [[peer, *(f"{sum(own <= share)} of {len(own)}" for share in SHARES)] for peer, own in zip(PEERS, needed.T)]
    print_table(["Its best was reached within", *(f"{share:.0%}" for share in SHARES)], rows)


if __name__ == "__main__":
    main()
