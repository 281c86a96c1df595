"""Activations that work in place. Their derivatives are taken from their outputs, where that is possible."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

aten = torch.ops.aten  # torch's registered operators, whose signatures it keeps from one release to the next.


class Activation(NamedTuple):
    apply: Callable[[Tensor], object]
    """z -> y = f(z), in place."""
    backward: Callable[[Tensor, Tensor], object]
    """(dL/dy, y) -> dL/dz, in place of the first."""
    needs_input: bool = False
    """Whether `backward` takes z in place of y."""

    def apply_to(self, z: Tensor) -> Tensor:
        """Apply it, and return what `backward` will need."""
        needed = z.clone() if self.needs_input else z
        self.apply(z)
        return needed


def tanh_(z: Tensor) -> Tensor:
    # 2 sigmoid(2z) - 1 takes four passes, and is still several times faster than torch's tanh on AMD processors.
    return z.add_(z).sigmoid_().mul_(2).sub_(1)


def _softplus_(z: Tensor) -> None:
    aten.softplus.out(z, out=z)


def _relu_backward(grad: Tensor, y: Tensor) -> None:
    aten.threshold_backward.grad_input(grad, y, 0, grad_input=grad)


def sigmoid_backward(grad: Tensor, y: Tensor) -> None:
    aten.sigmoid_backward.grad_input(grad, y, grad_input=grad)


def tanh_backward(grad: Tensor, y: Tensor) -> None:
    aten.tanh_backward.grad_input(grad, y, grad_input=grad)


def _softplus_backward(grad: Tensor, y: Tensor) -> None:
    """The derivative is 1 - exp(-y). It is taken as a power of 2, which is faster."""
    grad.addcmul_(grad, y.mul(-math.log2(math.e)).exp2_(), value=-1)


def _gelu_backward(grad: Tensor, z: Tensor) -> None:
    grad.copy_(aten.gelu_backward(grad, z))


ACTIVATIONS = {
    "relu": Activation(Tensor.relu_, _relu_backward),
    "sigmoid": Activation(Tensor.sigmoid_, sigmoid_backward),
    "tanh": Activation(tanh_, tanh_backward),
    "softplus": Activation(_softplus_, _softplus_backward),
    "gelu": Activation(aten.gelu_, _gelu_backward, needs_input=True),
}
