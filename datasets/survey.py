"""From a column's tally to how it is read: as numbers, dates or words, and with which decimal mark."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Literal

from .cells import MISSING, NOT_A_MEASURE, day_order_evidence, decimal_evidence, is_date, key, read_number, tidy
from .errors import InputError, counted, listed
from .tally import Tally

_DATED = re.compile(r"(?<![a-z])(?:date|dob)(?![a-z])|(?-i:[a-z]Date)|birthdate|datum|fecha", re.IGNORECASE)
_COMPACT_DATE = re.compile(r"(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])\.0")
_ALLELES = re.compile(r"(?:([a-z])/?\1)+", re.IGNORECASE)


@dataclass(frozen=True)
class Column:
    """How to read one column. `label` keeps every spelling, `alleles` its case, and `days` is a date as a number."""

    name: str
    read: Literal["number", "text", "alleles", "date", "days", "label"]
    decimal: str = "."
    unit: str = ""
    day_first: bool = False

    def answer(self, cell: str) -> str:
        """What two of this column's cells have in common if they are the same answer."""
        return tidy(cell) if self.read == "alleles" and _ALLELES.fullmatch(tidy(cell)) else key(cell)


class Cells:
    """A tally's words, sorted into numbers, dates and the rest."""

    def __init__(self, name: str, tally: Tally, missing: Iterable[str]) -> None:
        self.name, self.tally = name, tally
        absent = MISSING | NOT_A_MEASURE | {key(cell) for cell in missing}
        self.spelled_missing = Counter({cell: n for cell, n in tally.words.items() if key(cell) in absent})
        words = tally.words - self.spelled_missing
        numbers = {cell: number for cell in words if (number := read_number(cell))}
        units: Counter[str] = Counter()
        for cell, number in numbers.items():
            units[number.unit] += words[cell]
        self.unit = next((unit for unit, _ in units.most_common() if unit), "")
        self.numbers = Counter({cell: words[cell] for cell, n in numbers.items() if n.unit in ("", self.unit)})
        self.censored = Counter({cell: words[cell] for cell in self.numbers if numbers[cell].censored})
        self.signed = Counter({cell: words[cell] for cell in self.numbers if cell.endswith(("-", ")"))})
        self.dates = Counter({cell: count for cell, count in words.items() if is_date(cell)})
        self.others = words - self.numbers
        self.other_units = Counter({cell: words[cell] for cell in numbers if cell not in self.numbers})
        self.scale = 1 + tally.unseen / max(words.total(), 1)
        self.present = tally.plain + self.scale * words.total()
        self.marks = {decimal_evidence(cell): cell for cell in (*sorted(tally.numbers), *self.numbers)}
        self.orders = {day_order_evidence(cell): cell for cell in self.dates}

    @property
    def unreadable_share(self) -> float:
        return self.scale * self.others.total() / max(self.present, 1)

    def guess(self) -> Literal["number", "text", "date"]:
        if self.scale * self.dates.total() > self.present / 2 or self._is_numbered_date():
            return "date"
        if any(re.fullmatch(r"\d{16,}", number) for number in self.tally.numbers) and "." not in self.marks:
            return "text"  # Too long to be a measure, or to survive as one.
        graded = len(self.tally.numbers) + len(self.numbers) + len(self.other_units) <= 10
        if self.other_units and not graded and self.other_units.total() == self.others.total():
            return "number"
        if graded and (self.other_units or self.signed or self.censored.total() > self.present / 2):
            return "text"  # 1st and 2nd, grades 4- and 4, or <50 and >=50.
        if not self.tally.plain and not self.numbers:
            return "text"
        stray = self.others.total() == 1 and self.present >= 10
        # Among stages 1, 2 and 3, `2a` is an answer. Among lab values, a word is a gap.
        return "number" if stray or self.unreadable_share <= (0.02 if graded else 0.5) else "text"

    def _is_numbered_date(self) -> bool:
        """A spreadsheet's serial numbers, or 20240131.

        Unless the name says so, the values must be many and all fall between the years 2000 and 2035, which is too
        narrow a range for a measure.
        """
        values = [float(number.replace(",", ".")) for number in self.tally.numbers]
        if values and _DATED.search(self.name):
            return all(1000 < value < 60_000 or 19e6 < value < 21e6 for value in values) and max(values) > 10_000
        # Counts and prices are rounded, where a date ends in any digit.
        if len(values) < 10 or sum(value % 10 == 0 for value in values) > len(values) / 2:
            return False
        return all(36_526 <= value < 49_675 or _COMPACT_DATE.fullmatch(repr(value)) for value in values)

    def are_alleles(self) -> bool:
        """`AA`, `Aa` and `aa`, where nothing but case tells the answers apart."""
        pairs = Counter({tidy(cell): n for cell, n in self.others.items() if _ALLELES.fullmatch(tidy(cell))})
        return pairs.total() > 0.9 * self.present and any(not (pair.isupper() or pair.islower()) for pair in pairs)

    def note(self) -> str:
        """What became of the cells of a number column that are not plain numbers."""
        words = Counter({cell: n for cell, n in self.spelled_missing.items() if len(cell) > 4})
        fates = {
            "read as the bound": self.censored,
            "read as negative": self.signed,
            "read as missing": self.others + words,
        }
        return "; ".join(
            f"{counted(cells.total(), 'cell')} {fate} ({listed((cell[:24] for cell, _ in cells.most_common()), 3)})"
            for fate, cells in fates.items()
            if cells
        )


def settle(
    columns: Iterable[Column], cells: Mapping[str, Cells], decimal: str | None, day_first: bool | None, *,
    format_decimal: str | None, ignored: Collection[str] = (),
) -> list[Column]:  # fmt: skip
    """Give each column its decimal mark and order of dates: as stated, as its cells prove, or as the others do.

    Where that leaves a doubt, it is an error, unless the study has no use for the column (`ignored`).
    """
    columns = list(columns)
    marks = {mark for c in columns if c.read == "number" for mark in cells[c.name].marks} & {".", ","}
    orders = {order for each in cells.values() for order in each.orders} & {"day", "month"}
    settled = []
    for column in columns:
        seen = cells[column.name]
        unused = column.name in ignored
        if column.read == "number":
            if seen.other_units.total() > max(1, 0.02 * seen.present) and not unused:
                raise InputError(
                    f"Column {column.name!r} mixes units: {seen.unit!r} and {listed(seen.other_units, 1)}. Convert "
                    "it to one unit, drop it, or state in `kinds:` that it is a category."
                )
            proven = {decimal} if decimal else (seen.marks.keys() & {".", ","}) or marks
            unsure = seen.marks.get(",?") or (None if format_decimal == column.decimal else seen.marks.get(".?"))
            if len(proven) != 1 and unsure and not unused:
                raise InputError(
                    f"Column {column.name!r} has {unsure!r}, where the mark may be a decimal one or may group "
                    "thousands. State the decimal mark, with `decimal: '.'` or `decimal: ','`."
                )
            column = replace(column, decimal="," if proven == {","} else ".")
        if column.read == "days":
            order = (seen.orders.keys() & {"day", "month"}) or orders
            if day_first is None and len(order) != 1 and (len(order) > 1 or "?" in seen.orders):
                example = seen.orders.get("?") or next(iter(seen.dates), "")
                raise InputError(
                    f"Column {column.name!r} has dates like {example!r}, and the file does not settle whether the "
                    "day or the month comes first. State `day_first: true` or `day_first: false`."
                )
            column = replace(column, day_first=order == {"day"} if day_first is None else day_first)
        settled.append(column)
    return settled
