"""The outcome's column as classes."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Set
from dataclasses import dataclass

import numpy as np
import pandas as pd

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
from ..decisions import Answer, Decision, Question
from ..errors import InputError
from ..parsing.column import Column
from ..settings import TableSettings
from ..wording import counted, listed, suggestion
from .event import are_opposites, find_event
from .target import UNKNOWN, ClassTarget

MAX_CLASSES = 50
FEWEST_CLASSES_TO_DOUBT = 11  # With so many values, a target may be a measure or an identifier.
# In `labels` and `unlabelled`, these stand for kinds of cell.
ANY_DATE = "<date>"
ANY_OTHER = "<other>"
EMPTY_CELL = "<empty>"
# A customary code for a gap, or a patient who left the study.
_NO_OUTCOME = re.compile(r"-?9+|-?(?:77|88|98)|.*\b(?:lost|ltfu|withdr[ae]wn?|unknown)\b.*")


@dataclass(frozen=True)
class Labels:
    """How the cells of the outcome's column become classes, in this file and in a test file."""

    column: Column
    classes: list[str]
    """In natural order, except that of two the event is second."""
    class_of: dict[str, int]
    """By a cell's answer, its position in `classes`, or `UNKNOWN`."""
    decisions: list[Decision]
    questions: list[Question]

    def _class_of(self, cell: str) -> int:
        answer = self.column.answer(cell)
        if answer in self.class_of:
            return self.class_of[answer]
        if answer in BLANKS | NOT_AVAILABLE:
            return self.class_of.get(EMPTY_CELL, UNKNOWN)
        if redcap_gaps({answer, *self.classes}):
            return UNKNOWN
        if answer in MISSING | NOT_A_MEASURE | self.column.gaps:  # `<other>` must not turn these into a class.
            raise InputError(
                f"The label {cell!r} may be a class, or may mean that there is no label. State `unlabelled: [{cell}]`, "
                "or list it under its class in `labels:`."
            )
        for pattern in (ANY_DATE, ANY_OTHER) if is_date(cell) else (ANY_OTHER,):
            if pattern in self.class_of:
                return self.class_of[pattern]
        raise InputError(f"The label {cell!r} is none of the classes, {listed(self.classes)}. Map it with `labels:`.")

    def target_of(self, cells: pd.Series) -> ClassTarget:
        present = set(cells.dropna().unique())
        by_code = [self._class_of(cell) if cell in present else UNKNOWN for cell in cells.cat.categories]
        by_code.append(self.class_of.get(EMPTY_CELL, UNKNOWN))  # An empty cell has the code -1, and reads this.
        return ClassTarget(np.array(by_code)[cells.cat.codes.to_numpy()], self.classes)


def _may_mean_unknown(answer: str) -> bool:
    return answer in NOT_A_MEASURE or bool(_NO_OUTCOME.fullmatch(answer))


def _without_a_label(answers: Set[str], column: Column, *, has_other: bool) -> tuple[set[str], set[str]]:
    """Of the answers that the study does not mention: those that surely mean no label, and those that may."""
    sure = set(answers & (BLANKS | redcap_gaps(answers)))
    doubtful = set(answers & (MISSING | column.gaps)) - sure
    classes = answers - sure - doubtful
    vague = {answer for answer in classes if _may_mean_unknown(answer)}
    if len(classes - vague) == 2 and not has_other:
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


def _check_classes(counts: Counter[str], has_empty_cells: bool, settings: TableSettings) -> None:
    target = settings.target
    dates = [name for name in counts if is_date(name)]
    if dates and len(dates) < len(counts):
        raise InputError(
            f"The target {target!r} mixes labels with dates such as {dates[0]!r}. "
            f"Map them to a class, as in `labels: {{1: [1, {ANY_DATE}]}}`."
        )
    numbers = [read_number(name) for name in counts]
    has_fractions = all(numbers) and any(number.value % 1 for number in numbers if number)
    few_rows_each = len(counts) > counts.total() / 5
    if len(counts) > MAX_CLASSES or (len(counts) >= FEWEST_CLASSES_TO_DOUBT and (has_fractions or few_rows_each)):
        looks = "continuous" if all(numbers) else "like an identifier or free text"
        raise InputError(
            f"The target {target!r} has {len(counts):,} different values, so it looks {looks}. caretune predicts "
            f"up to {MAX_CLASSES} classes: choose another column, or group its values with `labels:`."
        )
    if len(counts) < 2:
        found = f"a single class, {listed(counts)}" if counts else "no label at all"
        remedy = "Choose a column, or rows, with at least two classes."
        if counts and has_empty_cells:
            remedy += f" If an empty cell means no event, state `labels: {{no: [{EMPTY_CELL}]}}`."
        raise InputError(f"The target {target!r} has {found}. {remedy}")
    if len(counts) > 2 and settings.positive is not None:
        raise InputError(f"positive: the target has {len(counts)} classes. Join them into two with `labels:`.")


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


def find_labels(cells: pd.Series, column: Column, settings: TableSettings) -> Labels:
    rows_of: Counter[str] = Counter()
    spelling_of: dict[str, str] = {}  # An answer is spelled as most of its cells are.
    for cell, rows in sorted(cells.value_counts().items(), key=lambda item: (-item[1], item[0])):
        if rows:
            rows_of[column.answer(cell)] += rows
            spelling_of.setdefault(column.answer(cell), cell)
    class_name = _stated_classes(spelling_of, column, settings)
    unlabelled = {column.answer(cell) for cell in settings.unlabelled} - class_name.keys()
    has_other = ANY_OTHER in class_name
    sure, doubtful = _without_a_label(rows_of.keys() - unlabelled, column, has_other=has_other)
    sure -= class_name.keys()
    doubtful -= class_name.keys()
    if len(rows_of.keys() - unlabelled - sure - doubtful) < 2 and not has_other:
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
    _check_classes(counts, bool(cells.isna().any()), settings)

    classes = sorted(counts, key=natural_order)
    decisions = []
    questions = []
    if doubtful:
        questions.append(
            _doubtful_label_question({spelling_of[word]: rows_of[word] for word in sorted(doubtful)}, settings)
        )
    if len(classes) == 2:
        event = find_event(counts, column, settings)
        classes.sort(key=lambda name: name == event.label)
        decisions += [event.decision] if event.decision else []
        questions += [event.question] if event.question else []
    class_of = {answer: classes.index(name) for answer, name in class_name.items() if name in counts}
    return Labels(column, classes, class_of | dict.fromkeys(unlabelled, UNKNOWN), decisions, questions)
