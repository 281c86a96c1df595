"""A user's own loss, as a pack computes it."""

from __future__ import annotations

import torch
from torch import Tensor

from ..own_code import Code
from ..problem import Problem


class OwnLoss:
    def __init__(self, code: Code, problem: Problem, device: torch.device) -> None:
        self.function = code.load()
        (lesson,) = problem.task.lessons(problem.x, problem.y)
        y = torch.tensor(lesson.y, device=device)
        self.y = y.float() if y.is_floating_point() else y.long()
        self.is_vectorised = True

    def _of_one_member(self, outputs: Tensor, y: Tensor) -> Tensor:
        loss: Tensor = self.function(outputs.T.squeeze(1), y)
        return loss.mean()

    def _of_each_member(self, outputs: Tensor, y: Tensor) -> Tensor:
        if self.is_vectorised:
            try:
                losses: Tensor = torch.func.vmap(self._of_one_member)(outputs, y)
                return losses
            except RuntimeError:
                self.is_vectorised = False
        return torch.stack([self._of_one_member(*member) for member in zip(outputs, y)])

    @torch.enable_grad()
    def gradient(self, outputs: Tensor, rows: Tensor) -> Tensor:
        """That of each member's loss, with respect to its raw outputs (M, outputs, B)."""
        outputs = outputs.detach().requires_grad_()
        return torch.autograd.grad(self._of_each_member(outputs, self.y[rows]).sum(), outputs)[0].contiguous()
