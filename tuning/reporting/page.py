"""Builds report.html and its figures from a run folder's files alone."""

from __future__ import annotations

import functools
import json
import math
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import jinja2
import markupsafe
import pandas as pd

from ...datasets.errors import InputError
from ..folder import LEDGER, read_json, write_text
from ..ledger import Ledger
from ..progress import printable
from ..sheets import write_table
from . import charts
from .leaderboard import influences, trials_table, with_settings

LEADERBOARD_ROWS = 25
SCORE_NAMES = {"auc": "AUC", "average_precision": "Average precision", "log_loss": "Log loss", "brier": "Brier score",
               "accuracy": "Accuracy", "precision": "Precision", "recall": "Recall (sensitivity)",
               "specificity": "Specificity", "f1": "F1", "weighted_precision": "Weighted precision",
               "weighted_recall": "Weighted recall", "weighted_f1": "Weighted F1"}  # fmt: skip


def number(value: float | None, form: str = ".3f") -> str:
    return "–" if value is None or math.isnan(value) else format(value, form)


@functools.cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    templates.filters["n"] = number
    templates.globals["names"] = SCORE_NAMES
    return templates


class Saved:
    """A run folder, finished or not."""

    def __init__(self, folder: Path, summary: dict[str, Any] | None = None) -> None:
        self.folder = folder
        self.study = read_json(folder / "run.json")["identity"]
        if not (folder / "details.json").exists():
            raise InputError(f"{folder} has nothing to report yet: its search has not begun.")
        self.details = read_json(folder / "details.json")
        finished = (folder / "summary.json").exists() and "results" in self.details  # Or it is being resumed.
        self.summary = summary or (read_json(folder / "summary.json") if finished else None)
        if self.summary:
            self.trials = pd.read_csv(folder / "trials.csv", dtype={"layers": str})
        else:
            with closing(Ledger(folder / LEDGER, self.study["metric"])) as ledger:
                self.trials = trials_table(ledger.latest(0))


def _model_figures(results: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    curves = results["curves"]
    diagonal = [[0, 0], [1, 1]]

    def by_class(kind: str) -> dict[str, Any]:
        return {label if len(curves) > 1 else "model": each[kind] for label, each in curves.items()}

    only = next(iter(curves.values())) if len(curves) == 1 else None
    most = max(each["prevalence"] for each in curves.values())
    riskiest = max(value for points in by_class("calibration").values() for point in points for value in point)
    nobody = {"treat nobody": [[0, 0], [1, 0]]}
    rises = {row["column"]: row["rise"] for row in results["importance"][:20]}
    return {
        "roc": charts.lines("ROC curve", "1 − specificity", "Sensitivity", by_class("roc"), {"chance": diagonal}),
        "precision-recall": charts.lines(
            "Precision and recall", "Recall", "Precision", by_class("precision_recall"),
            {"prevalence": [[0, most], [1, most]]} if only else {}, y_range=(0, 1),
        ),
        "calibration": charts.lines(
            "Calibration", "Predicted risk", "Observed share", by_class("calibration"), {"ideal": diagonal},
            y_range=(0, riskiest), dots=True,
        ),
        "decision-curve": charts.lines(
            "Decision curve", "Risk threshold", "Net benefit", by_class("net_benefit"),
            nobody | ({"treat everyone": only["treat_all"]} if only else {}), y_range=(-0.1 * most, most),
        ),
        "importance": charts.bars("Rise in log loss when a column is shuffled", rises, ".4f"),
    }  # fmt: skip


def _figures(saved: Saved, mattered: Sequence[Mapping[str, Any]]) -> dict[str, dict[str, Any]]:
    figures = {"missingness": charts.gaps("Where the table is empty", **saved.details["picture"])}
    if mattered:
        shares = {f"{row['family']} {row['key']} (best: {row['best']})": row["share"] for row in mattered[:16]}
        figures["hyperparameters"] = charts.bars("Share of a family's ranking that each axis explains", shares, ".0%")
    if saved.summary:
        figures |= _model_figures(saved.details["results"])
        for family, curve in saved.details["results"]["learning"].items():
            for column, measure in ((0, "Loss"), (2, "Accuracy")):
                series = {
                    rows: [[epoch, point[column + i]] for epoch, point in enumerate(curve, 1)]
                    for i, rows in enumerate(("training", "validation"))
                }
                name = f"learning-{family}-{measure.lower()}"
                figures[name] = charts.lines(f"{measure} of the best {family}", "Epoch", measure, series)
    return figures


def write_report(folder: Path, out: Path, summary: dict[str, Any] | None = None) -> Path:
    """`summary` is that of a run that has yet to write its own."""
    saved = Saved(folder, json.loads(json.dumps(summary)))
    mattered, template = influences(saved.trials), _templates().get_template("figure.svg.jinja")
    figures = {name: markupsafe.Markup(template.render(figure)) for name, figure in _figures(saved, mattered).items()}
    (out / "figures").mkdir(parents=True, exist_ok=True)
    for name, figure in figures.items():
        write_text(out / "figures" / f"{name}.svg", figure)
    page = (
        _templates()
        .get_template("report.html.jinja")
        .render(
            study=saved.study,
            data=saved.details,
            summary=saved.summary,
            results=saved.details.get("results"),
            figures=figures,
            trials=len(saved.trials),
            leaderboard=with_settings(saved.trials, saved.trials.head(LEADERBOARD_ROWS)),
            best={row["model"]: row for row in with_settings(saved.trials, saved.trials.drop_duplicates("model"))},
        )
    )
    write_text(out / "report.html", page)
    return out / "report.html"


def compare(folders: Sequence[Path], out: Path) -> tuple[Path, list[list[dict[str, Any]]]]:
    """Merge runs. Those with the same data and folds form a group, ranked by selection score within it."""
    runs = [Saved(folder) for folder in folders]
    names = [folder.name if [f.name for f in folders].count(folder.name) == 1 else str(folder) for folder in folders]
    groups: dict[str, list[tuple[str, Saved]]] = {}
    for name, run in zip(names, runs):
        groups.setdefault(run.details["splits"], []).append((name, run))
    ranked, tables = [], []
    for group in groups.values():
        metrics = {run.study["metric"] for _, run in group}
        metric = metrics.pop() if len(metrics) == 1 else "log_loss"
        merged = pd.concat([run.trials.assign(run=name) for name, run in group], ignore_index=True)
        merged = merged.sort_values(f"cv_{metric}", ascending=metric == "log_loss", kind="stable")
        merged = merged.sort_values("status", key=lambda status: status != "complete", kind="stable")
        tables.append(merged[["run", *merged.columns.drop("run")]])
        bests = {row["run"]: row for row in merged.drop_duplicates("run").to_dict("records")}
        order = [*bests, *(name for name, _ in group if name not in bests)]
        ranked.append([
            {"run": name, "metric": metric, "best": bests.get(name), "data": dict(group)[name].details["name"],
             "summary": dict(group)[name].summary}
            for name in order
        ])  # fmt: skip
    out.mkdir(parents=True, exist_ok=True)
    write_table(out / "trials.csv", [pd.concat(tables)])
    write_text(out / "report.html", _templates().get_template("comparison.html.jinja").render(groups=ranked))
    return out / "report.html", ranked
