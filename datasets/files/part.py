"""What every file format is read into."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field

import pyarrow as pa

BLOCK_CELLS = 2_000_000  # A block of this size is worth a task of Ray's, and is small beside a worker's memory.
FEWEST_BLOCK_ROWS = 1000

ValueLabels = dict[str, str]
"""The label of each code, as SPSS and Stata keep them."""


@dataclass(frozen=True)
class Hints:
    """What is expected of a file. It helps to settle what the file itself leaves open."""

    names: Collection[str] = ()
    """Names that its header should hold."""
    width: int | None = None
    legacy_encoding: str = "cp1252"
    """Its encoding, if it is not in Unicode."""


@dataclass
class Part:
    """One file's table. A block's columns are in the header's order, and hold text or the file's own numbers."""

    header: list[str]
    """It has an empty string wherever the file names no column."""
    blocks: Callable[[], Iterator[pa.Table]]
    notes: list[str] = field(default_factory=list)
    decimal: str | None = "."
    """What the format makes of `1.234`, if no other cell says."""
    typed_by_hand: bool = False
    """Whether it may have empty rows, and a row of totals."""
    value_labels: dict[int, ValueLabels] = field(default_factory=dict)
    """By a column's position. The blocks have the labels if every value has one, and otherwise the codes."""


def block_rows(width: int) -> int:
    return max(FEWEST_BLOCK_ROWS, BLOCK_CELLS // max(width, 1))


def from_rows(rows: Sequence[Sequence[str]], names: Sequence[str]) -> pa.Table:
    """An empty cell becomes null, and so does one that a short row lacks."""
    columns = []
    for position in range(len(names)):
        cells = [row[position] if position < len(row) else "" for row in rows]
        columns.append(pa.array([cell or None for cell in cells], pa.string()))
    return pa.table(columns, names=list(names))


def slices(table: pa.Table) -> Iterator[pa.Table]:
    size = block_rows(table.num_columns)
    return (table.slice(start, size) for start in range(0, table.num_rows, size))
