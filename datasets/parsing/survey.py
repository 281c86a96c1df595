"""What a column's tally says of its cells: whether they are numbers, dates, codes or words."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Literal

from ..cells import (
    ALLELES,
    MISSING,
    NOT_A_MEASURE,
    PAIR,
    day_order_evidence,
    decimal_evidence,
    is_date,
    key,
    read_number,
    redcap_gaps,
    tidy,
)
from ..wording import counted, listed
from .tally import PADDED, Tally

MOST_GRADES = 10  # A column with no more distinct numbers than this may be a scale of grades, and not a measure.
# The share of a column's cells that may be words, if it is still to be read as numbers. Among the stages 1, 2 and
# 3, `2a` is an answer. Among lab values, a word is a gap.
WORDS_AMONG_GRADES = 0.02
WORDS_AMONG_MEASURES = 0.5
NEARLY_ALL = 0.9
# A spreadsheet counts days from 1900. These are the years 2000 to 2035, too narrow a range for a measure.
RECENT_SERIAL_DATES = (36_526, 49_675)

_NAMES_A_DATE = re.compile(r"(?<![a-z])(?:date|dob)(?![a-z])|(?-i:[a-z]Date)|birthdate|datum|fecha", re.IGNORECASE)
_COMPACT_DATE = re.compile(r"(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])\.0")


def _only(cells: Counter[str], chosen: Iterable[str]) -> Counter[str]:
    return Counter({cell: cells[cell] for cell in chosen})


def _are_fractions(cells: Iterable[str], decimal: str) -> bool:
    numbers = [number for cell in cells if (number := read_number(cell, decimal))]
    return len(numbers) >= 5 and all(abs(number.value) <= 1 for number in numbers)


class ColumnSurvey:
    """A tally's words, sorted into gaps, numbers, dates and the rest."""

    def __init__(self, name: str, tally: Tally, stated_gaps: Iterable[str], *, has_one_unit: bool = False) -> None:
        """`stated_gaps` are keys. With `has_one_unit`, `18 mg` and `18` are known to be on the same scale."""
        self.name = name
        self.tally = tally
        self.gaps = frozenset(stated_gaps) | redcap_gaps({key(cell) for cell in tally.words})
        """The keys of the cells that mean "missing" in this column, beside those that do so everywhere."""
        absent = MISSING | NOT_A_MEASURE | self.gaps
        self.spelled_missing = _only(tally.words, (cell for cell in tally.words if key(cell) in absent))
        words = tally.words - self.spelled_missing
        self.unseen_factor = 1 + tally.unseen / max(words.total(), 1)
        """How many cells each tallied word stands for."""
        self.present = tally.plain + self.unseen_factor * words.total()

        numbers = {cell: number for cell in words if (number := read_number(cell))}
        units: Counter[str] = Counter()
        for cell, number in numbers.items():
            units[number.unit] += words[cell]
        # A spreadsheet gives 0.55 for a cell that it shows as 55%, and gives a typed `<20%` as it is.
        self.mixes_percentages = "%" in units and _are_fractions(tally.numbers, ".")
        self.unit = "" if self.mixes_percentages else self._usual_unit(units, has_one_unit)
        readable_units = {"", "%" if self.mixes_percentages else self.unit}
        self.numbers = _only(words, (cell for cell, number in numbers.items() if number.unit in readable_units))
        """The numbers that are not plain, such as `<5` or `5 mg`."""
        self.bounded = _only(words, (cell for cell in self.numbers if numbers[cell].bounded))
        self.signed = _only(words, (cell for cell in self.numbers if cell.endswith(("-", ")"))))
        self.other_units = _only(words, (cell for cell in numbers if cell not in self.numbers))
        self.others = words - self.numbers
        self.dates = _only(words, filter(is_date, words))
        self.marks: dict[str, list[str]] = {}
        """The sampled numbers, by what they say of the decimal mark."""
        for cell in (*sorted(tally.numbers), *self.numbers):
            self.marks.setdefault(decimal_evidence(cell), []).append(cell)
        self.orders = {day_order_evidence(cell): cell for cell in self.dates}
        """An example of each thing that the dates say of whether the day comes first."""

    def _usual_unit(self, units: Counter[str], has_one_unit: bool) -> str:
        unit = next((unit for unit, _ in units.most_common() if unit), "")
        on_a_minority = units[unit] < self.tally.plain + units[""]
        if on_a_minority and not has_one_unit and unit not in self.name.casefold():
            return ""  # People write a unit on the exceptions, as with `18 months` among years.
        return unit

    @property
    def unreadable_share(self) -> float:
        return self.unseen_factor * self.others.total() / max(self.present, 1)

    def are_fractions(self, decimal: str) -> bool:
        """Whether the numbers all lie between -1 and 1."""
        return self.mixes_percentages or _are_fractions([*self.tally.numbers, *self.numbers], decimal)

    def guess(self) -> Literal["number", "text", "date"]:
        tally = self.tally
        if self.unseen_factor * self.dates.total() > self.present / 2 or self._are_numbered_dates():
            return "date"
        if any(re.fullmatch(r"\d{16,}", number) for number in tally.numbers) and "." not in self.marks:
            return "text"  # These are too long to be a measure, or to survive as one.
        graded = len(tally.numbers) + len(self.numbers) + len(self.other_units) <= MOST_GRADES
        if self.other_units and not graded and self.other_units.total() == self.others.total():
            return "number"  # It mixes units, which is reported later.
        if graded and (self.other_units or self.signed or self.bounded.total() > self.present / 2):
            return "text"  # Such as 1st and 2nd, the grades 4- and 4, or <50 and >=50.
        if not tally.plain and not self.numbers:
            return "text"
        has_one_stray_word = self.others.total() == 1 and self.present >= 10
        allowed = WORDS_AMONG_GRADES if graded else WORDS_AMONG_MEASURES
        return "number" if has_one_stray_word or self.unreadable_share <= allowed else "text"

    def _are_numbered_dates(self) -> bool:
        """Whether the numbers are a spreadsheet's serial dates, or dates written as 20240131."""
        values = [float(number.replace(",", ".")) for number in self.tally.numbers]
        if values and _NAMES_A_DATE.search(self.name):
            return all(1000 < value < 60_000 or 19e6 < value < 21e6 for value in values) and max(values) > 10_000
        rounded = sum(value % 10 == 0 for value in values)  # Counts and prices are, where a date ends in any digit.
        if len(values) < 10 or rounded > len(values) / 2:
            return False
        first, last = RECENT_SERIAL_DATES
        return all(first <= value < last or _COMPACT_DATE.fullmatch(repr(value)) for value in values)

    def are_alleles(self) -> bool:
        """Whether they are such as `AA`, `Aa` and `aa`, where nothing but case tells the answers apart."""
        pairs = [cell for cell in self.others if ALLELES.fullmatch(tidy(cell))]
        has_mixed_case = any(not tidy(cell).isupper() and not tidy(cell).islower() for cell in pairs)
        return has_mixed_case and _only(self.others, pairs).total() > NEARLY_ALL * self.present

    def pair_share(self) -> float:
        pairs = _only(self.others, (cell for cell in self.others if PAIR.fullmatch(tidy(cell))))
        return self.unseen_factor * pairs.total() / max(self.present, 1)

    def are_pairs(self) -> bool:
        """Whether each cell is two measures, as a blood pressure of `141/89` is. A few such values are grades."""
        return len(self.others) > MOST_GRADES and self.pair_share() > NEARLY_ALL

    def are_padded_codes(self) -> bool:
        """Whether leading zeros show the numbers to be codes, such as the diagnosis `0389`.

        A measure may be padded too, but then to one width, and seldom to more than three digits that it fills.
        """
        sample = self.tally.numbers
        padded = [number for number in sample if re.match(PADDED, number)]
        if self.tally.padded < max(3, 0.02 * self.tally.plain) or any(number[0] == "-" for number in sample):
            return False
        longest = max(map(len, padded), default=0)
        if len({len(number) for number in sample}) > 1:
            return longest >= 3
        return longest >= 4 and len(padded) < len(sample) and all(number.isdigit() for number in sample)

    def digits_matter(self) -> bool:
        """Whether reading the cells as numbers could merge codes: `0389` and `389`, or `250.1` and `250.10`."""
        fractions_by_value = defaultdict(set)
        for number in self.tally.numbers:
            if "." in number and "e" not in number.lower():
                fractions_by_value[float(number)].add(number)
        return self.tally.padded > 0 or any(len(spellings) > 1 for spellings in fractions_by_value.values())

    def note(self) -> str:
        """What became of the cells of a number column that are not plain numbers."""
        long_spellings = _only(self.spelled_missing, (cell for cell in self.spelled_missing if len(cell) > 4))
        readings = {
            "read as the bound": self.bounded,
            "read as negative": self.signed,
            "read as missing": self.others + long_spellings,
        }
        notes = []
        for reading, cells in readings.items():
            # A remark that was typed into one cell may name a person, and these notes reach the report.
            remarks = {cell for cell, count in cells.items() if count <= 2 and " " in cell and cell in self.others}
            examples = [cell[:24] for cell, _ in cells.most_common() if cell not in remarks]
            if cells:
                notes.append(f"{counted(cells.total(), 'cell')} {reading} ({listed(examples, 3) or 'remarks'})")
        return "; ".join(notes)
