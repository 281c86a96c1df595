"""Reads the formats that carry their own types: Parquet, SPSS, Stata, SAS and data frames."""

from __future__ import annotations

import datetime
import io
from collections.abc import Iterator
from typing import Any

import pandas as pd
import pyarrow as pa

from ..cells import spelling
from ..settings import Reading
from ..wording import listed
from .locate import STATISTICS, File
from .part import Hints, Part, ValueLabels, block_rows, slices

Clock = datetime.time | datetime.timedelta
LABELS_SHOWN = 3


def in_days(value: Clock) -> float:
    """A duration, or the time since midnight. A spreadsheet keeps both as a number of days."""
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(datetime.date.min, value, tzinfo=None) - datetime.datetime.min
    return value / datetime.timedelta(days=1)


def _as_arrow(column: pd.Series) -> pa.Array:
    """Numbers stay numbers, durations become days, and all else becomes text."""
    if isinstance(column.dtype, pd.SparseDtype):
        column = column.sparse.to_dense()
    holds = pd.api.types.infer_dtype(column) if column.dtype == object else ""
    if pd.api.types.is_timedelta64_dtype(column):
        column = column / pd.Timedelta(days=1)
    elif holds in ("time", "timedelta"):
        column = column.map(in_days, na_action="ignore").astype(float)
    elif holds == "bytes":  # Such as a UUID, which is no text in any encoding.
        column = column.map(lambda cell: cell.decode() if cell.isascii() else cell.hex(), na_action="ignore")
    if pd.api.types.is_integer_dtype(column) or pd.api.types.is_float_dtype(column):
        return pa.array(column, from_pandas=True)
    return pa.array(column.astype("string"), pa.string(), from_pandas=True)


def read_frame(frame: pd.DataFrame) -> Part:
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    table = pa.table({str(position): _as_arrow(column) for position, (_, column) in enumerate(frame.items())})
    return Part([str(name) for name in frame.columns], lambda: slices(table))


def _plain(column: pa.Array) -> pa.Array:
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type) or column.type == pa.string():
        return column
    return _as_arrow(column.to_pandas())


def read_parquet(file: File, reading: Reading, hints: Hints) -> Part:
    import pyarrow.parquet

    parquet = pyarrow.parquet.ParquetFile(file.system.open_input_file(file.path))
    header = [name for name in parquet.schema_arrow.names if not name.startswith("__index_level_")]

    def blocks() -> Iterator[pa.Table]:
        for batch in parquet.iter_batches(block_rows(len(header)), columns=header):
            yield pa.table([_plain(column) for column in batch.columns], names=header)

    return Part(header, blocks)


def _partly_labelled_note(name: str, cells: pd.Series, labels: dict[Any, str]) -> str:
    examples = listed(
        (f"{spelling(str(code))} = {labels[code]}" for code in labels if (cells == code).any()), LABELS_SHOWN
    )
    return (
        f"{name!r} has labels for only some of its values ({examples}), so its numbers are used. "
        "If one of them means that there is no answer, list it under `missing:`."
    )


def read_statistics(file: File, reading: Reading, hints: Hints) -> Part:
    """A column whose values all have labels is a category. One with a few, such as the ends of a scale, is a number."""
    import pyreadstat

    read = getattr(pyreadstat, STATISTICS[file.suffix])
    encoding = {"encoding": reading.encoding} if reading.encoding else {}
    frame, meta = read(io.BytesIO(file.open().read()), **encoding)
    value_labels: dict[int, ValueLabels] = {}
    notes = []
    for position, name in enumerate(frame.columns):
        if meta.readstat_variable_types.get(name) == "float" and pd.api.types.is_float_dtype(frame[name]):
            frame[name] = frame[name].astype("float32")  # Stata's usual type. Widened, its 1.2 would be 1.2000000477.
        labels = meta.variable_value_labels.get(name)
        if not labels:
            continue
        value_labels[position] = {spelling(str(code)): label for code, label in labels.items()}
        has_label = frame[name].dropna().isin(list(labels))
        if has_label.all() or not pd.api.types.is_numeric_dtype(frame[name]):
            frame[name] = frame[name].astype(object).replace(labels)
        elif has_label.any():
            notes.append(_partly_labelled_note(name, frame[name], labels))
    part = read_frame(frame)
    return Part(part.header, part.blocks, notes, value_labels=value_labels)
