"""Tries a user's module on made-up rows: how large it is, whether it vectorises, and whether it survives saving.

Nothing here is timed, so the findings are the same on every machine.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.modules.module import register_module_parameter_registration_hook
from torch.overrides import TorchFunctionMode

from ..problem import Shape
from .network import Network
from .own_module import SeparateModules, StackedModules
from .sizes import NetworkSize

ROWS = 8
MEMBERS = 2
STEPS = 2
MOST_PARAMETERS_TO_TRY = 20_000_000  # A larger module is only counted. Vectorising would not make it faster.
ROUNDING = 1e-3
# Fitted to timings, in plain calls into torch: what a pass under autograd costs, and each operation in it.
CALLS_A_PASS = 50
CALLS_AN_OPERATION = 6
SLOWNESS_OF_VMAP = 3

Build = Callable[[], nn.Module]


@dataclass(frozen=True)
class Findings:
    size: NetworkSize
    outputs: int = 0
    """The numbers that it returns for a row, or 0 if it did not run."""
    is_vectorised: bool = False
    obstacle: str = ""
    """Why a module that works cannot be vectorised."""
    is_lost_in_saving: bool = False


class _TooLargeToTry(Exception):
    pass


class _Tally(TorchFunctionMode):
    """Counts the operations of a pass, the numbers that they return, and their products with weights."""

    def __init__(self) -> None:
        super().__init__()
        self.operations = 0
        self.units = 0
        self.products = 0

    def __torch_function__(self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        output = result[0] if isinstance(result, tuple) and result else result
        if isinstance(output, Tensor):
            units = output.numel() // ROWS
            given = [each for arg in args for each in (arg if isinstance(arg, list | tuple) else [arg])]
            weights = [each for each in given if isinstance(each, nn.Parameter) and each.dim() > 1]
            self.operations += 1 + len(weights)
            self.units += units
            self.products += sum(each.numel() * max(1, units // len(each)) for each in weights)
        return result


def _built_if_small(build: Build) -> nn.Module:
    """A layer registers its weights before it fills them, so a huge one is stopped before it has used any memory."""
    sizes = []

    def count(module: nn.Module, name: str, parameter: nn.Parameter) -> None:
        sizes.append(0 if nn.parameter.is_lazy(parameter) else parameter.numel())
        if sum(sizes) > MOST_PARAMETERS_TO_TRY:
            raise _TooLargeToTry

    with register_module_parameter_registration_hook(count):
        return build()


def _parameters(module: nn.Module) -> int:
    return sum(parameter.numel() for parameter in module.parameters() if not nn.parameter.is_lazy(parameter))


def _size_by_counting(build: Build, shape: Shape) -> NetworkSize:
    """For a module that was not run. If it cannot even be built, its training will say why."""
    try:
        with torch.device("meta"):
            parameters = max(1, _parameters(build()))
    except Exception:
        parameters = 1
    return NetworkSize(parameters, parameters, shape.width, calls=CALLS_A_PASS, calls_a_member=CALLS_A_PASS)


def _predictions(network: Network, x: Tensor) -> Tensor:
    torch.default_generator.manual_seed(0)  # A module may draw random numbers even as it predicts.
    return network.forward(x, False)


def _train_a_little(network: Network, x: Tensor) -> None:
    """No weight changes, but whatever else the module notes in training does."""
    for _ in range(STEPS):
        network.backward(torch.ones_like(network.forward(x, True)))


def _agree(first: Tensor, second: Tensor) -> bool:
    return torch.allclose(first, second, rtol=ROUNDING, atol=ROUNDING, equal_nan=True)


def _pack(kind: type[SeparateModules], build: Build, shape: Shape, seed: int = 0) -> SeparateModules:
    streams = [np.random.default_rng([seed, member]) for member in range(MEMBERS)]
    return kind(build, streams, shape, torch.device("cpu"), NetworkSize(1, 1, 1, 1))


def _is_lost_in_saving(build: Build, shape: Shape, x: Tensor) -> bool:
    trained = _pack(SeparateModules, build, shape)
    _train_a_little(trained, x)
    loaded = _pack(SeparateModules, build, shape, seed=1)
    try:
        loaded.load(trained.weights(slice(None)))
    except RuntimeError, TypeError:
        return True
    return not _agree(_predictions(trained, x), _predictions(loaded, x))


def _obstacle_to_vectorising(build: Build, shape: Shape, x: Tensor) -> str:
    separate = _pack(SeparateModules, build, shape)
    try:
        stacked = _pack(StackedModules, build, shape)
        if not _agree(_predictions(stacked, x), _predictions(separate, x)):
            return "its members' results were not those that they give alone"
        _train_a_little(stacked, x)
    except Exception as error:
        return str(error).partition("\n")[0].partition(". ")[0].rstrip(".")
    return ""


def try_module(build: Build, shape: Shape) -> Findings:
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.default_generator.manual_seed(0)
        x = torch.rand(MEMBERS, ROWS, shape.width)
        try:
            module = _built_if_small(build).eval()
            module(x[0].clone())  # This gives lazy layers their weights.
            with _Tally() as tally:
                outputs = module(x[0].clone()).numel() // ROWS
        except Exception:
            return Findings(_size_by_counting(build, shape))
        calls = CALLS_A_PASS + CALLS_AN_OPERATION * tally.operations
        size = NetworkSize(max(1, _parameters(module)), tally.products, shape.width + tally.units, CALLS_A_PASS, calls)
        try:
            is_lost = _is_lost_in_saving(build, shape, x)
        except Exception:  # It cannot be trained at all, and its training will say why.
            return Findings(size, outputs)
        if obstacle := _obstacle_to_vectorising(build, shape, x):
            return Findings(size, outputs, obstacle=obstacle, is_lost_in_saving=is_lost)
        stacked_size = size._replace(calls=SLOWNESS_OF_VMAP * calls, calls_a_member=0)
        return Findings(stacked_size, outputs, is_vectorised=True, is_lost_in_saving=is_lost)
