"""`missing_care: auto`: compares policies on development rows, with one fixed logistic regression."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..models.scores import macro_auc
from .encoding import Encoder
from .missing_care import select
from .settings import Care
from .splits import deal, sample_rows

FOLDS = 3
EVERYTHING = "keep everything"
POLICIES = {
    EVERYTHING: Care(method="threshold", max_column_missing=1, max_row_missing=1),
    "columns up to 95% empty": Care(method="threshold", max_column_missing=0.95, max_row_missing=1),
    "columns up to 80% empty": Care(method="threshold", max_column_missing=0.8, max_row_missing=1),
    "columns up to 50% empty": Care(method="threshold", max_column_missing=0.5, max_row_missing=1),
    "columns and rows up to 50% empty": Care(method="threshold", max_column_missing=0.5, max_row_missing=0.5),
    "importance": Care(method="importance"),
}


def _fit_and_predict(x: Any, y: Any, held: Any, classes: int) -> Any:
    from sklearn.linear_model import LogisticRegression

    p = np.zeros((len(held), classes))
    if not x.shape[1] or len(np.unique(y)) < 2:
        return p + np.bincount(y, minlength=classes) / len(y)
    with warnings.catch_warnings(action="ignore"):
        model = LogisticRegression(C=min(0.2, 2 / x.shape[1]), tol=1e-3).fit(x, y)
    p[:, model.classes_] = model.predict_proba(held)
    return p


def compare_policies(
    frame: pd.DataFrame, y: Any, patients: Any, names: Sequence[str], seed: int
) -> tuple[Care, list[dict[str, Any]]]:
    """The chosen policy, and each one's scores. All are refitted inside the folds and scored on every patient.

    Dropping data must earn its place: a policy replaces keeping everything only if its AUC is higher and its
    log loss is lower by more than two standard errors.
    """
    rows = sample_rows(y)
    frame, y, fold = frame.iloc[rows], y[rows], deal(y[rows], patients[rows], FOLDS, seed)
    classes = int(y.max()) + 1
    predicted = {name: np.empty((len(y), classes)) for name in POLICIES}
    kept = dict.fromkeys(POLICIES, np.zeros(2))
    for held in (fold == number for number in np.unique(fold)):
        training, outcome = frame[~held], y[~held]
        encoder = Encoder.fit(training, names, "robust")
        x, fitted = encoder.encode(frame), {}
        for name, care in POLICIES.items():
            selection = select(training, outcome, names, care, seed)
            used, complete = np.isin(encoder.names, selection.columns)[encoder.owners], selection.complete(training)
            same = (used.tobytes(), complete.tobytes())
            if same not in fitted:
                fitted[same] = _fit_and_predict(
                    x[~held][complete][:, used], outcome[complete], x[held][:, used], classes
                )
            predicted[name][held] = fitted[same]
            kept[name] = kept[name] + np.array([len(selection.columns), complete.mean()]) / len(np.unique(fold))
    losses = {name: -np.log(np.maximum(p[np.arange(len(y)), y], 1e-6)) for name, p in predicted.items()}
    aucs = {name: macro_auc(y, p) for name, p in predicted.items()}

    def is_better(name: str) -> bool:
        gain = losses[EVERYTHING] - losses[name]
        return bool(aucs[name] > aucs[EVERYTHING] and gain.mean() > max(2 * gain.std() / np.sqrt(len(y)), 0.002))

    chosen = min(filter(is_better, POLICIES), key=lambda name: losses[name].mean(), default=EVERYTHING)
    return POLICIES[chosen], [
        {"policy": name, "columns": round(kept[name][0]), "rows": float(kept[name][1]), "auc": aucs[name],
         "log_loss": float(losses[name].mean()), "chosen": name == chosen}
        for name in POLICIES
    ]  # fmt: skip
