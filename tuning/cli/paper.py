"""`caretune paper`: the paper's recipe on its tables, with and without the columns that leak."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from ...datasets.cohort.status import ColumnStatus
from ...datasets.errors import InputError
from ...datasets.examples.paper import TABLES, fetch
from ...datasets.wording import suggestion
from ..reporting.rendering import number
from ..reporting.run_files import RunFiles
from ..runner import tune
from ..storage.folder import PREDICTIONS
from .terminal import held_out_scores, print_table

SHIPPED_MODEL = None  # It stands in place of a family, where the paper does not say which model scored.
# By table and family, as far as the paper gives them, and in the order of SCORES.
# Its precision, recall and F1 seem to be the weighted ones.
PUBLISHED: dict[str, dict[str | None, tuple[float, ...]]] = {
    "wuhan": {
        "rnn": (0.98, 0.98, 0.98, 0.98),
        "ann": (0.96, 0.97, 0.97, 0.97),
        "cnn": (0.95, 0.95, 0.95, 0.95),
        "extra_trees": (0.94, 0.98, 0.95, 0.97),
    },
    "einstein": {SHIPPED_MODEL: (0.9155, 0.9135)},
    "cervical": {"ann": (0.95,)},
}
COUNTS = {
    "wuhan": "The paper goes from 17 to 6: the 50% cut, less the identifier and `recov`.",
    "einstein": "The paper goes from 111 to 21, which takes an 80% cut; its stated 50% leaves 4.",
    "cervical": "The paper's 32 to 17 does not follow from its rule, nor from any threshold: 14 columns tie.",
}
SETTINGS: dict[str, dict[str, Any]] = {"einstein": {"missing_care": {"max_column_missing": 0.8, "max_row_missing": 1}}}
SCORES = ("accuracy", "weighted_precision", "weighted_recall", "weighted_f1", "f1", "auc")


def _accuracy_at_one_half(folder: Path) -> float:
    held_out = pd.read_csv(folder / PREDICTIONS, dtype=str)
    likeliest = held_out.filter(like="probability_").astype(float).idxmax(axis=1)
    return float((likeliest == "probability_" + held_out["outcome"]).mean())


def _print(title: str, folder: Path, published: dict[str | None, tuple[float, ...]]) -> None:
    run = RunFiles.read(folder)
    summary = run.summary
    assert summary is not None
    columns = run.details.columns
    # The paper does not remove constant columns, so its counts include them.
    features = sum(column.status in (ColumnStatus.KEPT, ColumnStatus.CONSTANT) for column in columns)
    constant = features - len(summary.features)
    print(
        f"\n{title}: {len(columns)} columns to {features} features"
        + (f", {constant} of them constant" if constant else "")
    )
    rows = []
    for position, (model, scores) in enumerate(held_out_scores(summary, run.task)):
        theirs = published.get(model if position else SHIPPED_MODEL, ())
        beside = {name: f" (paper: {value})" for name, value in zip(SCORES, theirs)}
        rows.append([model, *(number(scores[name]) + beside.get(name, "") for name in SCORES)])
    print_table(["Model", *(run.task.metrics[name].title for name in SCORES)], rows)
    accuracy = number(_accuracy_at_one_half(folder))
    print(f"Each threshold is the one best for F1. At 0.5, the shipped model's accuracy is {accuracy}.")
    if not summary.complete:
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
        settings = {"target": table.target, "preset": "paper", "not_leaks": "all", **SETTINGS.get(name, {})}
        run = tune(path, drop=table.drop, out=out / name, time_limit=time_limit, **settings)
        _print(f"{name}, as published", run.path, PUBLISHED[name])
        print(COUNTS[name])
        run = tune(path, drop=table.drop + table.leaks, out=out / f"{name}-no-leaks", time_limit=time_limit, **settings)
        _print(f"{name}, without {', '.join(table.leaks)}", run.path, {})
    print(f"The reports are under {out}.")
