"""Tables with several rows a patient."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from ..cells import key
from ..errors import InputError
from ..settings import FirstValues


def patient_numbers(identifiers: pd.Series) -> Any:
    """0, 1, 2... in order of first appearance. A row without an identifier is a patient of its own."""
    codes = pd.factorize(identifiers)[0]
    return pd.factorize(np.where(codes < 0, -1 - np.arange(len(codes)), codes))[0]


def outcome_is_the_patients(patients: Any, y: Any) -> bool:
    """Whether patients with several rows have one outcome each, but for the odd slip."""
    outcomes = pd.Series(np.where(y < 0, np.nan, y)).groupby(patients)
    repeated = outcomes.size() > 1
    return bool(repeated.any() and (outcomes.nunique()[repeated] > 1).mean() <= 0.02)


def is_written_once(identifiers: pd.Series) -> bool:
    """Whether an identifier may stand only on each patient's first row, as merged cells do once saved as CSV."""
    blank = identifiers.isna()
    return bool(blank.any() and not blank.iloc[0] and not identifiers.dropna().duplicated().any())


def filled_down(identifiers: pd.Series, y: Any = None, *, expected: bool = False) -> pd.Series:
    """Fills an identifier that is written once: if that is `expected`, or common, or shown by the outcomes.

    Given outcomes, they must bear that reading out.
    """
    if not is_written_once(identifiers):
        return identifiers
    blank, filled = identifiers.isna().to_numpy(), identifiers.ffill()
    if y is None:
        return filled if expected or blank.mean() >= 0.2 else identifiers
    luck = np.prod((np.bincount(y + 1) / len(y))[y[blank] + 1])  # That each blank row has the outcome above it.
    likely = blank.mean() >= 0.2 or luck < 1e-4
    return filled if likely and outcome_is_the_patients(patient_numbers(filled), y) else identifiers


def shared_patients(one: pd.DataFrame, other: pd.DataFrame, identifier: str) -> list[str]:
    """The identifiers in both tables, unless each table merely numbers its own rows from the start."""
    ours, theirs = ({key(str(cell)) for cell in frame[identifier].dropna().unique()} for frame in (one, other))

    def counts_rows(keys: set[str], frame: pd.DataFrame) -> bool:
        return len(keys) == len(frame) and keys <= {str(number) for number in range(frame.index.max() + 1)}

    return [] if counts_rows(ours, one) and counts_rows(theirs, other) else sorted(ours & theirs)


def first_values(frame: pd.DataFrame, group: str, time: FirstValues) -> pd.DataFrame:
    """One row a patient, in order of appearance: each column's earliest value within the window.

    The window opens at the patient's first dated row. An undated row may be late, so it counts only for a
    patient who has no other.
    """
    when, patients = frame[time.column], patient_numbers(frame[group])
    if not pd.api.types.is_float_dtype(when):
        raise InputError(f"time: {time.column!r} holds neither dates nor numbers.")
    start = when.groupby(patients).transform("min")
    used = np.flatnonzero(start.isna() | (when - start <= (np.inf if time.window is None else time.window + 1e-9)))
    used = used[np.argsort(when.to_numpy()[used], kind="stable")]
    firsts = frame.iloc[used].groupby(patients[used]).first()
    return firsts.set_axis(frame.index[np.unique(patients, return_index=True)[1]])


def is_shared_within(groups: Any, codes: Any) -> bool:
    """Whether a group's rows have one code, where chance would have mixed many groups."""
    sizes, shares = np.bincount(groups), np.bincount(codes) / len(codes)
    mixed_by_chance = (1 - (np.sort(shares)[-50:, None] ** np.maximum(sizes, 2)).sum(0))[sizes > 1].sum()
    return bool(mixed_by_chance >= 15 and outcome_is_the_patients(groups, codes))
