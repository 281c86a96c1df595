"""Finds columns that were worked out from the number in an outcome, which is a measure or a duration.

Such a column is the same number in another unit, or that number cut into groups, as `low birth weight` is.
"""

from __future__ import annotations

import numpy as np
import pandas as pd

from ..arrays import Array
from .association import MOST_VALUES, log_chance_of_none

FEWEST_ROWS = 20
# Honest predictors seldom reach this, though the baseline value of a very steady measure can.
COPYING_CORRELATION = 0.95
CLEANLY_CUT = 0.99  # Across a cut, at least this share of the pairs of rows is in order. The rest may be slips.
FEWEST_ON_A_SIDE = 5
CHANCE_OF_A_CUT = 1e-6


def _is_a_cut(levels: Array, ranks: Array) -> bool:
    """Whether the levels, in the order of their mean outcome, divide the rows at some value of the outcome."""
    sizes = np.bincount(levels)
    rank_sums = np.bincount(levels, ranks)
    order = np.argsort(rank_sums / np.maximum(sizes, 1))
    rows = len(levels)
    for below, rank_sum in zip(np.cumsum(sizes[order]).tolist(), np.cumsum(rank_sums[order]).tolist()):
        above = rows - below
        if min(below, above) < FEWEST_ON_A_SIDE:
            continue
        pairs_out_of_order = rank_sum - below * (below + 1) / 2
        is_beyond_chance = log_chance_of_none(below, above, rows) < np.log(CHANCE_OF_A_CUT)
        if pairs_out_of_order <= (1 - CLEANLY_CUT) * below * above and is_beyond_chance:
            return True
    return False


def _how_it_follows(cells: pd.Series, measure: pd.Series, what: str) -> str:
    present = cells.notna()
    if _is_a_cut(present.to_numpy(int), measure.rank().to_numpy()):
        return f"whether it is empty depends on {what}"
    cells = cells[present]
    ranks = measure[present].rank()
    if len(cells) < FEWEST_ROWS or cells.nunique() < 2 or ranks.nunique() < 2:
        return ""
    if cells.nunique() <= MOST_VALUES and _is_a_cut(pd.factorize(cells)[0], ranks.to_numpy()):
        return f"it looks like {what}, cut into groups"
    if pd.api.types.is_float_dtype(cells) and abs(correlation := cells.rank().corr(ranks)) >= COPYING_CORRELATION:
        return f"it rises and falls with {what}, at a rank correlation of {correlation:.2f}"
    return ""


def find_copies_of(measure: Array, frame: pd.DataFrame, what: str) -> dict[str, str]:
    """By column, how it follows the measure. `what` is the measure's name in a message."""
    values = pd.Series(measure, frame.index)
    return {name: how for name, cells in frame.items() if (how := _how_it_follows(cells, values, what))}
