"""The task's answers to what `Task` asks. The modules beside this one do the arithmetic.

Models predict in standard deviations from the mean. Only the calibration goes back to the outcome's own unit.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ....datasets.arrays import Array
from ....datasets.outcomes.continuous import ContinuousTarget
from ....datasets.outcomes.target import Target
from ...problem import Problem
from ...trials import Scores
from ..base import Calibration, Lesson, Metric, Objective, Regression, Saved, Scorer, Task
from ..results import HeldOutScores, LineChart, Predictions, Resamples
from ..sample_size import Needs, for_a_number
from . import diagnostics, verdict
from .calibration import ContinuousCalibration, fit_calibration, mean_of_draws
from .diagnostics import ContinuousDiagnostics
from .regression import ContinuousRegression
from .scores import all_scores, error_scores

if TYPE_CHECKING:
    import torch
    from torch import Tensor

ROWS_WORTH_AN_EVENT = 4  # In choosing a blend, so many rows tell about as much as one event does among classes.

_METRICS = (
    Metric("r2", "R²", lowest=-math.inf),
    Metric("rmse", "Root mean squared error", lower_is_better=True, highest=math.inf, form=".4g"),
    Metric("mae", "Mean absolute error", lower_is_better=True, highest=math.inf, form=".4g"),
    Metric("mean_residual", "Observed less predicted", lowest=-math.inf, highest=math.inf, form=".3g"),
    Metric("calibration_slope", "Calibration slope", lowest=-math.inf, highest=math.inf),
    Metric("coverage", "Coverage of the 90% intervals"),
    Metric("interval_width", "Mean width of an interval", lower_is_better=True, highest=math.inf, form=".4g"),
)


@dataclass(frozen=True)
class Continuous(Task):
    mean: float = 0.0
    spread: float = 1.0
    """These two are the mean and the standard deviation of the development rows."""

    name = ContinuousTarget.kind
    metrics = {metric.name: metric for metric in _METRICS}
    selection_metrics = ("rmse", "r2", "mae")
    headline_metric = "r2"
    error_metric = "mae"
    compared_metrics = ("r2", "rmse", "mae")
    terminal_metrics = {"r2": "R²", "rmse": "RMSE", "mae": "MAE", "coverage": "Coverage"}
    losses = ("mse",)
    curve_score = "error"
    estimator_kind = "regressor"
    reference_family = "linear"
    reference_params = ({"alpha": 1.0}, {"alpha": 10.0}, {"alpha": 100.0}, {"alpha": 1000.0})
    predicts_risks = False
    calibration_metrics = ("mean_residual", "calibration_slope", "coverage")
    baseline_title = "always the mean"
    template = Path(__file__).with_name("report.html.jinja")
    diagnostics_type = ContinuousDiagnostics

    @classmethod
    def for_target(cls, target: Target, settings: Mapping[str, Any]) -> Self:
        return cls()

    def fitted_to(self, y: Array) -> Self:
        return replace(self, mean=float(y.mean()), spread=float(y.std()))

    def saved(self) -> Saved:
        return {"mean": self.mean, "spread": self.spread}

    @classmethod
    def from_saved(cls, saved: Saved) -> Self:
        return cls(float(saved["mean"]), float(saved["spread"]))

    def _standardised(self, y: Array) -> Array:
        standardised: Array = (y - self.mean) / self.spread
        return standardised

    @property
    def outputs(self) -> int:
        return 1

    def link(self, outputs: Tensor) -> Tensor:
        return outputs

    def objective(self, problem: Problem, loss: str, device: torch.device) -> Objective:
        from .objective import SquaredError

        return SquaredError(self._standardised(problem.y), self.spread, device)

    def lessons(self, x: Array, y: Array) -> list[Lesson]:
        return [Lesson(x, self._standardised(y))]

    def row_losses(self, y: Array, p: Array) -> Array:
        return self.blend_terms(y, p) ** 2

    def curve_score_of(self, y: Array, p: Array) -> float:
        return float(np.abs(self.blend_terms(y, p)).mean() * self.spread)

    def plain_predictions(self, p: Array) -> Array:
        on_its_own_scale: Array = self.mean + self.spread * p[:, 0].astype(float)
        return on_its_own_scale

    def selection_scores(self, y: Array, p: Array) -> Scores:
        predicted = self.plain_predictions(p)
        return {name: float(score[0]) for name, score in error_scores(y, predicted, np.ones((1, len(y)))).items()}

    def scorer(self, held: Predictions) -> Scorer:
        return functools.partial(all_scores, held.y, held.p)

    def errors(self, y: Array, p: Array) -> Array:
        errors: Array = np.abs(y - p[:, 0])
        return errors

    def blend_terms(self, y: Array, p: Array) -> Array:
        residuals: Array = self._standardised(y) - p[:, 0]
        return residuals

    def blend_fit(self, summed_terms: Array) -> Array:
        return -(summed_terms**2)

    def events(self, y: Array) -> int:
        return len(y) // ROWS_WORTH_AN_EVENT

    def fewest_rows_in_words(self, events: int) -> str:
        return f"{events * ROWS_WORTH_AN_EVENT} patients"

    def calibrate(self, y: Array, p: Array, honest_share: float = 1.0) -> Calibration:
        return fit_calibration(y, p[:, 0].astype(float), self.spread, honest_share)

    def recalibrate(self, y: Array, p: Array, settings: Mapping[str, Any]) -> Calibration:
        return fit_calibration(y, p[:, 0].astype(float), float(y.std()), honest_share=1.0)

    def load_calibration(self, saved: Saved) -> Calibration:
        return ContinuousCalibration(**saved)

    def baseline(self, development_y: Array, rows: int) -> tuple[Array, Array]:
        calibration = self.calibrate(development_y, np.zeros((len(development_y), 1)))
        p = calibration.apply(np.zeros((rows, 1)))
        return p, calibration.decide(p)

    def mean_of_draws(self, p: Array) -> Array:
        return mean_of_draws(p)

    @property
    def regression(self) -> Regression:
        return ContinuousRegression()

    def prediction_columns(self, p: Array, answers: Array) -> dict[str, Array]:
        return dict(zip(("prediction", "lower", "upper"), p.T))

    def held_out_columns(self, held: Predictions) -> dict[str, Array]:
        return {"outcome": held.y, **self.prediction_columns(held.p, held.answers)}

    def summary_keys(self, calibration: Calibration) -> Saved:
        return {}

    def diagnose(
        self, held: Predictions, reference: Array | None, threshold: float | None, bands: Resamples
    ) -> ContinuousDiagnostics:
        return diagnostics.diagnose(held, bands)

    @property
    def curve_columns(self) -> dict[str, int]:
        return {"Prediction": 0}

    def sample_size(self, y: Array, parameters: int) -> Needs:
        return for_a_number(parameters)

    def charts(self, found: ContinuousDiagnostics) -> dict[str, LineChart]:
        return diagnostics.charts(found)

    def verdict(self, scores: HeldOutScores) -> str:
        return verdict.verdict(scores)

    def warnings(self, scores: HeldOutScores, y: Array) -> Iterator[str]:
        return verdict.warnings(scores, len(y))

    def development_warnings(self, y: Array, predictors: int) -> Iterator[str]:
        return verdict.development_warnings(len(y), predictors)
