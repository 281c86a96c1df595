"""Decisions about a table that change the result, and that its cells cannot prove.

Each is stated by the study, or evident from the table's structure, or open. An open one is a question, and no run
starts until the study answers it.
"""

from __future__ import annotations

import math
import shlex
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import yaml

from .errors import InputError
from .wording import counted

LINE_WIDTH = 110
KEYS_WITH_A_FLAG = ("drop", "duration", "group", "horizon", "positive")


@dataclass(frozen=True)
class Decision:
    """One that is settled. Its sentence goes into the report's Methods."""

    text: str
    stated: bool
    """If it was not, then it was evident, and the run says what it took and why."""


def merged(settings: Mapping[str, Any], additions: Mapping[str, Any]) -> dict[str, Any]:
    """The values of the added keys, such that no earlier entry of a list or a mapping is lost."""
    values = {}
    for key, added in additions.items():
        before = settings.get(key)
        if isinstance(before, list) and isinstance(added, list):
            added = list(dict.fromkeys(before + added))
        elif isinstance(before, dict) and isinstance(added, dict):
            added = before | merged(before, added)
        values[key] = added
    return values


def inline_yaml(value: Any) -> str:
    in_a_list = yaml.safe_dump([value], default_flow_style=True, allow_unicode=True, sort_keys=False, width=math.inf)
    return in_a_list.strip()[1:-1]


def _quoted(word: str) -> str:
    """For a shell. Double quotes are easier to read round an apostrophe, where they are safe."""
    if "'" in word and set(word).isdisjoint('"$`\\!'):
        return f'"{word}"'
    return shlex.quote(word)


@dataclass(frozen=True)
class Answer:
    meaning: str
    settings: dict[str, Any]
    """The study's keys that give this answer, each with its whole value."""

    @classmethod
    def adding(cls, meaning: str, study: Iterable[tuple[str, Any]], **additions: Any) -> Answer:
        return cls(meaning, merged(dict(study), additions))

    @property
    def flags(self) -> str:
        words = []
        for key, value in self.settings.items():
            if key not in KEYS_WITH_A_FLAG:
                words += ["--set", f"{key}={inline_yaml(value)}"]
                continue
            for item in value if isinstance(value, list) else [value]:
                words += [f"--{key}", item]
        return " ".join(map(_quoted, words))

    @property
    def study_lines(self) -> list[str]:
        return [f"{key}: {inline_yaml(value)}" for key, value in self.settings.items()]


def _paragraph(text: str, indent: str) -> str:
    """Lines that start with a dash are the items of a list."""
    lines = [
        textwrap.fill(
            line,
            LINE_WIDTH,
            initial_indent=indent,
            subsequent_indent=indent + "  " if line.startswith("- ") else indent,
            break_long_words=False,
            break_on_hyphens=False,
        )
        for line in text.split("\n")
    ]
    return "\n".join(lines)


@dataclass(frozen=True)
class Question:
    asks: str
    seen: str
    matters: str
    answers: Sequence[Answer]
    remark: str = ""
    """Any further way to answer it."""
    parts: Sequence[Question] = ()
    """The same question for each column apart, if it is about several."""

    def introduction(self) -> str:
        return "\n".join([self.asks, _paragraph(self.seen, "   "), _paragraph(self.matters, "   ")])

    def text(self) -> str:
        """The question, with what to type for each answer."""
        lines = [self.introduction()]
        for answer in self.answers:
            lines.append(_paragraph(f"- {answer.meaning}", "   "))
            lines.append(f"       add to the command:  {answer.flags}")
            lines += [f"       or to the study:     {line}" for line in answer.study_lines]
        if self.remark:
            lines.append(_paragraph(self.remark, "   "))
        return "\n".join(lines)


def numbered(questions: Sequence[Question]) -> str:
    return "\n\n".join(f"{number}. {question.text()}" for number, question in enumerate(questions, 1))


class OpenQuestions(InputError):
    """The table can be read in ways that give different results."""

    def __init__(self, questions: Sequence[Question]) -> None:
        self.questions = questions
        count = counted(len(questions), "question")
        super().__init__(f"caretune has {count} about this table, and has trained nothing.\n\n{numbered(questions)}")

    def __reduce__(self) -> tuple[Any, ...]:
        return OpenQuestions, (self.questions,)
