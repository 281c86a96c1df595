"""Decides what each label of a status says of a follow-up: no event yet, the event, or one that competes with it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ..decisions import Answer, Decision, Question
from ..errors import InputError
from ..incidence import CENSORED, COMPETING, EVENT
from ..parsing.names import names_no_event
from ..settings import TableSettings
from ..wording import counted, listed
from .event import EVENT_WORDS, NON_EVENT_WORDS, code_of, evidently_the_event, stated_label, words_of
from .labels import Labels, may_mean_unknown

MOST_LABELS = 12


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
        censored = f"{listed(self.censored)} is censored" if self.censored else "nobody is censored"
        competing = f", and {listed(self.competing)} competes with the event" if self.competing else ""
        return f"{self.event!r} is the event, {censored}{competing}"


def _reading(labels: Labels, censored: Sequence[str], event: str) -> Endings:
    return Endings(list(censored), event, [label for label in labels.counts if label not in (*censored, event)])


def _evidently_censored(labels: Labels) -> list[str] | None:
    """The labels that mean no event, or None if the table leaves that open."""
    column = labels.column
    in_words = [label for label in labels.counts if words_of(label) in NON_EVENT_WORDS]
    says_what_happened = any(words_of(label) not in ("yes", "no", "true", "false") for label in in_words)
    if names_no_event(column.name) and not says_what_happened:
        return None  # In a column called `censored` or `alive`, a 1 or a yes may well mean no event.
    if in_words:
        return in_words
    if len(labels.counts) == 2 and (found := evidently_the_event(list(labels.counts), column)):
        return [label for label in labels.counts if label != found[0]]
    if zero := [label for label in labels.counts if code_of(label, column) == "0"]:
        return None if words_of(zero[0]) in EVENT_WORDS else zero
    if len(labels.counts) == 1 and all(label == "1" or words_of(label) in EVENT_WORDS for label in labels.counts):
        return []
    return None


def _possibly_censored(labels: Labels, event: str | None) -> list[list[str]]:
    """Each choice of the labels that may mean no event. There is a single choice if the table settles it."""
    candidates = [label for label in labels.counts if label != event]
    evident = _evidently_censored(labels)
    if evident is None or event in evident:
        choices = [[label] for label in candidates if len(labels.counts) > 1]
        has_no_censoring_label = not names_no_event(labels.column.name) and evident is None
        return [*choices, []] if has_no_censoring_label or not choices else choices
    # A patient who was lost or withdrew is most likely censored, but the label does not say so.
    vague = [label for label in candidates if label not in evident and may_mean_unknown(labels.column.answer(label))]
    return [evident + vague, evident] if vague else [evident]


def _possible_events(labels: Labels, censored: Sequence[str]) -> list[str]:
    others = [label for label in labels.counts if label not in censored]
    telling = [label for label in others if not may_mean_unknown(labels.column.answer(label))] or others
    is_customary = "0" in censored and "1" in telling  # Competing events are then coded from 2 upward.
    return ["1"] if is_customary else telling


def _question(readings: Sequence[Endings], labels: Labels, settings: TableSettings) -> Question:
    found = ", ".join(f"{label!r} in {counted(rows, 'row')}" for label, rows in labels.counts.items())
    return Question(
        asks=f"In {settings.target!r}, which label is the event, and which means that no event was seen?",
        seen=f"It has {found}. Programs differ in how they code these, and the labels do not settle it.",
        matters=(
            "A censored patient was free of the event when last seen, and may still have it. After a competing event, "
            "such as death from another cause, the event can no longer happen. Each reading gives other risks."
        ),
        answers=[
            Answer(f"{each.in_words()}.", {"positive": each.event, "censored": each.censored}) for each in readings
        ],
        remark="Several labels may be censored, and `labels:` joins several into one event.",
    )


def find_endings(labels: Labels, settings: TableSettings) -> Endings:
    if not 0 < len(labels.counts) <= MOST_LABELS:
        raise InputError(
            f"With a duration, the target is each patient's status, such as 0 for censored and 1 for the event. "
            f"{settings.target!r} has {len(labels.counts):,} different values, and a status has 1 to {MOST_LABELS}."
        )
    event = None
    if settings.positive is not None:
        event = stated_label(settings.positive, labels.counts, labels.column, "positive")
    if settings.censored is None:
        choices = _possibly_censored(labels, event)
    else:
        choices = [[stated_label(label, labels.counts, labels.column, "censored") for label in settings.censored]]
        if event in choices[0]:
            raise InputError(f"{event!r} cannot be both the event (`positive`) and `censored`.")

    readings = [
        _reading(labels, censored, each)
        for censored in choices
        for each in ([event] if event else _possible_events(labels, censored))
    ]
    if not readings:
        raise InputError(
            f"There are no events: in {settings.target!r}, every patient has {listed(labels.counts)}, which means "
            "censored. If that label is the event, state it with --positive."
        )
    first = readings[0]
    if len(readings) > 1:
        return Endings(first.censored, first.event, first.competing, question=_question(readings, labels, settings))
    stated = settings.censored is not None and (event is not None or not first.competing)
    decision = Decision(f"In {settings.target!r}, {first.in_words()}.", stated=stated)
    return Endings(first.censored, first.event, first.competing, decision)
