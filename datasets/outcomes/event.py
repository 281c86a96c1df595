"""Decides which of two labels is the event: the class whose risk is predicted."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from ..cells import NO, YES, key, natural_order
from ..decisions import Answer, Decision, Question
from ..errors import InputError
from ..parsing.column import Column
from ..settings import TableSettings
from ..wording import counted, suggestion

RARE_SHARE = 0.25  # A class with fewer of the rows than this is what a prediction is for.

# A letter or a number says yes or no only beside its opposite: `F` may be female, and `1` beside `2` may be either.
OPPOSITES = (("1", "0"), ("1", "-1"), ("y", "n"), ("t", "f"), ("+", "-"))
EVENT_WORDS = frozenset(
    {word for word in YES if len(word) > 1}
    | {"checked", "sim", "si", "sí", "oui", "ja"}
    | {"dead", "died", "death", "deceased", "expired", "malignant", "case", "event"}
)
NON_EVENT_WORDS = frozenset(
    {word for word in NO if len(word) > 1}
    | {"unchecked", "não", "nao", "non", "nein"}
    | {"alive", "lived", "living", "survived", "survivor", "benign", "control", "censored", "healthy", "normal"}
)
_NEGATIONS = ("no", "not", "non", "un", "without")
_DEATH = re.compile(r"\b(?:dead|died|death|deceased|expired)\b")
_LIFE = re.compile(r"\b(?:alive|living|survived|censored)\b")
_DENIAL = re.compile(r"(?:no|not|non)\b")
_CODE_AND_WORDS = re.compile(r"(-?\d+)[ :.,=)-]+(\D.*)")  # Such as `0_no`, whose key is `0 no`.


@dataclass(frozen=True)
class Event:
    label: str
    decision: Decision | None = None
    question: Question | None = None
    """While this is open, `label` is the rarer class."""


def words_of(label: str) -> str:
    coded = _CODE_AND_WORDS.fullmatch(key(label))
    return coded[2].strip() if coded else key(label)


def code_of(label: str, column: Column) -> str:
    """The number under a value label, or before the words, or else the label itself."""
    for code, value_label in column.value_labels.items():
        if key(value_label) == key(label):
            return code
    coded = _CODE_AND_WORDS.fullmatch(key(label))
    return coded[1] if coded else key(label)


def speaks_of_death(label: str) -> bool:
    return bool(_DEATH.search(words_of(label))) and not _DENIAL.match(words_of(label))


def speaks_of_life(label: str) -> bool:
    return bool(_LIFE.search(words_of(label))) and not _DENIAL.match(words_of(label)) and not speaks_of_death(label)


def _says_so(label: str, other: str) -> bool:
    """Whether the words show that `label` is the event and `other` is not."""
    ours, theirs = words_of(label), words_of(other)
    if ours in NON_EVENT_WORDS or theirs in EVENT_WORDS:
        return False
    if ours in EVENT_WORDS or theirs in NON_EVENT_WORDS or (speaks_of_death(label) and speaks_of_life(other)):
        return True
    letters = re.sub(r"\W", "", theirs)
    own_letters = re.sub(r"\W", "", ours)
    return letters == own_letters + "free" or any(letters == negation + own_letters for negation in _NEGATIONS)


def are_opposites(one: str, other: str) -> bool:
    """Whether one label is known to mean the event, and the other its absence."""
    return any(
        (first in EVENT_WORDS and second in NON_EVENT_WORDS) or (first, second) in OPPOSITES
        for first, second in ((one, other), (other, one))
    )


def evidently_the_event(labels: Sequence[str], column: Column) -> tuple[str, str] | None:
    """Of two labels, the event and the reason, if the labels themselves show it."""
    one, other = labels
    either_way = ((one, other), (other, one))
    for label, rest in either_way:
        if _says_so(label, rest):
            return label, "as the labels say"
    for label, rest in either_way:
        codes = (code_of(label, column), code_of(rest, column))
        if codes in OPPOSITES:
            return label, f"as the outcome is coded {codes[0]} against {codes[1]}"
    return None


def _rare(counts: Mapping[str, int]) -> tuple[str, str] | None:
    for label in counts:
        if counts[label] < RARE_SHARE * sum(counts.values()):
            return label, "as under a quarter of the rows have it"
    return None


def stated_label(stated: str, labels: Collection[str], column: Column, setting: str) -> str:
    """The label that the study's `setting` means."""
    for label in labels:
        if key(label) == key(stated) == column.answer(label) or label == column.shown(stated):
            return label
    raise InputError(f"{setting}: there is no class {stated!r}. {suggestion(stated, labels)}")


def _question(counts: Mapping[str, int], settings: TableSettings) -> Question:
    labels = sorted(counts, key=natural_order)
    return Question(
        asks=f"Which label of {settings.target!r} is the event that you want to predict?",
        seen=(
            f"It has {' and '.join(f'{label!r} in ' + counted(counts[label], 'row') for label in labels)}. "
            "Neither label says that it is the event, and neither is rare."
        ),
        matters=(
            "Every risk, the threshold, the sensitivity and the precision are those of the event. With the wrong "
            "label, they would all describe the opposite outcome."
        ),
        answers=[Answer.adding(f"The event is {label!r}.", settings, positive=label) for label in labels],
    )


def find_event(counts: Mapping[str, int], column: Column, settings: TableSettings) -> Event:
    """`counts` has the rows of each of the two classes."""
    if settings.positive is not None:
        label = stated_label(settings.positive, counts, column, "positive")
        return Event(label, Decision(f"The event was {label!r}, as the study states.", stated=True))
    if evident := evidently_the_event(list(counts), column) or _rare(counts):
        label, reason = evident
        return Event(label, Decision(f"The event was {label!r}, {reason}.", stated=False))
    rarer = min(sorted(counts, key=natural_order, reverse=True), key=lambda label: counts[label])
    return Event(rarer, question=_question(counts, settings))
