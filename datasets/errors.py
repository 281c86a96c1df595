"""A user's mistake, and the wording that messages share."""

from __future__ import annotations

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """A mistake in the data or the study. The message gives the cause and the remedy."""


def listed(items: Iterable[object], most: int = 8) -> str:
    """`'a', 'b' and 3 more`. Quoting also keeps control characters out of the terminal."""
    shown = [repr(item if len(item) <= 80 else item[:77] + "...") for item in map(str, items)]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most} more" if len(shown) > most else "")


def suggestion(name: str, choices: Iterable[str]) -> str:
    """The near matches of a name, or else the choices."""
    folded = {choice.casefold(): choice for choice in choices}
    near = difflib.get_close_matches(name.casefold(), folded, 3, 0.6)
    near += [key for key in folded if name.casefold() in key and key not in near][:3]
    if near:
        return f"Did you mean {' or '.join(repr(folded[key]) for key in near)}?"
    return f"There are: {listed(folded.values(), 12)}." if folded else ""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def printable(text: str) -> str:
    """A table's text cannot move the cursor or colour the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)
