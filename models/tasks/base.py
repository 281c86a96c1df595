"""What the rest of caretune asks of a kind of outcome.

Everywhere, `y` is the outcome of each row as the task's `Target` gives it, and `p` has some numbers for each row.
Only the task knows what they mean. Those of a trained configuration may differ from those of a calibrated model.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, Protocol, Self

import numpy as np

from ...datasets.arrays import Array
from ...datasets.outcomes.target import Target
from ..own_code import is_reference
from ..trials import OWN_METRIC, STATUSES, Params, Scores, TrialResult
from .results import HeldOutScores, LineChart, Predictions, Resamples
from .sample_size import Needs

if TYPE_CHECKING:
    import torch
    from torch import Tensor

    from ..problem import Problem

Saved = dict[str, Any]
"""Plain values for a JSON file. Their keys are part of the saved format."""
Scorer = Callable[[Array], dict[str, Array]]
"""R weightings of the held-out rows (R, rows) -> each score (R,)."""


class Lesson(NamedTuple):
    """What one of scikit-learn's estimators is fitted to."""

    x: Array
    y: Array
    weights: Array | None = None


@dataclass(frozen=True)
class Metric:
    name: str
    """Its key in the run's files."""
    title: str
    lower_is_better: bool = False
    lowest: float = 0.0
    highest: float = 1.0
    form: str = ".3f"
    """How it is printed."""
    is_a_detail: bool = False
    """Whether the report's first table leaves it out."""

    def sort_key(self, scores: Scores) -> float:
        """Lower is better, and having no score is worst."""
        score = scores.get(self.name, math.nan)
        if math.isnan(score):
            return math.inf
        return score if self.lower_is_better else -score


@dataclass(frozen=True)
class Ranking:
    """The one order of results: complete ones first, then the best score, then the id."""

    metric: Metric
    tie_breaker: Metric

    def by_score(self, result: TrialResult) -> tuple[float, float, str]:
        return self.metric.sort_key(result.scores), self.tie_breaker.sort_key(result.scores), result.config.id

    def __call__(self, result: TrialResult) -> tuple[int, float, float, str]:
        return STATUSES.index(result.status), *self.by_score(result)


class Objective(Protocol):
    """The loss as a pack of M members computes it. Predictions are (M, outputs, R), for R rows each."""

    def truth(self, rows: Tensor) -> Tensor:
        """Row numbers (M, R) -> their outcomes (M, any, R). A row whose entries are all 0 counts for nothing."""

    def gradient(self, p: Tensor, truth: Tensor) -> Tensor:
        """The gradient of the batch's mean loss with respect to the network's outputs, before the link."""

    def totals(self, p: Tensor, truth: Tensor) -> Tensor:
        """The learning curve's loss and score (2, M), each summed over the rows."""


class Calibration(Protocol):
    """The last step of a model, which is fitted on the blend's out-of-fold predictions."""

    @property
    def threshold(self) -> float | None:
        """The risk from which a patient is called positive, if there is one."""

    def apply(self, p: Array) -> Array:
        """The blend's predictions -> the model's."""

    def decide(self, p: Array) -> Array:
        """The model's predictions -> its one answer for each row."""

    def saved(self) -> Saved: ...


class Regression(Protocol):
    """The plain regression behind the equation that a report prints. The equation gives one or more sums."""

    @property
    def sum_names(self) -> list[str]: ...

    def targets(self, y: Array) -> Array:
        """Numbers (rows, any) whose means are to be predicted. Least squares on them chooses the predictors."""

    def fit(self, design: Array, y: Array, penalty: float) -> tuple[Array, Array]:
        """The constants (sums,) and the coefficients (columns, sums or 1), for a standardised design."""

    def results(self, sums: Array) -> Array:
        """The risk or the number that each sum (rows, sums) stands for."""

    def predictions(self, y: Array, results: Array) -> Predictions:
        """Those results, as the task scores them."""


