"""The task's answers to what `Task` asks. The modules beside this one do the arithmetic.

Models predict hazards (rows, C * K), for C causes and K intervals. Only the calibration turns them into risks.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ....datasets.arrays import Array
from ....datasets.incidence import COMPETING, EVENT, cumulative_incidence
from ....datasets.outcomes.survival import SurvivalTarget
from ....datasets.outcomes.target import Target
from ....datasets.wording import plain_number
from ...problem import Problem
from ...trials import Scores
from ..base import Calibration, Lesson, Metric, Objective, Regression, Saved, Scorer, Task
from ..results import HeldOutScores, LineChart, Predictions, Resamples
from ..risks import CALIBRATION_METRICS
from ..sample_size import Needs, for_a_time_to_an_event
from . import diagnostics, rates, verdict
from .calibration import SLOPE_PENALTY_OF_AN_UPDATE, HazardCalibration, fit_calibration
from .diagnostics import SurvivalDiagnostics
from .hazards import SHAPES, Intervals, log_losses, risks_of
from .regression import SurvivalRegression
from .scores import HorizonScorer, known_outcomes, risk_scores

if TYPE_CHECKING:
    import torch
    from torch import Tensor

    from .objective import HazardLink

LARGEST_BLENDED_LOSS = 30  # So that no patient's likelihood rounds to 0.

_AT_EVERY_HORIZON = (
    Metric("auc", "AUC"),
    Metric("brier", "Brier score", lower_is_better=True),
    Metric("scaled_brier", "Scaled Brier score", lowest=-math.inf),
    *CALIBRATION_METRICS,
)
_AT_THE_FIRST_HORIZON = (Metric("concordance", "Harrell's C"), Metric("uno_concordance", "Uno's C"))
_LOG_LOSS = Metric("log_loss", "Log loss", lower_is_better=True, highest=math.inf)


@dataclass(frozen=True)
class Survival(Task):
    horizons: list[float]
    """The first is the headline."""
    event: str
    competing: list[str]
    """These two are labels of the target."""
    unit: str
    fitted_intervals: Intervals | None = None
    threshold: float | None = None

    name = SurvivalTarget.kind
    selection_metrics = ("log_loss", "scaled_brier", "auc", "brier")
    headline_metric = "auc"
    error_metric = "brier"
    compared_metrics = ("auc", "scaled_brier", "concordance")
    terminal_metrics = {
        "auc": "AUC",
        "scaled_brier": "Scaled Brier",
        "concordance": "Harrell's C",
        "observed_expected": "Observed / expected",
        "calibration_slope": "Slope",
    }
    losses = ("cross_entropy",)
    takes_an_own_loss = False
    curve_score = "brier"
    estimator_kind = "rate"
    reference_family = "cox"
    reference_params = ({"alpha": 1.0}, {"alpha": 10.0}, {"alpha": 100.0})
    calibration_metrics = ("observed_expected", "calibration_intercept", "calibration_slope")
    baseline_title = "one risk for everybody"
    template = Path(__file__).with_name("report.html.jinja")
    diagnostics_type = SurvivalDiagnostics

    @classmethod
    def for_target(cls, target: Target, settings: Mapping[str, Any]) -> Self:
        assert isinstance(target, SurvivalTarget)
        endings = target.endings
        return cls(target.horizons, endings.event, endings.competing, target.unit, threshold=settings["threshold"])

    def fitted_to(self, y: Array) -> Self:
        return replace(self, fitted_intervals=Intervals.fit(y, self.horizons, self.causes))

    def saved(self) -> Saved:
        described = {"horizons": self.horizons, "event": self.event, "competing": self.competing, "unit": self.unit}
        return described | {"edges": self.intervals.edges, "usual_log_odds": self.intervals.usual_log_odds}

    @classmethod
    def from_saved(cls, saved: Saved) -> Self:
        intervals = Intervals(saved["edges"], saved["usual_log_odds"])
        return cls(saved["horizons"], saved["event"], saved["competing"], saved["unit"], intervals)

    @property
    def intervals(self) -> Intervals:
        assert self.fitted_intervals is not None
        return self.fitted_intervals

    @property
    def causes(self) -> int:
        return 2 if self.competing else 1

    @property
    def horizon_names(self) -> list[str]:
        return [plain_number(horizon) for horizon in self.horizons]

    @property
    def metrics(self) -> Mapping[str, Metric]:
        """A later horizon's scores have it in their names, as in `auc_730`."""
        later = [
            replace(metric, name=f"{metric.name}_{at}", title=f"{metric.title} at {at}")
            for at in self.horizon_names[1:]
            for metric in _AT_EVERY_HORIZON
        ]
        first = [*_AT_EVERY_HORIZON[:3], *_AT_THE_FIRST_HORIZON, *_AT_EVERY_HORIZON[3:]]
        return {metric.name: metric for metric in (*first, *later, _LOG_LOSS)}

    @property
    def outputs(self) -> int:
        return SHAPES * self.causes

    @property
    def estimators_a_fold(self) -> int:
        return self.causes

    @functools.cached_property
    def _links(self) -> dict[torch.device, HazardLink]:
        return {}

    def _link_on(self, device: torch.device) -> HazardLink:
        from .objective import HazardLink

        if device not in self._links:
            self._links[device] = HazardLink(self.intervals, device)
        return self._links[device]

    def link(self, outputs: Tensor) -> Tensor:
        return self._link_on(outputs.device)(outputs)

    def objective(self, problem: Problem, loss: str, device: torch.device) -> Objective:
        from .objective import HazardLoss

        return HazardLoss(problem.y, self.intervals, self.horizons[0], self._link_on(device), device)

    def lessons(self, x: Array, y: Array) -> list[Lesson]:
        return rates.rate_lessons(x, y, self.intervals)

    def estimator_rows(self, x: Array) -> Array:
        return rates.rows_by_period(x, self.intervals)

    def from_estimates(self, estimates: Sequence[Array]) -> Array:
        return rates.hazards_from_ratios(estimates, self.intervals)

    def plain_predictions(self, p: Array) -> Array:
        """The risk by the first horizon."""
        return risks_of(self.intervals.hazards_in(p))[:, 0, self.intervals.edges.index(self.horizons[0])]

    def row_losses(self, y: Array, p: Array) -> Array:
        return log_losses(self.intervals.life_table(y), self.intervals.hazards_in(p))

    def curve_score_of(self, y: Array, p: Array) -> float:
        return float(self.errors(y, self.plain_predictions(p)[:, None]).mean())

    def selection_scores(self, y: Array, p: Array) -> Scores:
        had_the_event, weights = known_outcomes(y, self.horizons[0])
        scores = risk_scores(had_the_event, self.plain_predictions(p), weights[None])
        at_horizon = {name: float(scores[name][0]) for name in self.selection_metrics[1:]}
        return {"log_loss": float(self.row_losses(y, p).mean())} | at_horizon

    def scorer(self, held: Predictions) -> Scorer:
        scorers = [
            HorizonScorer(held.y, held.p[:, position], horizon, with_concordance=position == 0)
            for position, horizon in enumerate(self.horizons)
        ]

        def scores(weights: Array) -> dict[str, Array]:
            found = scorers[0](weights)
            for at, later in zip(self.horizon_names[1:], scorers[1:]):
                found |= {f"{name}_{at}": values for name, values in later(weights).items()}
            return found

        return scores

    def errors(self, y: Array, p: Array) -> Array:
        had_the_event, weights = known_outcomes(y, self.horizons[0])
        errors: Array = weights * (had_the_event - p[:, 0]) ** 2
        return errors

    def blend_terms(self, y: Array, p: Array) -> Array:
        """The likelihoods. A blend averages hazards, whose likelihood is close to the average of these."""
        likelihoods: Array = np.exp(-np.minimum(self.row_losses(y, p), LARGEST_BLENDED_LOSS))
        return likelihoods

    def events(self, y: Array) -> int:
        return verdict.events_by(y, self.horizons[0])

    def fewest_rows_in_words(self, events: int) -> str:
        return f"{events} events by {self.horizon_names[0]}"

    def calibrate(self, y: Array, p: Array, honest_share: float = 1.0) -> Calibration:
        return replace(fit_calibration(y, p, self.intervals, self.horizons, honest_share), threshold=self.threshold)

    def recalibrate(self, y: Array, p: Array, settings: Mapping[str, Any]) -> Calibration:
        fitted = fit_calibration(y, p, self.intervals, self.horizons, slope_penalty=SLOPE_PENALTY_OF_AN_UPDATE)
        return replace(fitted, threshold=settings["threshold"])

    def load_calibration(self, saved: Saved) -> Calibration:
        if np.shape(saved["shifts"]) != np.shape(self.intervals.usual_log_odds):
            raise ValueError("its calibration is not for its intervals")
        return HazardCalibration(self.intervals, self.horizons, saved["slopes"], saved["shifts"], saved["threshold"])

    def baseline(self, development_y: Array, rows: int) -> tuple[Array, Array]:
        endings = (EVENT, COMPETING)[: self.causes]
        risks = [cumulative_incidence(development_y, np.array(self.horizons), ending=ending) for ending in endings]
        p = np.tile(np.hstack(risks), (rows, 1))
        return p, p[:, 0]

    @property
    def regression(self) -> Regression:
        return SurvivalRegression(self.horizons, self.intervals.edges)

    def prediction_columns(self, p: Array, answers: Array) -> dict[str, Array]:
        names = [f"{risk}_{at}" for risk in ("risk", "competing_risk")[: self.causes] for at in self.horizon_names]
        called = {"prediction": answers.astype(int)} if answers.dtype == bool else {}
        return dict(zip(names, p.T)) | called

    def held_out_columns(self, held: Predictions) -> dict[str, Array]:
        outcome = {"duration": held.y[:, 0], "outcome": held.y[:, 1].astype(int)}
        return outcome | self.prediction_columns(held.p, held.answers)

    @property
    def scoring_remark(self) -> str:
        return f", for the risk of {self.event!r} by {self.horizon_names[0]}"

    def summary_keys(self, calibration: Calibration) -> Saved:
        described = {"horizons": self.horizons, "positive": self.event, "competing": self.competing}
        return described | {"threshold": calibration.threshold}

    def diagnose(
        self, held: Predictions, reference: Array | None, threshold: float | None, bands: Resamples
    ) -> SurvivalDiagnostics:
        return diagnostics.diagnose(held, reference, threshold, bands, self.horizons)

    @property
    def curve_columns(self) -> dict[str, int]:
        return {f"Risk by {self.horizon_names[0]}": 0}

    def sample_size(self, y: Array, parameters: int) -> Needs:
        return for_a_time_to_an_event(parameters, float(np.mean(y[:, 1] == EVENT)))

    def charts(self, found: SurvivalDiagnostics) -> dict[str, LineChart]:
        return diagnostics.charts(found)

    def verdict(self, scores: HeldOutScores) -> str:
        return verdict.verdict(scores, self.horizons[0])

    def warnings(self, scores: HeldOutScores, y: Array) -> Iterator[str]:
        return verdict.warnings(scores, y, self.horizons)

    def development_warnings(self, y: Array, predictors: int) -> Iterator[str]:
        return verdict.development_warnings(y, self.horizons[0], predictors)
