"""The first pass over a table: a bounded sample of each column's cells, block by block."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

PLAIN = r"^-?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?$"  # The numbers that Arrow reads; Python reads the rest.
SAMPLE = 200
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

    def add(self, other: Tally) -> None:
        self.plain += other.plain
        self.unseen += other.unseen
        if len(self.numbers) < 5 * SAMPLE:
            self.numbers |= other.numbers
        self.words.update(other.words)
        if len(self.words) > 2 * MOST_WORDS:
            total, self.words = self.words.total(), Counter(dict(self.words.most_common(MOST_WORDS)))
            self.unseen += total - self.words.total()


def _tally(column: pa.ChunkedArray) -> Tally:
    if column.type != pa.string():
        numbers = column.filter(pc.is_finite(column))
        sample = pc.unique(numbers.slice(0, 10 * SAMPLE))[:SAMPLE].to_pylist()
        return Tally(len(numbers), {f"{value!r}e+0" if "e" not in repr(value) else repr(value) for value in sample})
    cells = pc.ascii_trim_whitespace(column)
    plain = pc.match_substring_regex(cells, PLAIN)
    numbers, words = cells.filter(plain), pc.value_counts(cells.filter(pc.invert(plain)))
    common = words.take(pc.array_sort_indices(words.field("counts"), order="descending")[:MOST_WORDS])
    counts = Counter(dict(zip(common.field("values").to_pylist(), common.field("counts").to_pylist())))
    sample = pc.unique(numbers.slice(0, 10 * SAMPLE))[:SAMPLE].to_pylist()
    for mark in ",.":  # Each mark that occurs is sampled, however late it comes.
        if not any(mark in number for number in sample):
            sample += numbers.filter(pc.match_substring(numbers, mark))[:SAMPLE].to_pylist()
    return Tally(len(numbers), set(sample), counts, (pc.sum(words.field("counts")).as_py() or 0) - counts.total())


def tally_block(block: pa.Table) -> dict[str, Tally]:
    return {name: _tally(column) for name, column in zip(block.column_names, block.columns)}


def add_up(blocks: Iterable[Mapping[str, Tally]]) -> dict[str, Tally]:
    tallies: dict[str, Tally] = {}
    for block in blocks:
        for name, tally in block.items():
            tallies.setdefault(name, Tally()).add(tally)
    return tallies
