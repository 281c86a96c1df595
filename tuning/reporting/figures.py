"""Which figures a report has, and what each shows."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from . import charts
from .leaderboard import influences
from .saved import Saved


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


def figures_of(saved: Saved) -> dict[str, dict[str, Any]]:
    figures = {"missingness": charts.gaps("Where the table is empty", **saved.details["picture"])}
    if mattered := influences(saved.trials):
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
