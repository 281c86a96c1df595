"""The run folder: whose it is, who may write it, and writing it without ever leaving half a file."""

from __future__ import annotations

import json
import math
import os
import re
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock, Timeout

from ..datasets.errors import InputError
from ..datasets.source import existing
from ..models.problem import digest

FORMAT_VERSION = 1
LEDGER = "search.sqlite"
_LOCK, _PARTIAL = ".lock", ".partial"


class RunError(RuntimeError):
    """A run that could not finish, through no mistake in its input."""


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary path, which takes the place of `path` if all goes well."""
    partial = path.with_name(f".{path.name}{_PARTIAL}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8")


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def write_json(path: Path, value: Any, indent: int | None = 1) -> None:
    """A score that is not defined is null."""
    write_text(path, json.dumps(_finite(value), indent=indent, ensure_ascii=False) + "\n")


def read_json(path: Path) -> dict[str, Any]:
    try:
        content: dict[str, Any] = json.loads(path.read_bytes())
    except ValueError:
        raise InputError(f"{path} is damaged: it is not JSON.") from None
    if content.get("format_version", 0) > FORMAT_VERSION:
        raise InputError(f"{path} was written by a later caretune, in format {content['format_version']}. Upgrade.")
    return content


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


def _check_owner(path: Path, identity: Mapping[str, Any]) -> None:
    if (path / "run.json").exists():
        if changes := list(_differences(read_json(path / "run.json")["identity"], json.loads(json.dumps(identity)))):
            shown = "\n".join(changes[:10])
            raise InputError(f"{path} holds another run, and is left as it is. Give another --out.\n{shown}")
    elif path.is_file() or any(e.name != _LOCK and not e.name.endswith(_PARTIAL) for e in path.glob("*")):
        raise InputError(f"{path} exists and is not a run folder. Give a new or empty folder as --out.")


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


@dataclass(frozen=True)
class Run:
    """A run that has a model."""

    path: Path
    summary: dict[str, Any]
    trials: pd.DataFrame

    @classmethod
    def open(cls, path: Path) -> Run:
        return cls(path, read_json(path / "summary.json"), pd.read_csv(path / "trials.csv", dtype={"layers": str}))
