"""The gradient of each loss's batch mean with respect to the logits.

All take probabilities and one-hot truth (M, classes, B), and class weights (M, classes, 1).
"""

from __future__ import annotations

from collections.abc import Callable

import torch
from torch import Tensor


def cross_entropy(p: Tensor, truth: Tensor, weights: Tensor) -> Tensor:
    return (p - truth).mul_(1 / p.shape[2])


def weighted_cross_entropy(p: Tensor, truth: Tensor, weights: Tensor) -> Tensor:
    by_row = (truth * weights).sum(1, keepdim=True)
    return (p - truth).mul_(by_row / by_row.sum(2, keepdim=True))


def focal(p: Tensor, truth: Tensor, weights: Tensor) -> Tensor:
    """-(1 - p)^2 log p, of the true class."""
    right = (p * truth).sum(1, keepdim=True)
    wrong = 1 - right
    return cross_entropy(p, truth, weights).mul_(wrong * (wrong - 2 * torch.xlogy(right, right)))


def mse(p: Tensor, truth: Tensor, weights: Tensor) -> Tensor:
    """The mean squared error of the probabilities."""
    pull = cross_entropy(p, truth, weights).mul_(p).mul_(2 / p.shape[1])
    return pull.addcmul_(p, pull.sum(1, keepdim=True), value=-1)


LOSSES: dict[str, Callable[[Tensor, Tensor, Tensor], Tensor]] = {
    loss.__name__: loss for loss in (cross_entropy, weighted_cross_entropy, focal, mse)
}
