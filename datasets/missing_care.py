"""Missing Care: which columns to keep, and how empty a row may be and still be trained on."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..models.scores import macro_auc
from .encoding import Encoder, missing_share
from .settings import Care
from .splits import sample_rows

FEWEST_OF_A_CLASS = 20


@dataclass(frozen=True)
class Selection:
    columns: list[str]
    max_row_missing: float
    note: str = ""

    def complete(self, frame: pd.DataFrame) -> Any:
        return missing_share(frame, self.columns) <= self.max_row_missing + 1e-9


def _relaxed(shares: Any, y: Any, limit: float) -> float:
    """The lowest limit, from this one up, that leaves enough rows of every class."""
    if y is None:
        return limit
    return max(limit, *(float(np.sort(shares[y == label])[:FEWEST_OF_A_CLASS][-1]) for label in np.unique(y)))


def _importances(frame: pd.DataFrame, y: Any, names: Sequence[str], seed: int) -> dict[str, float]:
    """Piri's steps 2 to 4. A column's loss of AUC is that of taking its term out of the fitted regression."""
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.linear_model import LogisticRegression

    encoder, y = Encoder.fit(frame, names, "robust"), np.unique(y, return_inverse=True)[1]
    if not encoder.features or y.max() == 0:
        return {}
    x, owners = encoder.encode(frame), encoder.owners
    lasso = LogisticRegression(C=0.5, l1_ratio=1, solver="liblinear", tol=1e-2, random_state=seed)
    with warnings.catch_warnings(action="ignore"):
        if y.max() == 1:
            weights = np.outer(lasso.fit(x, y).coef_[0], [-1, 1])
        else:
            weights = np.stack([lasso.fit(x, y == label).coef_[0] for label in range(y.max() + 1)], axis=1)
        forest = RandomForestClassifier(40, min_samples_leaf=3, oob_score=True, random_state=seed).fit(x, y)
    scores, lost = x @ weights, np.zeros(len(encoder.features))
    whole = macro_auc(y, scores)
    for feature in np.unique(owners[weights.any(1)]):
        lost[feature] = max(0, whole - macro_auc(y, scores - x[:, owners == feature] @ weights[owners == feature]))
    gini = np.bincount(owners, forest.feature_importances_)
    merit = whole * lost / (lost.sum() or 1) + macro_auc(y, forest.oob_decision_function_) * gini
    return dict(zip(encoder.names, merit.tolist()))


def select(frame: pd.DataFrame, y: Any, names: Sequence[str], care: Care, seed: int = 0) -> Selection:
    """Apply `threshold` or `importance`. The row rule is relaxed where it would leave too few of a class."""
    notes = []
    if care.method == "threshold":
        columns = [name for name in names if 1 - frame[name].count() / len(frame) <= care.max_column_missing + 1e-9]
    elif len(names) <= care.top:
        columns = list(names)
    else:
        shares = missing_share(frame, names)
        limit = _relaxed(shares, y, care.row_limit)
        if limit > care.row_limit:
            notes.append(f"To rank the columns on enough rows, completeness was lowered to {1 - limit:.0%}.")
        rows = np.flatnonzero(shares <= limit + 1e-9)
        rows = rows[sample_rows(y[rows])]
        merit = _importances(frame.iloc[rows], y[rows], names, seed)
        best = set(sorted(names, key=lambda name: -merit.get(name, -1))[: care.top])
        columns = [name for name in names if name in best]
    limit = 1.0 if care.row_limit == 1 else _relaxed(missing_share(frame, columns), y, care.row_limit)
    if limit > care.row_limit:
        notes.append(f"To keep enough rows of each class, a training row may be {limit:.0%} empty.")
    return Selection(columns, limit, " ".join(notes))
