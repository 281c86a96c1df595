"""Tells a parsed column's kind."""

from __future__ import annotations

import re

import numpy as np
import pandas as pd

from ..settings import Kind
from .survey import Column

MAX_LEVELS = 10_000
ONE_HOT_LEVELS = 50  # So many of the commonest levels of a category get a column each in the matrix.
GAP_CODES = (-9999, -999, -99, -9, 99, 999, 9999, 99999)
_PERSON = r"(?:patient|pat|pt|subject|subj|participant|person|individual|paciente|member|study|chart)"
_NUMBERED = r"(?:id|ids|identifier|no|nr|nbr|num|number|code|key|name)"
_PATIENT_NAME = re.compile(
    rf"(?:.* )?{_PERSON} ?(?:\w+ )?(?:id|identifier|mrn|uuid)|(?:.* )?{_PERSON} ?{_NUMBERED}"
    rf"|id {_PERSON}|patient|subject|participant|person|mrn|pid|id|eid|seqn"
    r"|usubjid|(?:nhs|hospital) (?:no|number)|medical record (?:no|number)|(?:record|case) ?id"
    r"|(?:full )?name|rid|uhid|mr|case|(?:mr|reg|registration|ip|op|file|folder) (?:no|number)"
)
_ID_NAME = re.compile(
    rf"(?:.* )?(?:id|identifier|uuid|guid|mrn)(?: .*)?|(?:record|case|sample|serial|row|encounter|visit) ?{_NUMBERED}"
    r"|row|index|unnamed 0|column 1|no|s no|sl no|(?:first|last|given|family|sur|fore) ?name"
)
_MEASURE_NAME = re.compile(r"\b(?:platelets?|plt|count|load|costs?|charges?|income)\b")


def words_of(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()))


def names_a_patient(name: str) -> bool:
    return bool(_PATIENT_NAME.fullmatch(words_of(name)))


def names_an_identifier(name: str) -> bool:
    return names_a_patient(name) or (bool(_ID_NAME.fullmatch(words_of(name))) and not name.startswith("column_"))


def names_a_measure(name: str) -> bool:
    """One whose values are as large as an identifier's, or as a date's serial number."""
    return bool(_MEASURE_NAME.search(words_of(name)))


def _is_many(distinct: int, cells: int) -> bool:
    """Whether a column that is named as an identifier has values enough to be one, and not a code for a ward."""
    return distinct > cells / 2 or distinct >= max(20, cells / 100)


def _numbers_identify(name: str, values: pd.Series, distinct: int, rows: int) -> bool:
    if (values % 1 != 0).any():
        return False
    if names_a_patient(name):
        return distinct >= min(10, len(values))
    if names_an_identifier(name):
        return _is_many(distinct, len(values))
    if len(values) < max(20, rows) or names_a_measure(name):
        return False
    counts_rows = distinct == rows and (values.max() - values.min() < 1.5 * rows or values.is_monotonic_increasing)
    # A hospital's numbers are long, nearly all different, and not rounded as a cell count is.
    long = values.min() >= 100_000 and distinct > 0.8 * rows and np.mean(values % 10 == 0) < 0.3
    return bool(counts_rows or long)


def _codes_identify(levels: pd.Series) -> bool:
    """`P001`, `P002` and so on, or hashes. Diagnosis codes have several prefixes, or are short and scattered."""
    if len(levels) < 20:
        return False
    parts = levels.str.extract(r"^(\D+)(\d{1,15})$")
    if parts[0].isna().any() or parts[0].nunique() > 1:
        return bool(levels.str.fullmatch(r"[0-9a-f-]{10,}").mean() > 0.95)
    numbers, digits = parts[1].astype(int), parts[1].str.len().max()
    serial = len(levels) > 0.3 * (numbers.max() - numbers.min())
    return bool(digits >= 5 or re.match(_PERSON, parts[0][0]) or (serial and (digits >= 3 or parts[0][0][0] == "p")))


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
        return "identifier" if _numbers_identify(column.name, values, distinct, len(cells)) else "number"
    levels = pd.Series(values.unique()[:2000].astype(str))
    mostly_distinct = distinct > len(values) / 2
    if names_a_patient(column.name) and distinct >= min(10, len(values)):
        return "identifier"
    wordy, long = levels.str.count(" ").mean() >= 3, levels.str.len().mean() >= 40
    if (wordy and mostly_distinct and distinct >= 5) or (long and distinct > max(50, len(values) / 10)):
        return "text"
    if (_is_many(distinct, len(values)) and _ID_NAME.fullmatch(words_of(column.name))) or _codes_identify(levels):
        return "identifier"
    if distinct > 0.9 * len(values) and distinct >= 20:
        return "text" if levels.str.contains(" ").mean() > 0.5 else "identifier"
    return "category"


def doubt_about(cells: pd.Series) -> str:
    """What looks wrong with a predictor that was read without fault."""
    cells = cells.iloc[:: 1 + len(cells) // 20_000].dropna()
    if isinstance(cells.dtype, pd.CategoricalDtype):
        counts = cells.value_counts()
        scattered = counts.iloc[ONE_HOT_LEVELS:].sum() > len(cells) / 3
        return f"a category of {len(counts):,} levels, most of them too rare to learn from" if scattered else ""
    values = np.unique(cells)
    for code, rest in ((values[0], values[1:]), (values[-1], values[:-1])) if len(values) > 2 else ():
        apart = np.abs(rest - code).min() > rest[-1] - rest[0]
        if code in GAP_CODES and apart and (abs(code) > 9 or rest[0] >= 0):
            return f"{code:.0f} looks like a code for a gap; if so, state `missing: [{code:.0f}]`"
    return ""
