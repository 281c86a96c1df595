"""How one column is read."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from ..cells import ALLELES, as_written, key, spelling, tidy
from ..files.part import ValueLabels

ReadAs = Literal["number", "text", "alleles", "date", "days", "label"]
"""`alleles` is text that keeps its case, `days` is a date as a number, and `label` is the outcome's text."""


@dataclass(frozen=True)
class Column:
    name: str
    read: ReadAs
    decimal: str = "."
    unit: str = ""
    day_first: bool = False
    grouped: bool = False
    """Whether it had cells like `4,200`, in which the mark groups thousands."""
    fractions: bool = False
    """Whether its numbers all lay between -1 and 1."""
    keeps_digits: bool = False
    """Whether a cell that looks like a number is a code, so that `0389` is not `389`."""
    gaps: frozenset[str] = frozenset()
    """The keys of the cells that mean "missing" here, beside those that do so everywhere."""
    value_labels: ValueLabels = field(default_factory=dict)
    pair: tuple[str, int] | None = None
    """For one number of a pair such as `141/89`: the file's column, and 0 or 1."""

    @property
    def file_column(self) -> str:
        return self.pair[0] if self.pair else self.name

    def shown(self, cell: str) -> str:
        """A cell in its usual spelling. A code that has a label becomes that label."""
        text = as_written(cell) if self.keeps_digits else spelling(cell)
        return text if text in self.value_labels.values() else self.value_labels.get(text, text)

    def answer(self, cell: str) -> str:
        """What two of this column's cells have in common if they are the same answer."""
        if self.read == "alleles" and ALLELES.fullmatch(tidy(cell)):
            return tidy(cell)
        text = self.shown(cell)
        return text if self.keeps_digits and text != spelling(text) else key(text)


def gap_keys(stated: Iterable[str], value_labels: ValueLabels) -> frozenset[str]:
    """The keys of the cells that a study calls missing. It may name a labelled value by its code or by its label."""
    keys = {form for cell in stated for form in (key(cell), as_written(cell))}
    for code, label in value_labels.items():
        if key(code) in keys or key(label) in keys:
            keys |= {key(code), key(label)}
    return frozenset(keys)
