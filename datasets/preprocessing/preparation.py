"""What one split learns of its table before any search: Missing Care's choice, and the encoding."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ..cohort.rows import Rows
from ..cohort.splits import Split, sample_rows
from ..cohort.status import ColumnStatus
from ..errors import InputError
from ..settings import MissingCareSettings, TableSettings
from .encoding import Encoder, missing_share
from .missing_care import Selection, select
from .optimism import honest_share
from .policies import PolicyScore, compare_policies

FITTED_ROWS = 100_000  # Shares, medians and levels are settled long before this.
ALWAYS_TRUSTED_SHARE = 0.5  # A new row that is no emptier than this is never flagged.
NEVER_TRUSTED_SHARE = 0.9999  # A row with nothing in it always is.


@dataclass(frozen=True)
class Preparation:
    care: MissingCareSettings
    selection: Selection
    encoder: Encoder
    comparison: list[PolicyScore] = field(default_factory=list)
    """Under `auto`, how each policy did."""
    honest_share: float = 1.0
    """How much of a model's out-of-fold skill is real. It is less than all if the outcome chose the columns."""

    def trusted_share(self, development: pd.DataFrame) -> float:
        """How empty a new row may be: no emptier than 99% of the development rows, and within the row rule."""
        usual = float(np.quantile(missing_share(development, self.encoder.names), 0.99))
        trusted = min(usual, self.selection.max_row_missing)
        return min(max(trusted, ALWAYS_TRUSTED_SHARE), NEVER_TRUSTED_SHARE)

    def statuses(self, before: Mapping[str, ColumnStatus]) -> dict[str, ColumnStatus]:
        """What became of each column, given what had become of it before Missing Care."""
        encoded = set(self.encoder.names)
        selected = set(self.selection.columns)
        left_out = ColumnStatus.NOT_SELECTED if self.care.method == "importance" else ColumnStatus.MISSING_CARE
        after = dict(before)
        for name, status in before.items():
            if status is ColumnStatus.KEPT and name not in encoded:
                after[name] = ColumnStatus.CONSTANT if name in selected else left_out
        return after


def prepare(
    rows: Rows, split: Split, predictors: Sequence[str], settings: TableSettings, *, to_train: bool = True
) -> Preparation:
    """Only the split's development rows are read. The honest share is costly, and is measured only `to_train`."""
    sample = sample_rows(rows.target.strata[split.development], FITTED_ROWS)
    development = rows.take(split.development[sample])
    frame = development.frame[list(predictors)]
    strata = development.target.strata
    care = settings.missing_care
    comparison: list[PolicyScore] = []
    if care.method == "auto":
        care, comparison = compare_policies(frame, strata, development.patients, predictors, settings.seed)
    selection = select(frame, strata, predictors, care, settings.seed)
    encoder = Encoder.fit(frame, selection.columns, settings.preprocessing)
    if not encoder.features:
        raise InputError(
            "No column is left to predict from: all are constant, or too empty for `missing_care:`. "
            "`caretune inspect` shows what became of each."
        )
    share = 1.0
    if to_train and care.method == "importance" and len(selection.columns) < len(predictors):
        share = honest_share(frame, strata, development.patients, selection.columns, care, settings.seed)
    return Preparation(care, selection, encoder, comparison, share)
