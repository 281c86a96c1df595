"""A user's own `nn.Module` as a pack.

The members share the trainer's flat store and its optimizer step. Their forward passes run one after another,
under autograd, so that any layer works.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from ..problem import Shape
from ..trials import Weights
from .network import Network
from .sizes import NetworkSize


class ModuleNetwork(Network):
    def __init__(
        self,
        build: Callable[[], nn.Module],
        streams: Sequence[np.random.Generator],
        shape: Shape,
        device: torch.device,
        size: NetworkSize,
    ) -> None:
        super().__init__(len(streams), device, size)
        self.shape = shape
        self.seeds = [int(stream.integers(2**62)) for stream in streams]
        self.modules: list[nn.Module] = []
        with torch.random.fork_rng(devices=[]):
            for seed in self.seeds:
                torch.default_generator.manual_seed(seed)
                module = build().eval()
                module(torch.zeros(2, shape.width))  # This gives lazy layers their weights.
                self.modules.append(module.to(device))
        self.generator = torch.cuda.default_generators[0] if device.type == "cuda" else torch.default_generator
        self.steps_taken = 0
        for name, parameter in self.modules[0].named_parameters():
            if parameter.requires_grad:
                self.store.add(name, tuple(parameter.shape))
        self.store.allocate()
        self._move_into_store()

    def _move_into_store(self) -> None:
        """Make each module's parameters, and their gradients, views of the store."""
        for member, module in enumerate(self.modules):
            for name, part in self.store.parameters.items():
                parameter = module.get_parameter(name)
                parameter.data = part.value[member].copy_(parameter.data)
                parameter.grad = part.grad[member]

    def forward(self, x: Tensor, training: bool) -> Tensor:
        if training:
            self.steps_taken += 1
        by_member = []
        with torch.set_grad_enabled(training):
            for module, seed, rows in zip(self.modules, self.seeds, x):
                if training:  # A member's dropout must not depend on the members before it.
                    self.generator.manual_seed(seed + self.steps_taken)
                if module.training != training:
                    module.train(training)
                by_member.append(module(rows.clone()))
            outputs = torch.stack(by_member)
        expected = (x.shape[1], self.shape.outputs)
        if outputs.shape[1:] != expected:
            what = "one logit a class" if self.shape.outcome == "classes" else "as many numbers as it was built for"
            raise ValueError(f"the module must return {what}, {expected}, and returned {tuple(outputs.shape[1:])}")
        if training:
            self.last_outputs = outputs
        return outputs.detach().mT

    def backward(self, grad: Tensor) -> None:
        self.store.grad.zero_()
        self.last_outputs.backward(grad.mT)

    def skip_to(self, steps: int) -> None:
        self.steps_taken = steps

    def keep(self, members: Tensor) -> Tensor:
        kept = members.nonzero().flatten().tolist()
        self.modules = [self.modules[member] for member in kept]
        self.seeds = [self.seeds[member] for member in kept]
        elements = self.store.keep(members)
        self._move_into_store()
        return elements

    def weights(self, members: slice) -> Weights:
        states = [module.state_dict() for module in self.modules[members]]
        return {name: torch.stack([state[name] for state in states]).cpu().numpy() for name in states[0]}

    def load(self, weights: Weights, members: slice = slice(None)) -> None:
        for member, module in enumerate(self.modules[members]):
            module.load_state_dict({name: torch.tensor(value[member]) for name, value in weights.items()})
