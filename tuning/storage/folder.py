"""The run folder: whose it is, and who may write it."""

from __future__ import annotations

import json
import os
import re
import sqlite3
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock, Timeout

from ...datasets.errors import InputError
from ...datasets.files.locate import existing
from ...models.trials import digest
from ..errors import RunError
from .migrations import upgraded_run
from .records import SUMMARY
from .trials_table import read_trials
from .writing import FORMAT_VERSION, PARTIAL, read_json, write_json

RUNS = Path("runs")
RUN_FILE = "run.json"
STUDY_FILE = "study.yaml"
PREDICTIONS = "predictions.csv"
LEDGER = "search.sqlite"
_LOCK = ".lock"
_PRESET_FAMILIES_OF_FORMAT_1 = {"ann", "cnn", "rnn", "extra_trees", "logistic", "boosting"}

Settings = Mapping[str, Any]


def _differences(old: Any, new: Any, default: Any, where: str = "") -> Iterator[str]:
    """A key that `old` lacks was added by a later release, so it counts as having its default."""
    if isinstance(old, dict) and isinstance(new, dict):
        defaults = default if isinstance(default, dict) else {}
        for key in {**old, **new}:
            before = old.get(key, defaults.get(key))
            yield from _differences(before, new.get(key), defaults.get(key), f"{where}.{key}" if where else key)
    elif old != new and where in ("data", "test"):
        yield f"  {where}: the contents differ"
    elif old != new:
        yield f"  {where}: {old!r:.70} -> {new!r:.70}"


@dataclass(frozen=True)
class RunRecord:
    """The content of run.json. In both sets of settings, a hash of each file stands in place of its path."""

    identity: Settings | None
    """Only what the user asked for. A later release may add keys, or change its presets, and this stays the same."""
    study: Settings
    """Every setting, as it was resolved."""
    defaults: Settings = field(default_factory=dict)
    """Today's default of every key. It is not saved."""

    @classmethod
    def of(cls, content: dict[str, Any]) -> RunRecord:
        content = upgraded_run(content)
        return cls(content["identity"], content["study"])

    @classmethod
    def read(cls, folder: Path) -> RunRecord:
        return cls.of(read_json(folder / RUN_FILE))

    def write(self, folder: Path) -> None:
        content = {"format_version": FORMAT_VERSION, "identity": self.identity, "study": self.study}
        write_json(folder / RUN_FILE, content)

    def _as_resolved_today(self, study: Settings) -> Settings:
        """Format 1 did not record what was asked for. What this run leaves open, that one may have left open too."""
        stated = self.identity or {}
        today = {"not_leaks": self.study["not_leaks"]}  # Format 1 asked no questions. This answer changes no result.
        if "validation" not in stated and (study["validation"], self.study["validation"]) == ("holdout", "nested"):
            today["validation"] = "nested"
        if "models" in stated:
            by_preset = [family for family, axes in stated["models"].items() if not axes and family in study["models"]]
            today["models"] = study["models"] | {family: self.study["models"][family] for family in by_preset}
        elif "phases" not in stated and study["models"].keys() == _PRESET_FAMILIES_OF_FORMAT_1:
            today["models"] = self.study["models"]
        return {**study, **today}

    def differences_from(self, saved: RunRecord, ignoring: Collection[str] = ()) -> list[str]:
        """There are none between two runs that were asked for alike, or that were resolved alike."""
        if self.identity is not None and self.identity == saved.identity:
            return []
        if saved.identity is None:
            saved = RunRecord(None, self._as_resolved_today(saved.study))
        theirs = {**saved.study, **{key: self.study[key] for key in ignoring}}
        return list(_differences(theirs, dict(self.study), self.defaults))


def run_folder(path: str | os.PathLike[str]) -> Path:
    folder = existing(path)
    if not (folder / RUN_FILE).is_file():
        raise InputError(f"{str(path)!r} is not a run folder: it has no {RUN_FILE}.")
    return folder


def folder_name(data_name: str, identity: Settings | None) -> str:
    stem = re.sub(r"[^\w-]+", "-", data_name.split(".")[0]).strip("-")[:40] or "data"
    return f"{stem}-{digest(json.dumps(identity, sort_keys=True))[:8]}"


def default_folder(runs: Path, data_name: str, record: RunRecord) -> Path:
    """The folder that is named for this run or, if there is none yet, one that holds it under an older name."""
    named = runs / folder_name(data_name, record.identity)
    if named.exists():
        return named
    stem = named.name.rpartition("-")[0]
    for other in sorted(runs.glob(f"{stem}-{'[0-9a-f]' * 8}")):
        with suppress(InputError, OSError, KeyError):  # A folder that cannot be read is not this run's.
            if not record.differences_from(RunRecord.read(other)):
                return other
    return named


def is_complete_in_format_1(path: Path, record: RunRecord) -> bool:
    if not (path / RUN_FILE).is_file() or not (path / SUMMARY).is_file():
        return False
    saved = RunRecord.read(path)
    return saved.identity is None and read_json(path / SUMMARY)["complete"] and not record.differences_from(saved)


def check_usable(path: Path) -> None:
    """A run's folder must be new, or empty, or a run's already."""
    taken = path.is_file() or any(entry.name != _LOCK and not entry.name.endswith(PARTIAL) for entry in path.glob("*"))
    if taken and not (path / RUN_FILE).exists():
        raise InputError(f"{path} exists and is not a run folder. Give a new or empty folder as --out.")


def _check_owner(path: Path, record: RunRecord) -> None:
    check_usable(path)
    if (path / RUN_FILE).exists() and (differences := record.differences_from(RunRecord.read(path))):
        shown = "\n".join(differences[:10])
        raise InputError(f"{path} holds another run, and is left as it is. Give another --out.\n{shown}")


@contextmanager
def claimed(path: Path, record: RunRecord) -> Iterator[None]:
    """Hold the folder for this run alone. The system lifts the lock when the process ends, however it ends."""
    _check_owner(path, record)  # Before the lock's file is made in a folder that may be somebody else's.
    try:
        path.mkdir(parents=True, exist_ok=True)
        with FileLock(path / _LOCK, blocking=False):
            _check_owner(path, record)
            if not (path / RUN_FILE).exists():
                record.write(path)
            yield
    except Timeout:
        raise InputError(f"Another run is using {path}. Wait for it, or give another --out.") from None
    except (OSError, sqlite3.OperationalError) as error:
        raise RunError(
            f"Cannot write the run to {path}: {getattr(error, 'strerror', None) or error}. Finished packs are kept. "
            "Free some disk space or mend the folder, and the same command goes on."
        ) from error


@dataclass(frozen=True)
class Run:
    """A run that has a model."""

    path: Path
    summary: dict[str, Any]
    trials: pd.DataFrame

    @classmethod
    def open(cls, path: Path) -> Run:
        return cls(path, read_json(path / SUMMARY), read_trials(path))
