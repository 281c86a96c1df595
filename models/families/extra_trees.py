"""Extremely randomised trees."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from ..problem import Shape
from ..tasks import TASKS
from ..tasks.base import Task
from ..trials import Config, Training, Weights
from .base import Ladder, PredictByFold
from .by_fold import FoldByFoldFamily
from .hyperparameters import Axes, count, fraction
from .trees import Tree, join_trees, predictor_of

# These two cap the cost of a tree, and its size in a saved model.
MOST_ROWS = 10_000
MOST_LEAVES = 1024
MORE_ROWS_IN_A_LEAF_OF_RATES = 15  # A rate needs several events, where a share or a mean needs only several rows.
FEWEST_TREES = 10  # A preset that is short of budget still grows so many.
# Fitted to timings: what any tree costs, and what it costs to look at one cell at one depth.
TREE_SECONDS = 6e-4
CELL_SECONDS = 4e-9
OVERHEAD_CELLS = 4  # Moving a row to its child node costs as much as looking at so many of its cells.


class ExtraTrees(FoldByFoldFamily):
    name = "extra_trees"
    hyperparameters = {
        "trees": count(100, at_most=1000),
        "max_features": fraction(0.3),
        "min_samples_leaf": count(3),
    }
    outcomes = tuple(TASKS)
    preset_share = 0.2
    usual_blend_share = 3.5

    def ladder(self, shape: Shape) -> Ladder:
        leaf = 1 + round(math.sqrt(shape.rows) / 15)  # A larger table can afford steadier leaves.
        if shape.outcome == "survival":
            leaf += MORE_ROWS_IN_A_LEAF_OF_RATES
        return [
            {"trees": 30, "max_features": 0.4, "min_samples_leaf": leaf},
            {"trees": 60},
            {"max_features": [0.3, 0.7]},
            {"min_samples_leaf": [leaf, 2 * leaf]},
            {"trees": 120},
            {"trees": 200, "max_features": [0.1, 0.3, 0.7], "min_samples_leaf": [1, leaf, 2 * leaf]},
        ]

    def cheapened(self, axes: Axes, share: float) -> Axes:
        return axes | {"trees": [max(FEWEST_TREES, math.ceil(axes["trees"][0] * share))]}

    def fold_seconds(self, config: Config, shape: Shape) -> float:
        params = config.params
        rows = min(shape.estimator_rows, MOST_ROWS)
        depth = math.log2(max(2, rows / params["min_samples_leaf"]))
        cells_a_row = OVERHEAD_CELLS + params["max_features"] * shape.width
        return float(shape.estimators * params["trees"] * (TREE_SECONDS + CELL_SECONDS * rows * depth * cells_a_row))

    def estimator(self, training: Training, task: Task, rows: int, seed: int) -> Any:
        from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor

        params = training.config.params
        is_classifier = task.estimator_kind == "classifier"
        forest = ExtraTreesClassifier if is_classifier else ExtraTreesRegressor
        return forest(
            params["trees"],
            criterion="log_loss" if is_classifier else "squared_error",
            max_features=params["max_features"],
            min_samples_leaf=params["min_samples_leaf"],
            max_leaf_nodes=MOST_LEAVES if rows > MOST_LEAVES else None,
            bootstrap=rows > MOST_ROWS,
            max_samples=MOST_ROWS if rows > MOST_ROWS else None,
            random_state=seed,
        )

    def weights_of(self, estimators: Sequence[Any]) -> Weights:
        """A node's value is its share of each class, or its mean."""
        grown = [estimator.tree_ for forest in estimators for estimator in forest.estimators_]
        return join_trees(
            [
                Tree(tree.children_left, tree.children_right, tree.feature, tree.threshold, tree.value[:, 0])
                for tree in grown
            ]
        )

    def predictor(self, config: Config, weights: Weights, shape: Shape, task: Task) -> PredictByFold:
        trees_each = len(weights["sizes"]) // (shape.folds * task.estimators_a_fold)
        return predictor_of(weights, shape, task, lambda sums: sums / trees_each)
