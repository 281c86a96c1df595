"""Asks about a number such as 999 in an outcome, where a single one could outweigh every true value."""

from __future__ import annotations

import numpy as np

from ..arrays import Array
from ..decisions import Answer, Question
from ..parsing.kinds import gap_code_among
from ..settings import TableSettings
from ..wording import counted


def gap_code_questions(name: str, values: Array, settings: TableSettings) -> list[Question]:
    """One question about this column's values, or none."""
    values = values[~np.isnan(values)]
    code = gap_code_among(values)
    if code is None or settings.kinds.get(name) == "number":
        return []
    others = values[values != code]
    question = Question(
        asks=f"In {name!r}, does {code} mean that the value is not known?",
        seen=(
            f"It is in {counted(len(values) - len(others), 'row')}. All the other values lie between "
            f"{others.min():g} and {others.max():g}."
        ),
        matters="If it is a code and is read as a true value, every prediction is pulled toward it.",
        answers=[
            Answer("Yes. Leave those rows out.", {"missing": settings.missing_with({name: [code]})}),
            Answer.adding("No. It is a true value.", settings, kinds={name: "number"}),
        ],
    )
    return [question]
