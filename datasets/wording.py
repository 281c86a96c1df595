"""The wording that messages share."""

from __future__ import annotations

import difflib
import math
from collections.abc import Iterable

LONGEST_QUOTATION = 80


def listed(items: Iterable[object], most: int = 8) -> str:
    """`'a', 'b' and 3 more`. Quoting also keeps control characters out of the terminal."""
    texts = [str(item) for item in items]
    shown = [text if len(text) <= LONGEST_QUOTATION else text[: LONGEST_QUOTATION - 3] + "..." for text in texts[:most]]
    rest = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(map(repr, shown)) + rest


def suggestion(name: str, choices: Iterable[str]) -> str:
    """A sentence that offers the near matches of a name or, if there are none, the choices."""
    by_lower_case = {choice.casefold(): choice for choice in choices}
    near = difflib.get_close_matches(name.casefold(), by_lower_case, n=3)
    near += [choice for choice in by_lower_case if name.casefold() in choice and choice not in near][:3]
    if near:
        return f"Did you mean {' or '.join(repr(by_lower_case[choice]) for choice in near)}?"
    return f"There are: {listed(by_lower_case.values(), 12)}." if by_lower_case else ""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def plain_number(value: float) -> str:
    """A number as somebody would type it: `365`, and not `365.0`."""
    return f"{value:.12g}"


def rounded_within(value: float, span: float) -> str:
    """With the digits that tell apart values that lie within such a span: a year keeps four, and a pH three."""
    decimals = max(0, 1 - math.floor(math.log10(span))) if span > 0 else 6
    text = f"{value:z.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text


def printable(text: str) -> str:
    """The text with its control characters spelled out, so that a table cannot move the cursor or colour a terminal."""
    return "".join(letter if letter.isprintable() or letter == "\n" else repr(letter)[1:-1] for letter in text)
