"""Finds the rows of one patient in a table from which the identifier was removed.

Several columns, such as age, height and weight, then repeat together far more often than chance would have them,
and the rows that share them tend to share their outcome too.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..arrays import Array
from .agreement import EMPTY, ROWS_SEARCHED, SMALL_GROUPS, CodedColumns, coded_outcome, codes_of
from .copies import first_of_equal_rows, groups_where, joined, row_hashes

RAREST_START = 0.1  # A search starts only from a column whose cells are equal by chance less often than this.
STARTS_TRIED = 5
MOST_KEY_COLUMNS = 6
LEAST_LIFT = 2  # A column joins the key if it agrees so many times as often as by chance, or nearly always.
NEARLY_ALWAYS_KAPPA = 0.5
CHANCE_PAIRS_ALLOWED = 0.1  # The key is long enough once chance explains only this share of its equal pairs.
OUTCOME_KAPPA = 0.15
TRAIT_KAPPA = 0.7  # A constant column falls short of 1, since some rows share the key by chance.


@dataclass(frozen=True)
class LookAlikes:
    columns: list[str]
    groups: Array
    """For each row, a number that it shares with the rows that are equal in all those columns."""


def _groups_by(columns: CodedColumns, key: list[int]) -> Array:
    """The numbers are in the key's order, so neighbouring groups differ only in its last column."""
    codes = columns.codes[:, key]
    groups = np.unique(codes, axis=0, return_inverse=True)[1].ravel()
    return np.where((codes == EMPTY).any(1), EMPTY, groups)


def _next_column(columns: CodedColumns, key: list[int], groups: Array) -> tuple[int, float]:
    """The column that agrees most surely among rows with an equal key, and its evidence, which is 0 if none does."""
    within = columns.agreement_within(groups)
    is_telling = (within.rate >= LEAST_LIFT * within.chance) | (within.kappa >= NEARLY_ALWAYS_KAPPA)
    evidence = np.where(is_telling & within.beyond_chance(kappa=0), within.evidence, 0.0)
    evidence[key] = 0
    return int(evidence.argmax()), float(evidence.max())


def _chance_share(columns: CodedColumns, key: list[int], groups: Array) -> float:
    """The share of the pairs with an equal key that chance would give, were its columns independent."""
    sizes = np.bincount(groups[groups != EMPTY]).astype(float)
    every_pair = sizes.sum() * (sizes.sum() - 1)
    return float(every_pair * columns.chance[key].prod() / max((sizes * (sizes - 1)).sum(), 1))


def _key_from(columns: CodedColumns, start: int) -> list[int] | None:
    key = [start]
    groups = columns.codes[:, start]
    while len(key) < MOST_KEY_COLUMNS:
        column, evidence = _next_column(columns, key, groups)
        if not evidence:
            return None
        key.append(column)
        groups = _groups_by(columns, key)
        if _chance_share(columns, key, groups) <= CHANCE_PAIRS_ALLOWED:
            return key
    return None


def _could_be_a_person(key: pd.DataFrame, groups: Array) -> bool:
    """A place has its town, region and country in common too, but no measures, and it has many rows."""
    sizes = np.bincount(groups[groups != EMPTY])
    return bool(len(key.select_dtypes("number").columns) and sizes[sizes > 1].sum() <= SMALL_GROUPS * (sizes > 1).sum())


def find_shared_stems(identifiers: pd.Series, strata: Array) -> Array | None:
    """The patients behind identifiers such as `S223-L` and `S223-R`, if rows with one stem share their outcome."""
    if not isinstance(identifiers.dtype, pd.CategoricalDtype):
        return None
    stems = identifiers.astype("str").str.replace(r"(\d)[\W_]*[^\W\d_]{1,5}$|(\d)[\W_]+\w{1,5}$", r"\1\2", regex=True)
    groups = codes_of(stems)
    sizes = np.bincount(groups[groups != EMPTY])
    if not 1 < sizes.max(initial=0) <= SMALL_GROUPS:
        return None
    if not coded_outcome(strata).agreement_within(groups).beyond_chance(OUTCOME_KAPPA)[0]:
        return None
    return groups_where(groups != EMPTY, groups)


def find_look_alikes(frame: pd.DataFrame, strata: Array) -> LookAlikes | None:
    sample = frame.iloc[:ROWS_SEARCHED]
    distinct_rows = first_of_equal_rows(sample)  # Whole copies are judged by their own rules.
    columns = CodedColumns(sample[distinct_rows])
    outcome = coded_outcome(strata[:ROWS_SEARCHED][distinct_rows])
    promise = {
        start: _next_column(columns, [start], columns.codes[:, start])[1]
        for start in np.flatnonzero(columns.chance < RAREST_START).tolist()
    }
    best_key: list[int] = []
    best_evidence = 0.0
    for start in sorted(promise, key=lambda start: -promise[start])[:STARTS_TRIED]:
        key = _key_from(columns, start)
        if key and _could_be_a_person(sample.iloc[:, key], _groups_by(columns, key)):
            of_outcome = outcome.agreement_within(_groups_by(columns, key))
            if of_outcome.beyond_chance(OUTCOME_KAPPA)[0] and of_outcome.evidence[0] > best_evidence:
                best_key = key
                best_evidence = of_outcome.evidence[0]
    if not best_key:
        return None
    within = columns.agreement_within(_groups_by(columns, best_key))
    names = [columns.names[column] for column in sorted(best_key)]
    traits = [name for name, is_trait in zip(columns.names, within.kappa >= TRAIT_KAPPA) if is_trait]
    by_key = groups_where(frame[names].notna().all(axis=1).to_numpy(), pd.factorize(row_hashes(frame[names]))[0])
    # A row with a gap in the key is known by all the columns that the key has shown to be constant.
    by_traits = pd.factorize(row_hashes(frame[traits]))[0]
    is_telling = np.bincount(by_traits)[by_traits] <= SMALL_GROUPS
    return LookAlikes(names, joined(by_key, groups_where(is_telling, by_traits)))
