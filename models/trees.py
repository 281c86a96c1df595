"""Trees as plain arrays: one saved form for Extra Trees and boosting, with no pickle and no library version.

`sizes` has each tree's node count. The other arrays have an entry a node, tree after tree: `left` and `right`
(children within the tree, -1 at a leaf), `feature`, `threshold` (go left if at most this) and `value`.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from sklearn.tree._tree import NODE_DTYPE, Tree

from .problem import Array, Weights

FIELDS = {"left": np.int32, "right": np.int32, "feature": np.int32, "threshold": np.float64, "value": np.float32}


def _join(trees: Sequence[tuple[Array, ...]]) -> Weights:
    arrays = {name: np.concatenate(parts).astype(kind) for (name, kind), parts in zip(FIELDS.items(), zip(*trees))}
    return {"sizes": np.array([len(tree[0]) for tree in trees], np.int32), **arrays}


def from_forests(forests: Sequence[Any]) -> Weights:
    """`value` is (nodes, classes): the class shares."""
    trees = [estimator.tree_ for forest in forests for estimator in forest.estimators_]
    return _join([(t.children_left, t.children_right, t.feature, t.threshold, t.value[:, 0]) for t in trees])


def from_boosters(boosters: Sequence[Any], rounds: int) -> Weights:
    """`value` is (nodes,): a step in one output's logit. The trees go by fold, then round, then output."""
    trees = []
    for nodes in (tree.nodes for booster in boosters for outputs in booster._predictors[:rounds] for tree in outputs):
        left, right = (np.where(nodes["is_leaf"], -1, nodes[side].astype(np.int64)) for side in ("left", "right"))
        trees.append((left, right, nodes["feature_idx"], nodes["num_threshold"], nodes["value"]))
    baseline = np.concatenate([booster._baseline_prediction for booster in boosters])
    return _join(trees) | {"baseline": baseline}


class Trees:
    """Saved trees, walked by scikit-learn's compiled code."""

    def __init__(self, weights: Weights, width: int) -> None:
        self.trees = []
        ends = np.cumsum(weights["sizes"])[:-1]
        for left, right, feature, threshold, value in zip(*(np.split(weights[name], ends) for name in FIELDS)):
            inner = np.flatnonzero(left != -1)
            children, read = np.stack([left[inner], right[inner]]), feature[inner]
            if not len(left) or ((children <= inner) | (children >= len(left)) | (read < 0) | (read >= width)).any():
                raise ValueError("a saved tree points outside itself")  # The compiled walk checks no bounds.
            nodes = np.zeros(len(left), NODE_DTYPE)
            nodes["left_child"], nodes["right_child"] = left, right
            nodes["feature"], nodes["threshold"] = feature, threshold
            tree = Tree(width, np.ones(1, np.intp), 1)
            tree.__setstate__(
                {"max_depth": 0, "node_count": len(left), "nodes": nodes, "values": np.zeros((len(left), 1, 1))}
            )
            self.trees.append((tree, value))

    def leaves(self, x: Array) -> Iterator[Array]:
        """Each tree's value for each row of `x` (rows, width), float32."""
        return (value.take(tree.apply(x), axis=0) for tree, value in self.trees)
