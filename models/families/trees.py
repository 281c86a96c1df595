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
FIELD_TYPES = {"left": np.int32, "right": np.int32, "feature": np.int32, "threshold": np.float64, "value": np.float32}

Walk = Callable[[Array], Array]
"""Rows (rows, width) of float32 -> the node at which each ends, or that node's value."""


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


def _check(tree: Tree, width: int) -> None:
    """The compiled walk checks no bounds, and the plain one would never leave a loop."""
    parents = np.flatnonzero(tree.left != LEAF)
    children = np.stack([tree.left[parents], tree.right[parents]])
    features = tree.feature[parents]
    sound = (parents < children) & (children < len(tree.left)) & (features >= 0) & (features < width)
    if not len(tree.left) or not sound.all():
        raise ValueError("a saved tree points outside itself")


def _plain_walk(tree: Tree, x: Array) -> Array:
    """Move every row down a level at a time, with numpy alone."""
    nodes = np.zeros(len(x), np.intp)
    moving = np.arange(len(x))
    while len(moving := moving[tree.left[nodes[moving]] != LEAF]):
        at = nodes[moving]
        goes_left = x[moving, tree.feature[at]] <= tree.threshold[at]
        nodes[moving] = np.where(goes_left, tree.left[at], tree.right[at])
    return nodes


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
        return np.array_equal(_compiled_walk(tree, 2)(x), _plain_walk(tree, x))
    except Exception:
        return False


def _leaf_values(tree: Tree, width: int) -> Walk:
    _check(tree, width)
    walk = _compiled_walk(tree, width) if _compiled_walk_works() else functools.partial(_plain_walk, tree)
    return lambda x: tree.value.take(walk(x), axis=0)


def predictor_of(
    weights: Weights, shape: Shape, task: Task, estimate: Callable[[int, list[Walk], Array], Array]
) -> PredictByFold:
    """`estimate` gives one estimator's answers (rows, any), from its position among all, its trees and some rows.

    Each of the trees is a function that gives the value of each row's leaf.
    """
    width = task.estimator_rows(np.empty((0, shape.width), np.float32)).shape[1]
    ends = np.cumsum(weights["sizes"])[:-1]
    fields = [np.split(weights[name], ends) for name in Tree._fields]
    trees = [_leaf_values(Tree(*arrays), width) for arrays in zip(*fields)]
    estimators = shape.folds * task.estimators_a_fold
    each = len(trees) // estimators

    def predict(x: Array) -> Array:
        rows = task.estimator_rows(x)
        estimates = [estimate(index, trees[index * each : (index + 1) * each], rows) for index in range(estimators)]
        firsts = range(0, estimators, task.estimators_a_fold)
        return np.stack([task.from_estimates(estimates[first : first + task.estimators_a_fold]) for first in firsts])

    return predict
