"""Rows that are copies of one another, as oversampling, a bad merge or a careless split leaves them.

In a coarse or sparse table, two patients can have equal rows by chance, and keeping those together would bias the
score the other way. So equal rows count as copies only where chance cannot explain them.
"""

from __future__ import annotations

import numpy as np
import pandas as pd

from ..arrays import Array
from .agreement import codes_of

FEWEST_OWN_VALUES = 2  # A row with so many values that no other row has cannot be met twice by chance.
# A row is rare if, were its columns independent, the table would hold fewer chance twins of it than this. Real
# columns depend on one another, so the count is too low, and the rules below leave a wide margin.
RARE_TWINS = 0.5
TWINNED_SHARE = 0.3  # If so many of an outcome's rare rows have a twin, that outcome was oversampled.
VERY_RARE_TWINS = 0.05  # Among rows as rare as this, a few twins tell, as a careless merge leaves them.
FEWEST_TWINNED = 5
ROWS_SEARCHED_FOR_NEAR_TWINS = 20_000
MARGIN_OVER_CHANCE = 4
AGREEING_SHARE = 0.9  # Chance twins often differ in their outcome, and copies do not.


def row_hashes(frame: pd.DataFrame) -> pd.Series:
    single = frame.astype(dict.fromkeys(frame.select_dtypes("number"), "float32"))  # A large table is held so.
    return pd.util.hash_pandas_object(single, index=False)


def _rarity(distinct: pd.DataFrame) -> tuple[Array, Array]:
    """For each row of a table without equal rows: how many values it alone has, and its expected chance twins."""
    own_values = np.zeros(len(distinct), int)
    log_chance = np.zeros(len(distinct))
    for _, cells in distinct.items():
        codes = pd.factorize(cells)[0] + 1
        counts = np.bincount(codes)[codes]
        is_present = codes > 0  # Gaps come in whole panels, so they say little.
        own_values += is_present & (counts == 1)
        log_chance += np.where(is_present, np.log(counts / max(cells.count(), 1)), 0.0)
    return own_values, len(distinct) * np.exp(log_chance)


def _most_near_twins(distinct: pd.DataFrame, rare: Array) -> int:
    """How many of the rare rows have a row that is one step higher in one column, and otherwise equal.

    Chance gives about as many of those as it gives twins, however the columns depend on one another. The count is
    that of the column with the most.
    """
    steps = np.random.default_rng(0).integers(2**63, size=distinct.shape[1], dtype=np.uint64)
    hashes = np.zeros(len(distinct), np.uint64)
    for step, (_, cells) in zip(steps, distinct.items()):
        hashes += step * (codes_of(cells) + 1).astype(np.uint64)
    every_row = pd.Index(hashes).unique()
    searched = hashes[rare][:ROWS_SEARCHED_FOR_NEAR_TWINS]
    most = max(int((every_row.get_indexer(searched + step) >= 0).sum()) for step in steps)
    return round(most * rare.sum() / len(searched))


def _beyond_chance(distinct: pd.DataFrame, strata: Array, has_twin: Array, agrees: Array) -> Array:
    """Which of the distinct rows have twins that chance cannot explain."""
    own_values, twins_by_chance = _rarity(distinct)

    def are_too_many(rare: Array, least: float) -> bool:
        twinned = rare & has_twin
        needed = max(FEWEST_TWINNED, least, MARGIN_OVER_CHANCE * twins_by_chance[rare].sum())
        return bool(twinned.sum() >= needed and agrees[twinned].mean() >= AGREEING_SHARE)

    copied: Array = own_values >= FEWEST_OWN_VALUES
    for stratum in np.unique(strata):
        rare = (strata == stratum) & (twins_by_chance < RARE_TWINS)
        if are_too_many(rare, TWINNED_SHARE * rare.sum()):
            copied |= rare
    rare = twins_by_chance < VERY_RARE_TWINS
    if are_too_many(rare, 0) and are_too_many(rare, MARGIN_OVER_CHANCE * _most_near_twins(distinct, rare)):
        copied |= rare
    return copied


def copy_groups(frame: pd.DataFrame, strata: Array) -> Array:
    """For each row, a number that it shares with its copies alone. The numbers count from 0, in order."""
    groups = pd.factorize(row_hashes(frame))[0]
    has_twin = np.bincount(groups) > 1
    if not has_twin.any():
        return np.arange(len(frame))
    first_rows = np.unique(groups, return_index=True)[1]
    agrees = (pd.Series(strata).groupby(groups).nunique() == 1).to_numpy()
    copied = _beyond_chance(frame.iloc[first_rows], strata[first_rows], has_twin, agrees)
    numbers: Array = pd.factorize(np.where(copied[groups], -1 - groups, np.arange(len(frame))))[0]
    return numbers


def joined(*groupings: Array) -> Array:
    """One grouping in which rows are together if any of these, or any chain of them, has them together."""
    groupings = tuple(each for each in groupings if each.max() + 1 < len(each)) or groupings[:1]
    if len(groupings) == 1:
        return groupings[0]
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    rows = np.arange(len(groupings[0]))
    # Each row is linked to the first row of its group, in each grouping.
    first_rows = np.concatenate([np.unique(each, return_index=True)[1][each] for each in groupings])
    links = coo_array((np.ones(len(first_rows)), (np.tile(rows, len(groupings)), first_rows)), (len(rows), len(rows)))
    numbers: Array = pd.factorize(connected_components(links, directed=False)[1])[0]
    return numbers
