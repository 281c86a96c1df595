"""Reads the target's cells as labels, which are the classes or, beside a duration, each patient's status."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Set
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..arrays import Array
from ..cells import (
    BLANKS,
    MISSING,
    NO,
    NOT_A_MEASURE,
    NOT_AVAILABLE,
    YES,
    is_date,
    natural_order,
    read_number,
    redcap_gaps,
)
from ..decisions import Answer, Question
from ..errors import InputError
from ..parsing.column import Column
from ..settings import TableSettings
from ..wording import counted, listed, suggestion
from .event import are_opposites
from .target import UNKNOWN

# In `labels` and `unlabelled`, these stand for kinds of cell.
ANY_DATE = "<date>"
ANY_OTHER = "<other>"
EMPTY_CELL = "<empty>"
# A customary code for a gap, or a patient who left the study.
_NO_OUTCOME = re.compile(r"-?9+|-?(?:77|88|98)|.*\b(?:lost|ltfu|withdr[ae]wn?|unknown)\b.*")


@dataclass(frozen=True)
class Labels:
    """How the target's cells become labels, in this file and in a test file."""

    column: Column
    counts: dict[str, int]
    """By label, in natural order, its rows in this file."""
    label_of: dict[str, str | None]
    """By a cell's answer, its label, or None if it has none."""
    question: Question | None

    def _label_of(self, cell: str) -> str | None:
        answer = self.column.answer(cell)
        if answer in self.label_of:
            return self.label_of[answer]
        if answer in BLANKS | NOT_AVAILABLE:
            return self.label_of.get(EMPTY_CELL)
        if redcap_gaps({answer, *self.counts}):
            return None
        if answer in MISSING | NOT_A_MEASURE | self.column.gaps:  # `<other>` must not turn these into a class.
            raise InputError(
                f"The label {cell!r} may be a class, or may mean that there is no label. State `unlabelled: [{cell}]`, "
                "or list it under its class in `labels:`."
            )
        for pattern in (ANY_DATE, ANY_OTHER) if is_date(cell) else (ANY_OTHER,):
            if pattern in self.label_of:
                return self.label_of[pattern]
        raise InputError(f"The label {cell!r} is none of the classes, {listed(self.counts)}. Map it with `labels:`.")

    def to_keep(self) -> dict[str, str | None]:
        """`label_of` without the answers that `<date>` or `<other>` covers. Those may be a single patient's."""
        covering = {self.label_of[pattern] for pattern in (ANY_DATE, ANY_OTHER) if pattern in self.label_of}
        words = {ANY_DATE, ANY_OTHER, EMPTY_CELL} | BLANKS | NOT_AVAILABLE | MISSING | NOT_A_MEASURE | self.column.gaps
        return {
            answer: label
            for answer, label in self.label_of.items()
            if answer in words
            or label not in covering
            or not (is_date(answer) or label == self.label_of.get(ANY_OTHER))
        }

    def extended(self, settings: TableSettings) -> Labels:
        """With the spellings that `labels` and `unlabelled` give. Each label also stands for itself."""
        by_answer = {self.column.answer(label): label for label in self.counts}
        label_of = by_answer | self.label_of
        for cell in settings.unlabelled:
            label_of.setdefault(self.column.answer(cell), None)
        for name, cells in settings.labels.items():
            if self.column.answer(name) not in by_answer:
                raise InputError(f"labels: the model has no label {name!r}. It has {listed(self.counts)}.")
            label_of |= dict.fromkeys(map(self.column.answer, cells), by_answer[self.column.answer(name)])
        return replace(self, label_of=label_of)

    def numbered(self, cells: pd.Series, number_of: Mapping[str, int]) -> Array:
        """For each cell, the number of its label, or `UNKNOWN`."""
        present = set(cells.dropna().unique())
        labels = [self._label_of(cell) if cell in present else None for cell in cells.cat.categories]
        labels.append(self.label_of.get(EMPTY_CELL))  # An empty cell has the code -1, and reads this.
        numbers = np.array([UNKNOWN if label is None else number_of[label] for label in labels])
        by_cell: Array = numbers[cells.cat.codes.to_numpy()]
        return by_cell


def may_mean_unknown(answer: str) -> bool:
    return answer in NOT_A_MEASURE or bool(_NO_OUTCOME.fullmatch(answer))


def _without_a_label(answers: Set[str], column: Column, *, doubts_words: bool) -> tuple[set[str], set[str]]:
    """Of the answers that the study does not mention: those that surely mean no label, and those that may."""
    sure = set(answers & (BLANKS | redcap_gaps(answers)))
    doubtful = set(answers & (MISSING | column.gaps)) - sure
    classes = answers - sure - doubtful
    vague = {answer for answer in classes if may_mean_unknown(answer)}
    if len(classes - vague) == 2 and doubts_words:
        if are_opposites(*(classes - vague)):
            doubtful |= vague
        elif len(vague) == 1:  # Beside `mild` and `severe`, `none` is a grade.
            doubtful |= vague - (NOT_A_MEASURE - {"unknown"})
        classes -= doubtful
    if all(read_number(answer) or answer in YES + NO for answer in classes):
        sure |= doubtful & NOT_AVAILABLE  # Among words, `NA` may be a region.
    return sure, doubtful - sure


