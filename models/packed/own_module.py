"""A user's own `nn.Module` as a pack. The members share the trainer's flat store and its optimizer step.

At each step every member draws the same random numbers, for its own rows. So its dropout does not depend on what else
is in the pack, and is drawn only once.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from ..problem import Shape
from ..trials import Weights
from .network import Network
from .sizes import NetworkSize

SMALLEST_PROBABILITY = 1e-7
_RESHAPINGS = ("Squeeze", "Unsqueeze", "View", "Reshape", "Select")


def _ends_in_a_sigmoid(output: Tensor) -> bool:
    step = output.grad_fn
    while step is not None and step.name().startswith(_RESHAPINGS):
        step = step.next_functions[0][0]
    return step is not None and step.name().startswith("Sigmoid")


def _keep_weights_in_place(module: nn.Module) -> None:
    """On a GPU, `flatten_parameters` would move a recurrent layer's weights out of the store, and so of training."""
    for layer in module.modules():
        if isinstance(layer, nn.RNNBase):
            layer.flatten_parameters = lambda: None  # type: ignore[method-assign]


class SeparateModules(Network):
    """The members' passes run one after another, so that any layer works."""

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
        self.modules: list[nn.Module] = []
        with torch.random.fork_rng(devices=[]), torch.enable_grad():
            for stream in streams:
                torch.default_generator.manual_seed(int(stream.integers(2**62)))
                module = build().eval()
                output = module(torch.zeros(2, shape.width))  # This gives lazy layers their weights.
                self.modules.append(module.to(device))
                _keep_weights_in_place(module)
        if not isinstance(output, Tensor):
            raise TypeError(f"the module must return a tensor, and returned a {type(output).__name__}")
        self.gives_a_probability = _ends_in_a_sigmoid(output)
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

    def _prepare(self, module: nn.Module, training: bool) -> None:
        if training:
            self.generator.manual_seed(self.steps_taken)
        if module.training != training:
            module.train(training)

    def _passes(self, x: Tensor, training: bool) -> Tensor:
        """What the members return, stacked. A module may change its input, so it gets a copy."""
        by_member = []
        for module, rows in zip(self.modules, x):
            self._prepare(module, training)
            by_member.append(module(rows.clone()))
        return torch.stack(by_member)

    def _as_the_task_wants(self, returned: Tensor, rows: int) -> Tensor:
        """For two classes, a single number is the logit of the positive one, or its probability after a sigmoid."""
        outputs = returned.unsqueeze(2) if returned.dim() == 2 else returned
        if self.shape.outcome == "classes" and self.shape.outputs == 2 and outputs.shape[1:] == (rows, 1):
            return F.pad(outputs.logit(SMALLEST_PROBABILITY) if self.gives_a_probability else outputs, (1, 0))
        expected = (rows, self.shape.outputs)
        if outputs.shape[1:] != expected:
            what = "one logit a class" if self.shape.outcome == "classes" else "as many numbers as it was built for"
            raise ValueError(f"the module must return {what}, {expected}, and returned {tuple(returned.shape[1:])}")
        return outputs

    def forward(self, x: Tensor, training: bool) -> Tensor:
        if training:
            self.steps_taken += 1
        with torch.set_grad_enabled(training):
            outputs = self._as_the_task_wants(self._passes(x, training), x.shape[1])
        if training:
            self.last_outputs = outputs
        return outputs.detach().mT

    def backward(self, grad: Tensor) -> None:
        self.store.grad.zero_()
        self.last_outputs.backward(grad.mT)

    def skip_to(self, steps: int) -> None:
        self.steps_taken = steps

    def keep(self, members: Tensor) -> Tensor:
        self.modules = [module for module, kept in zip(self.modules, members.tolist()) if kept]
        elements = self.store.keep(members)
        self._move_into_store()
        return elements

    def weights(self, members: slice) -> Weights:
        states = [module.state_dict() for module in self.modules[members]]
        return {name: torch.stack([state[name] for state in states]).cpu().numpy() for name in states[0]}

    def load(self, weights: Weights, members: slice = slice(None)) -> None:
        for member, module in enumerate(self.modules[members]):
            module.load_state_dict({name: torch.tensor(value[member]) for name, value in weights.items()})


def _untrained(module: nn.Module) -> dict[str, Tensor]:
    frozen = {name: parameter for name, parameter in module.named_parameters() if not parameter.requires_grad}
    return frozen | dict(module.named_buffers())


class StackedModules(SeparateModules):
    """The first member's code runs once for the whole pack, under `vmap`, on the stacked tensors of them all."""

    def _move_into_store(self) -> None:
        """The modules' buffers become views of their stacks too, so a module can still save and load itself."""
        super()._move_into_store()
        self.trained = [part.value.detach().requires_grad_() for part in self.store.parameters.values()]
        self.stacks = dict(zip(self.store.parameters, self.trained))
        by_member = [_untrained(module) for module in self.modules]
        for name in by_member[0]:
            self.stacks[name] = torch.stack([tensors[name] for tensors in by_member])
            for member, tensors in enumerate(by_member):
                tensors[name].data = self.stacks[name][member]
        every_name = self.modules[0].named_parameters(remove_duplicate=False)
        self.has_tied_weights = any(name not in self.stacks for name, _ in every_name)

    def _one_pass(self, tensors: dict[str, Tensor], rows: Tensor) -> Tensor:
        lent = dict(tensors)
        output: Tensor = torch.func.functional_call(self.modules[0], lent, (rows,), tie_weights=self.has_tied_weights)
        if any(lent[name] is not tensor for name, tensor in tensors.items()):
            raise RuntimeError("it replaces a buffer, and does not change it in place")
        return output

    def _passes(self, x: Tensor, training: bool) -> Tensor:
        self._prepare(self.modules[0], training)
        # torch's fused attention has no vectorised form. It warns of any other operation that it must loop over.
        with sdpa_kernel(SDPBackend.MATH), warnings.catch_warnings(action="ignore", category=UserWarning):
            outputs: Tensor = torch.func.vmap(self._one_pass, randomness="same")(self.stacks, x.clone())
        return outputs

    def backward(self, grad: Tensor) -> None:
        grads = torch.autograd.grad(self.last_outputs, self.trained, grad.mT, materialize_grads=True)
        for part, own in zip(self.store.parameters.values(), grads):
            part.grad.copy_(own)
