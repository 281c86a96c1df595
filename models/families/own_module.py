"""A user's own `nn.Module` as one more family."""

from __future__ import annotations

import functools
import inspect
import linecache
import sys
import traceback
import types
from collections.abc import Collection, Sequence
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

import numpy as np

from ...datasets.errors import InputError
from ...datasets.wording import suggestion
from ..packed.sizes import NetworkSize
from ..problem import Shape
from ..trials import Config, Params, digest
from .packed import TRAINER_HYPERPARAMETERS, PackedFamily

if TYPE_CHECKING:
    import torch

    from ..packed.network import Network

MODULE_KEY = "module"
"""The key of a study that names the module, as `file.py:Net`."""
_OUR_KEYS = frozenset({MODULE_KEY, *TRAINER_HYPERPARAMETERS})


@functools.cache
def _run_source(reference: str, source: str) -> Any:
    """Run a file's text, and return what `reference` names in it."""
    filename, name = reference.rsplit(":", 1)
    linecache.cache[filename] = (len(source), None, source.splitlines(keepends=True), filename)  # For tracebacks.
    module = types.ModuleType(f"caretune_module_{digest(source)}")
    sys.modules[module.__name__] = module
    exec(compile(source, filename, "exec"), module.__dict__)
    return getattr(module, name)


class OwnModule(PackedFamily):
    hyperparameters = TRAINER_HYPERPARAMETERS
    takes_other_keys = True  # They go to the module.
    member_seconds = 2e-4  # Each member makes its own calls into torch.
    source: str

    def __init__(self, name: str, reference: str, source: str) -> None:
        """`reference` is `file.py:Net`, and `source` is that file's text."""
        self.name = name
        self.reference = PurePath(reference).name  # Without its folder, so that ids are the same on any machine.
        self.source = source

    def check(self, keys: Collection[str]) -> None:
        """Refuse a module that does not load, or that cannot be built from the keys that the study gives it."""
        try:
            signature = inspect.signature(_run_source(self.reference, self.source))
        except Exception as error:
            raise InputError(f"Cannot load {self.reference}:\n{self.describe_failure(error)}") from None
        own_keys = dict.fromkeys(sorted(set(keys) - _OUR_KEYS))
        try:
            signature.bind_partial(0, 0, **own_keys)  # This names an unknown key, which may be why another is absent.
            signature.bind(0, 0, **own_keys)
        except TypeError as error:
            unknown = [key for key in own_keys if key not in signature.parameters]
            known = [*list(signature.parameters)[2:], *sorted(_OUR_KEYS)]
            hint = f" {suggestion(unknown[0], known)}" if unknown else ""
            raise InputError(
                f"{self.reference} is built from (features, outputs, **its keys): {error}.{hint}"
            ) from None

    def canonical(self, params: Params) -> Params | None:
        params[MODULE_KEY] = self.reference
        return super().canonical(params)

    def size(self, config: Config, shape: Shape) -> NetworkSize:
        """Planning does not build the module, and assumes that it is like an ANN with two layers of 64."""
        weights = 64 * shape.width + 64 * 64
        return NetworkSize(parameters=weights, products=weights, units=shape.width + 2 * 64, calls=30)

    def network(
        self, configs: Sequence[Config], streams: Sequence[np.random.Generator], shape: Shape, device: torch.device
    ) -> Network:
        from ..packed.own_module import ModuleNetwork

        own_params = {key: value for key, value in configs[0].params.items() if key not in _OUR_KEYS}
        build = functools.partial(_run_source(self.reference, self.source), shape.width, shape.outputs, **own_params)
        return ModuleNetwork(build, streams, shape, device, self.size(configs[0], shape))

    def describe_failure(self, error: Exception) -> str:
        """The error, with only those frames that are in the user's file."""
        frames = traceback.extract_tb(error.__traceback__)
        own_frames = [frame for frame in frames if self.reference.startswith(frame.filename)]
        return "".join([*traceback.format_list(own_frames), *traceback.format_exception_only(error)]).rstrip()
