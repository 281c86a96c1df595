"""Activations that work in place, with derivatives taken from their outputs."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

aten = torch.ops.aten


class Activation(NamedTuple):
    apply: Callable[[Tensor], object]
    """z -> f(z), in place."""
    chain: Callable[[Tensor, Tensor], object]
    """(dL/dy, y) -> dL/dz, in place of the first."""


def tanh_(z: Tensor) -> Tensor:
    # Four passes, and still several times faster than the vector library's tanh on AMD processors.
    return z.add_(z).sigmoid_().mul_(2).sub_(1)


def _chain_softplus(grad: Tensor, y: Tensor) -> Tensor:
    return grad.addcmul_(grad, y.mul(-math.log2(math.e)).exp2_(), value=-1)


ACTIVATIONS = {
    "relu": Activation(Tensor.relu_, lambda grad, y: aten.threshold_backward.grad_input(grad, y, 0, grad_input=grad)),
    "sigmoid": Activation(Tensor.sigmoid_, lambda grad, y: aten.sigmoid_backward.grad_input(grad, y, grad_input=grad)),
    "tanh": Activation(tanh_, lambda grad, y: aten.tanh_backward.grad_input(grad, y, grad_input=grad)),
    "softplus": Activation(lambda z: torch._C._nn.softplus(z, out=z), _chain_softplus),  # type: ignore[call-arg]
}
