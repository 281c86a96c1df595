"""Writes report.html and its figures, for a run or for a validation."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from ...models.tasks.base import Task
from ..storage.records import Development, HeldOutDetails, ValidationDetails, ValidationSummary
from ..storage.trials_table import score_column
from ..storage.writing import write_text
from .charts import Chart, Studio
from .figures import clinical_charts, search_charts
from .leaderboard import entries
from .rendering import render
from .run_files import RunFiles

REPORT = "report.html"
FIGURES = "figures"
LEADERBOARD_ROWS = 25


def _with_figures(
    task: Task,
    results: HeldOutDetails | None,
    charts: Mapping[str, Chart],
    of_the_search: Mapping[str, Chart],
    studio: Studio,
    out: Path,
) -> dict[str, Any]:
    """What both kinds of page take. The task's own charts are drawn beside these `charts`."""
    diagnostics = TypeAdapter(task.diagnostics_type).validate_python(results.diagnostics) if results else None
    of_the_task = task.charts(diagnostics) if results else {}
    for_a_paper = {**of_the_task, **charts}
    figures = studio.draw(for_a_paper | dict(of_the_search), out / FIGURES, as_pdf=for_a_paper)
    return {
        "task": task,
        "results": results,
        "diagnostics": diagnostics,
        "figures": figures,
        "performance_figures": [figures[name] for name in of_the_task],
    }


def write_report(run: RunFiles, out: Path, studio: Studio | None = None) -> Path:
    if studio is None:
        with Studio() as own:
            return write_report(run, out, own)
    task = run.task
    scores = [name for name in (*task.selection_metrics, run.metric.name) if score_column(name) in run.trials]
    best_of_each_family = entries(run.trials, run.trials.drop_duplicates("model"), scores)
    page = render(
        REPORT,
        study=run.study,
        ranked_by=run.metric,
        data=run.details,
        summary=run.summary,
        trials=len(run.trials),
        leaderboard=entries(run.trials, run.trials.head(LEADERBOARD_ROWS), scores),
        best={entry.family: entry for entry in best_of_each_family},
        **_with_figures(task, run.results, clinical_charts(run), search_charts(run), studio, out),
    )
    write_text(out / REPORT, page)
    return out / REPORT


def write_validation_report(
    task: Task,
    summary: ValidationSummary,
    details: ValidationDetails,
    development: Development,
    out: Path,
    studio: Studio,
) -> None:
    shared = _with_figures(task, details.results, {}, {}, studio, out)
    page = render(
        "validation.html", study=development.study, data=details, summary=summary, development=development, **shared
    )
    write_text(out / REPORT, page)
