"""Asks about the cells of a measure or a duration that may not be what they seem.

A single 999 in an outcome can outweigh every true value. A word such as `BLQ` may stand for the lowest values of all.
"""

from __future__ import annotations

import re

import numpy as np

from ..arrays import Array
from ..decisions import Answer, Question
from ..parsing.table import Table
from ..settings import TableSettings
from ..wording import counted, listed, plain_number

_CODE = re.compile(r"-[1-9]|-?(?:9+[6-9]|77+|88+)(?:\.9+)?")  # The customary codes for a gap.
MOST_ODD_VALUES = 3
FEWEST_OTHER_VALUES = 3
FEWEST_TO_SEE_A_SLIP = 30
SPANS_TO_A_SLIP = 3  # A value that is no code is odd if it lies so many spans of all the others beyond them.


def _stand_apart(odd: Array, rest: Array, *, may_be_slips: bool) -> bool:
    distance = np.abs(odd[:, None] - rest[[0, -1]]).min()
    span = rest[-1] - rest[0]
    if all(_CODE.fullmatch(plain_number(value)) for value in odd):
        is_the_only_negative = odd.max() < 0 <= rest[0] and (odd.max() < -1 or rest[0] > 0 or span > 10)
        return bool(distance > span or is_the_only_negative)
    return bool(may_be_slips and len(rest) >= FEWEST_TO_SEE_A_SLIP and distance > SPANS_TO_A_SLIP * span)


def _odd_values(values: Array, *, may_be_slips: bool) -> list[float]:
    distinct = np.unique(values)
    odd: list[float] = []
    for count in range(min(MOST_ODD_VALUES, len(distinct) - FEWEST_OTHER_VALUES), 0, -1):
        for end, rest in ((distinct[:count], distinct[count:]), (distinct[-count:], distinct[:-count])):
            if not odd and _stand_apart(end, rest, may_be_slips=may_be_slips):
                odd = end.tolist()
    return odd + _odd_values(np.setdiff1d(distinct, odd), may_be_slips=False) if odd else []


def odd_value_questions(name: str, values: Array, settings: TableSettings, *, may_be_slips: bool) -> list[Question]:
    """One question about this column's values, or none. Without `may_be_slips`, only customary codes are doubted."""
    values = values[~np.isnan(values)]
    odd = _odd_values(values, may_be_slips=may_be_slips)
    if not odd or settings.kinds.get(name) == "number":
        return []
    others = values[~np.isin(values, odd)]
    typed = [plain_number(value) for value in odd]
    question = Question(
        asks=f"In {name!r}, is {' or '.join(typed)} a code for a gap, or a slip?",
        seen=(
            f"That is in {counted(len(values) - len(others), 'row')}. All the other values lie between "
            f"{others.min():g} and {others.max():g}."
        ),
        matters="If it is read as a true value and is not one, every prediction is pulled toward it.",
        answers=[
            Answer("Yes. Leave those rows out.", {"missing": settings.missing_with({name: typed})}),
            Answer.adding("No. It is a true value.", settings, kinds={name: "number"}),
        ],
    )
    return [question]


def unread_cell_questions(name: str, table: Table, settings: TableSettings) -> list[Question]:
    """One question about the column's cells that are neither numbers nor a usual spelling of a gap, or none."""
    cells = table.unread.get(name)
    if not cells:
        return []
    question = Question(
        asks=f"In {name!r}, does {listed(cells, 4)} mean that the value is not known?",
        seen=f"That is in {counted(cells.total(), 'row')}, and cannot be read as a number.",
        matters=(
            "Such rows can only be left out. If they are the lowest or the highest values, as those below a limit of "
            "detection are, leaving them out biases every prediction."
        ),
        answers=[Answer("Yes. Leave those rows out.", {"missing": settings.missing_with({name: list(cells)})})],
        remark="Otherwise, write a number in those cells. A bound such as `<0.5` is read as 0.5.",
    )
    return [question]
