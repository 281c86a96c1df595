"""The study's `include:` rules. They are parsed as data, and never run as code."""

from __future__ import annotations

import math
import operator
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..cells import day_order_evidence, find_column, matching_column, name_key, read_number
from ..errors import InputError
from ..parsing.column import Column
from ..parsing.parse import to_days, with_float32_twin
from ..wording import suggestion

_COMPARE = {
    ">=": operator.ge,
    "<=": operator.le,
    "!=": operator.ne,
    "==": operator.eq,
    "=": operator.eq,
    ">": operator.gt,
    "<": operator.lt,
}
_CLAUSES = (
    re.compile(r"(?P<column>.+?)\s+(?:is\s+)?(?P<test>present|missing)(?P<value>)"),
    re.compile(r"(?P<column>.+)\s+(?P<test>[<>!=]=|[<>=])\s+(?P<value>.+)"),
    re.compile(r"(?P<column>.+?)\s*(?P<test>[<>!=]=|[<>=])\s*(?P<value>.+)"),
)
_AT_LEAST = re.compile(r"at least (\d+) values?")


@dataclass(frozen=True)
class Clause:
    columns: list[str]
    """One column or, for `at least`, all the predictors."""
    test: str
    value: str

    def _value_for(self, column: Column) -> float:
        if column.read == "number":
            number = read_number(self.value)
            value = number.value if number else math.nan
        elif (order := day_order_evidence(self.value)) == "?":
            raise InputError(f"include: {self.value!r} could be read both ways. Write a date as 2024-01-31.")
        else:
            value = float(to_days([self.value], day_first=order == "day")[0])
        if math.isnan(value):
            raise InputError(f"include: {column.name!r} cannot be compared with {self.value!r}.")
        return value

    def _compare(self, cells: pd.Series, column: Column) -> Any:
        compare = _COMPARE[self.test]
        if column.read in ("number", "days"):
            value = self._value_for(column)
            numbers = cells.to_numpy(float)
            return compare(np.where(np.isin(numbers, with_float32_twin(value)), value, numbers), value)
        if self.test[0] in "<>":
            raise InputError(f"include: {column.name!r} is not a number or a date, so only = and != apply.")
        return compare(cells.map(column.answer, na_action="ignore").to_numpy(object), column.answer(self.value))

    def holds(self, frame: pd.DataFrame, columns: Mapping[str, Column]) -> Any:
        """For each row, whether it meets the clause. A comparison with an empty cell is false."""
        present = frame[self.columns].notna().sum(axis=1).to_numpy()
        if self.test == "missing":
            return present == 0
        if self.test == "present":
            return present > 0
        if self.test == "at least":
            return present >= int(self.value)
        (name,) = self.columns
        return self._compare(frame[name], columns[name]) & (present > 0)


@dataclass(frozen=True)
class Rule:
    text: str
    clauses: list[Clause]
    """Any one of them is enough."""

    def holds(self, frame: pd.DataFrame, columns: Mapping[str, Column]) -> Any:
        return np.any([clause.holds(frame, columns) for clause in self.clauses], axis=0)

    def check_levels(self, frame: pd.DataFrame, columns: Mapping[str, Column]) -> None:
        """A mistyped level would include everybody or nobody."""
        for clause in self.clauses:
            cells = frame[clause.columns[0]] if clause.test in ("=", "==", "!=") else None
            if cells is not None and isinstance(cells.dtype, pd.CategoricalDtype):
                answer = columns[clause.columns[0]].answer
                levels = [answer(level) for level in cells.cat.categories]
                if answer(clause.value) not in levels:
                    raise InputError(
                        f"include: {cells.name!r} is never {clause.value!r}. {suggestion(clause.value, levels)}"
                    )


def _clause(text: str, names: Sequence[str], predictors: Sequence[str]) -> Clause:
    if count := _AT_LEAST.fullmatch(text):
        return Clause(list(predictors), "at least", count[1])
    matches = [match for pattern in _CLAUSES if (match := pattern.fullmatch(text))]
    if not matches:
        raise InputError(
            f"include: cannot read {text!r}. Write `COLUMN is present`, `COLUMN >= 18`, `COLUMN = yes` or "
            "`at least 3 values`, and join alternatives with `or`."
        )
    if typo := re.search("=[<>]|<>", text):
        raise InputError(f"include: {text!r} has {typo[0]!r}. Write `>=`, `<=` or `!=`.")
    match = next((match for match in matches if matching_column(match["column"], names)), matches[0])
    return Clause([find_column(match["column"], names, "include")], match["test"], match["value"])


def _is_a_clause(text: str) -> bool:
    return any(pattern.fullmatch(text) for pattern in (*_CLAUSES, _AT_LEAST))


def parse_rule(text: str, names: Sequence[str], predictors: Sequence[str] = ()) -> Rule:
    """A name or a value may itself hold an `or`, so one divides the text only between two whole clauses."""
    pieces: list[str] = []
    for piece in text.strip().split(" or "):
        if pieces and not (_is_a_clause(piece) and _is_a_clause(pieces[-1])):
            pieces[-1] += f" or {piece}"
        else:
            pieces.append(piece)
    return Rule(text, [_clause(piece.strip(), names, predictors) for piece in pieces])


def compared_columns(rules: Sequence[str]) -> set[str]:
    """Whatever might be the name of a column that these rules compare with a value, as `name_key` spells it."""
    pieces = [*rules, *(piece for rule in rules for piece in rule.split(" or "))]
    return {name_key(match["column"]) for piece in pieces for form in _CLAUSES[1:] if (match := form.fullmatch(piece))}