def _doubtful_label_question(rows_of: Mapping[str, int], settings: TableSettings) -> Question:
    words = list(rows_of)
    return Question(
        asks=f"In {settings.target!r}, does {listed(words)} mean that the outcome is not known?",
        seen=f"That is the label of {counted(sum(rows_of.values()), 'row')}. It could also be a class of its own.",
        matters="If it is a class, the model learns to predict it. If it is not, those rows are left out.",
        answers=[
            Answer.adding("Yes. Leave those rows out.", settings, unlabelled=words),
            Answer.adding("No. It is a class.", settings, labels={word: [word] for word in words}),
        ],
    )


def _check_for_dates(labels: Set[str], settings: TableSettings) -> None:
    dates = sorted(filter(is_date, labels))
    if dates and len(dates) < len(labels):
        raise InputError(
            f"The target {settings.target!r} mixes labels with dates such as {dates[0]!r}. "
            f"Map them to a class, as in `labels: {{1: [1, {ANY_DATE}]}}`."
        )


def _stated_classes(spelling_of: Mapping[str, str], column: Column, settings: TableSettings) -> dict[str, str]:
    """By answer, the class that the study's `labels` gives it."""
    class_name = {column.answer(name): name for name in settings.labels}
    for name, cells in settings.labels.items():
        for cell in cells:
            answer = column.answer(cell)
            # A word for a gap may be listed for the test file's sake, though this file lacks it.
            if answer not in {*spelling_of, ANY_DATE, ANY_OTHER, EMPTY_CELL, *MISSING, *NOT_A_MEASURE}:
                raise InputError(f"labels: {column.name!r} has no {cell!r}. {suggestion(cell, spelling_of.values())}")
            class_name[answer] = name
    return class_name


def find_labels(cells: pd.Series, column: Column, settings: TableSettings, *, is_a_status: bool = False) -> Labels:
    """In a status, a word such as `lost` stays a label, because it may mean that the patient is censored."""
    rows_of: Counter[str] = Counter()
    spelling_of: dict[str, str] = {}  # An answer is spelled as most of its cells are.
    for cell, rows in sorted(cells.value_counts().items(), key=lambda item: (-item[1], item[0])):
        if rows:
            rows_of[column.answer(cell)] += rows
            spelling_of.setdefault(column.answer(cell), cell)
    class_name = _stated_classes(spelling_of, column, settings)
    unlabelled = {column.answer(cell) for cell in settings.unlabelled} - class_name.keys()
    has_other = ANY_OTHER in class_name
    sure, doubtful = _without_a_label(rows_of.keys() - unlabelled, column, doubts_words=not (has_other or is_a_status))
    sure -= class_name.keys()
    doubtful -= class_name.keys()
    if len(rows_of.keys() - unlabelled - sure - doubtful) < 2 and not (has_other or is_a_status):
        # Without them there would be a single class, so these words must be the other.
        sure &= BLANKS
        doubtful = set()
    if EMPTY_CELL in class_name:
        rows_of[EMPTY_CELL] = int(cells.isna().sum())
        class_name |= dict.fromkeys(sure & (BLANKS | NOT_AVAILABLE), class_name[EMPTY_CELL])
    unlabelled |= (sure | doubtful) - class_name.keys()

    remaining = [answer for answer in rows_of if answer not in unlabelled and answer not in class_name]
    if len(remaining) > 2 and not has_other and all(answer in YES + NO for answer in remaining):
        for words in (YES, NO):  # `Y` is `Yes`, where every label is a yes or a no. The commonest comes first.
            if alike := [answer for answer in remaining if answer in words]:
                class_name |= dict.fromkeys(alike, spelling_of[alike[0]])

    counts: Counter[str] = Counter()
    for answer, rows in rows_of.items():
        if answer in unlabelled:
            continue
        if answer not in class_name:
            pattern = ANY_DATE if is_date(answer) and ANY_DATE in class_name else ANY_OTHER
            class_name[answer] = class_name.get(pattern, spelling_of[answer])
        counts[class_name[answer]] += rows
    counts = +counts
    _check_for_dates(counts.keys(), settings)

    question = None
    if doubtful:
        question = _doubtful_label_question({spelling_of[word]: rows_of[word] for word in sorted(doubtful)}, settings)
    label_of = {answer: name for answer, name in class_name.items() if name in counts}
    in_order = {label: counts[label] for label in sorted(counts, key=natural_order)}
    return Labels(column, in_order, label_of | dict.fromkeys(unlabelled), question)
