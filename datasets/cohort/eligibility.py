"""The study's `include:` rules. They are parsed as data, and never run as code."""

from __future__ import annotations

import operator
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..cells import day_order_evidence, find_column, matching_column, read_number
from ..errors import InputError
from ..parsing.parse import to_days
from ..parsing.survey import Column
from ..wording import suggestion

_COMPARE = {">=": operator.ge, "<=": operator.le, "!=": operator.ne, "==": operator.eq, "=": operator.eq,
            ">": operator.gt, "<": operator.lt}  # fmt: skip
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

    def holds(self, frame: pd.DataFrame, columns: Mapping[str, Column]) -> Any:
        """A comparison with an empty cell is false."""
        present = frame[self.columns].notna().sum(axis=1).to_numpy()
        if self.test in ("at least", "present", "missing"):
            return present == 0 if self.test == "missing" else present >= int(self.value or 1)
        column, cells = columns[self.columns[0]], frame[self.columns[0]]
        if column.read in ("number", "days"):
            number, order = read_number(self.value), day_order_evidence(self.value)
            if order == "?":
                raise InputError(f"include: {self.value!r} could be read both ways. Write a date as 2024-01-31.")
            value = to_days([self.value], order == "day")[0] if column.read == "days" else number and number.value
            if value is None or np.isnan(value):
                raise InputError(f"include: {column.name!r} cannot be compared with {self.value!r}.")
            return _COMPARE[self.test](cells.to_numpy(), cells.dtype.type(value)) & (present > 0)
        if self.test[0] in "<>":
            raise InputError(f"include: {column.name!r} is not a number or a date, so only = and != apply.")
        answers = cells.map(column.answer, na_action="ignore").to_numpy(object)
        return _COMPARE[self.test](answers, column.answer(self.value)) & (present > 0)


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


def parse_rule(text: str, names: Sequence[str], predictors: Sequence[str] = ()) -> Rule:
    pieces: list[str] = []
    for piece in text.strip().split(" or "):  # A name or a value may itself hold an `or`.
        whole = any(pattern.fullmatch(piece) for pattern in (*_CLAUSES, _AT_LEAST))
        if pieces and not (whole and any(pattern.fullmatch(pieces[-1]) for pattern in (*_CLAUSES, _AT_LEAST))):
            pieces[-1] += f" or {piece}"
        else:
            pieces.append(piece)
    return Rule(text, [_clause(piece.strip(), names, predictors) for piece in pieces])
