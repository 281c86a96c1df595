"""Each member's own convolution of a sequence, with an odd kernel and zero padding.

A sequence is (B, T, M, channels), and weights are (M, outputs, kernel, inputs). oneDNN reads both in place, as one
grouped convolution. Without it torch would take the groups one by one, so there the convolution is a batched product.
"""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor


def _has_grouped_convolution(x: Tensor) -> bool:
    return x.is_cpu and torch.backends.mkldnn.is_available() and bool(torch.backends.mkldnn.enabled)


def _as_image(sequence: Tensor, kernel: int) -> Tensor:
    """(B, T, M, C) -> the same memory as a channels-last image (B, M * C, 1, T)."""
    rows, steps = sequence.shape[:2]
    if kernel == 1 and rows < steps:  # Either split will do, and torch's fast path needs 16 images.
        rows, steps = steps, rows
    return sequence.reshape(rows, 1, steps, -1).permute(0, 3, 1, 2)


def _as_filters(weight: Tensor) -> Tensor:
    """(M, outputs, kernel, inputs) -> the same memory as (M * outputs, inputs, 1, kernel)."""
    return weight.flatten(0, 1).unsqueeze(1).permute(0, 3, 1, 2)


def _as_sequence(image: Tensor, like: Tensor) -> Tensor:
    return image.permute(0, 2, 3, 1).reshape(*like.shape[:3], -1)


def _by_member(sequence: Tensor) -> Tensor:
    """(B, T, M, C) -> the same memory as (M, B * T, C)."""
    return sequence.flatten(0, 1).transpose(0, 1)


def _windows(sequence: Tensor, kernel: int) -> Tensor:
    """(B, T, M, C) -> (M, B * T, kernel * C), in which each step has its neighbours beside it."""
    if kernel == 1:
        return _by_member(sequence)
    padded = F.pad(sequence, (0, 0, 0, 0, kernel // 2, kernel // 2))
    return _by_member(padded.unfold(1, kernel, 1).mT.flatten(3))


def _convolve_by_product(x: Tensor, weight: Tensor) -> Tensor:
    _, outputs, kernel, _ = weight.shape
    out = x.new_empty(*x.shape[:3], outputs)
    torch.bmm(_windows(x, kernel), weight.flatten(2).mT, out=_by_member(out))
    return out


def convolve(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    if not _has_grouped_convolution(x):
        return _convolve_by_product(x, weight).add_(bias)
    members, _, kernel, _ = weight.shape
    out = F.conv2d(_as_image(x, kernel), _as_filters(weight), bias.view(-1), padding=(0, kernel // 2), groups=members)
    return _as_sequence(out, x)


def convolve_backward(
    grad: Tensor, x: Tensor, weight: Tensor, weight_grad: Tensor, bias_grad: Tensor | None, *, to_input: bool
) -> Tensor:
    """Fill the gradients of the weights, and return the input's if asked."""
    members, outputs, kernel, _ = weight.shape
    if not _has_grouped_convolution(x):
        torch.bmm(_by_member(grad).mT, _windows(x, kernel), out=weight_grad.flatten(2))
        if bias_grad is not None:
            torch.sum(grad, (0, 1), out=bias_grad)
        # The input's gradient is a convolution too, with the kernel reversed and the inputs and outputs swapped.
        return _convolve_by_product(grad, weight.flip(2).transpose(1, 3)) if to_input else grad

    grad_input, grad_weight, grad_bias = torch.ops.aten.convolution_backward(
        _as_image(grad, kernel),
        _as_image(x, kernel),
        _as_filters(weight),
        bias_sizes=[members * outputs],
        stride=[1, 1],
        padding=[0, kernel // 2],
        dilation=[1, 1],
        transposed=False,
        output_padding=[0, 0],
        groups=members,
        output_mask=[to_input, True, bias_grad is not None],
    )
    _as_filters(weight_grad).copy_(grad_weight)
    if bias_grad is not None:
        bias_grad.view(-1).copy_(grad_bias)
    return _as_sequence(grad_input, x) if to_input else grad
