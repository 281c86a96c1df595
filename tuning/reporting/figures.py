"""Which figures a report has, and what each shows."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from markupsafe import Markup

from ...models.tasks.base import Task
from ...models.tasks.results import LineChart
from ...models.trials import CurvePoint
from .charts import bar_chart, gap_chart, line_chart
from .leaderboard import influences
from .run_files import RunFiles

MOST_AXES_SHOWN = 16
MOST_COLUMNS_SHOWN = 20


@dataclass
class Figures:
    missingness: Markup
    hyperparameters: Markup | None = None
    importance: Markup | None = None
    progress: Markup | None = None
    held_out: dict[str, Markup] = field(default_factory=dict)
    """The task's own, by file name."""
    learning: dict[str, Markup] = field(default_factory=dict)

    def by_file_name(self) -> dict[str, Markup]:
        single = {
            "missingness": self.missingness,
            "hyperparameters": self.hyperparameters,
            "importance": self.importance,
            "progress": self.progress,
        }
        return {name: figure for name, figure in single.items() if figure} | self.held_out | self.learning


def _learning_charts(family: str, curve: list[list[float]], task: Task) -> dict[str, Markup]:
    points = [CurvePoint(*point) for point in curve]
    by_measure = {
        "loss": [(point.training_loss, point.validation_loss) for point in points],
        task.curve_score: [(point.training_score, point.validation_score) for point in points],
    }
    charts = {}
    for measure, values in by_measure.items():
        training, validation = zip(*values)
        series = {"training": list(enumerate(training, 1)), "validation": list(enumerate(validation, 1))}
        label = measure.capitalize()
        charts[f"learning-{family}-{measure}"] = line_chart(
            LineChart(f"{label} of the best {family}", "Epoch", label, series)
        )
    return charts


def _progress_chart(progress: list[tuple[float, float]], metric: str) -> Markup:
    """Each score holds until the next one is found, so the line is a staircase."""
    steps = [progress[0]]
    for seconds, score in progress[1:]:
        steps += [(seconds, steps[-1][1]), (seconds, score)]
    return line_chart(LineChart("The best selection score so far", "Seconds of searching", metric, {"best": steps}))


def figures_of(run: RunFiles, diagnostics: Any) -> Figures:
    """`diagnostics` are the task's, if the run has been scored."""
    task = run.task
    figures = Figures(gap_chart("Where the table is empty", run.details.picture))
    if axes := influences(run.trials)[:MOST_AXES_SHOWN]:
        shares = [(f"{axis.family} {axis.key} (best: {axis.best})", axis.share) for axis in axes]
        figures.hyperparameters = bar_chart("Share of a family's ranking that each axis explains", shares, ".0%")
    results = run.details.results
    if run.summary is None or results is None:
        return figures
    figures.held_out = {name: line_chart(chart) for name, chart in task.charts(diagnostics).items()}
    error = task.metrics[task.error_metric].title
    rises = [(each.column, each.rise) for each in results.importance[:MOST_COLUMNS_SHOWN]]
    figures.importance = bar_chart(f"{error}: its rise when a column is shuffled", rises, ".3g")
    if results.progress:
        figures.progress = _progress_chart(results.progress, run.metric.title)
    for family, curve in results.learning.items():
        figures.learning |= _learning_charts(family, curve, task)
    return figures
