"""Missing Care: which columns to keep, and how empty a row may be and still be trained on."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..arrays import Array
from ..cohort.splits import sample_rows
from ..ranking import macro_auc
from ..settings import MissingCareSettings
from .encoding import Encoder, missing_share

FEWEST_ROWS_OF_A_STRATUM = 20  # The row rule gives way before it leaves fewer than this to learn from.
ROUNDING = 1e-9  # So that 3 of 10 is not more than 0.3.


@dataclass(frozen=True)
class Selection:
    columns: list[str]
    max_row_missing: float
    note: str = ""

    def complete(self, frame: pd.DataFrame) -> Array:
        """Which rows meet the row rule."""
        complete: Array = missing_share(frame, self.columns) <= self.max_row_missing + ROUNDING
        return complete


def _relaxed(shares: Array, strata: Array | None, limit: float) -> float:
    """The lowest limit on a row's empty share, from this one up, that leaves enough rows of every stratum."""
    if strata is None:
        return limit
    for stratum in np.unique(strata):
        fullest_rows = np.sort(shares[strata == stratum])[:FEWEST_ROWS_OF_A_STRATUM]
        limit = max(limit, float(fullest_rows[-1]))
    return limit


def _regression_importances(x: Array, y: Array, owners: Array, seed: int) -> Array:
    """Each feature's share of the AUC that an L1 regression loses without its term, times that regression's AUC."""
    from sklearn.linear_model import LogisticRegression

    lasso = LogisticRegression(alpha=2, l1_ratio=1, tol=1e-3, random_state=seed)
    if y.max() == 1:
        weights = np.outer(lasso.fit(x, y).coef_[0], [-1, 1])
    else:
        weights = np.stack([lasso.fit(x, y == label).coef_[0] for label in range(y.max() + 1)], axis=1)
    risks = x @ weights
    auc = macro_auc(y, risks)
    lost = np.zeros(owners.max() + 1)
    for feature in np.unique(owners[weights.any(1)]):
        own = owners == feature
        lost[feature] = max(0, auc - macro_auc(y, risks - x[:, own] @ weights[own]))
    importances: Array = auc * lost / (lost.sum() or 1)
    return importances


def _forest_importances(x: Array, y: Array, owners: Array, seed: int) -> Array:
    """Each feature's Gini importance in a random forest, times that forest's AUC."""
    from sklearn.ensemble import RandomForestClassifier

    forest = RandomForestClassifier(40, min_samples_leaf=3, oob_score=True, random_state=seed).fit(x, y)
    return macro_auc(y, forest.oob_decision_function_) * np.bincount(owners, forest.feature_importances_)


def _importances(frame: pd.DataFrame, strata: Array, names: Sequence[str], seed: int) -> dict[str, float]:
    """Steps 2 to 4 of Piri's method, by column."""
    encoder = Encoder.fit(frame, names, "robust")
    y = np.unique(strata, return_inverse=True)[1]
    if not encoder.features or y.max() == 0:
        return {}
    x = encoder.encode(frame)
    with warnings.catch_warnings(action="ignore"):
        by_regression = _regression_importances(x, y, encoder.owners, seed)
        by_forest = _forest_importances(x, y, encoder.owners, seed)
    return dict(zip(encoder.names, (by_regression + by_forest).tolist()))


def _most_important(
    frame: pd.DataFrame, strata: Array, names: Sequence[str], care: MissingCareSettings, seed: int
) -> tuple[list[str], str]:
    """The `top` columns, ranked on rows that are complete enough, and a note if that rule had to give way."""
    shares = missing_share(frame, names)
    limit = _relaxed(shares, strata, care.row_limit)
    note = ""
    if limit > care.row_limit:
        note = f"To rank the columns on enough rows, completeness was lowered to {1 - limit:.0%}."
    rows = np.flatnonzero(shares <= limit + ROUNDING)
    rows = rows[sample_rows(strata[rows])]
    importances = _importances(frame.iloc[rows], strata[rows], names, seed)
    best = set(sorted(names, key=lambda name: -importances.get(name, -1))[: care.top])
    return [name for name in names if name in best], note


def select(
    frame: pd.DataFrame, strata: Array | None, names: Sequence[str], care: MissingCareSettings, seed: int = 0
) -> Selection:
    """Apply `threshold`, or `importance`, which needs the outcome's `strata`."""
    note = ""
    if care.method == "threshold":
        columns = [name for name in names if 1 - frame[name].count() / len(frame) <= care.max_column_missing + ROUNDING]
    elif len(names) <= care.top:
        columns = list(names)
    else:
        assert strata is not None
        columns, note = _most_important(frame, strata, names, care, seed)
    limit = care.row_limit
    if limit < 1:
        limit = _relaxed(missing_share(frame, columns), strata, limit)
    if limit > care.row_limit:
        note += f" To keep enough rows of each class, a training row may be {limit:.0%} empty."
    return Selection(columns, limit, note.strip())