class Task(ABC):
    name: ClassVar[str]
    """The same as its `Target`'s `kind`."""
    selection_metrics: ClassVar[tuple[str, ...]]
    """The scores that can rank configurations. The first is the loss, which does so by default and breaks ties."""
    headline_metric: ClassVar[str]
    """The score that the verdict speaks of. Halving reads it too, as it shows promise sooner than the loss."""
    error_metric: ClassVar[str]
    """The held-out score that is the mean of `errors`."""
    compared_metrics: ClassVar[tuple[str, ...]]
    """Those whose difference from the reference model gets an interval."""
    terminal_metrics: ClassVar[Mapping[str, str]]
    """The few that the terminal has room for, with short headings."""
    losses: ClassVar[tuple[str, ...]]
    """Those that a network can be trained on. The first is the default."""
    biased_losses: ClassVar[tuple[str, ...]] = ()
    """The training losses whose predictions `without_bias_of` changes."""
    takes_an_own_loss: ClassVar[bool] = True
    """Whether a user can write a loss from the network's outputs and the outcomes of its one lesson."""
    curve_score: ClassVar[str]
    """The name of the score that learning curves show beside the loss."""
    estimator_kind: ClassVar[Literal["classifier", "regressor", "rate"]]
    """What learns its `lessons`. A rate is predicted by a regressor, at best with a Poisson loss."""
    reference_family: ClassVar[str]
    """The plain model that the shipped one is compared with."""
    reference_params: ClassVar[tuple[Params, ...]]
    """The configurations of that family to choose among, if the search did not try it."""
    predicts_risks: ClassVar[bool] = True
    """Whether every number that a calibrated model gives is a probability."""
    calibration_metrics: ClassVar[tuple[str, ...]]
    """The held-out scores that say whether predictions can be taken at their word."""
    baseline_title: ClassVar[str]
    template: ClassVar[Path]
    """The macros that fill the task's parts of the report."""
    diagnostics_type: ClassVar[type]
    """The dataclass that `diagnose` returns."""

    # Making one

    @classmethod
    @abstractmethod
    def for_target(cls, target: Target, settings: Mapping[str, Any]) -> Self:
        """`settings` is the whole study, of which the task reads its own keys."""

    def fitted_to(self, y: Array) -> Self:
        """The task of one split, with whatever it takes from the outcomes of that split's development rows."""
        return self

    @abstractmethod
    def saved(self) -> Saved:
        """All that `from_saved` needs to make a task that predicts and reports."""

    @classmethod
    @abstractmethod
    def from_saved(cls, saved: Saved) -> Self: ...

    # Training

    @property
    @abstractmethod
    def outputs(self) -> int:
        """How many numbers a network gives for each row, before the link."""

    @abstractmethod
    def link(self, outputs: Tensor) -> Tensor:
        """A pack's raw outputs (M, outputs, R) -> its predictions."""

    @abstractmethod
    def objective(self, problem: Problem, loss: str, device: torch.device) -> Objective: ...

    @property
    def estimators_a_fold(self) -> int:
        return 1

    def lessons(self, x: Array, y: Array) -> list[Lesson]:
        """One for each of a fold's estimators, in a family that is built on scikit-learn's."""
        return [Lesson(x, y)]

    def estimator_rows(self, x: Array) -> Array:
        """What those estimators are asked, to predict these rows."""
        return x

    def from_estimates(self, estimates: Sequence[Array]) -> Array:
        """Their answers, each (estimator rows, any) -> the fold's predictions."""
        return estimates[0]

    # Scoring

    @property
    @abstractmethod
    def metrics(self) -> Mapping[str, Metric]:
        """Every score, in the order that the report gives them."""

    @abstractmethod
    def row_losses(self, y: Array, p: Array) -> Array:
        """Those of a configuration's predictions. Their mean is the loss of a learning curve."""

    @abstractmethod
    def curve_score_of(self, y: Array, p: Array) -> float: ...

    def without_bias_of(self, loss: str | None, y: Array, p: Array) -> Array:
        """The predictions without the bias that a training loss is known to give them, so that losses rank fairly."""
        return p

    @abstractmethod
    def selection_scores(self, y: Array, p: Array) -> Scores:
        """The `selection_metrics` of out-of-fold predictions."""

    @abstractmethod
    def scorer(self, held: Predictions) -> Scorer: ...

    @abstractmethod
    def errors(self, y: Array, p: Array) -> Array:
        """For each row, how far a calibrated model's prediction is off."""

    @abstractmethod
    def plain_predictions(self, p: Array) -> Array:
        """A configuration's predictions as a user's own metric takes them."""

    def ranking(self, metric: str, lower_is_better: bool | None = None) -> Ranking:
        """Only a user's own metric needs to be told its direction."""
        loss = self.metrics[self.selection_metrics[0]]
        if is_reference(metric):
            return Ranking(Metric(OWN_METRIC, metric.rpartition(":")[2], bool(lower_is_better)), loss)
        return Ranking(self.metrics[metric], loss)

    def recorded_metrics(self, ranking: Ranking) -> list[str]:
        """The scores that each configuration has."""
        return list(dict.fromkeys([*self.selection_metrics, ranking.metric.name]))

    # The shipped model

    @abstractmethod
    def blend_terms(self, y: Array, p: Array) -> Array:
        """For each row, a number that is averaged when predictions are, such as the likelihood of its outcome."""

    def blend_fit(self, summed_terms: Array) -> Array:
        """How well a blend fits each row, given the sum of its members' terms. By default they are likelihoods."""
        fit: Array = np.log(summed_terms)
        return fit

    @abstractmethod
    def events(self, y: Array) -> int:
        """How many rows there are of the kind that is scarcest. That, not the total, limits what can be learned."""

    @abstractmethod
    def fewest_rows_in_words(self, events: int) -> str:
        """What it takes to have so many `events`."""

    @abstractmethod
    def calibrate(self, y: Array, p: Array, honest_share: float = 1.0) -> Calibration:
        """Only the `honest_share` of what the predictions seem to know is to be believed."""

    @abstractmethod
    def recalibrate(self, y: Array, p: Array, settings: Mapping[str, Any]) -> Calibration:
        """For patients that the blend has never seen. `settings` has the study's `threshold` and `sensitivity`."""

    @abstractmethod
    def load_calibration(self, saved: Saved) -> Calibration: ...

    @abstractmethod
    def baseline(self, development_y: Array, rows: int) -> tuple[Array, Array]:
        """The predictions and the answers, for so many rows, of a model that sees no predictor."""

    def mean_of_draws(self, p: Array) -> Array:
        """The predictions (rows, draws, outputs) for plausible versions of each row -> the rows' own."""
        mean: Array = p.mean(1)
        return mean

    def headline_columns(self, answers: Array) -> Array:
        """For each row, the column of its predictions that gets a range and an explanation."""
        return np.zeros(len(answers), int)

    @property
    @abstractmethod
    def regression(self) -> Regression: ...

    @abstractmethod
    def prediction_columns(self, p: Array, answers: Array) -> dict[str, Array]:
        """The columns that `predict` writes, by their headings."""

    @abstractmethod
    def held_out_columns(self, held: Predictions) -> dict[str, Array]:
        """The columns of predictions.csv, which has the true outcome too."""

    # The report

    @property
    def scoring_remark(self) -> str:
        """A clause that the terminal adds above its table of scores, if they cannot be read without it."""
        return ""

    @abstractmethod
    def summary_keys(self, calibration: Calibration) -> Saved:
        """What summary.json says of the task, beside the keys that every run has."""

    @abstractmethod
    def diagnose(self, held: Predictions, reference: Array | None, threshold: float | None, bands: Resamples) -> Any:
        """The curves and counts that the task's part of the report shows, as a `diagnostics_type`.

        `reference` are the plain model's predictions for the same rows, and `threshold` is the calibration's.
        """

    @property
    @abstractmethod
    def curve_columns(self) -> dict[str, int]:
        """By what each is in words, the columns of the predictions that are drawn against a predictor."""

    @abstractmethod
    def sample_size(self, y: Array, parameters: int) -> Needs:
        """How many patients like these a regression with so many candidate parameters needs."""

    @abstractmethod
    def charts(self, found: Any) -> dict[str, LineChart]:
        """The figures of those diagnostics, by file name."""

    @abstractmethod
    def verdict(self, scores: HeldOutScores) -> str:
        """What the scores mean, in a sentence or two."""

    @abstractmethod
    def warnings(self, scores: HeldOutScores, y: Array) -> Iterator[str]:
        """Reasons to doubt the scores or the model, from the held-out rows."""

    @abstractmethod
    def development_warnings(self, y: Array, predictors: int) -> Iterator[str]:
        """Likewise, from the rows that the shipped model was developed on."""
