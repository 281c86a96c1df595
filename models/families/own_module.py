"""A user's own `nn.Module` as one more family."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ...datasets.errors import InputError
from ...datasets.wording import suggestion
from ..packed.sizes import NetworkSize
from ..problem import Shape
from ..tasks.base import Task
from ..trials import Config, Params
from .own import OwnFamily
from .packed import TRAINER_HYPERPARAMETERS, PackedFamily

if TYPE_CHECKING:
    import torch

    from ..packed.module_trial import Findings
    from ..packed.network import Network

_FINDINGS: dict[Hashable, Findings] = {}  # Each process tries each module once, for each set of its own keys.


def _second_argument(module: Any) -> inspect.Parameter | None:
    arguments = list(inspect.signature(module).parameters.values())
    if arguments and arguments[0].kind == inspect.Parameter.VAR_POSITIONAL:
        return arguments[0]
    return next((each for each in arguments[1:2] if each.kind <= inspect.Parameter.VAR_POSITIONAL), None)


class OwnModule(OwnFamily, PackedFamily):
    key = "module"
    hyperparameters = TRAINER_HYPERPARAMETERS

    def _own_params(self, config: Config) -> Params:
        return {key: value for key, value in config.params.items() if key not in {self.key, *self.hyperparameters}}

    def _sizes(self, config: Config, shape: Shape) -> tuple[int, ...]:
        """A module with a single output need not take the number of outputs."""
        second = _second_argument(self.code_of(config).load())
        takes_outputs = second is not None and second.name not in self._own_params(config)
        return (shape.width, shape.outputs) if takes_outputs else (shape.width,)

    def build(self, config: Config, shape: Shape) -> Any:
        return self.code_of(config).load()(*self._sizes(config, shape), **self._own_params(config))

    def _findings(self, config: Config, shape: Shape) -> Findings:
        from ..packed.module_trial import try_module

        code = self.code_of(config)
        key = (code.reference, code.digest, repr(self._own_params(config)), shape.width, shape.outputs, shape.outcome)
        if key not in _FINDINGS:
            _FINDINGS[key] = try_module(functools.partial(self.build, config, shape), shape)
        return _FINDINGS[key]

    def _check_keys(self, config: Config, shape: Shape) -> None:
        code = self.code_of(config)
        if not callable(module := code.load_or_refuse()):
            raise InputError(f"{code.reference} must be a class, or a function that returns a module.")
        signature = inspect.signature(module)
        own_params = self._own_params(config)
        try:
            # The first of these names an unknown key, which may be why another is absent.
            signature.bind_partial(*self._sizes(config, shape), **own_params)
            signature.bind(*self._sizes(config, shape), **own_params)
        except TypeError as error:
            unknown = [key for key in own_params if key not in signature.parameters]
            known = [*list(signature.parameters)[1:], *self.hyperparameters]
            hint = f" {suggestion(unknown[0], known)}" if unknown else ""
            raise InputError(
                f"{code.reference} is built from (features, outputs, **its keys): {error}.{hint}"
            ) from None

    def _check_second_argument(self, config: Config, shape: Shape) -> None:
        """`Net(features, hidden=16)` must not be built with as many hidden units as there are outputs."""
        second = _second_argument(self.code_of(config).load())
        if second is None or second.default is second.empty or second.name in config.params:
            return
        usual = self._findings(config, shape)
        wider = self._findings(config, replace(shape, outputs=shape.outputs + 1))
        if usual.outputs and usual.outputs == wider.outputs and usual.size.parameters != wider.size.parameters:
            raise InputError(
                f"The second argument of {config.params[self.key]} would be given the number of outputs, but "
                f"`{second.name}` is something else. State it in the study, as in `{second.name}: {second.default}`."
            )

    def remarks_on(self, config: Config, shape: Shape, task: Task) -> list[str]:
        self._check_keys(config, shape)
        self._check_second_argument(config, shape)
        reference = config.params[self.key]
        findings = self._findings(config, shape)
        if findings.is_lost_in_saving:
            raise InputError(
                f"{reference} would predict differently once it is saved and loaded, because it depends on a value "
                "that is not in its `state_dict`. Keep such a tensor with `register_buffer`."
            )
        if findings.obstacle:
            return [f"{reference} cannot be vectorised, so it trains one member at a time ({findings.obstacle})."]
        return []

    def pack_key(self, config: Config) -> Hashable:
        return repr(super().pack_key(config))  # A key of its own may hold a list.

    def size(self, config: Config, shape: Shape) -> NetworkSize:
        return self._findings(config, shape).size

    def network(
        self, configs: Sequence[Config], streams: Sequence[np.random.Generator], shape: Shape, device: torch.device
    ) -> Network:
        from ..packed.own_module import SeparateModules, StackedModules

        findings = self._findings(configs[0], shape)
        kind = StackedModules if findings.is_vectorised else SeparateModules
        return kind(functools.partial(self.build, configs[0], shape), streams, shape, device, findings.size)

    def network_to_predict_with(self, config: Config, streams: Sequence[np.random.Generator], shape: Shape) -> Network:
        """A stack lends its weights to one module for each call, which two threads cannot do at once."""
        import torch

        from ..packed.own_module import SeparateModules

        build = functools.partial(self.build, config, shape)
        return SeparateModules(build, streams, shape, torch.device("cpu"), self.size(config, shape))
