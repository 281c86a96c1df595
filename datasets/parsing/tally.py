"""The first pass over a table: a bounded sample of each column's cells, block by block."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

PLAIN = r"^-?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?$"  # The numbers that Arrow reads; Python reads the rest.
PADDED = r"^0\d"
SAMPLE = 200  # The distinct numbers that are kept of each block.
MOST_WORDS = 2000


@dataclass
class Tally:
    """A column's cells in one block or, once added up, in all."""

    plain: int = 0
    numbers: set[str] = field(default_factory=set)
    """A sample of the plain numbers."""
    words: Counter[str] = field(default_factory=Counter)
    """Every other cell with its count, or the commonest if there are very many."""
    unseen: int = 0
    """Cells that `words` had no room for."""
    padded: int = 0
    """The plain numbers that start with a needless zero."""

    def add(self, other: Tally) -> None:
        self.plain += other.plain
        self.unseen += other.unseen
        self.padded += other.padded
        if len(self.numbers) < 5 * SAMPLE:
            self.numbers |= other.numbers
        self.words.update(other.words)
        if len(self.words) > 2 * MOST_WORDS:
            total = self.words.total()
            self.words = Counter(dict(self.words.most_common(MOST_WORDS)))
            self.unseen += total - self.words.total()


def _first_distinct(numbers: pa.ChunkedArray) -> list[Any]:
    distinct: list[Any] = pc.unique(numbers.slice(0, 10 * SAMPLE))[:SAMPLE].to_pylist()
    return distinct


def _tally_of_numbers(column: pa.ChunkedArray) -> Tally:
    """For a file's own numbers. Each is given an exponent, so that its point cannot be taken to group thousands."""
    numbers = column.filter(pc.is_finite(column))
    texts = map(repr, _first_distinct(numbers))
    return Tally(len(numbers), {text if "e" in text else f"{text}e+0" for text in texts})


def _tally(column: pa.ChunkedArray) -> Tally:
    if column.type != pa.string():
        return _tally_of_numbers(column)
    cells = pc.ascii_trim_whitespace(column)
    is_plain = pc.match_substring_regex(cells, PLAIN)
    numbers = cells.filter(is_plain)
    sample = _first_distinct(numbers)
    for mark in ",.":  # Each mark that occurs is sampled, however late it comes.
        if not any(mark in number for number in sample):
            sample += numbers.filter(pc.match_substring(numbers, mark))[:SAMPLE].to_pylist()
    with_a_zero = numbers.filter(pc.starts_with(numbers, "0"))  # This quick test spares most cells the slower one.
    padded = with_a_zero.filter(pc.match_substring_regex(with_a_zero, PADDED))
    sample += _first_distinct(padded)

    words = pc.value_counts(cells.filter(pc.invert(is_plain)))
    commonest = words.take(pc.array_sort_indices(words.field("counts"), order="descending")[:MOST_WORDS])
    counts = Counter(dict(zip(commonest.field("values").to_pylist(), commonest.field("counts").to_pylist())))
    unseen = (pc.sum(words.field("counts")).as_py() or 0) - counts.total()
    return Tally(len(numbers), set(sample), counts, unseen, len(padded))


def tally_block(block: pa.Table) -> dict[str, Tally]:
    return {name: _tally(column) for name, column in zip(block.column_names, block.columns)}


def add_up(blocks: Iterable[Mapping[str, Tally]]) -> dict[str, Tally]:
    tallies: dict[str, Tally] = {}
    for block in blocks:
        for name, tally in block.items():
            tallies.setdefault(name, Tally()).add(tally)
    return tallies
