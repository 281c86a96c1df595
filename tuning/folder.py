"""The run folder: whose it is, and who may write it."""

from __future__ import annotations

import json
import os
import re
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import yaml
from filelock import FileLock, Timeout

from ..datasets.errors import InputError
from ..datasets.files import existing
from ..models.problem import digest
from .storage import FORMAT_VERSION, PARTIAL, read_json, write_json

LEDGER = "search.sqlite"
_LOCK, _REPORT = ".lock", ".caretune-report"


class RunError(RuntimeError):
    """A run that could not finish, through no mistake in its input."""


def run_folder(path: str | os.PathLike[str]) -> Path:
    folder = existing(path)
    if not (folder / "run.json").is_file():
        raise InputError(f"{str(path)!r} is not a run folder: it has no run.json.")
    return folder


def default_folder(data_name: str, identity: Mapping[str, Any]) -> Path:
    stem = re.sub(r"[^\w-]+", "-", data_name.split(".")[0]).strip("-")[:40] or "data"
    return Path("runs") / f"{stem}-{digest(json.dumps(identity, sort_keys=True))[:8]}"


def _differences(old: Any, new: Any, where: str = "") -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in {**old, **new}:
            yield from _differences(old.get(key), new.get(key), f"{where}.{key}" if where else key)
    elif old != new:
        yield (
            f"  {where}: the contents differ" if where in ("data", "test") else f"  {where}: {old!r:.70} -> {new!r:.70}"
        )


def check_usable(path: Path) -> None:
    """A run's folder is new, empty or a run's already."""
    taken = path.is_file() or any(entry.name != _LOCK and not entry.name.endswith(PARTIAL) for entry in path.glob("*"))
    if taken and not (path / "run.json").exists():
        raise InputError(f"{path} exists and is not a run folder. Give a new or empty folder as --out.")


def claim_for_report(path: Path) -> None:
    """A report away from its run replaces nothing but an earlier such report."""
    if (path.is_file() or any(path.glob("*"))) and not (path / _REPORT).exists():
        raise InputError(f"--out {path} holds other files, which could be lost. Give a new or empty folder.")
    path.mkdir(parents=True, exist_ok=True)
    (path / _REPORT).touch()


def check_output(out: Path, data: Path, run: Path) -> None:
    """Predictions go in a table of their own: never over the input, the run's own data or a run's results."""
    if out.is_dir() or out.suffix.lower() not in (".csv", ".parquet"):
        raise InputError(f"--out {out}: name a .csv or .parquet file.")
    if not out.exists():
        return
    homes = [
        home for home in (run, run.absolute().parent) if (home / "run.json").exists() and (home / "study.yaml").exists()
    ]
    studies = [yaml.safe_load((home / "study.yaml").read_bytes()) for home in homes]
    inputs = [data, *(Path(study[key]) for study in studies for key in ("data", "test") if study.get(key))]
    if any(path.exists() and (out.samefile(path) or out.parent.samefile(path)) for path in inputs):
        raise InputError("--out is an input file, of this command or of the run, which would be lost. Name another.")
    if out.name in ("predictions.csv", "trials.csv") and (out.parent / "run.json").exists():
        raise InputError(f"--out {out} is one of that run's own results, which would be lost. Name another.")


def _check_owner(path: Path, identity: Mapping[str, Any]) -> None:
    check_usable(path)
    if not (path / "run.json").exists():
        return
    if changes := list(_differences(read_json(path / "run.json")["identity"], json.loads(json.dumps(identity)))):
        shown = "\n".join(changes[:10])
        raise InputError(f"{path} holds another run, and is left as it is. Give another --out.\n{shown}")


@contextmanager
def claimed(path: Path, identity: Mapping[str, Any]) -> Iterator[None]:
    """Hold the folder for this run alone. The system lifts the lock when the process ends, however it ends."""
    _check_owner(path, identity)
    try:
        path.mkdir(parents=True, exist_ok=True)
        with FileLock(path / _LOCK, blocking=False):
            _check_owner(path, identity)
            if not (path / "run.json").exists():
                write_json(path / "run.json", {"format_version": FORMAT_VERSION, "identity": identity})
            yield
    except Timeout:
        raise InputError(f"Another run is using {path}. Wait for it, or give another --out.") from None
    except (OSError, sqlite3.OperationalError) as error:
        raise RunError(
            f"Cannot write the run to {path}: {getattr(error, 'strerror', None) or error}. Finished packs are kept. "
            "Free some disk space or mend the folder, and the same command goes on."
        ) from error


def read_trials(folder: Path) -> pd.DataFrame:
    return pd.read_csv(folder / "trials.csv", dtype={"layers": str})


@dataclass(frozen=True)
class Run:
    """A run that has a model."""

    path: Path
    summary: dict[str, Any]
    trials: pd.DataFrame

    @classmethod
    def open(cls, path: Path) -> Run:
        return cls(path, read_json(path / "summary.json"), read_trials(path))
