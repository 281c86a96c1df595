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

HEAD_ROWS = 120
PREAMBLE_ROWS = 30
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


class _Body:
    """What the rows below a candidate header look like, in their first 200 columns."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self.cells = [[row[i] for row in rows if i < len(row)] for i in range(min(200, max(map(len, rows), default=0)))]
        self.measured = [
            i
            for i, cells in enumerate(self.cells)
            if sum(map(_is_value, cells[-25:])) > sum(map(_is_word, cells[-25:]))
        ]

    def count(self, row: Row) -> tuple[int, int]:
        """The row's words, and its values, in the columns that hold values."""
        cells = [row[i] for i in self.measured if i < len(row)]
        return sum(map(_is_word, cells)), sum(map(_is_value, cells))

    def recurs(self, row: Row) -> bool:
        return any(_is_word(cell) and cell in cells for cell, cells in zip(row, self.cells))

    def has_a_code(self, row: Row) -> bool:
        """Whether a cell has the form of those below it, as `P1` has of `P12`."""
        forms = ((re.sub(r"\d+", "0", cell), cells) for cell, cells in zip(row, self.cells))
        return any(form == re.sub(r"\d+", "0", other) for form, cells in forms if "0" in form for other in cells)

    def is_headed_by(self, row: Row) -> bool:
        words, values = self.count(row)
        if self.measured:
            return words > values or (words > 0 and not self.recurs(row))
        return not self.recurs(row)


def _find_header(rows: Sequence[Row], known: Collection[str]) -> tuple[int, bool]:
    """The table's first row, and whether it is a header."""
    fullest, wanted = max(map(_filled, rows)), {name_key(name) for name in known}
    full = [i for i, row in enumerate(rows[:PREAMBLE_ROWS]) if _filled(row) >= max(min(2, fullest), 0.6 * fullest)]
    full = [i for i in full if not rows[i][0].startswith("# ") or _filled(rows[i]) >= max(fullest, 3)] or full
    hits = [len(wanted & {name_key(cell) for cell in rows[i]}) for i in full]
    if any(hits):
        naming = [i for i, count in zip(full, hits) if count == max(hits)]  # A row of group names may be among them.
        return max(naming, key=lambda i: 0 if any(map(_is_value, rows[i])) else _filled(rows[i])), True
    first = full[0] if full else 0
    below = _Body(rows[first + 1 :])
    if below.is_headed_by(rows[first]) or list(rows[first]) == [str(i) for i in range(len(rows[first]))]:
        grouped = first + 2 < len(rows) and _filled(rows[first + 1]) > _filled(rows[first])
        words, values = below.count(rows[first + 1]) if grouped else (0, 0)
        return first + (words > values), True  # A fuller row of words means that the first only groups the columns.
    return next(i for i, row in enumerate(rows) if i == first or below.count(row)[1]), False


def _is_units(row: Row, below: Sequence[Row]) -> bool:
    body = _Body(below)
    if re.fullmatch(r"[-\s]*-[-\s]*", "".join(row)):  # No units, or a ruled line: unless dashes are this file's gaps.
        return not any(cell.strip() == "-" for cells in body.cells for cell in cells)
    words, values = body.count(row)
    cells = [row[i] for i in body.measured if i < len(row)]
    unit_like = (
        words > 1
        or words == sum(map(_is_word, row))
        or any(re.search("[/%°([]", cell) for cell in cells if _is_word(cell))
    )
    return words > 0 and values == 0 and unit_like and not body.recurs(row) and not body.has_a_code(row)


def find_layout(rows: Sequence[Row], header: int | None, known: Collection[str]) -> Layout:
    """`header` is the study's row number, 0 for none; `known` are names that the header should hold."""
    if not any(map(_filled, rows)):
        raise InputError("it is empty")
    if header is not None and header > len(rows):
        raise InputError(f"header: {header} is past its last row")
    first, headed = _find_header(rows, known) if header is None else (max(header - 1, 0), header > 0)
    skipped = sum(bool(_filled(row)) for row in rows[:first])
    layout = Layout(first + headed, [tidy(cell) for cell in rows[first]] if headed else None)
    if skipped:
        layout.notes.append(f"Skipped {counted(skipped, 'row')} above the table; `header:` names the header's row.")
    if headed and len(rows) > first + 2 and _is_units(rows[first + 1], rows[first + 2 :]):
        layout.start += 1
        layout.notes.append("Skipped a row of units below the header.")
    return layout


def is_total(row: Row, above: Iterable[Sequence[str | None]]) -> bool:
    """Whether a last row says that it sums the table up, and does. `Total` may also be a patient's resection.

    `above` gives each column's cells above it, or the last of them.
    """
    label = next((key(cell) for cell in row if cell.strip()), "").rstrip(":")
    if label not in ("total", "totals", "grand total", "sum", "mean", "average"):
        return False
    borne_out = []
    for cell, cells in zip(row, above):
        values = [number.value for other in cells if other and (number := read_number(other))]
        if (stated := read_number(cell)) and values:
            total = sum(values) / (len(values) if label in ("mean", "average") else 1)
            beyond_any_patient = len(values) > 100 and stated.value > 10 * max(map(abs, values))
            borne_out.append(math.isclose(stated.value, total, rel_tol=0.005) or beyond_any_patient)
    return sum(borne_out) > len(borne_out) / 2 or sum(bool(cell.strip()) for cell in row) == 1 < len(row)


def unique_names(header: Sequence[str]) -> list[str]:
    """An unnamed column is `column_N`, counting from 1, and a repeated name gains its count."""
    seen: Counter[str] = Counter()
    names = []
    for position, cell in enumerate(header, 1):
        name = base = tidy(cell) or f"column_{position}"
        while seen[name]:
            seen[base] += 1
            name = f"{base} ({seen[base]})"
        seen[name] += 1
        names.append(name)
    return names
