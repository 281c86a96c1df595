"""Held-out accuracy with default settings, beside the peers, on every CSV in a folder of tasks.

A task's outcome is in `target`. AutoGluon needs an environment of its own: give its Python as --autogluon.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from harness import arguments, print_table, remembered, run_caretune, timed
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import train_test_split

NETWORKS = ("ann", "cnn", "rnn")


def caretune(folder):
    files = {"data": str(folder / "train.csv"), "test": str(folder / "test.csv")}
    result = run_caretune(files | {"target": "target", "not_leaks": "all"})  # The tasks have had their leaks removed.
    summary = result["summary"]
    return {"seconds": result["seconds"], "gb": result["gb"], **summary["test"], "families": summary["families"]}


def peer(name, python, folder):
    seconds = timed(python, Path(__file__).with_name("accuracy_peers.py"), name, folder)["seconds"]
    y, p = pd.read_csv(folder / "test.csv").target, np.array(json.loads((folder / "probabilities.json").read_text()))
    auc = roc_auc_score(y, p[:, 1] if p.shape[1] == 2 else p, multi_class="ovr")
    return {"seconds": seconds, "auc": auc, "log_loss": log_loss(y, p)}


def main():
    args = arguments(__doc__, seeds=[0, 1, 2], tools=["caretune", "extra_trees", "logistic", "boosting"], autogluon="")
    tools, results = args.tools + ["autogluon"] * bool(args.autogluon), []
    for task in sorted(args.tasks.glob("*.csv")):
        table = pd.read_csv(task, low_memory=False)
        for seed in args.seeds:
            with tempfile.TemporaryDirectory() as scratch:
                folder = Path(scratch)
                parts = train_test_split(table, test_size=0.3, stratify=table.target, random_state=seed)
                for name, part in zip(("train", "test"), parts):
                    part.to_csv(folder / f"{name}.csv", index=False)
                for tool in tools:
                    python = args.autogluon if tool == "autogluon" else sys.executable

                    def measure(tool=tool, python=python, folder=folder):
                        return caretune(folder) if tool == "caretune" else peer(tool, python, folder)

                    scores = remembered(args, f"accuracy-{task.stem}-{seed}-{tool}", measure)
                    results.append({"task": task.stem, "tool": tool, **scores})
                    for family in NETWORKS if tool == "caretune" else ():
                        results.append({"task": task.stem, "tool": f"its {family}", **scores["families"][family]})
    table = pd.DataFrame(results)
    order = list(table.tool.unique())
    aucs, by_tool = table.pivot_table("auc", "task", "tool")[order], table.groupby("tool")
    rows = [[task, *(f"{auc:.3f}" for auc in row)] for task, row in aucs.iterrows()]
    for name, values, form in (
        ("Mean AUC", by_tool.auc.mean(), ".3f"),
        ("Mean log loss", by_tool.log_loss.mean(), ".3f"),
        ("Mean seconds", by_tool.seconds.mean(), ".0f"),
        ("Longest run", by_tool.seconds.max(), ".0f"),
    ):
        rows.append([name, *("" if np.isnan(value) else format(value, form) for value in values[order])])
    print_table(["Test AUC", *order], rows)


if __name__ == "__main__":
    main()
