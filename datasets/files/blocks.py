"""A table as blocks of rows, over which a pure function can be run, in this process or elsewhere."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Protocol

import pyarrow as pa


class Blocks(Protocol):
    def map[T](self, step: Callable[[pa.Table], T]) -> Iterator[T]:
        """The step's result for each block, in order."""


Distribute = Callable[[Iterable[pa.Table]], Blocks]
"""Hands blocks to whatever will work on them. In a run that is Ray Data."""


class LocalBlocks:
    """Blocks that this process holds and works on."""

    def __init__(self, blocks: Iterable[pa.Table]) -> None:
        self.blocks = list(blocks)

    def map[T](self, step: Callable[[pa.Table], T]) -> Iterator[T]:
        return map(step, self.blocks)
