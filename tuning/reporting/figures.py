"""Which figures a report has, and what each shows. Each goes by the name of its file."""

from __future__ import annotations

from collections.abc import Sequence

from ...models.tasks.base import Task
from ...models.tasks.results import LineChart
from ...models.trials import CurvePoint
from ..storage.records import Dependence, Importance
from .charts import BarChart, Chart, GapChart
from .leaderboard import influences
from .run_files import RunFiles

MOST_AXES_SHOWN = 16
MOST_COLUMNS_SHOWN = 20


def _learning_charts(family: str, curve: list[list[float]], task: Task) -> dict[str, Chart]:
    points = [CurvePoint(*point) for point in curve]
    by_measure = {
        "loss": [(point.training_loss, point.validation_loss) for point in points],
        task.curve_score: [(point.training_score, point.validation_score) for point in points],
    }
    charts: dict[str, Chart] = {}
    for measure, values in by_measure.items():
        training, validation = zip(*values)
        series = {"training": list(enumerate(training, 1)), "validation": list(enumerate(validation, 1))}
        label = measure.capitalize()
        charts[f"learning-{family}-{measure}"] = LineChart(f"{label} of the best {family}", "Epoch", label, series)
    return charts


def _progress_chart(progress: list[tuple[float, float]], metric: str) -> LineChart:
    """Each score holds until the next one is found, so the line is a staircase."""
    steps = [progress[0]]
    for seconds, score in progress[1:]:
        steps += [(seconds, steps[-1][1]), (seconds, score)]
    return LineChart("The best selection score so far", "Seconds of searching", metric, {"best": steps})


def _importance_chart(importance: Sequence[Importance], error: str) -> BarChart:
    shown = importance[:MOST_COLUMNS_SHOWN]
    values = [(each.rise, *(each.interval or ())) for each in shown]
    return BarChart(
        "What the model relies on", f"{error}: its rise when shuffled", [each.column for each in shown], values
    )


def _dependence_chart(dependence: Dependence, y_range: tuple[float, float]) -> LineChart:
    """The levels of a category stand side by side, and no line joins them."""
    places = dependence.values or list(range(len(dependence.levels)))
    series = {title: list(zip(places, means)) for title, means in dependence.means.items()}
    y_label = next(iter(series)) if len(series) == 1 else "Risk"
    guides = {}
    if dependence.if_empty is not None:
        guides["if it is empty"] = [(place, dependence.if_empty) for place in (min(places) - 1, max(places) + 1)]
    x_label = "" if dependence.levels else dependence.column
    return LineChart(
        dependence.column,
        x_label,
        y_label,
        series,
        guides,
        y_range=y_range,
        levels=dependence.levels,
        dots=True,
        from_zero=False,
    )


def _dependence_charts(dependences: Sequence[Dependence], task: Task) -> dict[str, Chart]:
    """They share one scale, so that a flat curve looks flat."""
    heights = [mean for each in dependences for means in each.means.values() for mean in means] or [0]
    heights += [each.if_empty for each in dependences if each.if_empty is not None]
    margin = 0.08 * (max(heights) - min(heights)) or 0.01
    y_range = (0 if task.predicts_risks else min(heights) - margin, max(heights) + margin)
    return {f"predictor-{rank}": _dependence_chart(each, y_range) for rank, each in enumerate(dependences, 1)}


def clinical_charts(run: RunFiles) -> dict[str, Chart]:
    """All but the task's own."""
    gaps = GapChart(
        "Where the table is empty",
        "Predictors, from the fullest to the emptiest; darker is emptier",
        "Bands of rows, fullest on top",
        run.details.picture.shares,
    )
    if run.results is None:
        return {"missingness": gaps}
    importance = _importance_chart(run.results.importance, run.task.metrics[run.task.error_metric].title)
    return {"missingness": gaps, "importance": importance, **_dependence_charts(run.results.dependences, run.task)}


def search_charts(run: RunFiles) -> dict[str, Chart]:
    charts: dict[str, Chart] = {}
    if axes := influences(run.trials)[:MOST_AXES_SHOWN]:
        names = [f"{axis.family} {axis.key} (best: {axis.best})" for axis in axes]
        shares = [[axis.share] for axis in axes]
        charts["hyperparameters"] = BarChart("Which settings matter", "Share of a family's ranking", names, shares)
    if run.results is None:
        return charts
    if run.results.progress:
        charts["progress"] = _progress_chart(run.results.progress, run.metric.title)
    for family, curve in run.results.learning.items():
        charts |= _learning_charts(family, curve, run.task)
    return charts
