"""Merges several runs, and ranks those that can be compared."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from ...models.packs import grouped
from ...models.tasks.base import Metric
from ..storage.sheets import write_table
from ..storage.trials_table import TRIALS, score_column
from ..storage.writing import write_text
from .page import REPORT
from .rendering import render
from .run_files import RunFiles


@dataclass(frozen=True)
class RankedRun:
    name: str
    files: RunFiles
    best_id: str | None = None
    """That of its best configuration, if it has a result yet."""
    best_score: float | None = None


@dataclass(frozen=True)
class Group:
    """Runs with the same data and folds, the best first."""

    metric: Metric
    runs: list[RankedRun]
    trials: pd.DataFrame


def _ranked(runs: dict[str, RunFiles]) -> Group:
    """If the runs were ranked by different metrics, the task's loss ranks them here."""
    first = next(iter(runs.values()))
    metrics = {(run.study["metric"], run.metric) for run in runs.values()}
    metric = first.metric if len(metrics) == 1 else first.task.metrics[first.task.selection_metrics[0]]
    column = score_column(metric.name)
    trials = pd.concat([run.trials.assign(run=name) for name, run in runs.items()], ignore_index=True)
    trials = trials.sort_values(column, ascending=metric.lower_is_better, kind="stable")
    trials = trials.sort_values("status", key=lambda status: status != "complete", kind="stable")
    best_rows = trials.drop_duplicates("run").to_dict("records")
    ranked = [RankedRun(row["run"], runs[row["run"]], row["id"], row[column]) for row in best_rows]
    ranked += [RankedRun(name, run) for name, run in runs.items() if run.trials.empty]
    return Group(metric, ranked, trials[["run", *trials.columns.drop("run")]])


def _what_is_compared(run: RunFiles) -> tuple[str, str]:
    """The losses of a time to an event depend on its intervals, which the task holds."""
    return run.details.splits, json.dumps(run.task.saved())


def compare(folders: Sequence[Path], out: Path) -> list[Group]:
    """Write the comparison and the merged trials into `out`."""
    names = [folder.name for folder in folders]
    runs = {folder.name if names.count(folder.name) == 1 else str(folder): RunFiles.read(folder) for folder in folders}
    groups = [_ranked(dict(group)) for group in grouped(runs.items(), lambda item: _what_is_compared(item[1]))]
    write_table(out / TRIALS, [pd.concat([group.trials for group in groups])])
    write_text(out / REPORT, render("comparison.html", groups=groups))
    return groups
