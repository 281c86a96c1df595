"""Finds columns that give the outcome away, and categories that look like sites with one outcome."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ..cohort.splits import sample_rows
from ..wording import listed
from .association import Association, associations, beyond_chance, log_chance_of_none, strength_of

SCREENED_ROWS = 20_000
DECISIVE = 0.45
DECISIVE_AUC = 0.93
DECISIVE_GAPS = 0.25
SUSPECT = 0.16  # Leaks come in company: beside a decisive one, this much is enough to be named.
SIZEABLE = 20


@dataclass(frozen=True)
class Strength:
    """How well one column predicts the outcome alone."""

    column: str
    auc: float


@dataclass(frozen=True)
class Leak(Strength):
    how: str


@dataclass
class Screen:
    leaks: list[Leak] = field(default_factory=list)
    strongest: list[Strength] = field(default_factory=list)
    """Every column, the strongest first."""
    warnings: list[str] = field(default_factory=list)


def _ruled_out(column: Association, pairs: int) -> str:
    """Whether a common answer never goes with the class, or always does."""
    counts, rows = column.counts, int(column.counts.sum())
    two_valued = (counts[1:].sum(1) > 0).sum() == 2
    for index, level in enumerate(counts):
        for side, how in ((1, "never"), (0, "always")):
            size, total = int(level.sum()), int(counts[:, side].sum())
            telling = size * total / rows >= 60 and size >= rows / 20 and level[side] <= 0.002 * size * total / rows
            if index and two_valued and size and not level[side]:
                telling = telling or log_chance_of_none(size, total, rows) < math.log(0.002 / pairs)
            if telling and (two_valued or len(counts) <= 8 or not index):
                return f"{'being empty' if not index else 'one of its values'} {how} goes with {column.label!r}"
    return ""


def _stands_out(column: Association, runner_up: float) -> bool:
    """A yes-or-no column that nearly copies the outcome, where nothing else comes close."""
    counts = column.counts[1:][column.counts[1:].sum(1) > 0] + 0.5
    if len(counts) != 2 or column.strength < max(0.08, 1.5 * runner_up):
        return False
    return bool(abs(math.log(counts[0, 0] * counts[1, 1] / (counts[0, 1] * counts[1, 0]))) >= math.log(10))


def _find_leaks(columns: list[Association]) -> tuple[dict[str, str], list[str]]:
    """By column, how it gives the outcome away; and the lesser suspects. `columns` are the strongest first."""
    found, pairs = {}, max(1, sum((column.counts[1:].sum(1) > 0).sum() == 2 for column in columns))
    real = [column for column in columns if beyond_chance(column.counts, len(columns))]
    for column in columns:
        gaps = np.stack([column.counts[0], column.counts[1:].sum(0)])
        decisive = column.strength >= DECISIVE or (len(column.counts) <= 21 and column.auc >= DECISIVE_AUC)
        if strength_of(gaps) >= DECISIVE_GAPS and beyond_chance(gaps, len(columns)):
            found[column.name] = "by being empty"
        elif decisive and beyond_chance(column.counts, len(columns)):
            found[column.name] = "by its value"
        elif how := _ruled_out(column, pairs):
            found[column.name] = how
    for column in real:  # Each is judged among the columns that remain once the stronger leaks are gone.
        rest = (other.strength for other in columns if other.name != column.name and other.name not in found)
        if column.name not in found:
            if not _stands_out(column, next(rest, 0.0)):
                break
            found[column.name] = "by its value"
    company = real if any(column.strength >= DECISIVE for column in real) else []
    return found, [column.name for column in company if column.strength >= SUSPECT and column.name not in found]


def _one_outcome_levels(cells: pd.Series, y: Any, classes: Sequence[str]) -> list[str]:
    table = pd.crosstab(cells.to_numpy(), y)
    sizeable, totals = table[table.sum(axis=1) >= SIZEABLE], np.bincount(y)
    found = []
    for level, counts in sizeable.iterrows():
        size, label = int(counts.sum()), int(counts.idxmax())
        others = len(y) - int(totals[label])
        if counts.max() == size and log_chance_of_none(size, others, len(y)) < math.log(1e-4 / len(sizeable)):
            found.append(f"all {size} rows of {level!r} are {classes[label]!r}")
    return found if len(table) > 2 else []


def _as_yaml(names: Sequence[str]) -> str:
    return "[" + ", ".join(name if name.replace("_", "a").isalnum() else repr(name) for name in names) + "]"


def screen(frame: pd.DataFrame, y: Any, classes: Sequence[str], cleared: Sequence[str], among: Any) -> Screen:
    """Screen every column of `frame` on the rows at `among`. The `cleared` ones are ranked, and never called leaks."""
    rows = among[sample_rows(y[among], SCREENED_ROWS)]
    frame, y = frame.iloc[rows], y[rows]
    columns = associations(frame, y, classes)
    found, suspects = _find_leaks([column for column in columns if column.name not in cleared])
    result = Screen(strongest=[Strength(column.name, column.auc) for column in columns])
    result.leaks = [Leak(row.column, row.auc, found[row.column]) for row in result.strongest if row.column in found]
    if result.leaks:
        each = ", ".join(f"{leak.column!r} ({leak.how}; AUC {leak.auc:.2f})" for leak in result.leaks)
        result.warnings.append(
            f"Suspected leak: each of these alone gives the outcome away: {each}. If they are not known at the time of "
            f"prediction, set `drop: {_as_yaml([leak.column for leak in result.leaks])}`; list any that are "
            "under `not_leaks:`."
        )
    if suspects:
        each = ", ".join(f"{row.column!r} ({row.auc:.2f})" for row in result.strongest if row.column in suspects)
        result.warnings.append(
            f"Leaks come in company, so check these strong columns too (with the AUC of each alone): {each}. "
            f"If they also come too late, add them: `drop: {_as_yaml([*found, *suspects])}`."
        )
    for name, cells in frame.select_dtypes("category").items():
        if name not in found and name not in cleared and (pure := _one_outcome_levels(cells, y, classes)):
            result.warnings.append(
                f"In {listed([name])}, {' and '.join(pure[:3])}. If it says where the rows came from, random splits "
                f"flatter the model: hold out whole sites with `site: {_as_yaml([name])[1:-1]}`."
            )
    return result
