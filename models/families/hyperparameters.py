"""How a family says which values each of its hyperparameters may take."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

Axes = dict[str, list[Any]]
"""By hyperparameter, the values to try."""

LARGEST_COUNT = 100_000  # Past this, a count of epochs or of rows in a batch is surely a slip.


@dataclass(frozen=True)
class Hyperparameter:
    kind: type
    """`int`, `float` or `str`."""
    default: Any
    above: float | None = None
    at_least: float | None = None
    below: float | None = None
    at_most: float | None = None
    choices: tuple[Any, ...] = ()
    optional: bool = False
    """Whether it may be None, which a study file writes as `null`."""
    pattern: str | None = None
    form: str = ""
    """The `pattern` in words, for a message."""
    prepare: Callable[[Any], Any] | None = None
    """Puts what a user typed into its one spelling, before it is checked."""


def positive(default: float) -> Hyperparameter:
    return Hyperparameter(float, default, above=0)


def non_negative(default: float) -> Hyperparameter:
    return Hyperparameter(float, default, at_least=0)


def rate(default: float) -> Hyperparameter:
    """From 0 up to, but not including, 1."""
    return Hyperparameter(float, default, at_least=0, below=1)


def fraction(default: float) -> Hyperparameter:
    """Above 0, and at most 1."""
    return Hyperparameter(float, default, above=0, at_most=1)


def count(default: int, at_most: int = LARGEST_COUNT) -> Hyperparameter:
    return Hyperparameter(int, default, at_least=1, at_most=at_most)


def optional_count(default: int | None) -> Hyperparameter:
    return Hyperparameter(int, default, at_least=1, at_most=LARGEST_COUNT, optional=True)


def one_of(*choices: str) -> Hyperparameter:
    """The first choice is the default."""
    return Hyperparameter(str, choices[0], choices=choices)
