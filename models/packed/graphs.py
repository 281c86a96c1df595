"""Replays a pack's step on a GPU as one CUDA graph.

A step is tens or hundreds of small kernels, and Python takes longer to launch each than the GPU takes to run it.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import NamedTuple

import torch
from torch import Tensor

Function = Callable[..., Tensor]


class _Recording(NamedTuple):
    graph: torch.cuda.CUDAGraph
    inputs: list[Tensor]
    output: Tensor


class Graphs:
    """Calls functions of tensors. With `enabled`, it records each one at its second call, and replays it from then on.

    A replay runs the kernels and none of the Python. So whatever changes between two calls must be an input, or a
    tensor that is changed in place. Once any other tensor that a function uses is replaced, call `forget`.
    """

    def __init__(self, *, enabled: bool) -> None:
        self.enabled = enabled
        self.called: set[Hashable] = set()
        self.recordings: dict[Hashable, _Recording] = {}

    def forget(self) -> None:
        self.called.clear()
        self.recordings.clear()

    def call(self, function: Function, *inputs: Tensor) -> Tensor:
        if not self.enabled:
            return function(*inputs)
        key = (function.__name__, *(each.shape for each in inputs))
        if key not in self.called:  # CUDA's libraries set themselves up in a first call, which cannot be recorded.
            self.called.add(key)
            return function(*inputs)
        if key not in self.recordings:
            self.recordings[key] = self._record(function, [each.clone() for each in inputs])
        recording = self.recordings[key]
        for recorded, given in zip(recording.inputs, inputs):
            recorded.copy_(given)
        recording.graph.replay()
        return recording.output.clone()

    def _record(self, function: Function, inputs: list[Tensor]) -> _Recording:
        """The graphs share their working memory, as they run one at a time and each output is copied at once."""
        pool = next((earlier.graph.pool() for earlier in self.recordings.values()), None)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, pool, capture_error_mode="thread_local"):
            output = function(*inputs)
        return _Recording(graph, inputs, output)
