"""What every file format is read into."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import pyarrow as pa

BLOCK_CELLS = 2_000_000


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
