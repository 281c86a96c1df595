"""The outcome column as classes."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..cells import BLANKS, MISSING, NO, NOT_A_MEASURE, NOT_AVAILABLE, YES, is_date, key, natural_order, read_number
from ..errors import InputError
from ..settings import TableSettings
from ..wording import listed, suggestion

MAX_CLASSES = 50
ANY_DATE, ANY_OTHER = "<date>", "<other>"


@dataclass(frozen=True)
class Labels:
    classes: list[str]
    """In natural order, but that with two the positive one is second."""
    codes: dict[str, int]
    """By a cell's key, its class, or -1 for no label."""

    def encode(self, cells: pd.Series) -> Any:
        """Class numbers, with -1 for rows that have no label."""
        present = set(cells.dropna().unique())
        codes = [self._code(cell) if cell in present else -1 for cell in cells.cat.categories]
        return np.array([*codes, -1])[cells.cat.codes.to_numpy()]

    def _code(self, cell: str) -> int:
        if key(cell) in self.codes:
            return self.codes[key(cell)]
        if key(cell) in BLANKS | NOT_AVAILABLE:
            return -1
        for pattern in (ANY_DATE, ANY_OTHER) if is_date(cell) else (ANY_OTHER,):
            if pattern in self.codes:
                return self.codes[pattern]
        raise InputError(f"The label {cell!r} is none of the classes, {listed(self.classes)}. Map it with `labels:`.")


def _unlabelled(target: str, keys: set[str], settings: TableSettings, mapped: set[str]) -> set[str]:
    """Which answers mean that there is no label. A word that might be a class is never dropped unasked."""
    absent = (keys & BLANKS | {key(cell) for cell in settings.unlabelled}) - mapped
    doubtful = (keys & (MISSING | {key(cell) for cell in settings.missing})) - absent - mapped
    others = keys - absent - doubtful
    if len(answers := others - NOT_A_MEASURE) == 2 and answers <= {*YES, *NO} and ANY_OTHER not in mapped:
        doubtful, others = doubtful | (others - answers - mapped), answers  # Yes, no and unknown.
    if len(others) < 2 and ANY_OTHER not in mapped:
        return absent
    if all(read_number(other) or other in YES + NO for other in others):
        absent, doubtful = absent | (doubtful & NOT_AVAILABLE), doubtful - NOT_AVAILABLE
    if doubtful:
        word = min(doubtful)
        raise InputError(
            f"In the target {target!r}, {word!r} may be a class or may mean that there is no label. "
            f"State `unlabelled: [{word!r}]`, or `labels: {{{word!r}: [{word!r}]}}` to keep it."
        )
    return absent


def _positive(counts: Counter[str], stated: str | None) -> str:
    by_key = {key(name): name for name in counts}
    if stated is not None:
        if key(stated) not in by_key:
            raise InputError(f"positive: there is no class {stated!r}. {suggestion(stated, counts)}")
        return by_key[key(stated)]
    conventional = [by_key[word] for word in YES if word in by_key]
    return conventional[0] if conventional else min(sorted(counts, key=natural_order)[::-1], key=counts.__getitem__)


def _check_classes(target: str, counts: Counter[str], settings: TableSettings) -> None:
    dates = [name for name in counts if is_date(name)]
    if dates and len(dates) < len(counts):
        raise InputError(
            f"The target {target!r} mixes labels with dates such as {dates[0]!r}. "
            f"Map them to a class, as in `labels: {{1: [1, {ANY_DATE}]}}`."
        )
    numbers = [read_number(name) for name in counts]
    fractional = all(numbers) and any(number.value % 1 for number in numbers if number)
    if len(counts) > MAX_CLASSES or (len(counts) > 10 and (fractional or len(counts) > counts.total() / 5)):
        looks = "continuous" if all(numbers) else "like an identifier or free text"
        raise InputError(
            f"The target {target!r} has {len(counts):,} different values, so it looks {looks}. caretune predicts "
            f"up to {MAX_CLASSES} classes: choose another column, or group its values with `labels:`."
        )
    if len(counts) < 2:
        found = f"a single class, {listed(counts)}" if counts else "no label at all"
        raise InputError(f"The target {target!r} has {found}. Choose a column, or rows, with at least two classes.")
    if len(counts) > 2 and settings.positive is not None:
        raise InputError(f"positive: the target has {len(counts)} classes. Join them into two with `labels:`.")


def find_labels(cells: pd.Series, settings: TableSettings) -> Labels:
    target = str(cells.name)
    spellings = {cell: count for cell, count in cells.value_counts().sort_index().items() if count}
    names: dict[str, str] = {}  # A class is spelled as most of its cells are.
    for cell in sorted(spellings, key=lambda cell: (-spellings[cell], cell)):
        names.setdefault(key(cell), cell)
    mapping = {key(name): name for name in settings.labels}
    for name, answers in settings.labels.items():
        for answer in answers:
            if key(answer) not in names and answer not in (ANY_DATE, ANY_OTHER):
                raise InputError(f"labels: {target!r} has no {answer!r}. {suggestion(answer, names.values())}")
            mapping[key(answer)] = name
    absent = _unlabelled(target, set(names), settings, set(mapping))
    for answer in names.keys() - absent - mapping.keys():
        mapping[answer] = (mapping.get(ANY_DATE) if is_date(answer) else None) or mapping.get(ANY_OTHER, names[answer])
    counts: Counter[str] = Counter()
    for cell, count in spellings.items():
        if key(cell) not in absent:
            counts[mapping[key(cell)]] += count
    _check_classes(target, counts, settings)
    classes = sorted(counts, key=natural_order)
    if len(classes) == 2:
        classes.sort(key=_positive(counts, settings.positive).__eq__)
    codes = {answer: classes.index(name) for answer, name in mapping.items() if name in counts}
    return Labels(classes, codes | dict.fromkeys(absent, -1))
