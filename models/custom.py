"""A user's own `nn.Module` as a pack.

The members share the trainer's flat store and optimizer step. Their forward passes run one after another,
under autograd, so that any layer works.
"""

from __future__ import annotations

import functools
import linecache
import sys
import traceback
import types
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from .networks import Network
from .problem import TRAINER_KEYS, Config, Shape, Weights, digest
from .store import Store


@functools.cache
def module_class(reference: str, source: str) -> Any:
    """Run `source`, and return the class that `reference` (`file.py:Net`) names."""
    filename, name = reference.rsplit(":", 1)
    linecache.cache[filename] = (len(source), None, source.splitlines(keepends=True), filename)
    module = types.ModuleType(f"caretune_module_{digest(source)}")
    sys.modules[module.__name__] = module
    exec(compile(source, filename, "exec"), module.__dict__)
    return getattr(module, name)


def own_traceback(error: BaseException, reference: str) -> str:
    """The error, with only those frames that are in the user's file."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if reference.startswith(frame.filename)]
    return "".join([*traceback.format_list(frames), *traceback.format_exception_only(error)]).rstrip()


class ModuleNetwork(Network):
    def __init__(
        self, config: Config, streams: Sequence[np.random.Generator], shape: Shape, device: torch.device, source: str
    ) -> None:
        self.config, self.shape = config, shape
        build = module_class(config.params["module"], source)
        own = {key: value for key, value in config.params.items() if key not in TRAINER_KEYS}
        self.seeds = [int(stream.integers(2**62)) for stream in streams]
        self.modules: list[nn.Module] = []
        with torch.random.fork_rng(devices=[]):
            for seed in self.seeds:
                torch.default_generator.manual_seed(seed)
                module = build(shape.width, shape.classes, **own).eval()
                module(torch.zeros(2, shape.width))  # Gives lazy layers their weights.
                self.modules.append(module.to(device))
        self.generator = torch.cuda.default_generators[0] if device.type == "cuda" else torch.default_generator
        self.step = 0
        self.store = Store(len(streams), device)
        for name, parameter in self.modules[0].named_parameters():
            if parameter.requires_grad:
                self.store.add(name, tuple(parameter.shape))
        self.store.allocate()
        self._adopt()

    def _adopt(self) -> None:
        """Move each module's parameters, and their gradients, into the store."""
        for member, module in enumerate(self.modules):
            for name, part in self.store.parameters.items():
                parameter = module.get_parameter(name)
                parameter.data = part.value[member].copy_(parameter.data)
                parameter.grad = part.grad[member]

    def forward(self, x: Tensor, training: bool) -> Tensor:
        self.step += training
        outputs = []
        with torch.set_grad_enabled(training):
            for module, seed, rows in zip(self.modules, self.seeds, x):
                if training:
                    self.generator.manual_seed(seed + self.step)
                if module.training != training:
                    module.train(training)
                outputs.append(module(rows.clone()))
            self.logits = torch.stack(outputs)
        if self.logits.shape[1:] != (x.shape[1], self.shape.classes):
            raise ValueError(
                f"the module must return one logit a class, {(x.shape[1], self.shape.classes)}, "
                f"and returned {tuple(self.logits.shape[1:])}"
            )
        return self.logits.detach().mT

    def backward(self, grad: Tensor) -> None:
        self.store.grad.zero_()
        self.logits.backward(grad.mT)

    def keep(self, members: Tensor) -> Tensor:
        kept = members.nonzero().flatten().tolist()
        self.modules, self.seeds = [self.modules[i] for i in kept], [self.seeds[i] for i in kept]
        mask = self.store.keep(members)
        self._adopt()
        return mask

    def weights(self, members: slice) -> Weights:
        states = [module.state_dict() for module in self.modules[members]]
        return {name: torch.stack([state[name] for state in states]).cpu().numpy() for name in states[0]}

    def load(self, weights: Weights) -> None:
        for member, module in enumerate(self.modules):
            module.load_state_dict({name: torch.tensor(value[member]) for name, value in weights.items()})
