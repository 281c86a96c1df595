"""Tells a parsed column's kind. Whether an identifier is the patient's is decided later, in `cohort`."""

from __future__ import annotations

import numpy as np
import pandas as pd

from ..settings import Kind
from .column import Column
from .names import names_a_measure, names_a_patient, names_a_person, names_an_identifier

MAX_CLASSES = 50
FEWEST_CLASSES_TO_DOUBT = 11  # With so many values, a target may be a measure or an identifier.
MAX_LEVELS = 10_000
ONE_HOT_LEVELS = 50  # So many of the commonest levels of a category get a column each in the matrix.
FEWEST_TO_JUDGE = 20  # Fewer distinct values than this have no telling form.
LEVELS_LOOKED_AT = 2000
ROWS_LOOKED_AT = 20_000
GAP_CODES = (-9999, -999, -99, -9, 99, 999, 9999, 99999)


def _is_named_as_identifier(name: str, distinct: int, cells: int) -> bool:
    """A `site_id` with a few values is a code for a place, and may be a predictor."""
    if names_a_patient(name):
        return distinct >= min(10, cells)
    return names_an_identifier(name) and (distinct > cells / 2 or distinct >= max(FEWEST_TO_JUDGE, cells / 100))


def _numbers_identify(name: str, values: pd.Series, distinct: int, rows: int) -> bool:
    if (values % 1 != 0).any():
        return False
    if names_an_identifier(name):
        return _is_named_as_identifier(name, distinct, len(values))
    if len(values) < max(FEWEST_TO_JUDGE, rows) or names_a_measure(name):
        return False
    densely_numbered = values.max() - values.min() < 1.5 * rows
    counts_the_rows = distinct == rows and (densely_numbered or values.is_monotonic_increasing)
    # A hospital's numbers are long, nearly all different, and not rounded as a cell count is.
    like_a_hospitals = values.min() >= 100_000 and distinct > 0.8 * rows and np.mean(values % 10 == 0) < 0.3
    return bool(counts_the_rows or like_a_hospitals)


def _codes_identify(levels: pd.Series) -> bool:
    """Whether they are `P001`, `P002` and so on, or hashes. Diagnoses have several prefixes, or few digits."""
    if len(levels) < FEWEST_TO_JUDGE:
        return False
    parts = levels.str.extract(r"^(?P<prefix>\D{1,12})(?P<digits>\d{1,15})$")
    if parts.prefix.isna().any() or parts.prefix.nunique() > 1:
        return bool(levels.str.fullmatch(r"(?=.*[a-f])[0-9a-f-]{10,}").mean() > 0.95)
    numbers = parts.digits.astype(int)
    digits = parts.digits.str.len().max()
    densely_numbered = len(levels) > 0.3 * (numbers.max() - numbers.min())
    return bool(digits >= 5 or (densely_numbered and (digits >= 3 or parts.prefix[0].startswith("p"))))


def _are_free_text(levels: pd.Series, distinct: int, cells: int) -> bool:
    sentences = levels.str.count(" ").mean() >= 3 and distinct > cells / 2 and distinct >= 5
    long_and_varied = levels.str.len().mean() >= 40 and distinct > max(ONE_HOT_LEVELS, cells / 10)
    return bool(sentences or long_and_varied)


def _are_like_personal_names(levels: pd.Series, distinct: int, cells: int) -> bool:
    """One word each, and so many that few rows share one. No model could learn from these, whatever they are."""
    scattered = distinct > max(ONE_HOT_LEVELS, cells / 3)
    return bool(scattered and levels.str.fullmatch(r"[^0-9 ]{3,}").mean() > 0.9)


def kind_of(column: Column, cells: pd.Series) -> Kind:
    values = cells.dropna()
    distinct = values.nunique()
    if distinct == 0:
        return "empty"
    if column.read in ("date", "days"):
        return "date"
    if distinct == 1:
        return "constant"
    if column.read == "number":
        identifies = not column.pair and _numbers_identify(column.name, values, distinct, len(cells))
        return "identifier" if identifies else "number"
    levels = pd.Series(values.unique()[:LEVELS_LOOKED_AT].astype(str))
    if names_a_person(column.name):
        return "text"
    if _is_named_as_identifier(column.name, distinct, len(values)) or _codes_identify(levels):
        return "identifier"
    if _are_free_text(levels, distinct, len(values)):
        return "text"
    if distinct > 0.9 * len(values) and distinct >= FEWEST_TO_JUDGE:
        in_words = levels.str.contains(" ").mean() > 0.5 or not levels.str.contains(r"\d").any()
        return "text" if in_words else "identifier"
    return "text" if _are_like_personal_names(levels, distinct, len(values)) else "category"


def _sample(cells: pd.Series) -> pd.Series:
    return cells.iloc[:: 1 + len(cells) // ROWS_LOOKED_AT].dropna()


def has_scattered_levels(cells: pd.Series) -> bool:
    """Whether over a third of a category's cells are in levels too rare to get a column."""
    if not isinstance(cells.dtype, pd.CategoricalDtype):
        return False
    counts = _sample(cells).value_counts()
    return bool(counts.iloc[ONE_HOT_LEVELS:].sum() > counts.sum() / 3)


def likely_gap_code(cells: pd.Series) -> int | None:
    """A customary code for a gap, such as -999, that lies further from the other numbers than they span."""
    if isinstance(cells.dtype, pd.CategoricalDtype):
        return None
    values = np.unique(_sample(cells))
    if len(values) <= 2:
        return None
    for code, rest in ((values[0], values[1:]), (values[-1], values[:-1])):
        stands_apart = np.abs(rest - code).min() > rest[-1] - rest[0]
        could_be_a_measure = abs(code) <= 9 and rest[0] < 0
        if code in GAP_CODES and stands_apart and not could_be_a_measure:
            return int(code)
    return None
