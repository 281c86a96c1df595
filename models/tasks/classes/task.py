"""The task's answers to what `Task` asks. The modules beside this one do the arithmetic."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ....datasets.arrays import Array
from ....datasets.cells import natural_order
from ....datasets.outcomes.classes import ClassTarget
from ....datasets.outcomes.target import Target
from ....datasets.ranking import scored_classes
from ...problem import Problem
from ...trials import Scores
from ..base import Calibration, Metric, Objective, Regression, Saved, Scorer, Task
from ..results import HeldOutScores, LineChart, Predictions, Resamples
from ..risks import CALIBRATION_METRICS
from ..sample_size import Needs, for_two_classes
from ..verdicts import on_few_development_events
from . import diagnostics, verdict
from .calibration import (
    SMALLEST_PROBABILITY,
    ClassCalibration,
    choose_threshold,
    decide,
    fit_calibration,
    without_bias_of,
)
from .diagnostics import ClassDiagnostics
from .regression import ClassRegression
from .scores import ClassScorer, all_scores, log_losses, of_true_class

if TYPE_CHECKING:
    import torch
    from torch import Tensor

_METRICS = (
    Metric("auc", "AUC"),
    Metric("average_precision", "Average precision"),
    Metric("log_loss", "Log loss", lower_is_better=True, highest=math.inf),
    Metric("brier", "Brier score", lower_is_better=True, highest=math.inf),
    *CALIBRATION_METRICS,
    Metric("accuracy", "Accuracy"),
    Metric("precision", "Precision"),
    Metric("recall", "Recall (sensitivity)"),
    Metric("specificity", "Specificity"),
    Metric("f1", "F1"),
    Metric("weighted_precision", "Weighted precision"),
    Metric("weighted_recall", "Weighted recall"),
    Metric("weighted_f1", "Weighted F1"),
)


@dataclass(frozen=True)
class Classes(Task):
    classes: list[str]
    """The labels. With two, the positive one is second."""
    sensitivity: float | None = None
    """What the threshold is to reach. Without one, the threshold is the best for F1."""
    threshold: float | None = None
    """The one that the study states."""

    name = ClassTarget.kind
    selection_metrics = ("log_loss", "auc", "average_precision", "f1", "accuracy", "brier")
    headline_metric = "auc"
    error_metric = "log_loss"
    compared_metrics = ("auc", "average_precision", "log_loss")
    terminal_metrics = {
        "auc": "AUC",
        "log_loss": "Log loss",
        "accuracy": "Accuracy",
        "precision": "Precision",
        "recall": "Recall",
        "f1": "F1",
    }
    losses = ("cross_entropy", "weighted_cross_entropy", "focal", "mse")
    biased_losses = ("weighted_cross_entropy", "focal")
    curve_score = "accuracy"
    estimator_kind = "classifier"
    reference_family = "logistic"
    reference_params = ({"c": 0.01}, {"c": 0.1}, {"c": 1.0})
    calibration_metrics = ("observed_expected", "calibration_intercept", "calibration_slope")
    baseline_title = "always the majority"
    template = Path(__file__).with_name("report.html.jinja")
    diagnostics_type = ClassDiagnostics

    @classmethod
    def for_target(cls, target: Target, settings: Mapping[str, Any]) -> Self:
        assert isinstance(target, ClassTarget)
        return cls(target.classes, settings["sensitivity"], settings["threshold"])

    def saved(self) -> Saved:
        return {"classes": self.classes}

    @classmethod
    def from_saved(cls, saved: Saved) -> Self:
        return cls([str(label) for label in saved["classes"]])

    @property
    def positive(self) -> str | None:
        return self.classes[1] if len(self.classes) == 2 else None

    @property
    def metrics(self) -> Mapping[str, Metric]:
        of_one_class = [
            replace(metric, name=f"{metric.name}_{label}", title=f"{metric.title} of “{label}”", is_a_detail=True)
            for label in (self.classes if self.positive is None else [])
            for metric in CALIBRATION_METRICS
        ]
        return {metric.name: metric for metric in (*_METRICS, *of_one_class)}

    @property
    def outputs(self) -> int:
        return len(self.classes)

    def link(self, outputs: Tensor) -> Tensor:
        return outputs.softmax(1)

    def objective(self, problem: Problem, loss: str, device: torch.device) -> Objective:
        from .objective import ClassObjective

        return ClassObjective(problem, loss, device)

    def row_losses(self, y: Array, p: Array) -> Array:
        return log_losses(y, p)

    def curve_score_of(self, y: Array, p: Array) -> float:
        return float(np.mean(p.argmax(1) == y))

    def without_bias_of(self, loss: str | None, y: Array, p: Array) -> Array:
        return without_bias_of(loss, y, p)

    def selection_scores(self, y: Array, p: Array) -> Scores:
        """F1 is taken at its best threshold, and accuracy at the likeliest class."""
        scores = all_scores(y, p, decide(p, choose_threshold(y, p)))
        selected = {name: float(scores[name][0]) for name in self.selection_metrics}
        return selected | {"accuracy": self.curve_score_of(y, p)}

    def plain_predictions(self, p: Array) -> Array:
        return p if self.positive is None else p[:, 1]

    def scorer(self, held: Predictions) -> Scorer:
        return ClassScorer(held, self.classes)

    def errors(self, y: Array, p: Array) -> Array:
        return log_losses(y, p)

    def blend_terms(self, y: Array, p: Array) -> Array:
        likelihoods: Array = np.maximum(of_true_class(y, p), SMALLEST_PROBABILITY)
        return likelihoods

    def events(self, y: Array) -> int:
        return int(np.bincount(y, minlength=self.outputs).min())

    def fewest_rows_in_words(self, events: int) -> str:
        return f"{events} patients of every class"

    def calibrate(self, y: Array, p: Array, honest_share: float = 1.0) -> Calibration:
        return fit_calibration(y, p, self.sensitivity, honest_share, self.threshold)

    def recalibrate(self, y: Array, p: Array, settings: Mapping[str, Any]) -> Calibration:
        return fit_calibration(y, p, settings["sensitivity"], threshold=settings["threshold"])

    def load_calibration(self, saved: Saved) -> Calibration:
        shifts = [float(shift) for shift in saved["shifts"]]
        if len(shifts) != self.outputs:
            raise ValueError("its calibration is not for its classes")
        threshold = None if self.positive is None else float(saved["threshold"])
        return ClassCalibration(float(saved["slope"]), shifts, threshold)

    def baseline(self, development_y: Array, rows: int) -> tuple[Array, Array]:
        """It predicts the prevalence, and so always answers the commonest class."""
        prevalence = np.bincount(development_y, minlength=self.outputs) / len(development_y)
        p = np.tile(prevalence, (rows, 1))
        return p, p.argmax(1)

    def headline_columns(self, answers: Array) -> Array:
        """That of the positive class or, among several, of the one that was predicted."""
        return answers if self.positive is None else np.ones_like(answers)

    @property
    def regression(self) -> Regression:
        return ClassRegression(self.classes)

    def _typed_labels(self) -> Array:
        """Whole numbers and booleans as themselves, which is what reading the written file would give."""
        if all(re.fullmatch(r"0|-?[1-9]\d{0,14}", label) for label in self.classes):
            return np.array(self.classes, dtype=np.int64)
        if set(self.classes) == {"True", "False"}:
            return np.array([label == "True" for label in self.classes])
        return np.array(self.classes, dtype=object)

    def prediction_columns(self, p: Array, answers: Array) -> dict[str, Array]:
        columns = {"prediction": self._typed_labels()[answers]}
        for label in sorted(self.classes, key=natural_order):
            columns[f"probability_{label}"] = p[:, self.classes.index(label)]
        return columns

    def held_out_columns(self, held: Predictions) -> dict[str, Array]:
        return {"outcome": self._typed_labels()[held.y], **self.prediction_columns(held.p, held.answers)}

    @property
    def scoring_remark(self) -> str:
        return "" if self.positive is None else f", with {self.positive!r} as the positive class"

    def summary_keys(self, calibration: Calibration) -> Saved:
        return {"classes": self.classes, "positive": self.positive, "threshold": calibration.threshold}

    def diagnose(
        self, held: Predictions, reference: Array | None, threshold: float | None, bands: Resamples
    ) -> ClassDiagnostics:
        return diagnostics.diagnose(held, reference, threshold, bands, self.classes)

    @property
    def curve_columns(self) -> dict[str, int]:
        return {f"Risk of “{self.classes[label]}”": label for label in scored_classes(self.outputs)}

    def sample_size(self, y: Array, parameters: int) -> Needs:
        """Of several classes, the one that needs most against the rest."""
        by_class = [for_two_classes(parameters, float(np.mean(y == label))) for label in scored_classes(self.outputs)]
        return max(by_class, key=lambda needs: max(needs.values()))

    def charts(self, found: ClassDiagnostics) -> dict[str, LineChart]:
        return diagnostics.charts(found)

    def verdict(self, scores: HeldOutScores) -> str:
        return verdict.verdict(scores, self.classes)

    def warnings(self, scores: HeldOutScores, y: Array) -> Iterator[str]:
        return verdict.warnings(scores, self.events(y))

    def development_warnings(self, y: Array, predictors: int) -> Iterator[str]:
        return on_few_development_events(self.events(y), predictors, "the rarest class")
