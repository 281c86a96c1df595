"""From a column's tally to how it is read: as numbers, dates or words."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from ..cells import MISSING, NOT_A_MEASURE, day_order_evidence, decimal_evidence, is_date, key, read_number, tidy
from ..wording import counted, listed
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
    grouped: bool = False
    """Whether it had cells like `4,200` in which the mark groups thousands."""
    fractions: bool = False

    def answer(self, cell: str) -> str:
        """What two of this column's cells have in common if they are the same answer."""
        return tidy(cell) if self.read == "alleles" and _ALLELES.fullmatch(tidy(cell)) else key(cell)


class ColumnSurvey:
    """A tally's words, sorted into numbers, dates and the rest."""

    def __init__(self, name: str, tally: Tally, missing: Iterable[str], *, one_unit: bool = False) -> None:
        """`one_unit` is the word that the cells with a unit are on the scale of those without."""
        self.name, self.tally = name, tally
        absent = MISSING | NOT_A_MEASURE | {key(cell) for cell in missing}
        self.spelled_missing = Counter({cell: n for cell, n in tally.words.items() if key(cell) in absent})
        words = tally.words - self.spelled_missing
        numbers = {cell: number for cell in words if (number := read_number(cell))}
        units: Counter[str] = Counter()
        for cell, number in numbers.items():
            units[number.unit] += words[cell]
        self.unit = next((unit for unit, _ in units.most_common() if unit), "")
        if units[self.unit] < tally.plain + units[""] and not one_unit and self.unit not in name.casefold():
            self.unit = ""  # People write a unit on the exceptions: `18 months` among years.
        self.numbers = Counter({cell: words[cell] for cell, n in numbers.items() if n.unit in ("", self.unit)})
        self.bounded = Counter({cell: words[cell] for cell in self.numbers if numbers[cell].bounded})
        self.signed = Counter({cell: words[cell] for cell in self.numbers if cell.endswith(("-", ")"))})
        self.dates = Counter({cell: count for cell, count in words.items() if is_date(cell)})
        self.others = words - self.numbers
        self.other_units = Counter({cell: words[cell] for cell in numbers if cell not in self.numbers})
        self.scale = 1 + tally.unseen / max(words.total(), 1)
        self.present = tally.plain + self.scale * words.total()
        self.marks: dict[str, list[str]] = {}
        """The sampled numbers, by what they say of the decimal mark."""
        for cell in (*sorted(tally.numbers), *self.numbers):
            self.marks.setdefault(decimal_evidence(cell), []).append(cell)
        self.orders = {day_order_evidence(cell): cell for cell in self.dates}

    @property
    def unreadable_share(self) -> float:
        return self.scale * self.others.total() / max(self.present, 1)

    def are_fractions(self, decimal: str) -> bool:
        numbers = [read_number(cell, decimal) for cells in self.marks.values() for cell in cells]
        return len(numbers) >= 5 and all(abs(number.value) <= 1 for number in numbers if number)

    def guess(self) -> Literal["number", "text", "date"]:
        if self.scale * self.dates.total() > self.present / 2 or self._is_numbered_date():
            return "date"
        if any(re.fullmatch(r"\d{16,}", number) for number in self.tally.numbers) and "." not in self.marks:
            return "text"  # Too long to be a measure, or to survive as one.
        graded = len(self.tally.numbers) + len(self.numbers) + len(self.other_units) <= 10
        if self.other_units and not graded and self.other_units.total() == self.others.total():
            return "number"
        if graded and (self.other_units or self.signed or self.bounded.total() > self.present / 2):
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
            "read as the bound": self.bounded,
            "read as negative": self.signed,
            "read as missing": self.others + words,
        }
        notes = []
        for fate, cells in fates.items():
            # A remark typed into one cell may name a person, and these notes reach the report.
            shown = [
                cell[:24] for cell, n in cells.most_common() if n > 2 or " " not in cell or cell not in self.others
            ]
            if cells:
                notes.append(f"{counted(cells.total(), 'cell')} {fate} ({listed(shown, 3) or 'remarks'})")
        return "; ".join(notes)
