"""What the trainer asks of a pack's network. M is members, B the rows of a batch, and R any number of rows."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from ..trials import Weights
from .sizes import CACHE_BYTES, FLOAT_BYTES, GPU_BYTES, NetworkSize
from .store import Store

FEWEST_ROWS_AT_ONCE = 32  # With fewer, the calls would cost more than missing the cache does.


class Network(ABC):
    """Members of one shape: rows (M, B, width) -> raw outputs (M, outputs, B)."""

    can_be_replayed = False
    """Whether every step runs the same kernels on the same memory, so that a CUDA graph can stand for it."""

    def __init__(self, members: int, device: torch.device, size: NetworkSize) -> None:
        self.store = Store(members, device)
        self.size = size

    def begin_step(self, *, in_place: bool) -> None:  # noqa: B027
        """Choose the units that the next step drops. With `in_place`, put them where the last step read its own."""

    @abstractmethod
    def forward(self, x: Tensor, training: bool) -> Tensor:
        """Unless `training`, the result depends on no state that another thread's call could change."""

    @abstractmethod
    def backward(self, grad: Tensor) -> None:
        """Fill the store's gradient, given the gradient of the last outputs."""

    @abstractmethod
    def keep(self, members: Tensor) -> Tensor:
        """Drop the members that are False in `members`, and return the same mask for flat buffers."""

    @abstractmethod
    def skip_to(self, steps: int) -> None:
        """Drop the units that it would drop after so many steps."""

    def weights(self, members: slice) -> Weights:
        return {name: part.value[members].cpu().numpy().copy() for name, part in self.store.parameters.items()}

    def load(self, weights: Weights, members: slice = slice(None)) -> None:
        for name, part in self.store.parameters.items():
            part.value[members].copy_(torch.tensor(weights[name]))

    def predict(self, x: Tensor, rows: Tensor, link: Callable[[Tensor], Tensor]) -> Tensor:
        """Each member's predictions (M, outputs, R) for its own `rows` (M, R) of `x`, in chunks that fit the cache."""
        room = GPU_BYTES if x.is_cuda else CACHE_BYTES
        row_bytes = FLOAT_BYTES * len(rows) * self.size.units
        chunks = rows.split(max(FEWEST_ROWS_AT_ONCE, room // row_bytes), 1)
        return torch.cat([link(self.forward(F.embedding(chunk, x), False)) for chunk in chunks], 2)
