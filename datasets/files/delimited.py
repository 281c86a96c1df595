"""Reads text tables: CSV and its relatives, and ARFF."""

from __future__ import annotations

import codecs
import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import chardet
import clevercsv
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ..errors import InputError
from ..settings import Reading
from .header import HEAD_ROWS, find_layout
from .locate import File
from .part import Part, from_rows

UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"]
BLOCK_BYTES = 2**24
csv.field_size_limit(BLOCK_BYTES)


def _encoding(file: File, reading: Reading) -> str:
    """Judged on the first line and the first lines that are not ASCII, however late those come."""
    if reading.encoding:
        return codecs.lookup(reading.encoding).name
    lines: Any = io.BufferedReader(file.open(), 2**20)
    sample = lines.readline() + b"".join(itertools.islice((line for line in lines if not line.isascii()), 200))
    legacy = getattr(reading, "legacy_encoding", "cp1252")
    return chardet.detect(sample, include_encodings=[*UNICODE, legacy], no_match_encoding=legacy)["encoding"] or "utf-8"


def _lines(file: File, encoding: str) -> Iterator[str]:
    with io.TextIOWrapper(file.open(), encoding) as text:
        yield from text


def _dialect(lines: list[str], delimiters: Iterable[str]) -> Any:
    """A title or a sparse row would mislead the detector, so it sees the longer lines only."""
    lines = [re.sub(" +", " ", line.strip(" \n")) for line in lines if line.strip()][-40:]
    sample = sorted(lines, key=len)[len(lines) // 2 :][:12] if len(lines) > 3 else lines
    return clevercsv.Detector().detect("\n".join(sample), list(delimiters), method="consistency")


@dataclass
class _Text:
    file: File
    encoding: str
    delimiter: str
    quote: str = '"'
    comment: str = "# "

    def records(self, lines: Iterable[str]) -> Any:
        lines = (line.strip() for line in lines) if self.delimiter == " " else lines
        return csv.reader(lines, delimiter=self.delimiter, quotechar=self.quote, skipinitialspace=True)

    def is_noise(self, cells: list[str]) -> bool:
        return not any(cell.strip() for cell in cells) or re.match(self.comment, cells[0]) is not None

    def fits(self, cells: list[str], width: int) -> bool:
        return len(cells) >= width and not any(cell.strip() for cell in cells[width:])

    def swallows_rows(self, cell: str, index: int, width: int) -> bool:
        """Whether a cell of several lines holds just the rest of its own row, and then another row up to it."""
        own, following = (line.count(self.delimiter) for line in cell.split("\n")[:2])
        return width > 2 and own == width - 1 - index and following in (index, width - 1)

    def fault(self, skip: int, width: int) -> InputError | None:
        """Read the file again, slowly, to name the first line that is not a row of the table."""
        records, line = self.records(itertools.islice(_lines(self.file, self.encoding), skip, None)), skip + 1
        for cells in records:
            where = f"line {line} of {self.file.name}"
            if any(self.swallows_rows(cell, index, width) for index, cell in enumerate(cells) if "\n" in cell):
                return InputError(f"{where} opens a quote that it does not close. Correct that line.")
            if not self.fits(cells, width) and not self.is_noise(cells):
                cause = "a stray or unquoted separator" if len(cells) > width else "a lost separator or a footnote"
                return InputError(
                    f"{where} has {len(cells)} fields where the table has {width}, perhaps from {cause}: "
                    f"{self.delimiter.join(cells)[:160]!r}. Correct that line, or state `delimiter:` or `header:`."
                )
            line = skip + records.line_num + 1
        return None

    def blocks(self, skip: int, width: int) -> Iterator[pa.Table]:
        """Arrow reads the rows of the right width. Those with only empty fields too many are put back in order."""
        names = [str(i) for i in range(width)]
        irregular: dict[int, list[str] | None] = {}

        def mend(row: Any) -> str:
            cells: list[str] = next(self.records([row.text]), [])
            irregular[row.number - skip - 1] = cells if self.fits(cells, width) else None
            return "skip" if self.fits(cells, width) or self.is_noise(cells) else "error"

        def restored(block: pa.Table, position: int) -> tuple[pa.Table, int]:
            end, mended = position + block.num_rows, {}
            for number in sorted(irregular):
                if number > end:
                    break
                mended[number], end = irregular.pop(number), end + 1
            kept = {number: cells for number, cells in mended.items() if cells}
            if not kept:
                return block, end
            order = np.concatenate([np.setdiff1d(np.arange(position, end), list(mended)), list(kept)])
            return pa.concat_tables([block, from_rows(list(kept.values()), names)]).take(np.argsort(order)), end

        position, checked = 0, False
        try:
            for batch in pyarrow.csv.open_csv(
                self.file.open(),
                pyarrow.csv.ReadOptions(
                    use_threads=False,
                    block_size=BLOCK_BYTES,
                    skip_rows=skip,
                    column_names=names,
                    encoding=self.encoding,
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self.delimiter, quote_char=self.quote, newlines_in_values=True, invalid_row_handler=mend
                ),
                pyarrow.csv.ConvertOptions(default_column_type=pa.string(), null_values=[""], strings_can_be_null=True),
            ):
                if not checked and any(_may_hold_rows(column, width) for column in batch.columns):
                    checked = True
                    if fault := self.fault(skip, width):
                        raise fault
                block, position = restored(pa.Table.from_batches([batch]), position)
                yield block
        except pa.ArrowInvalid as error:
            if fault := self.fault(skip, width):
                raise fault from None
            if "Empty CSV file" not in str(error):
                raise
        yield restored(from_rows([], names), position)[0]


def _may_hold_rows(column: pa.Array, width: int) -> bool:
    long = (pc.max(pc.binary_length(column)).as_py() or 0) > width
    return long and bool(pc.any(pc.match_substring(column, "\n")).as_py())


def _has_row_names(body: list[list[str]], width: int) -> bool:
    """R numbers its rows under no heading. A column of remarks that lacks one is last, and mostly empty."""
    return (
        all(len(cells) == width + 1 and cells[0].isdigit() for cells in body)
        and len({cells[0] for cells in body}) == len(body) > 1
        and sum(bool(cells[-1].strip()) for cells in body) > len(body) / 2
    )


def read_delimited(file: File, reading: Reading, known: Collection[str]) -> Part:
    encoding = _encoding(file, reading)
    lines = list(itertools.islice(_lines(file, encoding), HEAD_ROWS))
    dialect = None if reading.delimiter else _dialect(lines, ",;\t| ")
    text = _Text(file, encoding, reading.delimiter or (dialect and dialect.delimiter) or ",")
    records = text.records(_lines(file, encoding))
    head = [(cells, records.line_num) for cells in itertools.islice(records, HEAD_ROWS)]
    layout = find_layout([cells for cells, _ in head], reading.header, known)
    body = [cells for cells, _ in head[layout.start :] if not text.is_noise(cells)]
    widths = Counter(map(len, body))
    header = layout.header or [""] * max(widths, key=widths.__getitem__, default=0)
    if _has_row_names(body, len(header)):
        header = ["row", *header]
        layout.notes.append("The header is one name short, so the first field is taken for R's row names.")
    while widths and len(header) > max(widths) and not header[-1]:
        header = header[:-1]
    skip = head[layout.start - 1][1] if layout.start else 0
    decimal = None if text.delimiter == ";" else "."
    return Part(header, lambda: text.blocks(skip, len(header)), layout.notes, decimal, typed_by_hand=True)


def read_arff(file: File, reading: Reading, known: Collection[str]) -> Part:
    encoding = _encoding(file, reading)
    preamble = list(itertools.takewhile(lambda line: line.strip().lower() != "@data", _lines(file, encoding)))
    attributes = (re.match(r"""\s*@attribute\s+('[^']*'|"[^"]*"|[^\s{]+)""", line, re.IGNORECASE) for line in preamble)
    header = [match[1] for match in attributes if match]
    text = _Text(file, encoding, reading.delimiter or ",", quote="'", comment="%")
    return Part(header, lambda: text.blocks(len(preamble) + 1, len(header)))
