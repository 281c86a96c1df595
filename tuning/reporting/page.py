"""Writes report.html and its figures."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from ..storage import write_text
from .figures import figures_of
from .leaderboard import with_settings
from .rendering import render
from .saved import Saved

LEADERBOARD_ROWS = 25


def write_report(folder: Path, out: Path, summary: dict[str, Any] | None = None) -> Path:
    """`summary` is that of a run that has yet to write its own."""
    saved = Saved(folder, json.loads(json.dumps(summary)))
    figures = {name: render("figure.svg", **figure) for name, figure in figures_of(saved).items()}
    (out / "figures").mkdir(parents=True, exist_ok=True)
    for name, figure in figures.items():
        write_text(out / "figures" / f"{name}.svg", figure)
    page = render(
        "report.html",
        study=saved.study,
        data=saved.details,
        summary=saved.summary,
        results=saved.details.get("results"),
        figures=figures,
        trials=len(saved.trials),
        leaderboard=with_settings(saved.trials, saved.trials.head(LEADERBOARD_ROWS)),
        best={row["model"]: row for row in with_settings(saved.trials, saved.trials.drop_duplicates("model"))},
    )
    write_text(out / "report.html", page)
    return out / "report.html"
