"""Finds the column that says who the patient is, by its name or by how it behaves."""

from __future__ import annotations

import re
from typing import Any

import numpy as np
import pandas as pd

from ..parsing.kinds import names_a_patient, words_of
from ..parsing.table import Table
from ..settings import TableSettings
from .patients import is_shared_within, is_written_once

SEARCHED_ROWS = 20_000


def _named_column(frame: pd.DataFrame, identifiers: list[str]) -> str | None:
    """Of the identifiers, one named for the patient, or else the one that repeats the most."""
    if not identifiers:
        return None

    def rank(name: str) -> tuple[int, int]:
        """A bare `id` that never repeats may only number the rows, and two patients may share a name."""
        distinct = frame[name].nunique()
        repeats = distinct < frame[name].count()
        if words_of(name).endswith("name"):
            return 1 if names_a_patient(name) else 4, -distinct
        named = names_a_patient(name) and (repeats or not re.fullmatch(r"(?:record |case )?id", words_of(name)))
        return 0 if named else 2 if repeats else 3, distinct

    return min(identifiers, key=rank)


def _acts_as_patient(cells: pd.Series, others: pd.DataFrame, y: Any) -> bool:
    """Many small groups of one outcome each, in no order of risk as a measure's would be.

    A code that leaks can look the same, so groups of more than a few rows must also share a trait, such as an age.
    """
    if pd.api.types.is_float_dtype(cells) and (cells % 1 > 0).any():
        return False
    groups = pd.factorize(cells, sort=True)[0]
    if (known := groups >= 0).mean() < 0.95 or groups.max() < 20:
        return False
    groups, y = groups[known], y[known]
    if np.bincount(groups).max() > len(y) / 10 or not is_shared_within(groups, y):
        return False
    outcomes, shares = y[np.unique(groups, return_index=True)[1]], np.bincount(y) / len(y)
    if np.mean(np.diff(outcomes) != 0) < (1 - (shares**2).sum()) / 2:
        return False
    traits = (pd.factorize(other)[0][known] + 1 for name, other in others.items() if name != cells.name)
    return len(y) <= 6 * len(outcomes) or any(is_shared_within(groups, trait) for trait in traits)


def _unnamed_column(frame: pd.DataFrame, y: Any) -> str | None:
    """A column that behaves as a repeating patient's identifier does, whatever it is called."""
    rows = np.flatnonzero(y >= 0)[:SEARCHED_ROWS]
    frame = frame.iloc[rows]
    return next((name for name, cells in frame.items() if _acts_as_patient(cells, frame, y[rows])), None)


def find_patient_column(table: Table, settings: TableSettings, y: Any) -> str | None:
    """The column that says who the patient is. One that only its behaviour shows becomes an identifier."""
    if settings.group:
        return settings.group
    frame, roles = table.frame, {settings.target, settings.site, *settings.kinds}
    identifiers = [name for name, kind in table.kinds.items() if kind == "identifier" and name != settings.site]
    named = _named_column(frame, identifiers)
    if y is None or (named and (frame[named].dropna().duplicated().any() or is_written_once(frame[named]))):
        return named
    others = [name for name, kind in table.kinds.items() if kind in ("number", "category") and name not in roles]
    if found := _unnamed_column(frame[others], y):
        table.kinds[found] = "identifier"
    return found or named
