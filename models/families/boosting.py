"""Gradient-boosted trees. A round of boosting counts as an epoch."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...datasets.arrays import Array
from ..problem import Problem, Shape
from ..stopping import Monitor
from ..tasks.base import Task
from ..trials import Config, CurvePoint, Training, TrialResult, Weights
from .base import Ladder, PredictByFold, likely_epochs
from .by_fold import FoldByFoldFamily
from .hyperparameters import Axes, count, fraction, non_negative, optional_count, positive
from .logistic import logit_count, probabilities_of
from .trees import LEAF, Tree, join_trees, trees_by_fold

BINS = 63  # A quarter of scikit-learn's default, as the bins are most of a small table's cost.
# A preset that is short of budget takes fewer and larger steps, within these limits.
FEWEST_ROUNDS = 20
HIGHEST_PRESET_RATE = 0.3
# Fitted to timings: what one level of a tree costs, and what each column and each cell add to that.
LEVEL_SECONDS = 1.5e-4
COLUMN_SECONDS = 3e-6
CELL_SECONDS = 4e-10


def _tree_of(nodes: Array) -> Tree:
    left = np.where(nodes["is_leaf"], LEAF, nodes["left"].astype(np.int64))
    right = np.where(nodes["is_leaf"], LEAF, nodes["right"].astype(np.int64))
    return Tree(left, right, nodes["feature_idx"], nodes["num_threshold"], nodes["value"])


def _predictions_alone(out_of_fold: Array) -> tuple[Array, Weights]:
    """A snapshot without weights. The trees stay in the estimators, and are copied once the best round is known."""
    return out_of_fold, {}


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
    preset_share = 0.25
    usual_blend_share = 2.0

    def ladder(self, shape: Shape) -> Ladder:
        return [
            {"max_depth": 5, "max_features": 0.15, "min_samples_leaf": 5, "learning_rate": 0.15, "epochs": 60},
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
        trees = likely_epochs(Training(self, (config,), config.epochs)) * logit_count(shape)
        column_seconds = COLUMN_SECONDS + CELL_SECONDS * shape.training_rows
        return float(trees * (LEVEL_SECONDS * depth + shape.width * depth * column_seconds))

    def estimator(self, training: Training, rows: int, seed: int) -> Any:
        from sklearn.ensemble import HistGradientBoostingClassifier

        params = training.config.params
        return HistGradientBoostingClassifier(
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

    def results_of(self, training: Training, estimators: Sequence[Any], problem: Problem) -> list[TrialResult]:
        """Replay the rounds, so that the monitor that stops networks reads the same kind of curve."""
        monitor = Monitor(training, problem)
        rounds_by_fold = [
            estimator.staged_predict_proba(problem.x[problem.validation_rows(fold)])
            for fold, estimator in enumerate(estimators)
        ]
        for by_fold in zip(*rounds_by_fold):
            p = problem.out_of_fold(by_fold)
            loss = float(problem.task.row_losses(problem.y, p).mean())
            accuracy = float(np.mean(p.argmax(1) == problem.y))
            point = CurvePoint(math.nan, loss, math.nan, accuracy)
            monitor.record(point, functools.partial(_predictions_alone, p), may_be_asked=False)
            if monitor.finished:
                break
        return [replace(result, weights=self.weights_of(estimators, result.best_epoch)) for result in monitor.results()]

    def weights_of(self, estimators: Sequence[Any], rounds: int | None = None) -> Weights:
        """A node's value is a step in one logit. The trees go by fold, then by round, then by logit.

        scikit-learn has no public way to read these trees. Only training depends on its private names: a saved
        model does not.
        """
        trees = [
            _tree_of(tree.nodes)
            for estimator in estimators
            for one_round in estimator._predictors[:rounds]
            for tree in one_round
        ]
        baseline = np.concatenate([estimator._baseline_prediction for estimator in estimators])  # (folds, logits)
        return join_trees(trees) | {"baseline": baseline}

    def predictor(self, config: Config, weights: Weights, shape: Shape, task: Task) -> PredictByFold:
        boosters = trees_by_fold(weights, shape)
        baseline = weights["baseline"]

        def predict(x: Array) -> Array:
            logits = np.repeat(baseline[:, :, None], len(x), axis=2)  # (folds, logits, rows)
            for fold_logits, booster in zip(logits, boosters):
                for index, leaf_values in enumerate(booster):
                    fold_logits[index % len(fold_logits)] += leaf_values(x)
            return probabilities_of(logits.mT)

        return predict
