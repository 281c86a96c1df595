"""Results as the terminal shows them, on standard output."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ...datasets.wording import counted, printable
from ...models.tasks.base import Task
from ...models.trials import Scores
from ..reporting.comparison import Group
from ..reporting.leaderboard import entries
from ..reporting.page import REPORT
from ..reporting.rendering import number
from ..reporting.run_files import RunFiles
from ..storage.model_folder import MODEL_FOLDER
from ..storage.records import SUMMARY, Scored, Summary, ValidationSummary
from ..storage.trials_table import score_column
from ..storage.writing import read_json

LEADERS_SHOWN = 5
WIDTH_OF_A_FILE = 200  # Output that goes to a file or a pipe is not folded to a terminal's width.


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(*headings, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for column in table.columns:
        column.overflow = "fold"
    for row in rows:
        table.add_row(*(Text(printable(str(cell))) for cell in row))
    console = Console(
        file=sys.stdout, width=None if sys.stdout.isatty() else WIDTH_OF_A_FILE, markup=False, emoji=False
    )
    with console.capture() as captured:
        console.print(table)
    for line in captured.get().splitlines():
        print(line.rstrip())
    print()


def held_out_scores(summary: Summary, task: Task) -> list[tuple[str, Scores]]:
    """The title and the scores of the shipped model, then of each family's best, and lastly of the baseline."""
    families = [(name, best.scores) for name, best in summary.families.items()]
    return [("shipped model", summary.test), *families, (task.baseline_title, summary.baseline)]


def print_run(folder: Path) -> None:
    run = RunFiles.read(folder)
    summary = run.summary
    assert summary is not None
    print(f"\nThe best of {counted(len(run.trials), 'configuration')}, by selection score:")
    form = run.metric.form.replace(".3f", ".4f")
    leaders = entries(run.trials, run.trials.head(LEADERS_SHOWN), [summary.metric])
    print_table(
        ["Model", score_column(summary.metric), "Status", "Settings"],
        [[each.family, number(each.scores[summary.metric], form), each.status, each.settings] for each in leaders],
    )
    print(f"On {summary.test_rows:,} held-out rows ({summary.validation}){run.task.scoring_remark}:")
    _print_scores(run.task, held_out_scores(summary, run.task))
    _print_verdict(summary, folder)


def _print_scores(task: Task, scored: Iterable[tuple[str, Scores]]) -> None:
    metrics = task.terminal_metrics
    print_table(
        ["Model", *metrics.values()],
        [[title, *(number(scores[name], task.metrics[name].form) for name in metrics)] for title, scores in scored],
    )


def _print_verdict(summary: Scored, folder: Path) -> None:
    print(printable(summary.verdict))
    for warning in summary.warnings:
        print(printable(f"Warning: {warning}"))
    print(f"Report: {folder / REPORT}")


def print_validation(folder: Path, task: Task) -> None:
    summary = ValidationSummary.model_validate(read_json(folder / SUMMARY))
    for note in summary.notes:
        print(printable(note), file=sys.stderr)
    print(f"\nOn {summary.test_rows:,} new rows{task.scoring_remark}:")
    _print_scores(task, [("saved model", summary.test), (task.baseline_title, summary.baseline)])
    _print_verdict(summary, folder)
    if summary.recalibration:
        print(f"\n{summary.recalibration.verdict}\nUpdated model: {folder / MODEL_FOLDER}")


def print_comparison(groups: Sequence[Group], out: Path) -> None:
    for group in groups:
        rows = [[run.name, run.files.details.name, number(run.best_score, ".4f")] for run in group.runs]
        print_table(["Run", "Data", f"Best {score_column(group.metric.name)}"], rows)
    if len(groups) > 1:
        print(
            "Runs in different tables differ in their data, folds or horizons, and are not ranked against each other."
        )
    print(f"Report: {out / REPORT}")
