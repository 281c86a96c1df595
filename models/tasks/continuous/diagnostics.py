"""What a report shows of held-out predictions of a number. Patients appear only in groups, never one by one."""

from __future__ import annotations

import functools
from dataclasses import dataclass

import numpy as np

from ....datasets.arrays import Array
from ....datasets.ranking import ratio
from ..results import Banded, Line, LineChart, Predictions, Resamples, groups_by_prediction
from .calibration import COVERAGE, covers

TAIL = (1 - COVERAGE) / 2
RESIDUAL_PERCENTILES = np.arange(5, 100, 5)


@dataclass(frozen=True)
class ContinuousDiagnostics:
    """All but the last have a point for each group of like predictions, at the group's mean prediction."""

    observed: Banded
    """The mean outcome, with its 95% interval."""
    residuals: Banded
    """The mean residual, and the range of the middle 90%."""
    coverage: Banded
    residual_percentiles: Line


def _group_means(values: Array, membership: Array, weights: Array) -> Array:
    return ratio(weights @ (membership * values[:, None]), weights @ membership, np.nan)


def diagnose(held: Predictions, resamples: Resamples) -> ContinuousDiagnostics:
    predicted = held.p[:, 0]
    residuals = held.y - predicted
    groups = groups_by_prediction(predicted)
    centres = np.array([predicted[rows].mean() for rows in groups])
    membership = np.stack([np.isin(np.arange(len(predicted)), rows) for rows in groups], 1)
    spreads = [[residuals[rows].mean(), *np.quantile(residuals[rows], [TAIL, 1 - TAIL])] for rows in groups]
    return ContinuousDiagnostics(
        observed=resamples.banded(centres, functools.partial(_group_means, held.y, membership)),
        residuals=np.column_stack([centres, spreads]).tolist(),
        coverage=resamples.banded(centres, functools.partial(_group_means, covers(held.y, held.p), membership)),
        residual_percentiles=np.column_stack(
            [RESIDUAL_PERCENTILES, np.percentile(residuals, RESIDUAL_PERCENTILES)]
        ).tolist(),
    )


def charts(found: ContinuousDiagnostics) -> dict[str, LineChart]:
    lowest, highest = found.observed[0][0], found.observed[-1][0]

    def by_prediction(title: str, y_label: str, points: Banded, ideal: Line, name: str) -> LineChart:
        return LineChart(title, "Predicted", y_label, {name: points}, {"ideal": ideal}, dots=True, from_zero=False)

    def level(height: float) -> Line:
        return [[lowest, height], [highest, height]]

    diagonal = [[lowest, lowest], [highest, highest]]
    return {
        "calibration": by_prediction("Observed against predicted", "Observed", found.observed, diagonal, "mean"),
        "residuals": by_prediction("Residuals", "Observed less predicted", found.residuals, level(0), "mean"),
        "residual-percentiles": LineChart(
            "Spread of the residuals", "Percentile", "Observed less predicted", {"model": found.residual_percentiles}
        ),
        "coverage": by_prediction(
            "Coverage of the 90% intervals", "Share inside its interval", found.coverage, level(COVERAGE), "model"
        ),
    }
