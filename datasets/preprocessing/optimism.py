"""How far choosing columns by the outcome flatters a model's out-of-fold predictions.

The columns are chosen on all development rows, so every fold's own outcomes helped to choose them. The held-out scores
stay honest. But a calibration that is fitted on those predictions would trust the model too much.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..arrays import Array
from ..cohort.splits import assign_folds, sample_rows
from ..settings import MissingCareSettings
from .encoding import Encoder
from .missing_care import select
from .policies import fit_and_predict

FOLDS = 5


def _slope(y: Array, p: Array) -> float:
    """By how much the outcome follows the predictions: 1 if they can be taken at their word, and 0 for noise."""
    predicted = p - p.mean(0)
    observed = np.eye(p.shape[1])[y]
    return float((predicted * observed).sum() / max((predicted**2).sum(), 1e-12))


def honest_share(
    frame: pd.DataFrame, strata: Array, patients: Array, chosen: Sequence[str], care: MissingCareSettings, seed: int
) -> float:
    """The share of its apparent slope that a plain regression keeps when each fold chooses its own columns."""
    rows = sample_rows(strata)
    frame = frame.iloc[rows]
    y = strata[rows]
    classes = int(y.max()) + 1
    encoder = Encoder.fit(frame, list(frame.columns), "robust")
    x = encoder.encode(frame)
    fold = assign_folds(y, patients[rows], FOLDS, seed)
    apparent = np.empty((len(y), classes))
    honest = np.empty((len(y), classes))
    for number in np.unique(fold):
        held = fold == number
        chosen_without_it = select(frame[~held], y[~held], list(frame.columns), care, seed).columns
        for p, names in ((apparent, chosen), (honest, chosen_without_it)):
            columns = encoder.columns_of(names)
            p[held] = fit_and_predict(x[~held][:, columns], y[~held], x[held][:, columns], classes)
    apparent_slope = _slope(y, apparent)
    return float(np.clip(_slope(y, honest) / apparent_slope, 0, 1)) if apparent_slope > 0 else 1.0
