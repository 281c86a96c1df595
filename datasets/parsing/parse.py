"""The second pass over a table: cells to numbers, days and answers."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..cells import MISSING, NOT_A_MEASURE, is_date, key, read_number, spelling, tidy
from .survey import Column
from .tally import PLAIN

LARGEST = 1e30  # Far past any measure, and safe in float32.
NO_TEXT = pa.scalar(None, pa.string())


def _by_distinct(cells: pa.Array, read: Callable[[list[str]], Any], kind: pa.DataType) -> pa.Array:
    """Read each distinct cell once."""
    coded = pc.dictionary_encode(cells.cast(pa.string()))
    return pa.array(read(coded.dictionary.to_pylist()), kind, from_pandas=True).take(coded.indices)


def _numbers(cells: pa.Array, column: Column, missing: frozenset[str]) -> pa.Array:
    def read(cell: str) -> float | None:
        number = None if key(cell) in missing else read_number(cell, column.decimal)
        return number.value if number and number.unit in ("", column.unit) else None

    if cells.type == pa.string():
        cells = pc.ascii_trim_whitespace(cells)
        # Arrow takes the numbers whose only mark, if any, is the column's decimal one.
        plain = pc.match_substring_regex(cells, PLAIN.replace("[.,]", f"[{column.decimal}]"))
        fast = pc.if_else(plain, cells, NO_TEXT)
        fast = pc.replace_substring(fast, ",", ".") if column.decimal == "," else fast
        rest = _by_distinct(pc.if_else(plain, NO_TEXT, cells), lambda words: list(map(read, words)), pa.float64())
        cells = pc.coalesce(fast.cast(pa.float64()), rest)
    values = cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    codes = [number.value for number in map(read_number, missing - MISSING) if number and not number.bounded]
    return pa.array(np.where((np.abs(values) < LARGEST) & ~np.isin(values, codes), values, np.nan))


def to_days(cells: Sequence[str], day_first: bool) -> Any:
    """Days since 1970, or NaN. A plain number is a spreadsheet's serial number, or written as 20240131."""
    text = pd.Series(
        [re.sub(r"^((?:19|20)\d\d)(\d\d)(\d\d)$", r"\1-\2-\3", spelling(c)).upper() for c in cells], dtype=str
    )
    days = pd.to_numeric(text, errors="coerce").to_numpy(float) - 25569
    dated, year_first = text.map(is_date).to_numpy(bool), text.str.match(r"\d{4}").to_numpy(bool)
    for rows, order in ((dated & year_first, False), (dated & ~year_first, day_first)):
        stamps = pd.to_datetime(text[rows], format="mixed", dayfirst=order, utc=True, errors="coerce")
        days[rows] = (stamps - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)
    return days


def _parse(cells: pa.Array, column: Column, missing: frozenset[str]) -> pa.Array:
    if column.read == "number":
        return _numbers(cells, column, missing)
    if column.read == "label":
        return _by_distinct(cells, lambda labels: [spelling(label) or None for label in labels], pa.string())
    absent = missing if column.read in ("text", "alleles") else missing | NOT_A_MEASURE
    if column.read == "days":
        return _by_distinct(
            cells,
            lambda dates: to_days(["" if key(d) in absent else tidy(d) for d in dates], column.day_first),
            pa.float64(),
        )
    return _by_distinct(
        cells, lambda words: [None if word in absent else word for word in map(column.answer, words)], pa.string()
    )


def parse_block(block: pa.Table, columns: Iterable[Column], missing: Iterable[str], compact: bool = False) -> pa.Table:
    """`compact` keeps numbers in float32, but for long whole ones, which may be identifiers."""
    absent, parsed = MISSING | {key(cell) for cell in missing}, {}
    for column in columns:
        values = _parse(block[column.name].combine_chunks(), column, absent)
        if compact and column.read == "number" and (pc.max(pc.abs(values)).as_py() or 0) < 2**24:
            values = values.cast(pa.float32())
        parsed[column.name] = values.dictionary_encode() if values.type == pa.string() else values
    return pa.table(parsed)


def to_frame(blocks: Iterable[pa.Table]) -> pd.DataFrame:
    """Numbers are floats with NaN, and all else is categorical."""
    return pa.concat_tables(blocks, promote_options="permissive").to_pandas(split_blocks=True)
