"""The search's results on disk, in one transaction for each job. Resuming is training whatever has no result here."""

from __future__ import annotations

import json
import sqlite3
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors.numpy

from ...models.tasks.base import Ranking
from ...models.trials import Config, TrialResult
from .history import CUT_SHORT, REUSED, History, Stage
from .jobs import Job, WorkerReport
from .states import StateTable

# These tables, and the four functions below, are the saved format. Format 1 had only the first three.
_SCHEMA = """
CREATE TABLE IF NOT EXISTS results (split, stage, id, outcome, PRIMARY KEY (split, stage, id)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS leaders (split, id, outcome, arrays, PRIMARY KEY (split, id));
CREATE TABLE IF NOT EXISTS packs (split, stage, configurations, worker, started, seconds);
CREATE TABLE IF NOT EXISTS fingerprints (split PRIMARY KEY, fingerprint);
CREATE TABLE IF NOT EXISTS progress (seconds, score);
CREATE TABLE IF NOT EXISTS scored_before (times);
"""
MOST_RUNGS = 10
WEIGHTS_PREFIX = "weights/"


def _stage_number(stage: Stage) -> int:
    assert stage.rung < MOST_RUNGS
    return stage.phase if stage in (CUT_SHORT, REUSED) else stage.phase * MOST_RUNGS + stage.rung


def _stage_of(number: int) -> Stage:
    return Stage(number, 0) if number < 0 else Stage(*divmod(number, MOST_RUNGS))


def _as_text(result: TrialResult) -> str:
    """A list without keys, as a search can have a million of these."""
    config = result.config
    fields = [config.family, config.params, result.status, result.epochs_trained, result.best_epoch, result.scores]
    return json.dumps([*fields, result.note, result.outlook], separators=(",", ":"))


def _from_text(text: str) -> TrialResult:
    """Format 1 had no outlook."""
    family, params, status, epochs_trained, best_epoch, scores, note, *outlook = json.loads(text)
    return TrialResult(Config.of(family, params), status, epochs_trained, best_epoch, scores, note, *outlook)


def _arrays_of(result: TrialResult) -> bytes:
    arrays = {WEIGHTS_PREFIX + name: array for name, array in (result.weights or {}).items()}
    for name, array in (("curve", result.curve), ("out_of_fold", result.out_of_fold)):
        if array is not None:
            arrays[name] = array
    return safetensors.numpy.save({name: np.ascontiguousarray(array) for name, array in arrays.items()})


def _with_arrays(result: TrialResult, content: bytes) -> TrialResult:
    arrays = safetensors.numpy.load(content)
    weights = {name.removeprefix(WEIGHTS_PREFIX): arrays[name] for name in arrays if name.startswith(WEIGHTS_PREFIX)}
    return replace(result, curve=arrays.get("curve"), out_of_fold=arrays["out_of_fold"], weights=weights)


class TrainedPack(NamedTuple):
    worker: str
    seconds: float


