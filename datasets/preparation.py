"""What one split learns of its table before any search: Missing Care's choice, and the encoding."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from .cohort import Rows
from .encoding import Encoder, missing_share
from .errors import InputError
from .missing_care import Selection, select
from .policies import compare_policies
from .settings import Care, TableSettings
from .splits import Split, sample_rows

FITTED_ROWS = 100_000  # Shares, medians and levels are settled long before this.
MAX_MATRIX_CELLS = 1_000_000_000


@dataclass(frozen=True)
class Preparation:
    care: Care
    selection: Selection
    encoder: Encoder
    comparison: list[dict[str, Any]] = field(default_factory=list)


def prepare(rows: Rows, split: Split, predictors: Sequence[str], settings: TableSettings) -> Preparation:
    """Only development rows are read."""
    used = split.development[sample_rows(rows.y[split.development], FITTED_ROWS)]
    frame, y = rows.frame.iloc[used][list(predictors)], rows.y[used]
    care, comparison = settings.missing_care, list[dict[str, Any]]()
    if care.method == "auto":
        care, comparison = compare_policies(frame, y, rows.patients[used], predictors, settings.seed)
    selection = select(frame, y, predictors, care, settings.seed)
    encoder = Encoder.fit(frame, selection.columns, settings.preprocessing)
    if not encoder.features:
        raise InputError(
            "No column is left to predict from: all are constant, or too empty for `missing_care:`. "
            "`caretune inspect` shows each column's fate."
        )
    return Preparation(care, selection, encoder, comparison)


def check_size(rows: int, preparations: Sequence[Preparation]) -> None:
    if (cells := rows * sum(len(each.encoder.owners) for each in preparations)) > MAX_MATRIX_CELLS:
        raise InputError(
            f"Encoded for all its splits the table has {cells:,} cells, and the limit is {MAX_MATRIX_CELLS:,}. "
            "Use fewer `features:`, or `validation: holdout`."
        )


def filter_and_encode(block: pa.Table, preparations: Sequence[Preparation]) -> list[tuple[Any, Any]]:
    """For each split: the block's matrix of the kept columns, and which rows meet the completeness rule."""
    frame = block.to_pandas(split_blocks=True)
    return [(each.encoder.encode(frame), each.selection.complete(frame)) for each in preparations]


def trusted_share(frame: pd.DataFrame, preparation: Preparation) -> float:
    """How empty a new row may be: as empty as 99% of development rows at most, and within the row rule."""
    shares = missing_share(frame, preparation.encoder.names)
    return min(max(float(np.quantile(shares, 0.99)), 0.5), max(preparation.selection.max_row_missing, 0.5), 0.9999)


def fate(name: str, left_out: dict[str, str], preparation: Preparation | None) -> str:
    if name in left_out:
        return left_out[name] if left_out[name] == "the target" else f"left out: {left_out[name]}"
    if preparation is None or name in preparation.encoder.names:
        return "kept"
    return "left out: constant" if name in preparation.selection.columns else "left out: Missing Care"
