"""Gradient-boosted trees. A round of boosting counts as an epoch."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...datasets.arrays import Array
from ..problem import Problem, Shape
from ..stopping import Monitor
from ..tasks import TASKS
from ..tasks.base import Task
from ..trials import Config, CurvePoint, Training, TrialResult, Weights
from .base import Ladder, PredictByFold
from .by_fold import FoldByFoldFamily
from .hyperparameters import Axes, count, fraction, non_negative, optional_count, positive
from .logistic import logit_count, probabilities_of
from .trees import LEAF, Tree, join_trees, predictor_of

LOSSES = {"classifier": "log_loss", "regressor": "squared_error", "rate": "poisson"}
BINS = 63  # A quarter of scikit-learn's default, as the bins are most of a small table's cost.
# A preset that is short of budget takes fewer and larger steps, within these limits.
FEWEST_ROUNDS = 20
HIGHEST_PRESET_RATE = 0.3
# Fitted to timings: what one level of a tree costs, and what each column and each cell add to that.
LEVEL_SECONDS = 8e-5
COLUMN_SECONDS = 1.6e-6
CELL_SECONDS = 2.5e-10
WEIGHTED_CELL_SECONDS = 3e-9  # What a round adds for each cell where rows have weights, as rates do.


def _tree_of(nodes: Array) -> Tree:
    left = np.where(nodes["is_leaf"], LEAF, nodes["left"].astype(np.int64))
    right = np.where(nodes["is_leaf"], LEAF, nodes["right"].astype(np.int64))
    return Tree(left, right, nodes["feature_idx"], nodes["num_threshold"], nodes["value"])


def _predictions_alone(out_of_fold: Array) -> tuple[Array, Weights]:
    """A snapshot without weights. The trees stay in the estimators, and are copied once the best round is known."""
    return out_of_fold, {}


def _round_by_round(estimators: Sequence[Any], task: Task, x: Array) -> Iterator[Array]:
    """One fold's predictions after each round."""
    rows = task.estimator_rows(x)
    is_classifier = task.estimator_kind == "classifier"
    staged = [each.staged_predict_proba(rows) if is_classifier else each.staged_predict(rows) for each in estimators]
    for estimates in zip(*staged):
        yield task.from_estimates([estimate.reshape(len(rows), -1) for estimate in estimates])


class Boosting(FoldByFoldFamily):
    name = "boosting"
    hyperparameters = {
        "learning_rate": positive(0.06),
        "max_depth": count(3, at_most=16),
        "min_samples_leaf": count(10),
        "max_features": fraction(0.3),
        "weight_decay": non_negative(3.0),
        "epochs": count(150, at_most=5000),
        "patience": optional_count(30),
    }
    outcomes = tuple(TASKS)
    preset_share = 0.25

    def ladder(self, shape: Shape) -> Ladder:
        return [
            {"max_depth": 3, "max_features": 0.15, "min_samples_leaf": 5, "learning_rate": 0.15, "epochs": 60},
            {"learning_rate": 0.08, "epochs": 150},
            {"max_depth": [2, 6]},
            {"learning_rate": 0.05, "epochs": 300},
            {"min_samples_leaf": [5, 20]},
            {"max_depth": [1, 3, 6], "max_features": [0.1, 0.4]},
        ]

    def cheapened(self, axes: Axes, share: float) -> Axes:
        all_rounds = axes["epochs"][0]
        rounds = max(FEWEST_ROUNDS, math.ceil(all_rounds * share))
        learning_rate = min(HIGHEST_PRESET_RATE, axes["learning_rate"][0] * all_rounds / rounds)
        return axes | {"epochs": [rounds], "learning_rate": [round(learning_rate, 2)]}

    def fold_seconds(self, config: Config, shape: Shape) -> float:
        depth = config.params["max_depth"]
        trees_a_round = logit_count(shape) if shape.outcome == "classes" else shape.estimators
        trees = config.epochs * trees_a_round  # Every round is fitted, whatever the patience.
        column_seconds = COLUMN_SECONDS + CELL_SECONDS * shape.estimator_rows
        seconds = float(trees * (LEVEL_SECONDS * depth + shape.width * depth * column_seconds))
        if shape.outcome == "survival":
            seconds += trees * shape.estimator_rows * shape.width * WEIGHTED_CELL_SECONDS
        return seconds

    def estimator(self, training: Training, task: Task, rows: int, seed: int) -> Any:
        from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

        params = training.config.params
        is_classifier = task.estimator_kind == "classifier"
        booster = HistGradientBoostingClassifier if is_classifier else HistGradientBoostingRegressor
        return booster(
            loss=LOSSES[task.estimator_kind],
            max_iter=training.epochs,
            learning_rate=params["learning_rate"],
            max_depth=params["max_depth"],
            min_samples_leaf=params["min_samples_leaf"],
            max_features=params["max_features"],
            l2_regularization=params["weight_decay"],
            max_bins=BINS,
            early_stopping=False,
            random_state=seed,
        )

    def results_of(self, training: Training, folds: Sequence[Sequence[Any]], problem: Problem) -> list[TrialResult]:
        """Replay the rounds, so that the monitor that stops networks reads the same kind of curve."""
        task = problem.task
        monitor = Monitor(training, problem)
        rounds_by_fold = [
            _round_by_round(estimators, task, problem.x[problem.validation_rows(fold)])
            for fold, estimators in enumerate(folds)
        ]
        for by_fold in zip(*rounds_by_fold):
            p = problem.out_of_fold(by_fold)
            loss = float(task.row_losses(problem.y, p).mean())
            point = CurvePoint(math.nan, loss, math.nan, task.curve_score_of(problem.y, p))
            monitor.record(point, functools.partial(_predictions_alone, p), may_be_asked=False)
            if monitor.finished:
                break
        every_one = [estimator for estimators in folds for estimator in estimators]
        return [replace(result, weights=self.weights_of(every_one, result.best_epoch)) for result in monitor.results()]

    def weights_of(self, estimators: Sequence[Any], rounds: int | None = None) -> Weights:
        """A node's value is a step in one raw output, such as a logit. The trees go by estimator, then by round.

        scikit-learn has no public way to read these trees. Only training depends on its private names: a saved
        model does not.
        """
        trees = [
            _tree_of(tree.nodes)
            for estimator in estimators
            for one_round in estimator._predictors[:rounds]
            for tree in one_round
        ]
        baseline = np.concatenate([estimator._baseline_prediction for estimator in estimators])  # (estimators, outputs)
        return join_trees(trees) | {"baseline": baseline}

    def predictor(self, config: Config, weights: Weights, shape: Shape, task: Task) -> PredictByFold:
        baseline = weights["baseline"]

        def estimates_from(steps: Array) -> Array:
            raw = baseline[:, None] + steps
            if task.estimator_kind == "classifier":
                return probabilities_of(raw)
            return np.exp(raw) if task.estimator_kind == "rate" else raw

        return predictor_of(weights, shape, task, estimates_from, trees_a_round=baseline.shape[1])
