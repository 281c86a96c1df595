"""Held-out accuracy with default settings, on times to an event and on continuous outcomes.

The tables are in the folders `survival` and `continuous`, beside the folder of tasks.
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from harness import arguments, print_table, remembered, run_caretune
from sklearn.model_selection import train_test_split

HORIZONS = {"gbsg": 1096, "lung": 365, "metabric": 120, "rotterdam": 1826, "support2": 365, "wilms": 1096}
FOLLOWED = {"target": "event", "duration": "duration"}
FIVE_YEARS = 1826


def on_a_split(path, seed, settings):
    table = pd.read_csv(path, low_memory=False)
    with tempfile.TemporaryDirectory() as scratch:
        files = {key: str(Path(scratch, f"{key}.csv")) for key in ("data", "test")}
        parts = train_test_split(table, test_size=0.3, stratify=table.get("event"), random_state=seed)
        for file, part in zip(files.values(), parts):
            part.to_csv(file, index=False)
        return run_caretune(files | settings)


def accuracy(args, studies, headline, other):
    rows = {}
    for path, settings in studies.items():
        runs = [
            remembered(args, f"outcomes-{path.stem}-{seed}", lambda p=path, s=seed: on_a_split(p, s, studies[p]))
            for seed in args.seeds
        ]
        summaries = [run["summary"] for run in runs]
        scores = [[each["test"][headline], each["reference"][headline], each["test"][other]] for each in summaries]
        rows[f"{path.stem} {settings.get('horizon', '')}"] = [*np.mean(scores, 0), max(run["seconds"] for run in runs)]
    rows["Mean"] = np.mean(list(rows.values()), 0)
    cells = [[name, *(f"{score:.3f}" for score in row[:3]), f"{row[3]:.0f} s"] for name, row in rows.items()]
    print_table(["Table", headline, "Its reference", other, "Longest run"], cells)


def mean_risks(args, folder):
    five_years = FOLLOWED | {"horizon": FIVE_YEARS}
    studies = {
        "rotterdam, tested on gbsg": {"data": str(folder / "rotterdam.csv"), "test": str(folder / "gbsg.csv")},
        "melanoma, nested": {"data": str(folder / "melanoma.csv")},
    }
    rows = []
    for name, files in studies.items():
        summary = remembered(args, f"outcomes-{name}", lambda files=files: run_caretune(files | five_years))["summary"]
        scores = (summary["test"][key] for key in ("observed_risk", "mean_risk", "observed_expected", "auc"))
        rows.append([name, *(f"{score:.3f}" for score in scores)])
    print_table(["At five years", "Observed risk", "Mean predicted", "Observed over expected", "AUC"], rows)


def main():
    args = arguments(__doc__, seeds=[0, 1, 2])
    survival = args.tasks.resolve().with_name("survival")
    followed = {survival / f"{name}.csv": FOLLOWED | {"horizon": horizon} for name, horizon in HORIZONS.items()}
    accuracy(args, followed, "scaled_brier", "auc")
    measured = sorted(survival.with_name("continuous").glob("*.csv"))
    accuracy(args, {path: {"target": "target"} for path in measured}, "r2", "coverage")
    mean_risks(args, survival)


if __name__ == "__main__":
    main()
