"""Numbers the patients of a table, once their identifier is known."""

from __future__ import annotations

import numpy as np
import pandas as pd

from ..arrays import Array
from .agreement import CONSTANT_SHARE, CodedColumns, Pairs
from .copies import groups_where

SLIPS = 0.02  # So many patients may have two outcomes by mistake, in a table where each has one.
# Blank identifiers are filled down if chance would give their rows' likeness to the rows above once in 10,000 times.
EVIDENCE_TO_FILL_DOWN = np.log(10_000)
MANY_BLANKS = 0.2


def patient_numbers(identifiers: pd.Series) -> Array:
    """0, 1, 2 and so on, in order of first appearance. A row without an identifier is a patient of its own."""
    codes = pd.factorize(identifiers)[0]
    return groups_where(codes >= 0, codes)


def has_repeats(patients: Array) -> bool:
    return bool(patients.max() + 1 < len(patients))


def outcomes_of_each(patients: Array, strata: Array) -> pd.DataFrame:
    """By patient: the number of `rows`, of `labelled` ones, and of `different` outcomes."""
    outcomes = pd.Series(np.where(strata < 0, np.nan, strata)).groupby(patients)
    return pd.DataFrame({"rows": outcomes.size(), "labelled": outcomes.count(), "different": outcomes.nunique()})


def has_one_outcome_each(patients: Array, strata: Array) -> bool:
    """Whether the patients with several rows have one outcome each, but for the odd slip."""
    repeated = outcomes_of_each(patients, strata).query("rows > 1")
    return bool(len(repeated) and (repeated["different"] > 1).mean() <= SLIPS)


def may_be_written_once(identifiers: pd.Series) -> bool:
    """Whether an identifier may stand only on each patient's first row, as merged cells do once saved as CSV."""
    blank = identifiers.isna()
    return bool(blank.any() and not blank.iloc[0] and not identifiers.dropna().duplicated().any())


def is_written_once(frame: pd.DataFrame, identifier: str) -> bool:
    """Whether the rows without an identifier show that they belong to the patient above them.

    Either they repeat something of the row above, or there are many, and some column is blank just where they are.
    """
    if not may_be_written_once(frame[identifier]):
        return False
    blank = frame[identifier].isna().to_numpy()
    others = frame.drop(columns=identifier)
    if blank.mean() >= MANY_BLANKS and any((cells.isna().to_numpy() == blank).all() for _, cells in others.items()):
        return True
    rows = np.flatnonzero(blank)
    agreement = CodedColumns(others).agreement(Pairs(rows - 1, rows).thinned())
    return bool(((agreement.rate >= CONSTANT_SHARE) & (agreement.evidence >= EVIDENCE_TO_FILL_DOWN)).any())


def filled_down(identifiers: pd.Series) -> pd.Series:
    return identifiers.ffill() if may_be_written_once(identifiers) else identifiers
