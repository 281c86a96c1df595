"""Runs a pure function over a table's blocks, in this process or with Ray Data."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Protocol, TypeVar

import pyarrow as pa

T = TypeVar("T")


class Blocks(Protocol):
    def map(self, step: Callable[[pa.Table], T]) -> Iterator[T]:
        """The step's result for each block, in order."""


class LocalBlocks:
    def __init__(self, read: Callable[[], Iterable[pa.Table]]) -> None:
        self.read = read

    def map(self, step: Callable[[pa.Table], T]) -> Iterator[T]:
        return map(step, self.read())


class RayBlocks:
    """Blocks in Ray's object store. The driver reads the file, so no other node needs to see it."""

    def __init__(self, blocks: Iterable[pa.Table]) -> None:
        import ray
        import ray.data

        context = ray.data.DataContext.get_current().copy()
        context.enable_progress_bars = context.print_on_execution_start = False
        context.execution_options.preserve_order = True
        self.context = context
        self.blocks: Any = [ray.put(block) for block in blocks]

    def map(self, step: Callable[[pa.Table], T]) -> Iterator[T]:
        import ray.data

        def run(block: pa.Table) -> pa.Table:
            return pa.table({"result": pa.array([pickle.dumps(step(block), 5)], pa.large_binary())})

        with ray.data.DataContext.current(self.context):
            dataset: Any = ray.data.from_arrow_refs(self.blocks)
        results = dataset.map_batches(run, batch_format="pyarrow", batch_size=None)
        for batch in results.iter_batches(batch_format="pyarrow", batch_size=None):
            yield from (pickle.loads(cell.as_buffer()) for cell in batch["result"])
