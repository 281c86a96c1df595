"""Runs a pure function over a table's blocks with Ray Data."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import pyarrow as pa
import ray
import ray.data


class RayBlocks:
    """Blocks in Ray's object store. The driver reads the file, so no other node needs to see it."""

    def __init__(self, blocks: Iterable[pa.Table]) -> None:
        self.context = ray.data.DataContext.get_current().copy()
        self.context.enable_progress_bars = False
        self.context.print_on_execution_start = False
        self.context.execution_options.preserve_order = True
        self.blocks: Any = [ray.put(block) for block in blocks]

    def map[T](self, step: Callable[[pa.Table], T]) -> Iterator[T]:
        def run(block: pa.Table) -> pa.Table:
            return pa.table({"result": pa.array([pickle.dumps(step(block), protocol=5)], pa.large_binary())})

        with ray.data.DataContext.current(self.context):
            dataset: Any = ray.data.from_arrow_refs(self.blocks)
        results = dataset.map_batches(run, batch_format="pyarrow", batch_size=None)
        for batch in results.iter_batches(batch_format="pyarrow", batch_size=None):
            for cell in batch["result"]:
                yield pickle.loads(cell.as_buffer())