class Ledger:
    """It keeps the scores of every configuration, and the weights of so many `leaders` of each family in each split."""

    def __init__(self, path: Path, ranking: Ranking, leaders: int = 1) -> None:
        self.ranking = ranking
        self.most_leaders = leaders
        self.database = sqlite3.connect(path)
        self.database.executescript(_SCHEMA)
        self.states = StateTable(self.database)
        # These two repeat the database without its arrays. Each is by split, then by stage or family, then by id.
        self._results: dict[int, dict[Stage, dict[str, TrialResult]]] = defaultdict(dict)
        self._leaders: dict[int, dict[str, dict[str, TrialResult]]] = defaultdict(dict)
        for split, stage, config_id, text in self.database.execute("SELECT split, stage, id, outcome FROM results"):
            self._results[split].setdefault(_stage_of(stage), {})[config_id] = _from_text(text)
        for split, config_id, text in self.database.execute("SELECT split, id, outcome FROM leaders"):
            result = _from_text(text)
            self._leaders[split].setdefault(result.config.family, {})[config_id] = result

    def close(self) -> None:
        self.database.close()

    def history(self, split: int) -> History:
        return History(self._results[split], self.ranking)

    def _add(self, split: int, stage: Stage, results: Sequence[TrialResult]) -> None:
        rows = [(split, _stage_number(stage), result.config.id, _as_text(result)) for result in results]
        self.database.executemany("INSERT OR REPLACE INTO results VALUES (?, ?, ?, ?)", rows)
        for result in results:
            if result.weights is not None and result.out_of_fold is not None:
                self._offer_as_leader(split, result)
            self._results[split].setdefault(stage, {})[result.config.id] = result.without_arrays()

    def record(self, job: Job, report: WorkerReport) -> None:
        """Keep a finished job's results, and the states that take the place of those that it went on from."""
        split = job.split
        number = _stage_number(job.stage)
        done = [result for result in report.results if result.config.id not in report.unfinished]
        cut_short = {key: state for key, state in report.states.items() if key in report.unfinished}
        paused = {key: state for key, state in report.states.items() if key not in cut_short}
        reported = {result.config.id for result in report.results}
        trained = [pack for pack in job.packs if pack.configs[0].id in reported]
        with self.database as database:
            self._add(split, job.stage, done)
            self._add(split, CUT_SHORT, [result for result in report.results if result.config.id in report.unfinished])
            for pack in trained:
                row = (split, number, len(pack.configs), report.worker, report.started, report.seconds / len(trained))
                database.execute("INSERT INTO packs VALUES (?, ?, ?, ?, ?, ?)", row)
            self.states.forget(split, number, (result.config.id for result in done))
            self.states.write(split, number, cut_short)
            self.states.write(split, number + 1, paused)

    def adopt(self, split: int, results: Sequence[TrialResult]) -> None:
        """Take results from another run."""
        with self.database:
            self._add(split, REUSED, results)

    def note_times_scored(self, times: int) -> None:
        with self.database as database:
            database.execute("INSERT INTO scored_before VALUES (?)", (times,))

    def times_scored(self) -> int:
        """How often the runs that this one reuses had scored the held-out rows."""
        return int(self.database.execute("SELECT coalesce(max(times), 0) FROM scored_before").fetchone()[0])

    def states_of(self, job: Job) -> dict[str, bytes]:
        ids = (training.id for pack in job.packs for training in pack.trainings)
        return self.states.read(job.split, _stage_number(job.stage), ids)

    def keep_states_for(self, split: int, stage: Stage, ids: Collection[str]) -> None:
        """Forget the states of the trainings that did not reach this stage."""
        with self.database:
            self.states.keep_only(split, _stage_number(stage), ids)

    def compact(self) -> None:
        """Once the search is complete, free the room that its states and overtaken leaders took."""
        with self.database:
            for split in self._results:
                self.states.forget_split(split)
        self.database.execute("VACUUM")

    def note_progress(self, seconds: float, score: float) -> None:
        with self.database as database:
            database.execute("INSERT INTO progress VALUES (?, ?)", (seconds, score))

    def progress(self) -> list[tuple[float, float]]:
        """The seconds of searching at which the best complete score changed, or a run ended, each with that score."""
        return self.database.execute("SELECT seconds, score FROM progress ORDER BY rowid").fetchall()

    def _offer_as_leader(self, split: int, result: TrialResult) -> None:
        """The same leaders remain, in whatever order the results arrive."""
        config_id = result.config.id
        leaders = self._leaders[split].setdefault(result.config.family, {})
        if config_id in leaders and self.ranking(leaders[config_id]) <= self.ranking(result):
            return
        leaders[config_id] = result.without_arrays()
        for overtaken in sorted(leaders.values(), key=self.ranking)[self.most_leaders :]:
            del leaders[overtaken.config.id]
            self.database.execute("DELETE FROM leaders WHERE split = ? AND id = ?", (split, overtaken.config.id))
        if config_id in leaders:
            row = (split, config_id, _as_text(result), _arrays_of(result))
            self.database.execute("INSERT OR REPLACE INTO leaders VALUES (?, ?, ?, ?)", row)

    def has_model(self, split: int) -> bool:
        return any(self._leaders[split].values())

    def leaders(self, split: int) -> list[TrialResult]:
        """With their arrays, the best first. Unfinished ones serve only where there is nothing complete."""
        rows = self.database.execute("SELECT outcome, arrays FROM leaders WHERE split = ?", (split,))
        leaders = [_with_arrays(_from_text(text), content) for text, content in rows]
        complete = [leader for leader in leaders if leader.status == "complete"]
        return sorted(complete or leaders, key=self.ranking)

    def trained_packs(self) -> list[TrainedPack]:
        return [
            TrainedPack(*row) for row in self.database.execute("SELECT worker, seconds FROM packs WHERE worker != ''")
        ]

    def forget_failures(self) -> None:
        """The same command will then try them again, once their cause is mended."""
        failed = [
            (split, _stage_number(stage), result.config.id)
            for split, stages in self._results.items()
            for stage, results in stages.items()
            for result in results.values()
            if result.status == "failed"
        ]
        with self.database as database:
            database.executemany("DELETE FROM results WHERE split = ? AND stage = ? AND id = ?", failed)

    def fingerprint(self, split: int) -> str | None:
        """What the split's results were trained on, if that was recorded."""
        row = self.database.execute("SELECT fingerprint FROM fingerprints WHERE split = ?", (split,)).fetchone()
        return row[0] if row else None

    def set_fingerprint(self, split: int, fingerprint: str, *, keep_results: bool) -> None:
        with self.database as database:
            if not keep_results:
                for table in ("results", "leaders", "packs"):
                    database.execute(f"DELETE FROM {table} WHERE split = ?", (split,))
                self.states.forget_split(split)
                self._results[split].clear()
                self._leaders[split].clear()
            database.execute("INSERT OR REPLACE INTO fingerprints VALUES (?, ?)", (split, fingerprint))
