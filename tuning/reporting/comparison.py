"""Merges several runs, and ranks those that can be compared."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from ..sheets import write_table
from ..storage import write_text
from .rendering import render
from .saved import Saved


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
    write_table(out / "trials.csv", [pd.concat(tables)])
    write_text(out / "report.html", render("comparison.html", groups=ranked))
    return out / "report.html", ranked
