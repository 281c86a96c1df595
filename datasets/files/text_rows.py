"""Streams the rows of a text table whose encoding, delimiter and width are known."""

from __future__ import annotations

import csv
import io
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ..errors import InputError
from .locate import File
from .part import from_rows

BLOCK_BYTES = 2**24
END_OF_FILE = "\x1a"  # Ctrl-Z, which old Windows programs write after the last line.
csv.field_size_limit(max(csv.field_size_limit(), BLOCK_BYTES))


def lines_of(file: File, encoding: str) -> Iterator[str]:
    with io.TextIOWrapper(file.open(), encoding) as text:
        yield from text


@dataclass
class TextFile:
    file: File
    encoding: str
    delimiter: str
    quote: str = '"'
    comment: str = "# "

    def records(self, lines: Iterable[str]) -> Any:
        """A reader of the csv module, which gives each record's cells and counts its lines."""
        if self.delimiter == " ":
            lines = (line.strip() for line in lines)
        return csv.reader(lines, delimiter=self.delimiter, quotechar=self.quote, skipinitialspace=True)

    def is_noise(self, cells: list[str]) -> bool:
        """Whether a record is empty, or a comment."""
        return not "".join(cells).strip().strip(END_OF_FILE) or cells[0].startswith(self.comment)


def _fits(cells: list[str], width: int) -> bool:
    """Empty fields too many do no harm."""
    return len(cells) >= width and not any(cell.strip() for cell in cells[width:])


def _has_a_line_break(column: pa.Array, width: int) -> bool:
    """Only a cell that is long enough to hold a whole row is looked at."""
    longest = pc.max(pc.binary_length(column)).as_py() or 0
    return longest > width and bool(pc.any(pc.match_substring(column, "\n")).as_py())


class TextRows:
    """One pass over the rows. Arrow reads those of the right width, and this puts the others back in their places."""

    def __init__(self, text: TextFile, skipped_lines: int, width: int) -> None:
        self.text = text
        self.skipped_lines = skipped_lines
        self.width = width
        self.names = [str(position) for position in range(width)]
        self.irregular: dict[int, list[str] | None] = {}
        """By row number, the records that Arrow has passed over: their cells, or None for noise."""
        self.rows_seen = 0

    def _swallows_a_row(self, cell: str, position: int) -> bool:
        """Whether a cell of several lines holds just the rest of its own row, and then the start of another."""
        if "\n" not in cell or self.width <= 2:
            return False
        in_own_line, in_next_line = (line.count(self.text.delimiter) for line in cell.split("\n")[:2])
        return in_own_line == self.width - 1 - position and in_next_line in (position, self.width - 1)

    def _check_every_line(self) -> None:
        """Read the file again, slowly, to name the first line that is not a row of the table."""
        text = self.text
        records = text.records(itertools.islice(lines_of(text.file, text.encoding), self.skipped_lines, None))
        line = self.skipped_lines + 1
        for cells in records:
            where = f"line {line} of {text.file.name}"
            if any(self._swallows_a_row(cell, position) for position, cell in enumerate(cells)):
                raise InputError(f"{where} opens a quote that it does not close. Correct that line.")
            if not _fits(cells, self.width) and not text.is_noise(cells):
                too_many = len(cells) > self.width
                cause = "a stray or unquoted separator" if too_many else "a lost separator or a footnote"
                names = " If it is the header that lacks a name, list every column under `columns:`."
                raise InputError(
                    f"{where} has {len(cells)} fields where the table has {self.width}, perhaps from {cause}: "
                    f"{text.delimiter.join(cells)[:160]!r}. Correct that line, or state `delimiter:` or `header:`."
                    + (names if too_many and line == self.skipped_lines + 1 else "")
                )
            line = self.skipped_lines + records.line_num + 1

    def _note_irregular(self, row: Any) -> str:
        """Arrow calls this for a record of another width, and does as the answer says."""
        cells: list[str] = next(self.text.records([row.text]), [])
        fits = _fits(cells, self.width)
        self.irregular[row.number - self.skipped_lines - 1] = cells if fits else None
        return "skip" if fits or self.text.is_noise(cells) else "error"

    def _with_irregular(self, block: pa.Table) -> pa.Table:
        """The next block of Arrow's, with the irregular rows that belong within it or just after it."""
        start = self.rows_seen
        self.rows_seen += block.num_rows
        passed_over = {}
        for number in sorted(self.irregular):
            if number > self.rows_seen:
                break
            passed_over[number] = self.irregular.pop(number)
            self.rows_seen += 1
        restored = {number: cells for number, cells in passed_over.items() if cells}
        if not restored:
            return block
        regular_numbers = np.setdiff1d(np.arange(start, self.rows_seen), list(passed_over))
        both = pa.concat_tables([block, from_rows(list(restored.values()), self.names)])
        return both.take(np.argsort(np.concatenate([regular_numbers, list(restored)])))

    def _batches(self) -> Any:
        text = self.text
        return pyarrow.csv.open_csv(
            text.file.open(),
            pyarrow.csv.ReadOptions(
                use_threads=False,
                block_size=BLOCK_BYTES,
                skip_rows=self.skipped_lines,
                column_names=self.names,
                encoding=text.encoding,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=text.delimiter,
                quote_char=text.quote,
                newlines_in_values=True,
                invalid_row_handler=self._note_irregular,
            ),
            pyarrow.csv.ConvertOptions(default_column_type=pa.string(), null_values=[""], strings_can_be_null=True),
        )

    def blocks(self) -> Iterator[pa.Table]:
        checked = False
        try:
            for batch in self._batches():
                if not checked and any(_has_a_line_break(column, self.width) for column in batch.columns):
                    self._check_every_line()  # A quote that was left open would take whole rows into one cell.
                    checked = True
                yield self._with_irregular(pa.Table.from_batches([batch]))
        except pa.ArrowInvalid as error:
            self._check_every_line()
            if "Empty CSV file" not in str(error):
                raise
        yield self._with_irregular(from_rows([], self.names))
