"""Results as the terminal shows them, on standard output."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ...datasets.errors import printable
from ..folder import Run
from .leaderboard import with_settings
from .rendering import number

SHOWN = {"auc": "AUC", "log_loss": "Log loss", "accuracy": "Accuracy", "precision": "Precision", "recall": "Recall",
         "f1": "F1"}  # fmt: skip


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(*headings, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for column in table.columns:
        column.overflow = "fold"
    for row in rows:
        table.add_row(*(Text(printable(str(cell))) for cell in row))
    console = Console(file=sys.stdout, width=None if sys.stdout.isatty() else 200, markup=False, emoji=False)
    with console.capture() as captured:
        console.print(table)
    print(*(line.rstrip() for line in captured.get().splitlines()), "", sep="\n")


def held_out_scores(summary: dict[str, Any]) -> dict[str, dict[str, Any]]:
    return {
        "shipped model": summary["test"],
        **summary["families"],
        "always the majority": summary["majority_baseline"],
    }


def print_run(run: Run) -> None:
    summary, metric = run.summary, run.summary["metric"]
    print(f"\nThe best of {len(run.trials):,} configurations, by their selection score:")
    print_table(
        ["Model", f"cv_{metric}", "Status", "Settings"],
        [
            [row["model"], number(row[f"cv_{metric}"], ".4f"), row["status"], row["settings"]]
            for row in with_settings(run.trials, run.trials.head(5))
        ],
    )
    positive = f", with {summary['positive']!r} as the positive class" if summary["positive"] is not None else ""
    print(f"On {summary['test_rows']:,} held-out rows ({summary['validation']}){positive}:")
    models = held_out_scores(summary)
    print_table(
        ["Model", *SHOWN.values()], [[name, *(number(scores[key]) for key in SHOWN)] for name, scores in models.items()]
    )
    print(summary["verdict"])
    for warning in summary["warnings"]:
        print(printable(f"Warning: {warning}"))
    print(f"Report: {run.path / 'report.html'}")


def print_comparison(report: Path, groups: Sequence[Sequence[dict[str, Any]]]) -> None:
    for group in groups:
        score = f"cv_{group[0]['metric']}"
        rows = [[run["run"], run["data"], number((run["best"] or {}).get(score), ".4f")] for run in group]
        print_table(["Run", "Data", f"Best {score}"], rows)
    if len(groups) > 1:
        print("Runs in different tables differ in their data or folds, and are not ranked against each other.")
    print(f"Report: {report}")
