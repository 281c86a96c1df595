"""The squared error, as a pack computes it. Predictions are (M, 1, B), in standard deviations from the mean."""

from __future__ import annotations

import torch
from torch import Tensor

from ....datasets.arrays import Array


class SquaredError:
    def __init__(self, standardised: Array, spread: float, device: torch.device) -> None:
        self.y = torch.tensor(standardised, dtype=torch.float32, device=device)
        self.spread = spread

    def truth(self, rows: Tensor) -> Tensor:
        """The outcome, and a 1 that says that the row counts."""
        y = self.y[rows]
        return torch.stack([y, torch.ones_like(y)], 1)

    def gradient(self, p: Tensor, truth: Tensor) -> Tensor:
        """That of half the squared error, which is about as steep as the log loss of classes."""
        return (p - truth[:, :1]).mul_(1 / p.shape[2])

    def totals(self, p: Tensor, truth: Tensor) -> Tensor:
        """The squared error, and the absolute error in the outcome's own unit."""
        errors = (p[:, 0] - truth[:, 0]) * truth[:, 1]
        return torch.stack([errors.square().sum(1), errors.abs().sum(1) * self.spread])
