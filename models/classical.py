"""Extra Trees, logistic regression and gradient boosting, trained on the same folds as the networks."""

from __future__ import annotations

import functools
import math
import time
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from . import trees
from .cost import TREE_ROWS
from .ensemble import softmax
from .problem import Array, Outcome, Problem, Training, Weights
from .scores import row_losses, selection_scores
from .stopping import Monitor

MAX_LEAVES = 1024


def _estimator(training: Training, rows: int, seed: int) -> Any:
    model, params = training.config.model, training.config.params
    if model == "logistic":
        return LogisticRegression(C=params["c"], max_iter=200)
    if model == "extra_trees":
        return ExtraTreesClassifier(
            params["trees"],
            criterion="log_loss",
            max_features=params["max_features"],
            min_samples_leaf=params["min_samples_leaf"],
            max_leaf_nodes=MAX_LEAVES if rows > MAX_LEAVES else None,
            bootstrap=rows > TREE_ROWS,
            max_samples=TREE_ROWS if rows > TREE_ROWS else None,
            random_state=seed,
        )
    return HistGradientBoostingClassifier(
        max_iter=training.epochs,
        learning_rate=params["learning_rate"],
        max_depth=params["max_depth"],
        min_samples_leaf=params["min_samples_leaf"],
        max_features=params["max_features"],
        l2_regularization=params["weight_decay"],
        max_bins=63,
        early_stopping=False,
        random_state=seed,
    )


class ClassicalTrainer:
    """Fits a pack's trainings one after another."""

    def __init__(self, problem: Problem, trainings: Sequence[Training]) -> None:
        self.problem, self.waiting = problem, list(trainings)
        self.results: list[Outcome] = []

    @property
    def finished(self) -> bool:
        return not self.waiting

    def advance(self, deadline: float = math.inf) -> None:
        problem, training = self.problem, self.waiting[0]
        fitted = []
        for fold in range(problem.shape.folds):
            if self.results and time.time() > deadline:
                return
            rows = problem.training_rows(fold)
            estimator = _estimator(training, len(rows), int(problem.stream(training.config, fold).integers(2**31)))
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                fitted.append(estimator.fit(problem.x[rows], problem.y[rows]))
        self.results += (self._staged if training.config.model == "boosting" else self._whole)(training, fitted)
        self.waiting.pop(0)

    def _out_of_fold(self, by_fold: Sequence[Array]) -> Array:
        p = np.empty((len(self.problem.y), self.problem.shape.classes), np.float32)
        for fold, part in enumerate(by_fold):
            p[self.problem.validation_rows(fold)] = part
        return p

    def _held_out(self, fitted: Sequence[Any], method: str) -> list[Any]:
        x, rows = self.problem.x, self.problem.validation_rows
        return [getattr(estimator, method)(x[rows(fold)]) for fold, estimator in enumerate(fitted)]

    def _whole(self, training: Training, fitted: Sequence[Any]) -> list[Outcome]:
        p = self._out_of_fold(self._held_out(fitted, "predict_proba"))
        if training.config.model == "logistic":
            weights = {"weight": np.stack([f.coef_ for f in fitted]), "bias": np.stack([f.intercept_ for f in fitted])}
        else:
            weights = trees.from_forests(fitted)
        scores = selection_scores(self.problem.y, p)
        return [Outcome(training.config, "complete", scores=scores, out_of_fold=p, weights=weights)]

    def _staged(self, training: Training, fitted: Sequence[Any]) -> list[Outcome]:
        """A round of boosting is an epoch: the same monitor reads the same mean curve."""
        y, monitor = self.problem.y, Monitor(training, self.problem.y)
        for stage in zip(*self._held_out(fitted, "staged_predict_proba")):
            p = self._out_of_fold(stage)
            point = (math.nan, float(row_losses(y, p).mean()), math.nan, float(np.mean(p.argmax(1) == y)))
            monitor.record(point, functools.partial(lambda p: (p, {}), p), needed=False)
            if monitor.finished:
                break
        outcomes = monitor.outcomes()
        for outcome in outcomes:
            outcome.weights = trees.from_boosters(fitted, outcome.best_epoch)
        return outcomes

    def curves(self) -> dict[str, Array]:
        return {outcome.config.id: outcome.curve for outcome in self.results if outcome.curve is not None}

    def outcomes(self) -> list[Outcome]:
        return self.results


def _mean_probabilities(logits: Array) -> Array:
    """(folds, rows, outputs) -> (rows, classes). Two classes have one output."""
    if logits.shape[2] == 1:
        logits = np.concatenate([np.zeros_like(logits), logits], axis=2)
    p: Array = softmax(logits).mean(0)
    return p


def classical_predictor(model: str, weights: Weights, width: int) -> Callable[[Array], Array]:
    if model == "logistic":
        return lambda x: _mean_probabilities(x @ weights["weight"].mT + weights["bias"][:, None])
    saved = trees.Trees(weights, width)
    if model == "extra_trees":
        return lambda x: sum(saved.leaves(x), np.zeros(())) / len(saved.trees)

    def boosted(x: Array) -> Array:
        folds, outputs = weights["baseline"].shape
        logits = np.repeat(weights["baseline"][:, :, None], len(x), axis=2)
        for index, step in enumerate(saved.leaves(x)):
            logits[index * folds // len(saved.trees), index % outputs] += step
        return _mean_probabilities(logits.mT)

    return boosted
