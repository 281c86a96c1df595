"""Asks a table's open questions at a terminal."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from typing import Any

from rich.console import Console
from rich.prompt import IntPrompt

from ...datasets.decisions import Answer, OpenQuestions, Question, merged
from ...datasets.wording import printable


def _say(text: str) -> None:
    print(printable(text), file=sys.stderr)


def _choose(options: Sequence[str]) -> int:
    """The position of the chosen option. There is no default, so that Enter alone decides nothing."""
    for number, option in enumerate(options, 1):
        _say(f"   {number}) {option}")
    numbers = [str(number) for number in range(1, len(options) + 1)]
    return IntPrompt.ask("   Your answer", choices=numbers, console=Console(stderr=True)) - 1


def _answers_to(question: Question) -> list[Answer] | None:
    """None, if the user would rather stop."""
    _say(f"\n{question.introduction()}")
    options = [answer.meaning for answer in question.answers]
    if question.parts:
        options.append("It differs. Ask me about each column.")
    options.append("Stop, and show me what to type.")
    chosen = _choose(options)
    if chosen < len(question.answers):
        return [question.answers[chosen]]
    if chosen == len(options) - 1:
        return None
    answers = []
    for part in question.parts:
        _say(f"\n{part.asks}\n   {part.seen}")
        answers.append(part.answers[_choose([answer.meaning for answer in part.answers])])
    return answers


def _ask(open_questions: OpenQuestions) -> dict[str, Any]:
    """The settings that the user's answers add up to."""
    settings: dict[str, Any] = {}
    for question in open_questions.questions:
        answers = _answers_to(question)
        if answers is None:
            raise open_questions
        for answer in answers:
            settings |= merged(settings, answer.settings)
    _say(f"\nTo give these answers again, or to resume this run, add: {Answer('', settings).flags}\n")
    return settings


def with_answers[T](work: Callable[[dict[str, Any]], T], settings: dict[str, Any]) -> T:
    """Do `work` with the study's settings. At a terminal, its open questions are asked, and it is done again."""
    while True:
        try:
            return work(settings)
        except OpenQuestions as open_questions:
            if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
                raise
            settings = settings | _ask(open_questions)
