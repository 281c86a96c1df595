"""Missing Care as a scikit-learn transformer."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from numpy.lib.recfunctions import structured_to_unstructured
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d, validate_data

from ..arrays import Array
from ..incidence import CENSORED, EVENT
from ..outcomes.continuous import bands_of
from ..parsing.kinds import MAX_CLASSES
from ..settings import MissingCareSettings
from .missing_care import select


def _strata_of(y: Any) -> Array:
    """Classes stay as they are, a number becomes its quarters, and a time to an event becomes early or not."""
    y = np.asarray(y)
    if y.dtype.names:
        y = structured_to_unstructured(y, float)
    if y.ndim == 2 and y.shape[1] == 2:
        status, times = sorted(y.astype(float).T, key=lambda values: len(np.unique(values)))
        if EVENT not in status or (CENSORED not in status and status.max() > EVENT):
            raise ValueError("In a time to an event, the status must be 0 for censored and 1 for the event.")
        had_it = status == EVENT
        early: Array = (had_it & (times <= np.median(times[had_it]))).astype(int)
        return early
    y = column_or_1d(y)
    is_a_number = np.issubdtype(y.dtype, np.number) and ((y % 1 > 0).any() or len(np.unique(y)) > MAX_CLASSES)
    return bands_of(y.astype(float)) if is_a_number else pd.factorize(y, sort=True)[0]


class MissingCare(SelectorMixin, BaseEstimator):  # type: ignore[misc]
    """Keeps the columns that are complete enough (`threshold`), or the `top` most useful (`importance`).

    A gap is NaN or None. `transform` keeps every row, as a pipeline requires; `complete_rows` says which
    meet the row rule. `max_row_missing` defaults to 0.5 under `threshold` and 0.3 under `importance`.

    `y` may be classes, a number, or a time to an event. That is two columns or two fields, in either order: the
    duration, and a status of 0 for censored, 1 for the event and anything higher for a competing one.
    """

    def __init__(
        self,
        method: str = "threshold",
        *,
        max_column_missing: float = 0.5,
        max_row_missing: float | None = None,
        top: int = 30,
        random_state: int = 0,
    ) -> None:
        self.method = method
        self.max_column_missing = max_column_missing
        self.max_row_missing = max_row_missing
        self.top = top
        self.random_state = random_state

    def _frame(self, X: Any, *, reset: bool) -> pd.DataFrame:
        is_frame = isinstance(X, pd.DataFrame)
        frame = pd.DataFrame(
            validate_data(self, X, reset=reset, skip_check_array=is_frame, ensure_all_finite="allow-nan")
        )
        return pd.DataFrame(
            {
                str(i): cells.astype(float).replace([np.inf, -np.inf], np.nan)
                if pd.api.types.is_numeric_dtype(cells)
                else cells.astype("string").astype("category")
                for i, (_, cells) in enumerate(frame.items())
            }
        )

    def fit(self, X: Any, y: Any = None) -> MissingCare:
        if self.method not in ("threshold", "importance"):
            raise ValueError(f"method must be 'threshold' or 'importance', not {self.method!r}")
        if y is None and self.method == "importance":
            raise ValueError("MissingCare(method='importance') requires y to be passed, but the target y is None")
        frame = self._frame(X, reset=True)
        if y is not None:
            y = _strata_of(y) if self.method == "importance" else None
            check_consistent_length(frame, y)
        care = MissingCareSettings(**{key: value for key, value in self.get_params().items() if key != "random_state"})
        self.selection_ = select(frame, y, list(frame.columns), care, self.random_state)
        self.support_ = np.isin(frame.columns, self.selection_.columns)
        return self

    def transform(self, X: Any) -> Any:
        if not isinstance(X, pd.DataFrame):
            return super().transform(X)
        check_is_fitted(self)
        validate_data(self, X, reset=False, skip_check_array=True)
        return X.loc[:, self.support_]

    def complete_rows(self, X: Any) -> Any:
        """A mask of the rows that are complete enough, in the kept columns, to train on."""
        check_is_fitted(self)
        return self.selection_.complete(self._frame(X, reset=False))

    def _get_support_mask(self) -> Any:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.target_tags.required = self.method == "importance"
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
