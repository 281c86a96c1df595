"""Opens text tables: CSV and its relatives, and ARFF."""

from __future__ import annotations

import codecs
import io
import itertools
import re
from collections import Counter
from typing import Any

import chardet
import clevercsv

from ..settings import Reading
from .header import HEAD_ROWS, find_layout
from .locate import File
from .part import Hints, Part
from .text_rows import TextFile, TextRows, lines_of

UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"]
DELIMITERS = [",", ";", "\t", "|", " "]
LINES_FOR_ENCODING = 200
LINES_FOR_DELIMITER = 12
_ARFF_ATTRIBUTE = re.compile(r"""\s*@attribute\s+('[^']*'|"[^"]*"|[^\s{]+)""", re.IGNORECASE)


def _encoding(file: File, reading: Reading, hints: Hints) -> str:
    """It is judged on the first line and on the first lines that are not ASCII, however late those come."""
    if reading.encoding:
        return codecs.lookup(reading.encoding).name
    lines: Any = io.BufferedReader(file.open(), 2**20)
    first = lines.readline()
    telling = itertools.islice((line for line in lines if not line.isascii()), LINES_FOR_ENCODING)
    legacy = hints.legacy_encoding
    found = chardet.detect(first + b"".join(telling), include_encodings=[*UNICODE, legacy], no_match_encoding=legacy)
    return found["encoding"] or "utf-8"


def _delimiter(file: File, encoding: str) -> str:
    """A title or a sparse row would mislead the detector, so it sees only the longer of the later lines."""
    head = itertools.islice(lines_of(file, encoding), HEAD_ROWS)
    lines = [re.sub(" +", " ", line.strip(" \n")) for line in head if line.strip()][-40:]
    if len(lines) > 3:
        lines = sorted(lines, key=len)[len(lines) // 2 :][:LINES_FOR_DELIMITER]
    dialect = clevercsv.Detector().detect("\n".join(lines), DELIMITERS, method="consistency")
    return dialect.delimiter if dialect and dialect.delimiter else ","


def _has_row_names(body: list[list[str]], width: int) -> bool:
    """R numbers its rows under no heading. A column of remarks that lacks a heading is last, and mostly empty."""
    numbered = all(len(cells) == width + 1 and cells[0].isdigit() for cells in body)
    if not numbered or len(body) < 2 or len({cells[0] for cells in body}) < len(body):
        return False
    return sum(bool(cells[-1].strip()) for cells in body) > len(body) / 2


def read_delimited(file: File, reading: Reading, hints: Hints) -> Part:
    encoding = _encoding(file, reading, hints)
    text = TextFile(file, encoding, reading.delimiter or _delimiter(file, encoding))
    records = text.records(lines_of(file, encoding))
    head = []
    last_lines = [0]  # For each number of records, the lines that they take.
    for cells in itertools.islice(records, HEAD_ROWS):
        head.append(cells)
        last_lines.append(records.line_num)
    layout = find_layout(head, reading.header, hints.names)
    body = [cells for cells in head[layout.start :] if not text.is_noise(cells)]
    widths = Counter(len(cells) for cells in body)
    usual_width = max(widths, key=lambda width: widths[width], default=0)
    header = layout.header or [""] * usual_width
    if _has_row_names(body, len(header)):
        header = ["row", *header]
        layout.notes.append("The header is one name short, so the first field is taken for R's row names.")
    elif len(header) < usual_width == hints.width:
        header += [""] * (usual_width - len(header))  # The study's `columns` supplies the names that it lacks.
    while widths and len(header) > max(widths) and not header[-1]:
        header.pop()
    decimal = None if text.delimiter == ";" else "."  # Semicolons come from lands that write a decimal comma.
    skipped_lines = last_lines[layout.start]
    return Part(
        header, lambda: TextRows(text, skipped_lines, len(header)).blocks(), layout.notes, decimal, typed_by_hand=True
    )


def read_arff(file: File, reading: Reading, hints: Hints) -> Part:
    encoding = _encoding(file, reading, hints)
    preamble = list(itertools.takewhile(lambda line: line.strip().lower() != "@data", lines_of(file, encoding)))
    header = [attribute[1] for attribute in map(_ARFF_ATTRIBUTE.match, preamble) if attribute]
    text = TextFile(file, encoding, reading.delimiter or ",", quote="'", comment="%")
    return Part(header, lambda: TextRows(text, len(preamble) + 1, len(header)).blocks())
