"""What every file format is read into."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import PurePath

import pyarrow as pa
import pyarrow.fs

BLOCK_CELLS = 2_000_000


@dataclass(frozen=True)
class File:
    system: pyarrow.fs.FileSystem
    path: str

    @property
    def name(self) -> str:
        return PurePath(self.path).name

    @property
    def suffix(self) -> str:
        return PurePath(self.name.lower().removesuffix(".gz")).suffix

    def open(self) -> pa.NativeFile:
        return self.system.open_input_stream(self.path)

    def chunks(self) -> Iterator[bytes]:
        with self.open() as stream:
            yield from iter(lambda: stream.read(2**20), b"")


@dataclass
class Part:
    """One file's table. A block's columns, in the header's order, hold text or the file's own numbers."""

    header: list[str]
    """Empty strings where the file names no column."""
    blocks: Callable[[], Iterator[pa.Table]]
    notes: list[str] = field(default_factory=list)
    decimal: str | None = "."
    """What the format makes of `1.234`, if no other cell says."""
    typed_by_hand: bool = False
    """Whether empty rows and a row of totals may be found."""


def block_rows(width: int) -> int:
    return max(1000, BLOCK_CELLS // max(width, 1))


def from_rows(rows: Sequence[Sequence[str]], names: Sequence[str]) -> pa.Table:
    columns = [[row[i] if i < len(row) and row[i] else None for row in rows] for i in range(len(names))]
    return pa.table([pa.array(column, pa.string()) for column in columns], names=list(names))


def slices(table: pa.Table) -> Iterator[pa.Table]:
    size = block_rows(table.num_columns)
    return (table.slice(start, size) for start in range(0, table.num_rows, size))
