"""A pack's parameters in one flat buffer, so that an optimizer step is a few passes over it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor


@dataclass
class Parameter:
    """One tensor of every member: `value` and `grad` are (members, *shape) views of the store."""

    shape: tuple[int, ...]
    fan_in: int
    value: Tensor = field(init=False)
    grad: Tensor = field(init=False)

    @property
    def size(self) -> int:
        return math.prod(self.shape)


class Store:
    def __init__(self, members: int, device: torch.device) -> None:
        self.members = members
        self.device = device
        self.parameters: dict[str, Parameter] = {}

    def add(self, name: str, shape: tuple[int, ...], fan_in: int = 1) -> Parameter:
        self.parameters[name] = Parameter(shape, fan_in)
        return self.parameters[name]

    def allocate(self) -> None:
        size = self.members * sum(parameter.size for parameter in self.parameters.values())
        self._bind(torch.zeros(size, device=self.device))

    def initialise(self, streams: Sequence[np.random.Generator]) -> None:
        """Draw each member's weights from its own stream, uniformly, with torch.nn's default bounds."""
        for parameter in self.parameters.values():
            drawn = np.stack([stream.random(parameter.shape, dtype=np.float32) for stream in streams])
            parameter.value.copy_(torch.from_numpy((2 * drawn - 1) / math.sqrt(parameter.fan_in)))

    def spread(self, by_member: Sequence[float] | Tensor) -> Tensor:
        """(members,) -> a value for each element of the flat buffer."""
        values = torch.as_tensor(by_member, device=self.device)
        return torch.cat([values.repeat_interleave(parameter.size) for parameter in self.parameters.values()])

    def part_of(self, flat: Tensor, members: slice) -> Tensor:
        """A flat buffer -> these members' elements, as (members, each one's size)."""
        sizes = [self.members * parameter.size for parameter in self.parameters.values()]
        return torch.cat([part.view(self.members, -1)[members] for part in flat.split(sizes)], 1)

    def fill(self, flat: Tensor, members: slice, elements: Tensor) -> None:
        """The inverse of `part_of`."""
        sizes = [parameter.size for parameter in self.parameters.values()]
        for part, own in zip(flat.split([self.members * size for size in sizes]), elements.split(sizes, 1)):
            part.view(self.members, -1)[members] = own

    def keep(self, members: Tensor) -> Tensor:
        """Drop the members that are False in `members`, and return the same mask for flat buffers."""
        kept = self.spread(members)
        self.members = int(members.sum())
        self._bind(self.value[kept])
        return kept

    def _bind(self, value: Tensor) -> None:
        """Make each parameter a view of this buffer, and of a gradient beside it."""
        self.value = value
        self.grad = torch.zeros_like(value)
        sizes = [self.members * parameter.size for parameter in self.parameters.values()]
        for parameter, values, grads in zip(self.parameters.values(), value.split(sizes), self.grad.split(sizes)):
            parameter.value = values.view(self.members, *parameter.shape)
            parameter.grad = grads.view(self.members, *parameter.shape)
        self.first_weights = value[: sizes[0]].view(self.members, -1)
        """The first parameter, as (members, its size). In a built-in network these weigh the inputs."""
