"""Finds a table in the first rows of a sheet or a text file: past any title, with or without a header."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

from ..cells import NOT_A_MEASURE, is_date, is_missing, key, name_key, read_number, tidy
from ..errors import InputError
from ..wording import counted

HEAD_ROWS = 120  # So many rows are looked at,
PREAMBLE_ROWS = 30  # and the header must be among the first so many.
COLUMNS_LOOKED_AT = 200
ROWS_THAT_TYPE_A_COLUMN = 25  # The last ones are used, as those are surely data.
FULL_ENOUGH = 0.6  # A header has at least this share of the cells of the fullest row. A title has fewer.
SUMS = ("total", "totals", "grand total", "sum")
MEANS = ("mean", "average")

Row = Sequence[str]


@dataclass
class Layout:
    start: int
    """The index of the first row of data."""
    header: list[str] | None
    notes: list[str] = field(default_factory=list)


def _is_value(cell: str) -> bool:
    return read_number(cell) is not None or is_date(cell)


def _is_word(cell: str) -> bool:
    return not (is_missing(cell) or key(cell) in NOT_A_MEASURE or _is_value(cell))


def _filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _form(cell: str) -> str:
    """`P1` and `P12` have one form."""
    return re.sub(r"\d+", "0", cell)


class _Body:
    """What the rows below a candidate header look like."""

    def __init__(self, rows: Sequence[Row]) -> None:
        width = min(COLUMNS_LOOKED_AT, max(map(len, rows), default=0))
        self.columns = [[row[position] for row in rows if position < len(row)] for position in range(width)]
        self.measures = []
        """The positions of the columns that hold numbers or dates."""
        for position, cells in enumerate(self.columns):
            last = cells[-ROWS_THAT_TYPE_A_COLUMN:]
            if sum(map(_is_value, last)) > sum(map(_is_word, last)):
                self.measures.append(position)

    def above_measures(self, row: Row) -> list[str]:
        return [row[position] for position in self.measures if position < len(row)]

    def words(self, row: Row) -> int:
        return sum(map(_is_word, self.above_measures(row)))

    def values(self, row: Row) -> int:
        return sum(map(_is_value, self.above_measures(row)))

    def repeats_a_word_of(self, row: Row) -> bool:
        return any(_is_word(cell) and cell in cells for cell, cells in zip(row, self.columns))

    def has_a_code_like_one_of(self, row: Row) -> bool:
        return any("0" in _form(cell) and _form(cell) in map(_form, cells) for cell, cells in zip(row, self.columns))

    def is_headed_by(self, row: Row) -> bool:
        if not self.measures:
            return not self.repeats_a_word_of(row)
        words = self.words(row)
        return words > self.values(row) or (words > 0 and not self.repeats_a_word_of(row))


def _full_rows(rows: Sequence[Row]) -> list[int]:
    """The rows that are full enough to be the header, without comments."""
    fullest = max(map(_filled, rows))
    needed = max(min(2, fullest), FULL_ENOUGH * fullest)
    full = [index for index, row in enumerate(rows[:PREAMBLE_ROWS]) if _filled(row) >= needed]

    def is_comment(row: Row) -> bool:
        return row[0].startswith("# ") and _filled(row) < max(fullest, 3)  # A header may start with `# of births`.

    return [index for index in full if not is_comment(rows[index])] or full


def _find_header(rows: Sequence[Row], expected: Collection[str]) -> tuple[int, bool]:
    """The table's first row, and whether it is a header."""
    full = _full_rows(rows)
    wanted = {name_key(name) for name in expected}
    hits = [len(wanted & {name_key(cell) for cell in rows[index]}) for index in full]
    if any(hits):
        # A row that names groups of columns may have an expected name too. The header is the fuller one.
        naming = [index for index, count in zip(full, hits) if count == max(hits)]
        return max(naming, key=lambda index: 0 if any(map(_is_value, rows[index])) else _filled(rows[index])), True
    first = full[0] if full else 0
    body = _Body(rows[first + 1 :])
    numbered_by_pandas = list(rows[first]) == [str(position) for position in range(len(rows[first]))]
    if not body.is_headed_by(rows[first]) and not numbered_by_pandas:
        return next(index for index, row in enumerate(rows) if index == first or body.values(row)), False
    if first + 2 < len(rows):
        second = rows[first + 1]
        if _filled(second) > _filled(rows[first]) and body.words(second) > body.values(second):
            return first + 1, True  # The first row only names groups of columns.
    return first, True


def _is_units(row: Row, below: Sequence[Row]) -> bool:
    body = _Body(below)
    if re.fullmatch(r"[-\s]*-[-\s]*", "".join(row)):
        # Dashes alone are a ruled line, or say that there are no units, unless they are how this file writes a gap.
        return not any(cell.strip() == "-" for cells in body.columns for cell in cells)
    words = body.words(row)
    if not words or body.values(row) or body.repeats_a_word_of(row) or body.has_a_code_like_one_of(row):
        return False
    has_a_units_sign = any(re.search("[/%°([]", cell) for cell in body.above_measures(row) if _is_word(cell))
    return words > 1 or words == sum(map(_is_word, row)) or has_a_units_sign


def find_layout(rows: Sequence[Row], header: int | None, expected: Collection[str]) -> Layout:
    """`header` is the study's row number, or 0 for none. `expected` are names that the header should hold."""
    if not any(map(_filled, rows)):
        raise InputError("it is empty")
    if header is not None and header > len(rows):
        raise InputError(f"header: {header} is past its last row")
    first, has_header = _find_header(rows, expected) if header is None else (max(header - 1, 0), header > 0)
    layout = Layout(first + 1, [tidy(cell) for cell in rows[first]]) if has_header else Layout(first, None)
    if skipped := sum(_filled(row) > 0 for row in rows[:first]):
        layout.notes.append(f"Skipped {counted(skipped, 'row')} above the table; `header:` names the header's row.")
    if has_header and len(rows) > first + 2 and _is_units(rows[first + 1], rows[first + 2 :]):
        layout.start += 1
        layout.notes.append("Skipped a row of units below the header.")
    return layout


def is_total(row: Row, columns_above: Iterable[Sequence[str | None]]) -> bool:
    """Whether a last row says that it sums the table up, and does. `Total` may also be a patient's resection.

    In a long table, `columns_above` has only the last cells of each column.
    """
    label = next((key(cell) for cell in row if cell.strip()), "").rstrip(":")
    if label not in SUMS + MEANS:
        return False
    if _filled(row) == 1 and len(row) > 1:
        return True
    borne_out = []
    for cell, cells in zip(row, columns_above):
        stated = read_number(cell)
        values = [number.value for other in cells if other and (number := read_number(other))]
        if stated and values:
            expected = sum(values) / len(values) if label in MEANS else sum(values)
            beyond_any_patient = len(values) > 100 and stated.value > 10 * max(map(abs, values))
            borne_out.append(math.isclose(stated.value, expected, rel_tol=0.005) or beyond_any_patient)
    return sum(borne_out) > len(borne_out) / 2


def unique_names(header: Sequence[str]) -> list[str]:
    """An unnamed column is `column_N`, counting from 1, and a repeated name gains its count."""
    seen: Counter[str] = Counter()
    names = []
    for position, cell in enumerate(header, 1):
        written = tidy(cell) or f"column_{position}"
        name = written
        while seen[name]:
            seen[written] += 1
            name = f"{written} ({seen[written]})"
        seen[name] += 1
        names.append(name)
    return names
