"""Bayesian search with halving, given a fifth of the time of two peers that also stop trials early.

All three search the same space on the same folds. A loss is the best out-of-fold log loss of a finished training.
"""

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
TABLES = ["cervical", "einstein-blood", "heart-hungary", "hepatitis", "horse-colic"]
SAMPLE = 512  # More than there is time for, as the peers have no limit but the time either.


def by_a_peer(peer, study, seconds):
    asked = {"space": SPACE | {"model": ["ann"]}, "seed": study["seed"], "seconds": seconds}
    result = run_peer(peer, study, asked, script="search_peers.py")
    return {"seconds": result["seconds"], "loss": min(trial["loss"] for trial in result["trials"])}


def by_caretune(study, seconds):
    result = run_caretune(study, "--time-limit", seconds)
    return {"seconds": result["seconds"], "loss": min(result["losses"])}


def main():
    args = arguments(__doc__, tables=TABLES, seeds=[0, 1, 2], seconds=80.0)
    measured = {}
    for table in args.tables:
        for seed in args.seeds:
            study = paper_study(
                args.tasks / f"{table}.csv", {"ann": SPACE}, "halving", search="bayes", sample=SAMPLE, seed=seed
            )
            tools = {"caretune": partial(by_caretune, study, args.seconds / 5)}
            tools |= {peer: partial(by_a_peer, peer, study, args.seconds) for peer in PEERS}
            runs = [remembered(args, f"searching-{table}-{seed}-{name}", measure) for name, measure in tools.items()]
            measured.setdefault(table, []).append([(run["loss"], run["seconds"]) for run in runs])
    measured["All"] = [runs for table in args.tables for runs in measured[table]]
    rows = []
    for table, runs in measured.items():
        losses = np.array(runs)[:, :, 0]
        cells = [f"{loss:.4f} in {seconds:.0f} s" for loss, seconds in np.mean(runs, 0)]
        reached = [f"{count} of {len(runs)}" for count in (losses[:, :1] <= losses[:, 1:]).sum(0)]
        rows.append([table, *cells, *reached])
    print_table(["Table", "caretune", *PEERS, *(f"At least as good as {peer}" for peer in PEERS)], rows)


if __name__ == "__main__":
    main()
