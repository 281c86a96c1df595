"""What a report is built from: a run folder's files alone."""

from __future__ import annotations

from contextlib import closing
from pathlib import Path
from typing import Any

from ...datasets.errors import InputError
from ..folder import LEDGER, read_trials
from ..ledger import Ledger
from ..storage import read_json
from .leaderboard import trials_table


class Saved:
    """A run folder, finished or not."""

    def __init__(self, folder: Path, summary: dict[str, Any] | None = None) -> None:
        self.study = read_json(folder / "run.json")["identity"]
        if not (folder / "details.json").exists():
            raise InputError(f"{folder} has nothing to report yet: its search has not begun.")
        self.details = read_json(folder / "details.json")
        finished = (folder / "summary.json").exists() and "results" in self.details  # Or it is being resumed.
        self.summary = summary or (read_json(folder / "summary.json") if finished else None)
        if self.summary:
            self.trials = read_trials(folder)
        else:
            with closing(Ledger(folder / LEDGER, self.study["metric"])) as ledger:
                self.trials = trials_table(ledger.latest(0))
