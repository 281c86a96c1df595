"""Rows that are copies of one another, as a bad merge or a careless split leaves them."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from .patients import is_shared_within

MOST_COPIES = 10


def _hashes(frame: pd.DataFrame) -> pd.Series:
    single = frame.astype(dict.fromkeys(frame.select_dtypes("number"), "float32"))  # As a large table is held.
    return pd.util.hash_pandas_object(single, index=False)


def duplicate_groups(frame: pd.DataFrame, y: Any) -> Any:
    """0, 1, 2... by row, where copies share a number. In a coarse or sparse table, equal rows are also met by chance.

    So they are copies if they have two values that no other row has, or if the table's equal rows all agree in outcome.
    """
    groups = pd.factorize(_hashes(frame))[0]
    sizes = np.bincount(groups)[groups]
    copies = (sizes > 1) & (sizes <= MOST_COPIES)
    if copies.any() and not is_shared_within(groups[copies], y[copies]):
        values = (pd.factorize(cells)[0] + 1 for _, cells in frame.items())
        copies &= sum((codes > 0) & (np.bincount(codes)[codes] == sizes) for codes in values) >= 2
    return pd.factorize(np.where(copies, -1 - groups, np.arange(len(frame))))[0]


def copied_rows(development: pd.DataFrame, test: pd.DataFrame) -> int:
    """How many test rows repeat a development row, if far more do than that table's own repeats would suggest."""
    counts = _hashes(development).value_counts()
    copies = int(_hashes(test).drop_duplicates().isin(counts.index[counts == 1]).sum())
    by_chance = len(test) * 2 * (counts == 2).sum() / len(development)  # Good and Turing's estimate.
    return copies if copies > 3 * by_chance + 10 + len(test) / 100 else 0
