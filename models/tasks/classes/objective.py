"""The losses for classes, as a pack computes them.

Each loss is written as the gradient of its batch mean with respect to the logits. It takes the probabilities
and the one-hot truth, both (M, classes, B).
"""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor

from ...problem import Problem
from .scores import EPSILON


def _cross_entropy(p: Tensor, truth: Tensor) -> Tensor:
    return (p - truth).mul_(1 / p.shape[2])


def _focal(p: Tensor, truth: Tensor) -> Tensor:
    """The loss is -(1 - p)^2 log p, of the true class."""
    right = (p * truth).sum(1, keepdim=True)
    wrong = 1 - right
    return _cross_entropy(p, truth).mul_(wrong * (wrong - 2 * torch.xlogy(right, right)))


def _squared_error(p: Tensor, truth: Tensor) -> Tensor:
    """The loss is the mean squared error of the probabilities. The last line takes it back through the softmax."""
    pull = _cross_entropy(p, truth).mul_(p).mul_(2 / p.shape[1])
    return pull.addcmul_(p, pull.sum(1, keepdim=True), value=-1)


class ClassObjective:
    def __init__(self, problem: Problem, loss: str, device: torch.device) -> None:
        classes = problem.shape.outputs
        self.y = torch.tensor(problem.y, device=device)
        self.classes = torch.arange(classes, device=device).unsqueeze(1)
        labels_by_fold = [problem.y[problem.training_rows(fold)] for fold in range(problem.shape.folds)]
        counts = np.stack([np.bincount(labels, minlength=classes) for labels in labels_by_fold])
        self.class_weights = torch.tensor(1 / np.maximum(counts, 1), dtype=torch.float32, device=device)
        self.loss = {
            "cross_entropy": _cross_entropy,
            "weighted_cross_entropy": self._weighted_cross_entropy,
            "focal": _focal,
            "mse": _squared_error,
        }[loss]

    def _weighted_cross_entropy(self, p: Tensor, truth: Tensor) -> Tensor:
        """A row weighs by the inverse of its class's size in that member's fold."""
        trainings = len(p) // len(self.class_weights)
        weights = self.class_weights.repeat(trainings, 1).unsqueeze(2)
        by_row = (truth * weights).sum(1, keepdim=True)
        return (p - truth).mul_(by_row / by_row.sum(2, keepdim=True))

    def truth(self, rows: Tensor) -> Tensor:
        return (self.y[rows].unsqueeze(1) == self.classes).float()

    def gradient(self, p: Tensor, truth: Tensor) -> Tensor:
        return self.loss(p, truth)

    def totals(self, p: Tensor, truth: Tensor) -> Tensor:
        """The log loss, and the number of correct answers."""
        right = (p * truth).sum(1)
        counted = truth.sum(1)
        loss = torch.xlogy(counted, right.clamp_min(EPSILON)).sum(1).neg_()
        correct = ((right >= p.amax(1)) * counted).sum(1)
        return torch.stack([loss, correct])
