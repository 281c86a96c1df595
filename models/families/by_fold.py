"""Families that are fitted one fold at a time, as scikit-learn's estimators are."""

from __future__ import annotations

import functools
import math
import time
import warnings
from abc import abstractmethod
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from ...datasets.arrays import Array
from ..problem import Problem, Shape
from ..tasks.base import Task
from ..trials import Config, State, Trainer, Training, TrialResult, Weights
from .base import Family

PACK_SECONDS = 0.25  # Quick fits share a trial up to about this long, which repays the cost of starting one.


@functools.cache
def _hold_to_one_core() -> None:
    import sklearn.ensemble  # noqa: F401  (Its thread pools can be limited only once they are loaded.)
    from threadpoolctl import threadpool_limits

    threadpool_limits(1)


class FoldByFoldFamily(Family):
    @abstractmethod
    def fold_seconds(self, config: Config, shape: Shape) -> float:
        """The estimated time to fit one fold."""

    @abstractmethod
    def estimator(self, training: Training, task: Task, rows: int, seed: int) -> Any:
        """A new estimator of the task's `estimator_kind`, which is to be fitted to so many rows."""

    @abstractmethod
    def weights_of(self, estimators: Sequence[Any]) -> Weights:
        """All that `predictor` needs of the fitted estimators, as plain arrays. They come fold after fold."""

    def fit_fold(self, training: Training, task: Task, x: Array, y: Array, seed: int) -> list[Any]:
        """One fold's fitted estimators."""
        estimators = []
        for lesson in task.lessons(x, y):
            weights = {} if lesson.weights is None else {"sample_weight": lesson.weights}
            estimators.append(self.estimator(training, task, len(lesson.x), seed).fit(lesson.x, lesson.y, **weights))
        return estimators

    def predict_fold(self, estimators: Sequence[Any], task: Task, x: Array) -> Array:
        rows = task.estimator_rows(x)
        if task.estimator_kind == "classifier":
            return task.from_estimates([estimator.predict_proba(rows) for estimator in estimators])
        return task.from_estimates([estimator.predict(rows)[:, None] for estimator in estimators])

    def results_of(self, training: Training, folds: Sequence[Sequence[Any]], problem: Problem) -> list[TrialResult]:
        """The result of each of the training's configurations, given each fold's estimators."""
        by_fold = [
            self.predict_fold(estimators, problem.task, problem.x[problem.validation_rows(fold)])
            for fold, estimators in enumerate(folds)
        ]
        out_of_fold = problem.out_of_fold(by_fold)
        if not np.isfinite(out_of_fold).all():
            return [TrialResult(training.config, "diverged")]
        scores = problem.selection_scores(out_of_fold)
        weights = self.weights_of([estimator for estimators in folds for estimator in estimators])
        return [TrialResult(training.config, "complete", scores=scores, out_of_fold=out_of_fold, weights=weights)]

    def pack_seconds(self, trainings: Sequence[Training], shape: Shape) -> float:
        return shape.folds * sum(self.fold_seconds(training.configs[-1], shape) for training in trainings)

    def pack_key(self, config: Config) -> Hashable:
        return None  # A pack's trainings run one after another, so any can share one.

    def pack_size(self, config: Config, shape: Shape, *, on_gpu: bool = False) -> int:
        return max(1, int(PACK_SECONDS / (shape.folds * self.fold_seconds(config, shape))))

    def prepare_worker(self) -> None:
        _hold_to_one_core()

    def trainer(self, problem: Problem, trainings: Sequence[Training], device: str, *, watched: bool) -> Trainer:
        return FoldByFoldTrainer(self, problem, trainings)


class FoldByFoldTrainer:
    """Fits a pack's trainings one after another."""

    def __init__(self, family: FoldByFoldFamily, problem: Problem, trainings: Sequence[Training]) -> None:
        self.family = family
        self.problem = problem
        self.waiting = list(trainings)
        self.done: list[TrialResult] = []

    @property
    def finished(self) -> bool:
        return not self.waiting

    def advance(self, deadline: float = math.inf) -> None:
        """Fit the next training. Past the deadline it is given up, unless the pack has nothing else to show."""
        training = self.waiting[0]
        folds = []
        for fold in range(self.problem.shape.folds):
            if self.done and time.time() > deadline:
                return
            folds.append(self._fit(training, fold))
        self.done += self.family.results_of(training, folds, self.problem)
        self.waiting.pop(0)

    def _fit(self, training: Training, fold: int) -> list[Any]:
        from sklearn.exceptions import ConvergenceWarning

        problem = self.problem
        rows = problem.training_rows(fold)
        seed = int(problem.random_stream(training.config, fold).integers(2**31))
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return self.family.fit_fold(training, problem.task, problem.x[rows], problem.y[rows], seed)

    def curves(self) -> dict[str, Array]:
        return {result.config.id: result.curve for result in self.done if result.curve is not None}

    def results(self) -> list[TrialResult]:
        return self.done

    def states(self) -> dict[str, State]:
        return {}

    def restore(self, states: Sequence[State]) -> None:
        raise NotImplementedError("It gives no states.")
