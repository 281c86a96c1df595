"""`caretune paper`: the paper's recipe on its tables, with and without the columns that leak."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from ..datasets.errors import InputError, suggestion
from ..datasets.paper import TABLES, fetch
from .folder import Run
from .reporting.rendering import SCORE_NAMES, number
from .reporting.terminal import held_out_scores, print_table
from .runner import tune
from .storage import read_json

# As far as the paper gives them, in the order of SCORES. Its precision, recall and F1 seem to be the weighted ones.
PUBLISHED: dict[str, dict[str, tuple[float, ...]]] = {
    "wuhan": {
        "rnn": (0.98, 0.98, 0.98, 0.98),
        "ann": (0.96, 0.97, 0.97, 0.97),
        "cnn": (0.95, 0.95, 0.95, 0.95),
        "extra_trees": (0.94, 0.98, 0.95, 0.97),
    },
    "einstein": {"shipped model": (0.9155, 0.9135)},
    "cervical": {"ann": (0.95,)},
}
COUNTS = {
    "wuhan": "The paper goes from 17 to 6: the 50% cut, less the identifier and `recov`.",
    "einstein": "The paper goes from 111 to 21, which takes an 80% cut; its stated 50% leaves 4.",
    "cervical": "The paper's 32 to 17 does not follow from its rule, nor from any threshold: 14 columns tie.",
}
SETTINGS: dict[str, dict[str, Any]] = {"einstein": {"missing_care": {"max_column_missing": 0.8, "max_row_missing": 1}}}
SCORES = ("accuracy", "weighted_precision", "weighted_recall", "weighted_f1", "f1", "auc")


def _print(name: str, run: Run, published: dict[str, tuple[float, ...]]) -> None:
    columns = read_json(run.path / "details.json")["columns"]
    kept = [column for column in columns if column["fate"] in ("kept", "left out: constant")]
    constant = len(kept) - len(run.summary["features"])
    print(
        f"\n{name}: {len(columns)} columns to {len(kept)} features"
        + (f", {constant} of them constant" if constant else "")
    )
    rows = []
    for model, scores in held_out_scores(run.summary).items():
        theirs = {key: f" (paper: {value})" for key, value in zip(SCORES, published.get(model, ()))}
        rows.append([model, *(number(scores[key]) + theirs.get(key, "") for key in SCORES)])
    print_table(["Model", *(SCORE_NAMES[key] for key in SCORES)], rows)
    held = pd.read_csv(run.path / "predictions.csv", dtype=str)
    right = held.filter(like="probability_").astype(float).idxmax(axis=1) == "probability_" + held["outcome"]
    print(f"Each threshold is the one best for F1. At 0.5, the shipped model's accuracy is {number(right.mean())}.")
    if not run.summary["complete"]:
        print("The time limit ended this search early. The same command goes on with it.")


def reproduce(names: Sequence[str], data_dir: Path, out: Path, time_limit: float | None) -> None:
    """With no names, every table that is at hand."""
    paths = {}
    for name in names or TABLES:
        if name not in TABLES:
            raise InputError(f"The paper has no table {name!r}. {suggestion(name, TABLES)}")
        try:
            paths[name] = fetch(TABLES[name], data_dir)
        except InputError as error:
            if names:
                raise
            print(f"Skipping {name}. {error}", file=sys.stderr)
    if not paths:
        raise InputError(f"None of the paper's tables is in {data_dir}. Name their folder with --data-dir.")
    for name, path in paths.items():
        table = TABLES[name]
        settings = {"target": table.target, "preset": "paper", **SETTINGS.get(name, {})}
        run = tune(path, drop=table.drop, out=out / name, time_limit=time_limit, **settings)
        _print(f"{name}, as published", run, PUBLISHED[name])
        print(COUNTS[name])
        run = tune(path, drop=table.drop + table.leaks, out=out / f"{name}-no-leaks", time_limit=time_limit, **settings)
        _print(f"{name}, without {', '.join(table.leaks)}", run, {})
    print(f"The reports are under {out}.")
