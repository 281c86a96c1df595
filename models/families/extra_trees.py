"""Extremely randomised trees."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...datasets.arrays import Array
from ..problem import Shape
from ..tasks.base import Task
from ..trials import Config, Training, Weights
from .base import Ladder, PredictByFold
from .by_fold import FoldByFoldFamily
from .hyperparameters import Axes, count, fraction
from .trees import Tree, join_trees, trees_by_fold

# These two cap the cost of a tree, and its size in a saved model.
MOST_ROWS = 10_000
MOST_LEAVES = 1024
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
    preset_share = 0.25

    def ladder(self, shape: Shape) -> Ladder:
        leaf = 1 + round(math.sqrt(shape.rows) / 15)  # A larger table can afford steadier leaves.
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
        rows = min(shape.training_rows, MOST_ROWS)
        depth = math.log2(max(2, rows / params["min_samples_leaf"]))
        cells_a_row = OVERHEAD_CELLS + params["max_features"] * shape.width
        return float(params["trees"] * (TREE_SECONDS + CELL_SECONDS * rows * depth * cells_a_row))

    def estimator(self, training: Training, rows: int, seed: int) -> Any:
        from sklearn.ensemble import ExtraTreesClassifier

        params = training.config.params
        return ExtraTreesClassifier(
            params["trees"],
            criterion="log_loss",
            max_features=params["max_features"],
            min_samples_leaf=params["min_samples_leaf"],
            max_leaf_nodes=MOST_LEAVES if rows > MOST_LEAVES else None,
            bootstrap=rows > MOST_ROWS,
            max_samples=MOST_ROWS if rows > MOST_ROWS else None,
            random_state=seed,
        )

    def weights_of(self, estimators: Sequence[Any]) -> Weights:
        """A node's value is its share of each class."""
        grown = [estimator.tree_ for forest in estimators for estimator in forest.estimators_]
        return join_trees(
            [
                Tree(tree.children_left, tree.children_right, tree.feature, tree.threshold, tree.value[:, 0])
                for tree in grown
            ]
        )

    def predictor(self, config: Config, weights: Weights, shape: Shape, task: Task) -> PredictByFold:
        forests = trees_by_fold(weights, shape)

        def predict(x: Array) -> Array:
            totals = np.zeros((shape.folds, len(x), shape.outputs))
            for total, forest in zip(totals, forests):
                for leaf_values in forest:
                    total += leaf_values(x)
            return totals / len(forests[0])

        return predict
