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
MANY_COPIED = 0.05
LARGEST_GROUP_SHARE = 0.1  # A larger group of equal rows would be half a fold.
ROWS_SEARCHED_FOR_NEAR_TWINS = 20_000
MARGIN_OVER_CHANCE = 4
MARGIN_OVER_OTHERS = 3
AGREEING_SHARE = 0.9  # Chance twins often differ in their outcome, and copies do not.


def row_hashes(frame: pd.DataFrame) -> pd.Series:
    numbers = frame.select_dtypes("number")
    single = pd.DataFrame(numbers.to_numpy(np.float32), frame.index)  # A large table is held so.
    return pd.util.hash_pandas_object(pd.concat([single, frame.drop(columns=numbers.columns)], axis=1), index=False)


def first_of_equal_rows(frame: pd.DataFrame) -> Array:
    """Which rows have no equal above them."""
    is_first: Array = ~row_hashes(frame).duplicated().to_numpy()
    return is_first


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
    return round(most * int(rare.sum()) / len(searched))


def _is_oversampled(own: Array, rare: Array, has_twin: Array, twins_by_chance: Array, agrees: Array) -> bool:
    """Whether far more of one outcome's rare rows have a twin than chance would give.

    Real columns depend on one another, which gives twins too. But those often differ in their outcome, and are about
    as common in the other outcomes.
    """
    twinned = own & rare & has_twin
    by_chance = twins_by_chance[own & rare].sum()
    if twinned.sum() < max(FEWEST_TWINNED, TWINNED_SHARE * (own & rare).sum()):
        return False
    share_in_others = ((~own & rare & has_twin).sum() + 1) / ((~own & rare).sum() + 1)
    exceeds_the_others = has_twin[own & rare].mean() >= MARGIN_OVER_OTHERS * share_in_others
    exceeds_chance = twinned.sum() >= MARGIN_OVER_CHANCE * by_chance and agrees[twinned].mean() >= AGREEING_SHARE
    return bool(exceeds_chance or (exceeds_the_others and twinned.sum() >= MARGIN_OVER_OTHERS * by_chance))


def _were_entered_twice(distinct: pd.DataFrame, very_rare: Array, has_twin: Array, twins_by_chance: Array) -> bool:
    twinned = (very_rare & has_twin).sum()
    if twinned < max(FEWEST_TWINNED, MARGIN_OVER_CHANCE * twins_by_chance[very_rare].sum()):
        return False
    return bool(twinned >= MARGIN_OVER_CHANCE * _most_near_twins(distinct, very_rare))


def groups_where(counts: Array, groups: Array) -> Array:
    """The `groups` among the rows for which they count. Every other row is alone."""
    numbers: Array = pd.factorize(np.where(counts, -1 - groups, np.arange(len(groups))))[0]
    return numbers


def _oversampled_cases(values: Array, strata: Array, twins_by_chance: Array, agrees: Array) -> Array:
    """For each row of an oversampled outcome, a number that it shares with the equal rows of that outcome, else -1."""
    cases = pd.factorize(values * (strata.max() + 1) + strata)[0]
    first_rows = np.unique(cases, return_index=True)[1]
    has_twin = np.bincount(cases) > 1
    chance = twins_by_chance[values[first_rows]]
    oversampled = [
        stratum
        for stratum in np.unique(strata)
        if _is_oversampled(
            strata[first_rows] == stratum, chance < RARE_TWINS, has_twin, chance, agrees[values[first_rows]]
        )
    ]
    copied: Array = np.where(np.isin(strata, oversampled), cases, -1)
    return copied


def copy_groups(frame: pd.DataFrame, strata: Array) -> Array:
    """For each row, a number that it shares with its copies alone. The numbers count from 0, in order."""
    values = pd.factorize(row_hashes(frame))[0]
    sizes = np.bincount(values)
    has_twin = sizes > 1
    if not has_twin.any():
        return np.arange(len(frame))
    distinct = frame.iloc[np.unique(values, return_index=True)[1]]
    own_values, twins_by_chance = _rarity(distinct)
    agrees = (pd.Series(strata).groupby(values).nunique() == 1).to_numpy()
    copied = own_values >= FEWEST_OWN_VALUES
    very_rare = twins_by_chance < VERY_RARE_TWINS
    if _were_entered_twice(distinct, very_rare, has_twin & agrees, twins_by_chance):
        copied |= very_rare
    cases = _oversampled_cases(values, strata, twins_by_chance, agrees)
    # Where many of the telling rows were copied, so were the others, and no twin can be told from a copy.
    if (cases >= 0).any() or (copied & has_twin).sum() >= max(FEWEST_TWINNED, MANY_COPIED * copied.sum()):
        copied |= sizes <= LARGEST_GROUP_SHARE * len(frame)
    return joined(groups_where(copied[values], values), groups_where(cases >= 0, cases))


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
