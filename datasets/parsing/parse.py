"""The second pass over a table: from cells to numbers, days and answers."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..arrays import Array
from ..cells import MISSING, NOT_A_MEASURE, PAIR, is_date, key, read_number, spelling, tidy
from .column import Column
from .tally import PLAIN

LARGEST = 1e30  # This is far past any measure, and safe in float32.
LARGEST_EXACT_IN_FLOAT32 = 2**24
SERIAL_DATE_OF_1970 = 25_569
NO_TEXT = pa.scalar(None, pa.string())


def _by_distinct(cells: pa.Array, read: Callable[[list[str]], Any], kind: pa.DataType) -> pa.Array:
    """Read each distinct cell once."""
    coded = pc.dictionary_encode(cells.cast(pa.string()))
    return pa.array(read(coded.dictionary.to_pylist()), kind, from_pandas=True).take(coded.indices)


def _each_distinct(cells: pa.Array, read: Callable[[str], Any], kind: pa.DataType) -> pa.Array:
    return _by_distinct(cells, lambda distinct: [read(cell) for cell in distinct], kind)


def _is_gap(cell: str, column: Column) -> bool:
    return key(cell) in MISSING or key(cell) in column.gaps


def _number(cell: str, column: Column) -> float | None:
    if column.pair:
        pair = PAIR.fullmatch(tidy(cell))
        return float(pair[1 + column.pair[1]].replace(",", ".")) if pair and not _is_gap(cell, column) else None
    number = None if _is_gap(cell, column) else read_number(cell, column.decimal)
    if number is None:
        return None
    if number.unit == "%" and column.fractions and not column.unit:
        return number.value / 100
    return number.value if number.unit in ("", column.unit) else None


def _numbers_in_text(cells: pa.Array, column: Column) -> pa.Array:
    """Arrow reads the numbers whose only mark, if any, is the column's decimal one. Python reads the rest."""
    read = functools.partial(_number, column=column)
    if column.pair:
        return _each_distinct(cells, read, pa.float64())
    cells = pc.ascii_trim_whitespace(cells)
    is_plain = pc.match_substring_regex(cells, PLAIN.replace("[.,]", f"[{column.decimal}]"))
    plain = pc.if_else(is_plain, cells, NO_TEXT)
    if column.decimal == ",":
        plain = pc.replace_substring(plain, ",", ".")
    rest = _each_distinct(pc.if_else(is_plain, NO_TEXT, cells), read, pa.float64())
    return pc.coalesce(plain.cast(pa.float64()), rest)


def with_float32_twin(value: float) -> list[float]:
    """The forms in which a file may hold a number. Stata and Parquet often keep 1.2 as the float32 1.2000000477."""
    return [value] if value.is_integer() else [value, float(np.float32(value))]


def _numbers(cells: pa.Array, column: Column) -> pa.Array:
    if cells.type == pa.string() or column.pair:
        cells = _numbers_in_text(cells, column)
    values = cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    gap_numbers = [number for number in map(read_number, column.gaps) if number and not number.bounded]
    gap_codes = [form for number in gap_numbers for form in with_float32_twin(number.value)]
    return pa.array(np.where((np.abs(values) < LARGEST) & ~np.isin(values, gap_codes), values, np.nan))


def to_days(cells: Sequence[str], day_first: bool) -> Array:
    """Days since 1970, or NaN. A plain number is a spreadsheet's serial date, unless it is written as 20240131."""
    dashed = [re.sub(r"^((?:19|20)\d\d)(\d\d)(\d\d)$", r"\1-\2-\3", spelling(cell)).upper() for cell in cells]
    text = pd.Series(dashed, dtype=str)
    days: Array = pd.to_numeric(text, errors="coerce").to_numpy(float) - SERIAL_DATE_OF_1970
    dated = text.map(is_date).to_numpy(bool)
    year_first = text.str.match(r"\d{4}").to_numpy(bool)
    for rows, has_day_first in ((dated & year_first, False), (dated & ~year_first, day_first)):
        stamps = pd.to_datetime(text[rows], format="mixed", dayfirst=has_day_first, utc=True, errors="coerce")
        days[rows] = (stamps - pd.Timestamp("1970-01-01", tz="UTC")) / pd.Timedelta(days=1)
    return days


def _parse(cells: pa.Array, column: Column) -> pa.Array:
    if column.read == "number":
        return _numbers(cells, column)
    if column.read == "label":  # Whether a label means "missing" is decided later, with the study.
        return _each_distinct(cells, lambda cell: column.shown(cell) or None, pa.string())
    absent = MISSING | column.gaps
    if column.read in ("date", "days"):
        absent |= NOT_A_MEASURE

    def days(dates: list[str]) -> Array:
        return to_days(["" if key(date) in absent else tidy(date) for date in dates], column.day_first)

    def answer(cell: str) -> str | None:
        answer = column.answer(cell)
        return None if answer in absent else answer

    if column.read == "days":
        return _by_distinct(cells, days, pa.float64())
    return _each_distinct(cells, answer, pa.string())


def parse_block(block: pa.Table, columns: Iterable[Column], compact: Collection[str] = ()) -> pa.Table:
    """The `compact` columns keep their numbers in float32, except for long ones, which may be identifiers."""
    parsed = {}
    for column in columns:
        values = _parse(block[column.file_column].combine_chunks(), column)
        may_be_compact = column.name in compact and column.read == "number"
        if may_be_compact and (pc.max(pc.abs(values)).as_py() or 0) < LARGEST_EXACT_IN_FLOAT32:
            values = values.cast(pa.float32())
        parsed[column.name] = values.dictionary_encode() if values.type == pa.string() else values
    return pa.table(parsed)


def to_frame(blocks: Iterable[pa.Table]) -> pd.DataFrame:
    """Numbers are floats with NaN for a gap, and all else is categorical."""
    return pa.concat_tables(blocks, promote_options="permissive").to_pandas(split_blocks=True)
