"""Finds columns that give the outcome away by themselves."""

from __future__ import annotations

import math
from collections.abc import Sequence

from .association import MOST_LEVELS, Association, log_chance_of_none

# Honest single predictors of a clinical outcome seldom reach these.
DECISIVE_STRENGTH = 0.45
DECISIVE_AUC = 0.93
DECISIVE_STRENGTH_OF_GAPS = 0.25

# An answer rules a class out if it is common, and is seen with the class almost never where it would be often.
COMMON_SHARE = 0.05
MANY_EXPECTED = 60
ALMOST_NEVER = 0.002
MOST_LEVELS_THAT_RULE_OUT = 7  # Among more, the end of a strong scale may have no event quite honestly.
CHANCE_OF_NEVER = 0.002  # For a yes or no, over all such columns.

# A yes or no stands out if it is this strong, has this odds ratio, and is so many times as strong as any other column.
STANDING_OUT_STRENGTH = 0.08
STANDING_OUT_ODDS = 10
STANDING_OUT_LEAD = 1.5


def _rules_out(column: Association, yes_or_no_columns: int) -> str:
    """How a common answer never goes with the class, or always does, if there is such an answer."""
    rows = int(column.counts.sum())
    is_yes_or_no = len(column.values) == 2
    for level, counts in enumerate(column.counts):
        size = int(counts.sum())
        is_a_value = level > 0
        if size < COMMON_SHARE * rows or (is_a_value and len(column.values) > MOST_LEVELS_THAT_RULE_OUT):
            continue
        for side, how in ((1, "never"), (0, "always")):
            total = int(column.counts[:, side].sum())
            expected = size * total / rows
            is_telling = expected >= MANY_EXPECTED and counts[side] <= ALMOST_NEVER * expected
            if is_a_value and is_yes_or_no and not counts[side]:
                is_telling |= log_chance_of_none(size, total, rows) < math.log(CHANCE_OF_NEVER / yes_or_no_columns)
            if is_telling:
                return f"{'one of its values' if is_a_value else 'being empty'} {how} goes with {column.label!r}"
    return ""


def _gives_it_away(column: Association, tests: int, yes_or_no_columns: int) -> str:
    gaps = column.of_being_empty()
    if gaps.strength >= DECISIVE_STRENGTH_OF_GAPS and gaps.is_beyond_chance(tests):
        return "whether it is empty gives the outcome away"
    has_a_sure_auc = len(column.values) <= MOST_LEVELS and column.auc >= DECISIVE_AUC
    if (column.strength >= DECISIVE_STRENGTH or has_a_sure_auc) and column.is_beyond_chance(tests):
        return "its value gives the outcome away"
    return _rules_out(column, yes_or_no_columns)


def _stands_out(column: Association, runner_up: float) -> bool:
    if len(column.values) != 2 or column.strength < max(STANDING_OUT_STRENGTH, STANDING_OUT_LEAD * runner_up):
        return False
    (others_here, events_here), (others_there, events_there) = column.values + 0.5
    odds_ratio = (events_here / others_here) / (events_there / others_there)
    return bool(max(odds_ratio, 1 / odds_ratio) >= STANDING_OUT_ODDS)


def find_leaks(columns: Sequence[Association]) -> dict[str, str]:
    """By column, how it gives the outcome away. `columns` come strongest first."""
    yes_or_no_columns = max(1, sum(len(column.values) == 2 for column in columns))
    found = {column.name: how for column in columns if (how := _gives_it_away(column, len(columns), yes_or_no_columns))}
    # The strongest of the rest is judged beside those below it, and then the next, until one does not stand out.
    rest = [column for column in columns if column.name not in found]
    for position, column in enumerate(rest):
        if not column.is_beyond_chance(len(columns)):
            continue
        rivals = (other.strength for other in rest[: position + 2] if other is not column and other.name not in found)
        if not _stands_out(column, next(rivals, 0.0)):
            break
        found[column.name] = "it follows the outcome far more closely than any other column"
    return found
