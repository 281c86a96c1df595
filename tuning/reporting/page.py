"""Writes report.html and its figures."""

from __future__ import annotations

from pathlib import Path

from pydantic import TypeAdapter

from ..storage.trials_table import score_column
from ..storage.writing import write_text
from .figures import figures_of
from .leaderboard import entries
from .rendering import render
from .run_files import RunFiles

REPORT = "report.html"
LEADERBOARD_ROWS = 25


def write_report(run: RunFiles, out: Path) -> Path:
    task = run.task
    results = run.details.results if run.summary else None
    diagnostics = TypeAdapter(task.diagnostics_type).validate_python(results.diagnostics) if results else None
    figures = figures_of(run, diagnostics)
    (out / "figures").mkdir(parents=True, exist_ok=True)
    for name, figure in figures.by_file_name().items():
        write_text(out / "figures" / f"{name}.svg", figure)
    scores = [name for name in (*task.selection_metrics, run.metric.name) if score_column(name) in run.trials]
    best_of_each_family = entries(run.trials, run.trials.drop_duplicates("model"), scores)
    page = render(
        REPORT,
        task=task,
        study=run.study,
        ranked_by=run.metric,
        data=run.details,
        summary=run.summary,
        results=results,
        diagnostics=diagnostics,
        figures=figures,
        trials=len(run.trials),
        leaderboard=entries(run.trials, run.trials.head(LEADERBOARD_ROWS), scores),
        best={entry.family: entry for entry in best_of_each_family},
    )
    write_text(out / REPORT, page)
    return out / REPORT
