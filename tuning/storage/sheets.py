"""Writes tables that a spreadsheet opens as data: no cell can become a formula."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

import pandas as pd

from .writing import replacing

_STARTS_A_FORMULA = r"\s*[-+=@]|[\t\r]"
_HARMLESS = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|[-+]+"  # A number, or signs alone, as in a grade of `++`.


def _as_text(cells: pd.Series) -> pd.Series:
    """A cell that a spreadsheet would run gains an apostrophe."""
    if pd.api.types.is_numeric_dtype(cells):
        return cells
    cells = cells.astype("string")
    risky = cells.str.contains(f"^(?:{_STARTS_A_FORMULA})", na=False)
    if not risky.any():
        return cells
    return cells.mask(risky & ~cells.str.fullmatch(_HARMLESS, na=False), "'" + cells)


def _write_parquet(file: BinaryIO, frames: Iterable[pd.DataFrame]) -> int:
    import pyarrow as pa
    import pyarrow.parquet

    rows = 0
    writer = None
    for frame in frames:
        table = pa.Table.from_pandas(frame, preserve_index=False)
        writer = writer or pyarrow.parquet.ParquetWriter(file, table.schema)
        writer.write_table(table.cast(writer.schema))
        rows += len(frame)
    if writer:
        writer.close()
    return rows


def _write_csv(file: BinaryIO, frames: Iterable[pd.DataFrame]) -> int:
    rows = 0
    for index, frame in enumerate(frames):
        header = list(_as_text(pd.Series(frame.columns))) if index == 0 else False
        frame.apply(_as_text).to_csv(file, header=header, index=False, lineterminator="\n")
        rows += len(frame)
    return rows


def write_table(path: Path, frames: Iterable[pd.DataFrame]) -> int:
    """Write blocks of rows as one CSV file or, by its suffix, one Parquet file. Returns the number of rows."""
    write = _write_parquet if path.suffix.lower() == ".parquet" else _write_csv
    with replacing(path) as partial, partial.open("wb") as file:
        return write(file, frames)
