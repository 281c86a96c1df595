"""Writes tables that a spreadsheet opens as data: no cell can become a formula."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from .storage import replacing

_FORMULA = r"^(?![-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?$|[-+]+$)(?=\s*[-+=@]|[\t\r])"


def _as_text(cells: pd.Series) -> pd.Series:
    """A cell that a spreadsheet would run gains an apostrophe. A number, or a lone sign, does not."""
    if pd.api.types.is_numeric_dtype(cells):
        return cells
    cells = cells.astype("string")
    risky = cells.str.contains(r"^\s*[-+=@]|^[\t\r]", na=False)
    return cells.mask(risky, cells[risky].str.replace(_FORMULA, "'", regex=True)) if risky.any() else cells


def write_table(path: Path, frames: Iterable[pd.DataFrame]) -> int:
    """Write blocks of rows as one CSV or, by its suffix, Parquet file. Returns the number of rows."""
    import pyarrow as pa
    import pyarrow.parquet

    rows = 0
    with replacing(path) as partial, partial.open("wb") as file:
        writer = None
        for index, frame in enumerate(frames):
            rows += len(frame)
            if path.suffix.lower() == ".parquet":
                table = pa.Table.from_pandas(frame, preserve_index=False)
                writer = writer or pyarrow.parquet.ParquetWriter(file, table.schema)
                writer.write_table(table.cast(writer.schema))
            else:
                header = list(_as_text(pd.Series(frame.columns))) if index == 0 else False
                frame.apply(_as_text).to_csv(file, header=header, index=False, lineterminator="\n")
        if writer:
            writer.close()
    return rows
