"""Writes a run's files without ever leaving half of one, and reads its JSON."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ...datasets.errors import InputError

FORMAT_VERSION = 2
"""Raise this when a released file changes its form, and teach `migrations.py` the form before."""
PARTIAL = ".partial"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary path, which takes the place of `path` if all goes well."""
    partial = path.with_name(f".{path.name}{PARTIAL}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8")


def _without_nan(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nan(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_without_nan(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def as_json(value: Any, indent: int | None = 1) -> str:
    """A score that is not defined is written as null, since JSON has no NaN."""
    return json.dumps(_without_nan(value), indent=indent, ensure_ascii=False) + "\n"


def write_json(path: Path, value: Any, indent: int | None = 1) -> None:
    write_text(path, as_json(value, indent))


def format_of(content: dict[str, Any]) -> int:
    """In format 1, details.json did not say its version."""
    return int(content.get("format_version", 1))


def read_json(path: Path) -> dict[str, Any]:
    return parse_json(path.read_bytes(), path)


def parse_json(written: bytes, path: Path) -> dict[str, Any]:
    try:
        content: dict[str, Any] = json.loads(written)
    except ValueError:
        raise InputError(f"{path} is damaged: it is not JSON.") from None
    if format_of(content) > FORMAT_VERSION:
        raise InputError(f"{path} was written by a later caretune, in format {format_of(content)}. Upgrade.")
    return content
