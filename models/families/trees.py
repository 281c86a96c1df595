"""Trees as plain arrays: one saved form for Extra Trees and boosting, with no pickle and no library's version.

In the saved form, `sizes` has each tree's number of nodes. The other arrays are the fields of `Tree`, joined
tree after tree.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ...datasets.arrays import Array
from ..problem import Shape
from ..tasks.base import Task
from ..trials import Weights
from .base import PredictByFold

LEAF = -1  # The child of a node that has none.
NOT_A_CATEGORY = -1
FEW_ROWS = 64  # Up to so many, calling each tree in turn would cost more than walking them all together.
FIELD_TYPES = {"left": np.int32, "right": np.int32, "feature": np.int32, "threshold": np.float64, "value": np.float32}

Walk = Callable[[Array], Array]
"""Rows (rows, width) of float32 -> the node at which each ends."""


class Tree(NamedTuple):
    """Each array has an entry for each node. Node 0 is the root, and a child comes after its parent."""

    left: Array
    right: Array
    feature: Array
    threshold: Array
    """A row goes left if its feature is at most this."""
    value: Array


def join_trees(trees: Sequence[Tree]) -> Weights:
    weights: Weights = {"sizes": np.array([len(tree.left) for tree in trees], np.int32)}
    for name, field_type in FIELD_TYPES.items():
        weights[name] = np.concatenate([getattr(tree, name) for tree in trees]).astype(field_type)
    return weights


def _check(trees: Tree, sizes: Array, width: int) -> None:
    """The compiled walk checks no bounds, and the plain one would never leave a loop."""
    if sizes.min() < 1 or any(len(field) != sizes.sum() for field in trees):
        raise ValueError("the saved trees do not have the nodes that they count")
    parents = np.flatnonzero(trees.left != LEAF)
    tree_of_parent = np.repeat(np.arange(len(sizes)), sizes)[parents]
    places = parents - (np.cumsum(sizes) - sizes)[tree_of_parent]
    children = np.stack([trees.left[parents], trees.right[parents]])
    features = trees.feature[parents]
    if not ((places < children) & (children < sizes[tree_of_parent]) & (features >= 0) & (features < width)).all():
        raise ValueError("a saved tree points outside itself")


def _plain_walk(trees: Tree, roots: Array, x: Array) -> Array:
    """Move every row down all the joined trees together, a level at a time. It gives the leaves (trees, rows)."""
    root = np.repeat(roots, len(x))
    row = np.tile(np.arange(len(x)), len(roots))
    nodes = root.copy()
    moving = np.arange(len(nodes))
    while len(moving := moving[trees.left[nodes[moving]] != LEAF]):
        at = nodes[moving]
        goes_left = x[row[moving], trees.feature[at]] <= trees.threshold[at]
        nodes[moving] = root[moving] + np.where(goes_left, trees.left[at], trees.right[at])
    return nodes.reshape(len(roots), len(x))


def _compiled_walk(tree: Tree, width: int) -> Walk:
    """scikit-learn's walk is several times faster than the plain one. It is private, so it may change or vanish."""
    from sklearn.tree import _tree

    nodes = np.zeros(len(tree.left), _tree.NODE_DTYPE)
    nodes["left_child"] = tree.left
    nodes["right_child"] = tree.right
    nodes["feature"] = tree.feature
    nodes["threshold"] = tree.threshold
    compiled = _tree.Tree(width, np.ones(1, np.intp), 1, np.full(width, NOT_A_CATEGORY, np.intp))
    values = np.zeros((len(nodes), 1, 1))
    compiled.__setstate__({"max_depth": 0, "node_count": len(nodes), "nodes": nodes, "values": values})
    walk: Walk = compiled.apply
    return walk


@functools.cache
def _compiled_walk_works() -> bool:
    """Whether the installed scikit-learn still walks a small tree to the leaves that the plain walk reaches."""
    tree = Tree(
        left=np.array([1, LEAF, 3, LEAF, LEAF]),
        right=np.array([2, LEAF, 4, LEAF, LEAF]),
        feature=np.array([1, 0, 0, 0, 0]),
        threshold=np.array([0.5, 0, -1, 0, 0]),
        value=np.zeros(5),
    )
    x = np.array([[0, 0.5], [-1, 0.6], [-0.9, 0.6]], np.float32)  # One row for each leaf, two of them on a threshold.
    try:
        return np.array_equal(_compiled_walk(tree, 2)(x), _plain_walk(tree, np.zeros(1, np.intp), x)[0])
    except Exception:
        return False


class _Forest:
    """Saved trees, in equal groups whose leaves' values are added up."""

    def __init__(self, weights: Weights, width: int, group_of_tree: Array) -> None:
        self.trees = Tree(*(weights[name] for name in Tree._fields))
        _check(self.trees, weights["sizes"], width)
        self.ends = np.cumsum(weights["sizes"])
        self.roots = self.ends - weights["sizes"]
        self.values = self.trees.value.reshape(len(self.trees.value), -1)
        self.width = width
        self.groups = np.argsort(group_of_tree, kind="stable").reshape(group_of_tree.max() + 1, -1)

    @functools.cached_property
    def _walks(self) -> list[Walk]:
        spans = (slice(start, end) for start, end in zip(self.roots.tolist(), self.ends.tolist()))
        return [_compiled_walk(Tree(*(field[span] for field in self.trees)), self.width) for span in spans]

    def _together(self, x: Array) -> Array:
        sums: Array = self.values[_plain_walk(self.trees, self.roots, x)[self.groups]].sum(1, dtype=float)
        return sums

    def sums(self, x: Array) -> Array:
        """(groups, rows, any)"""
        if len(x) <= FEW_ROWS or not _compiled_walk_works():
            return np.concatenate([self._together(part) for part in np.array_split(x, 1 + len(x) // FEW_ROWS)], axis=1)
        sums = np.zeros((len(self.groups), len(x), self.values.shape[1]))
        for own, trees in zip(sums, self.groups.tolist()):
            for tree in trees:
                own += self.values[self.roots[tree] :].take(self._walks[tree](x), axis=0)
        return sums


def predictor_of(
    weights: Weights, shape: Shape, task: Task, estimates_from: Callable[[Array], Array], trees_a_round: int = 1
) -> PredictByFold:
    """`estimates_from` turns each estimator's summed leaves (estimators, rows, any) into its answers.

    If an estimator grows several trees in each round, each of them adds to its own column.
    """
    width = task.estimator_rows(np.empty((0, shape.width), np.float32)).shape[1]
    estimators = shape.folds * task.estimators_a_fold
    positions = np.arange(len(weights["sizes"]))
    estimator_of_tree = positions * estimators // len(positions)
    forest = _Forest(weights, width, estimator_of_tree * trees_a_round + positions % trees_a_round)

    def predict(x: Array) -> Array:
        sums = forest.sums(task.estimator_rows(x))
        by_estimator = np.concatenate([sums[column::trees_a_round] for column in range(trees_a_round)], axis=2)
        by_fold = np.split(estimates_from(by_estimator), shape.folds)
        return np.stack([task.from_estimates(list(own)) for own in by_fold])

    return predict
