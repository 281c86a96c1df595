"""Packed layers. M is members, B rows, T steps; each member has its own weights.

Flat activations are (M, B, units), for batched matrix products. Sequences are (B, T, M, channels) or
(T, B, M, channels), which a grouped convolution reads in place. Backward passes are written out: they
fill the store's gradient directly, where autograd would cost more than a small pack's arithmetic.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..problem import Shape
from .activations import ACTIVATIONS
from .convolutions import convolve, convolve_backward
from .store import Store


class Layer:
    def forward(self, x: Tensor, training: bool) -> Tensor:
        raise NotImplementedError

    def backward(self, grad: Tensor) -> Tensor:
        """Store the parameters' gradients, and return the input's. It may overwrite `grad`."""
        raise NotImplementedError

    def keep(self, members: Tensor) -> None:
        """Drop what is held, outside the store, for members that have left the pack."""


class Affine(Layer):
    """A layer with weights. The first of a network skips the gradient of its input."""

    def __init__(self, store: Store, name: str, weight: tuple[int, ...], bias: tuple[int, ...], fan_in: int) -> None:
        self.first = not store.parameters
        self.weight = store.add(f"{name}.weight", weight, fan_in)
        self.bias = store.add(f"{name}.bias", bias, fan_in)


class Dense(Affine):
    """(M, B, inputs) -> (M, B, outputs)"""

    def __init__(self, store: Store, name: str, inputs: int, outputs: int) -> None:
        super().__init__(store, name, (inputs, outputs), (1, outputs), inputs)

    def forward(self, x: Tensor, training: bool) -> Tensor:
        self.x = x
        return torch.baddbmm(self.bias.value, x, self.weight.value)

    def backward(self, grad: Tensor) -> Tensor:
        torch.bmm(self.x.mT, grad, out=self.weight.grad)
        torch.sum(grad, 1, keepdim=True, out=self.bias.grad)
        return grad if self.first else torch.bmm(grad, self.weight.value.mT)


class Head(Affine):
    """(M, B, inputs) -> (M, outputs, B). Rows go last so that the link, such as a softmax, is vectorised over them."""

    def __init__(self, store: Store, inputs: int, outputs: int) -> None:
        super().__init__(store, "head", (outputs, inputs), (outputs, 1), inputs)

    def forward(self, x: Tensor, training: bool) -> Tensor:
        self.x = x
        return torch.baddbmm(self.bias.value, self.weight.value, x.mT)

    def backward(self, grad: Tensor) -> Tensor:
        torch.bmm(grad, self.x, out=self.weight.grad)
        torch.sum(grad, 2, keepdim=True, out=self.bias.grad)
        return torch.bmm(grad.mT, self.weight.value)


class Convolution(Affine):
    """(B, T, M, inputs) -> (B, T, M, outputs), with an odd kernel and zero padding."""

    def __init__(self, store: Store, name: str, inputs: int, outputs: int, kernel: int, fan_in: int) -> None:
        super().__init__(store, name, (outputs, kernel, inputs), (outputs,), fan_in)

    def forward(self, x: Tensor, training: bool) -> Tensor:
        self.x = x
        return convolve(x, self.weight.value, self.bias.value)

    def backward(self, grad: Tensor) -> Tensor:
        weight = self.weight
        return convolve_backward(grad, self.x, weight.value, weight.grad, self.bias.grad, to_input=not self.first)


class Activate(Layer):
    def __init__(self, name: str) -> None:
        self.activation = ACTIVATIONS[name]

    def forward(self, x: Tensor, training: bool) -> Tensor:
        self.needed = self.activation.apply_to(x)
        return x

    def backward(self, grad: Tensor) -> Tensor:
        self.activation.backward(grad, self.needed)
        return grad


class Dropout(Layer):
    """Drops units at each member's own rate, from flat activations or a sequence.

    Fresh random numbers for every member at every step would cost more than the step. So each member draws
    one long mask from its own stream, and each step reads it from another offset.
    """

    OFFSETS = 8191
    STRIDE = 5063  # OFFSETS is prime, so any stride visits them all. This one puts successive steps far apart.

    def __init__(
        self, rates: Sequence[float], streams: Sequence[np.random.Generator], size: int, device: torch.device
    ) -> None:
        # A member that drops nothing draws nothing, so its stream is the same in any pack.
        masks = [
            (stream.random(size + self.OFFSETS, dtype=np.float32) >= rate) / np.float32(1 - rate)
            if rate
            else np.ones(size + self.OFFSETS, np.float32)
            for rate, stream in zip(rates, streams)
        ]
        self.masks = torch.from_numpy(np.stack(masks)).to(device)
        self.offset = 0
        self.window = self.masks.new_empty(len(masks), size)

    def begin_step(self, *, in_place: bool) -> None:
        self.offset = (self.offset + self.STRIDE) % self.OFFSETS
        window = self.masks[:, self.offset : self.offset + self.window.shape[1]]
        self.window = self.window.copy_(window) if in_place else window

    def forward(self, x: Tensor, training: bool) -> Tensor:
        if not training:
            return x
        window = self.window[:, : x.numel() // len(self.window)]
        if x.dim() == 3:
            self.mask = window.view(x.shape)
        else:  # A sequence has its members third.
            self.mask = window.view(-1, *x.shape[:2], x.shape[3]).movedim(0, 2)
        return x * self.mask

    def backward(self, grad: Tensor) -> Tensor:
        return grad.mul_(self.mask)

    def keep(self, members: Tensor) -> None:
        self.masks = self.masks[members]
        self.window = self.window[members]


class ToSequence(Layer):
    """Reads a row (M, B, width) as a sequence (B, T, M, channels), or (T, B, M, channels) with `time_first`."""

    def __init__(self, shape: Shape, *, time_first: bool) -> None:
        self.shape = shape
        self.order = (2, 1, 0, 3) if time_first else (1, 2, 0, 3)

    def forward(self, x: Tensor, training: bool) -> Tensor:
        padded = F.pad(x, (0, self.shape.steps * self.shape.channels - self.shape.width))
        return torch.unflatten(padded, 2, (self.shape.steps, -1)).permute(self.order).contiguous()


class Flatten(Layer):
    """(B, T, M, channels) -> (M, B, T * channels)"""

    def forward(self, x: Tensor, training: bool) -> Tensor:
        self.steps = x.shape[1]
        return x.permute(2, 0, 1, 3).flatten(2)

    def backward(self, grad: Tensor) -> Tensor:
        return torch.unflatten(grad, 2, (self.steps, -1)).permute(1, 2, 0, 3).contiguous()


class LastStep(Layer):
    """(T, B, M, units) -> (M, B, units)"""

    def forward(self, x: Tensor, training: bool) -> Tensor:
        self.x = x
        return x[-1].transpose(0, 1)

    def backward(self, grad: Tensor) -> Tensor:
        whole = torch.zeros_like(self.x)
        whole[-1] = grad.transpose(0, 1)
        return whole
