"""Reads the formats that carry their own types: Excel, Parquet, SPSS, Stata, SAS and data frames."""

from __future__ import annotations

import io
from collections.abc import Collection, Iterator
from typing import Any

import pandas as pd
import pyarrow as pa

from ..cells import find_column, name_key
from ..errors import InputError
from ..settings import Reading
from ..wording import listed
from .header import HEAD_ROWS, PREAMBLE_ROWS, find_layout
from .locate import STATISTICS, File
from .part import Part, block_rows, from_rows, slices


def _arrow(column: pd.Series) -> pa.Array:
    if isinstance(column.dtype, pd.SparseDtype):
        column = column.sparse.to_dense()
    if pd.api.types.is_timedelta64_dtype(column):
        column = column / pd.Timedelta(days=1)
    if pd.api.types.is_integer_dtype(column) or pd.api.types.is_float_dtype(column):
        return pa.array(column, from_pandas=True)
    return pa.array(column.astype("string"), pa.string(), from_pandas=True)


def read_frame(frame: pd.DataFrame) -> Part:
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    table = pa.table({str(i): _arrow(column) for i, (_, column) in enumerate(frame.items())})
    return Part([str(name) for name in frame.columns], lambda: slices(table))


def read_parquet(file: File, reading: Reading, known: Collection[str]) -> Part:
    import pyarrow.parquet

    parquet = pyarrow.parquet.ParquetFile(file.system.open_input_file(file.path))
    header = [name for name in parquet.schema_arrow.names if not name.startswith("__index_level_")]

    def plain(column: pa.Array) -> pa.Array:
        ready = pa.types.is_integer(column.type) or pa.types.is_floating(column.type) or column.type == pa.string()
        return column if ready else _arrow(column.to_pandas())

    def blocks() -> Iterator[pa.Table]:
        for batch in parquet.iter_batches(block_rows(len(header)), columns=header):
            yield pa.table([plain(column) for column in batch.columns], names=header)

    return Part(header, blocks)


def read_statistics(file: File, reading: Reading, known: Collection[str]) -> Part:
    import pyreadstat

    frame, meta = getattr(pyreadstat, STATISTICS[file.suffix])(io.BytesIO(file.open().read()))
    return read_frame(pyreadstat.set_value_labels(frame, meta, formats_as_category=False))


def _rows(sheet: Any) -> list[list[str]]:
    """A sheet's cells as text. A cell merged down a column, as a patient's identifier often is, fills its rows."""
    rows = [[_text(cell) for cell in row] for row in sheet.to_python(skip_empty_area=False)]
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or []:
        for row in rows[top + 1 : bottom + 1]:
            if left < len(row):
                row[left] = rows[top][left]
    return rows


def _text(cell: object) -> str:
    """A fraction gets an exponent, so that no decimal mark can be mistaken in it."""
    if not isinstance(cell, float):
        return str(cell)
    text = repr(cell)
    return text[:-2] if text.endswith(".0") else text if "e" in text else text + "e+0"


def _choose_sheet(book: Any, reading: Reading, known: Collection[str]) -> str:
    if reading.sheet is not None:
        try:
            return find_column(reading.sheet, book.sheet_names, "sheet")
        except InputError as error:
            raise InputError(str(error).replace("no column", "no sheet")) from None
    if len(book.sheet_names) == 1:
        return str(book.sheet_names[0])
    sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names]
    tables = [sheet for sheet in sheets if sheet.height > 1 and sheet.width > 1] or sheets[:1]
    wanted = {name_key(name) for name in known}
    named = [s for s in tables if any(name_key(str(c)) in wanted for r in s.to_python(nrows=PREAMBLE_ROWS) for c in r)]
    choices = [sheet.name for sheet in named or tables]
    if len(choices) > 1:
        raise InputError(f"it has several tables, {listed(choices)}. Choose one with `sheet: {choices[0]}`.")
    return str(choices[0])


def read_workbook(file: File, reading: Reading, known: Collection[str]) -> Part:
    from python_calamine import CalamineWorkbook

    book = CalamineWorkbook.from_filelike(io.BytesIO(file.open().read()))
    rows = _rows(book.get_sheet_by_name(_choose_sheet(book, reading, known), load_merged_cells=file.suffix != ".ods"))
    layout = find_layout(rows[:HEAD_ROWS], reading.header, known)
    header = layout.header or [""] * len(rows[0])
    table = from_rows(rows[layout.start :], [str(i) for i in range(len(header))])
    return Part(header, lambda: slices(table), layout.notes, typed_by_hand=True)
