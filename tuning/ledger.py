"""The search's results on disk, one transaction a pack. Resuming is training what has no result here."""

from __future__ import annotations

import json
import sqlite3
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import safetensors.numpy

from ..models.problem import CLASSICAL, Config, Outcome
from .schedule import ranking
from .training import Parcel

CUT_SHORT = -1  # The stage of results that a time limit ended. They can make a model, and count as not done.
_SCHEMA = """
CREATE TABLE IF NOT EXISTS results (split, stage, id, outcome, PRIMARY KEY (split, stage, id)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS leaders (split, id, outcome, arrays, PRIMARY KEY (split, id));
CREATE TABLE IF NOT EXISTS packs (split, stage, configurations, worker, started, seconds);
"""


def _dumps(outcome: Outcome) -> str:
    config = outcome.config
    fields = outcome.status, outcome.epochs_trained, outcome.best_epoch, outcome.scores, outcome.note
    return json.dumps([config.model, config.params, *fields], separators=(",", ":"))


def _loads(text: str) -> Outcome:
    model, params, *fields = json.loads(text)
    return Outcome(Config.of(model, params), *fields)


def _scores_only(outcome: Outcome) -> Outcome:
    return replace(outcome, curve=None, out_of_fold=None, weights=None)


class Ledger:
    """Scores for every configuration; weights and predictions for `leaders` of each family in each split."""

    def __init__(self, path: Path, metric: str, leaders: int = 1) -> None:
        self.rank, self.most = ranking(metric), leaders
        self.database = sqlite3.connect(path)
        self.database.executescript(_SCHEMA)
        self.stages: dict[tuple[int, int], dict[str, Outcome]] = defaultdict(dict)
        for split, stage, key, text in self.database.execute("SELECT * FROM results"):
            self.stages[split, stage][key] = _loads(text)
        self.leading: dict[tuple[int, str], dict[str, Outcome]] = defaultdict(dict)
        for split, key, text in self.database.execute("SELECT split, id, outcome FROM leaders"):
            outcome = _loads(text)
            self.leading[split, outcome.config.model][key] = outcome

    def close(self) -> None:
        self.database.close()

    def record(self, split: int, stage: int, parcel: Parcel) -> None:
        stage = CUT_SHORT if parcel.cut_short else stage
        with self.database as database:
            rows = [(split, stage, outcome.config.id, _dumps(outcome)) for outcome in parcel.outcomes]
            database.executemany("INSERT OR REPLACE INTO results VALUES (?, ?, ?, ?)", rows)
            pack = (split, stage, len(rows), parcel.worker, parcel.started, parcel.seconds)
            database.execute("INSERT INTO packs VALUES (?, ?, ?, ?, ?, ?)", pack)
            for outcome in parcel.outcomes:
                if outcome.weights is not None and outcome.out_of_fold is not None:
                    self._offer(split, outcome)
        self.stages[split, stage] |= {outcome.config.id: _scores_only(outcome) for outcome in parcel.outcomes}

    def _offer(self, split: int, outcome: Outcome) -> None:
        """The same leaders remain in whatever order the results arrive."""
        leading, key = self.leading[split, outcome.config.model], outcome.config.id
        if key in leading and self.rank(leading[key]) <= self.rank(outcome):
            return
        leading[key] = _scores_only(outcome)
        for loser in sorted(leading.values(), key=self.rank)[self.most :]:
            del leading[loser.config.id]
            self.database.execute("DELETE FROM leaders WHERE split = ? AND id = ?", (split, loser.config.id))
        if key in leading:
            arrays = {f"weights/{name}": array for name, array in (outcome.weights or {}).items()}
            arrays |= {name: getattr(outcome, name) for name in ("curve", "out_of_fold")}
            blob = safetensors.numpy.save({k: np.ascontiguousarray(a) for k, a in arrays.items() if a is not None})
            self.database.execute(
                "INSERT OR REPLACE INTO leaders VALUES (?, ?, ?, ?)", (split, key, _dumps(outcome), blob)
            )

    def has_model(self, split: int) -> bool:
        return any(leading for (owner, _), leading in self.leading.items() if owner == split)

    def leaders(self, split: int) -> list[Outcome]:
        """The best first, with their arrays. Unfinished ones serve only where there is nothing complete."""
        found = []
        for text, blob in self.database.execute("SELECT outcome, arrays FROM leaders WHERE split = ?", (split,)):
            arrays = safetensors.numpy.load(blob)
            weights = {name.removeprefix("weights/"): a for name, a in arrays.items() if name.startswith("weights/")}
            found.append(
                replace(_loads(text), curve=arrays.get("curve"), out_of_fold=arrays["out_of_fold"], weights=weights)
            )
        usable = [outcome for outcome in found if outcome.status == "complete"] or found
        return sorted(usable, key=self.rank)

    def latest(self, split: int, before: int | None = None) -> list[Outcome]:
        """Each configuration's last result, the best first. With `before`, of the finished stages before it."""
        last: dict[str, Outcome] = {}
        for owner, stage in sorted(self.stages):
            if owner == split and (before is None or CUT_SHORT < stage < before):
                for key, outcome in self.stages[owner, stage].items():
                    if key not in last or outcome.status != "pruned" or last[key].status == "pruned":
                        last[key] = outcome
        return sorted(last.values(), key=self.rank)

    def packs(self) -> list[tuple[str, float, float]]:
        """Each trained pack's worker, start and seconds."""
        return self.database.execute("SELECT worker, started, seconds FROM packs WHERE worker != ''").fetchall()

    def forget_failures(self) -> None:
        """So that the same command tries them again, once their cause is mended."""
        failed = [
            (*at, key) for at, results in self.stages.items() for key, o in results.items() if o.status == "failed"
        ]
        with self.database as database:
            database.executemany("DELETE FROM results WHERE split = ? AND stage = ? AND id = ?", failed)

    def spent_epochs(self, split: int) -> int:
        """The networks' epochs over all rungs. Configurations that shared a training count once."""
        longest: dict[tuple[int, str], int] = defaultdict(int)
        for (owner, stage), results in self.stages.items():
            for outcome in results.values():
                if owner == split and outcome.config.model not in CLASSICAL:
                    key = stage, outcome.config.run
                    longest[key] = max(longest[key], outcome.epochs_trained)
        return sum(longest.values())
