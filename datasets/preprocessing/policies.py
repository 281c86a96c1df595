"""`missing_care: auto`: compares policies on development rows, with one fixed logistic regression."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..arrays import Array
from ..cohort.splits import assign_folds, sample_rows
from ..ranking import macro_auc
from ..settings import MissingCareSettings
from .encoding import Encoder
from .missing_care import select

FOLDS = 3
# To replace keeping everything, a policy must lower the log loss by so many standard errors, and by so much.
STANDARD_ERRORS = 2
SMALLEST_GAIN = 0.002


class Policy(NamedTuple):
    title: str
    care: MissingCareSettings


def _threshold(columns: float, rows: float) -> MissingCareSettings:
    return MissingCareSettings(method="threshold", max_column_missing=columns, max_row_missing=rows)


POLICIES = (
    Policy("keep everything", _threshold(1, 1)),  # It comes first, as the others are measured against it.
    Policy("columns up to 95% empty", _threshold(0.95, 1)),
    Policy("columns up to 80% empty", _threshold(0.8, 1)),
    Policy("columns up to 50% empty", _threshold(0.5, 1)),
    Policy("columns and rows up to 50% empty", _threshold(0.5, 0.5)),
    Policy("importance", MissingCareSettings(method="importance")),
)


@dataclass(frozen=True)
class PolicyScore:
    """One row of the report's comparison."""

    policy: str
    columns: int
    rows: float
    """The share of the rows that it trains on."""
    auc: float
    log_loss: float
    chosen: bool


def fit_and_predict(x: Array, y: Array, new_x: Array, classes: int) -> Array:
    from sklearn.linear_model import LogisticRegression

    p = np.zeros((len(new_x), classes))
    if not x.shape[1] or len(np.unique(y)) < 2:
        p[:] = np.bincount(y, minlength=classes) / len(y)
        return p
    # The penalty grows with the width, or a policy would win merely by keeping fewer columns.
    regression = LogisticRegression(alpha=max(5, x.shape[1] / 2), tol=1e-3)
    with warnings.catch_warnings(action="ignore"):
        regression.fit(x, y)
    p[:, regression.classes_] = regression.predict_proba(new_x)
    return p


class _Attempt(NamedTuple):
    """One policy on one fold."""

    p: Array
    columns: int
    share_of_rows: float


def _try_policies(frame: pd.DataFrame, y: Array, held: Array, names: Sequence[str], seed: int) -> list[_Attempt]:
    """Fit each policy on the rows that are not `held`, and predict those that are."""
    training = frame[~held]
    encoder = Encoder.fit(training, names, "robust")
    x = encoder.encode(frame)
    already_fitted: dict[tuple[bytes, bytes], Array] = {}  # Several policies often keep the very same cells.
    attempts = []
    for policy in POLICIES:
        selection = select(training, y[~held], names, policy.care, seed)
        columns = encoder.columns_of(selection.columns)
        rows = selection.complete(training)
        cells = (columns.tobytes(), rows.tobytes())
        if cells not in already_fitted:
            training_x = x[~held][rows][:, columns]
            already_fitted[cells] = fit_and_predict(training_x, y[~held][rows], x[held][:, columns], int(y.max()) + 1)
        attempts.append(_Attempt(already_fitted[cells], len(selection.columns), float(rows.mean())))
    return attempts


def compare_policies(
    frame: pd.DataFrame, strata: Array, patients: Array, names: Sequence[str], seed: int
) -> tuple[MissingCareSettings, list[PolicyScore]]:
    """The chosen policy, and each one's scores. All are refitted inside the folds and scored on every patient.

    Dropping data must earn its place: a policy replaces keeping everything only if its AUC is higher and its
    log loss is clearly lower.
    """
    rows = sample_rows(strata)
    frame = frame.iloc[rows]
    y = strata[rows]
    fold = assign_folds(y, patients[rows], FOLDS, seed)
    folds = [fold == number for number in np.unique(fold)]
    attempts_by_policy = list(zip(*(_try_policies(frame, y, held, names, seed) for held in folds)))
    losses = []
    aucs = []
    for attempts in attempts_by_policy:
        p = np.empty((len(y), int(y.max()) + 1))
        for held, attempt in zip(folds, attempts):
            p[held] = attempt.p
        losses.append(-np.log(np.maximum(p[np.arange(len(y)), y], 1e-6)))
        aucs.append(macro_auc(y, p))

    def beats_keeping_everything(policy: int) -> bool:
        gains = losses[0] - losses[policy]
        needed = max(STANDARD_ERRORS * gains.std() / np.sqrt(len(y)), SMALLEST_GAIN)
        return bool(aucs[policy] > aucs[0] and gains.mean() > needed)

    better = filter(beats_keeping_everything, range(len(POLICIES)))
    chosen = min(better, key=lambda policy: losses[policy].mean(), default=0)
    scores = [
        PolicyScore(
            policy=POLICIES[policy].title,
            columns=round(np.mean([attempt.columns for attempt in attempts])),
            rows=float(np.mean([attempt.share_of_rows for attempt in attempts])),
            auc=aucs[policy],
            log_loss=float(losses[policy].mean()),
            chosen=policy == chosen,
        )
        for policy, attempts in enumerate(attempts_by_policy)
    ]
    return POLICIES[chosen].care, scores
