"""Decides what each label of a status says of a follow-up: no event yet, the event, or one that competes with it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..decisions import Answer, Decision, Question
from ..errors import InputError
from ..incidence import CENSORED, COMPETING, EVENT
from ..parsing.names import names_no_event
from ..settings import TableSettings
from ..wording import counted, listed
from .event import (
    EVENT_WORDS,
    NON_EVENT_WORDS,
    evidently_the_event,
    speaks_of_death,
    speaks_of_life,
    stated_label,
    words_of,
)
from .labels import Labels, may_mean_unknown

MOST_LABELS = 12
OUTNUMBERING = 4  # If the code 2 is so many times as common as 1, it may well be the event that is meant.


@dataclass(frozen=True)
class Endings:
    """While `question` is open, these are one of its answers."""

    censored: list[str]
    event: str
    competing: list[str]
    decision: Decision | None = None
    question: Question | None = None

    @property
    def by_label(self) -> dict[str, int]:
        return dict.fromkeys(self.censored, CENSORED) | {self.event: EVENT} | dict.fromkeys(self.competing, COMPETING)

    def in_words(self) -> str:
        censored = f"censoring is {listed(self.censored)}" if self.censored else "nobody is censored"
        if not self.competing:
            return f"the event is {self.event!r}, and {censored}"
        return f"the event is {self.event!r}, {censored}, and the event competes with {listed(self.competing)}"


def _reading(labels: Labels, censored: Sequence[str], event: str) -> Endings:
    return Endings(list(censored), event, [label for label in labels.counts if label not in (*censored, event)])


def _evidently_censored(labels: Labels) -> list[str] | None:
    """The labels that surely mean no event, or None if the table leaves that open.

    A code under a value label settles nothing, because 0 is as often the label of dying as of living.
    """
    names = list(labels.counts)
    in_words = [label for label in names if words_of(label) in NON_EVENT_WORDS]
    living = [label for label in names if speaks_of_life(label)]
    if living and (len(living) == 1 or in_words):
        return in_words or living
    if names_no_event(labels.column.name):
        return None  # In a column called `censored` or `alive`, a 1 or a yes may well mean no event.
    if in_words:
        return in_words
    if len(names) == 2 and (found := evidently_the_event(names, replace(labels.column, value_labels={}))):
        return [label for label in names if label != found[0]]
    if len(names) == 1 and (names == ["1"] or words_of(names[0]) in EVENT_WORDS):
        return []
    return ["0"] if "0" in names else None


def _evidently_ends_it(label: str) -> bool:
    """Whether a label that is not the event surely competes with it. Emigrating or being lost does not."""
    is_a_code = label.isdigit() and not may_mean_unknown(label)
    return is_a_code or speaks_of_death(label) or "compet" in words_of(label)


def _possible_events(labels: Labels, censored: Sequence[str]) -> list[str]:
    others = [label for label in labels.counts if label not in censored]
    telling = [label for label in others if not may_mean_unknown(labels.column.answer(label))] or others
    rows = labels.counts
    # By custom 1 is then the event, and competing events are coded from 2 upward.
    if "0" in censored and "1" in telling and all(rows[label] < OUTNUMBERING * rows["1"] for label in telling):
        return ["1"]
    return telling


def _possibly_censored(labels: Labels, event: str, evident: list[str] | None) -> list[list[str]]:
    """Each choice of the labels that may mean no event. There is a single choice if the table settles it."""
    others = [label for label in labels.counts if label != event]
    if evident is None or event in evident:
        choices = [[label] for label in others] + [others]
        if evident is None and not names_no_event(labels.column.name):
            choices.append([])
    else:
        unsure = [label for label in others if label not in evident and not _evidently_ends_it(label)]
        choices = [evident + unsure, evident]
    return [choice for position, choice in enumerate(choices) if choice not in choices[:position]]


def _readings(labels: Labels, settings: TableSettings) -> list[Endings]:
    event = None
    if settings.positive is not None:
        event = stated_label(settings.positive, labels.counts, labels.column, "positive")
    if settings.censored is not None:
        censored = [stated_label(label, labels.counts, labels.column, "censored") for label in settings.censored]
        if event in censored:
            raise InputError(f"{event!r} cannot be both the event (`positive`) and `censored`.")
        return [_reading(labels, censored, each) for each in ([event] if event else _possible_events(labels, censored))]
    evident = _evidently_censored(labels)
    events = [event] if event else _possible_events(labels, evident or [])
    return [
        _reading(labels, censored, each) for each in events for censored in _possibly_censored(labels, each, evident)
    ]


def _question(readings: Sequence[Endings], labels: Labels, settings: TableSettings) -> Question:
    found = ", ".join(f"{label!r} in {counted(rows, 'row')}" for label, rows in labels.counts.items())
    answers = [
        Answer(f"T{each.in_words()[1:]}.", {"positive": each.event, "censored": each.censored}) for each in readings
    ]
    first = readings[0]
    if first.competing and first.censored and settings.positive is None:
        events = [first.event, *first.competing]
        meaning = f"Any of {listed(events)} is the event, and censoring is {listed(first.censored)}."
        answers.append(Answer.adding(meaning, settings, labels={first.event: events}, censored=first.censored))
    return Question(
        asks=f"In {settings.target!r}, which label is the event, and which means that no event was seen?",
        seen=f"It has {found}. Programs differ in how they code these, and the labels do not settle it.",
        matters=(
            "A censored patient was free of the event when last seen, and may still have it. After a competing event, "
            "such as death from another cause, the event can no longer happen. Each reading gives other risks."
        ),
        answers=answers,
        remark="`censored` takes any list of labels, and `labels` joins several into one event.",
    )


def find_endings(labels: Labels, settings: TableSettings) -> Endings:
    if not 0 < len(labels.counts) <= MOST_LABELS:
        raise InputError(
            f"With a duration, the target is each patient's status, such as 0 for censored and 1 for the event. "
            f"{settings.target!r} has {len(labels.counts):,} different values, and a status has 1 to {MOST_LABELS}."
        )
    readings = _readings(labels, settings)
    if not readings:
        raise InputError(
            f"There are no events: in {settings.target!r}, every patient has {listed(labels.counts)}, which means "
            "censored. If that label is the event, state it with --positive."
        )
    first = readings[0]
    if len(readings) > 1:
        return replace(first, question=_question(readings, labels, settings))
    stated = settings.censored is not None and (settings.positive is not None or not first.competing)
    return replace(first, decision=Decision(f"In {settings.target!r}, {first.in_words()}.", stated=stated))
