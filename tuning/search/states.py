"""The states from which trainings go on: their form as bytes, and their table in the ledger."""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np
import safetensors.numpy

from ...datasets.arrays import Array
from ...models.trials import State

MOST_BYTES = 2**30  # On disk at any time. A state that does not fit is dropped, and its training starts again.
_ARRAY = "<array>"
_OUTLINE = "outline"


def as_bytes(state: State) -> bytes:
    """Safetensors, in which one of the arrays is JSON that says where each of the others belongs."""
    arrays: dict[str, Array] = {}

    def set_aside(array: Array) -> dict[str, str]:
        name = str(len(arrays))
        arrays[name] = np.array(array, order="C", copy=None)
        return {_ARRAY: name}

    outline = json.dumps(state, default=set_aside)
    return safetensors.numpy.save(arrays | {_OUTLINE: np.frombuffer(outline.encode(), np.uint8)})


def state_from(content: bytes) -> State:
    arrays = safetensors.numpy.load(content)

    def put_back(entry: dict[str, Any]) -> Any:
        return arrays[entry[_ARRAY]] if _ARRAY in entry else entry

    state: State = json.loads(arrays[_OUTLINE].tobytes(), object_hook=put_back)
    return state


class StateTable:
    """A state is kept under the number of the stage that is to go on from it. The caller commits each change."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self.database = database
        database.execute(
            "CREATE TABLE IF NOT EXISTS states (split, stage, id, content, PRIMARY KEY (split, stage, id))"
        )
        rows = database.execute("SELECT split, stage, id, length(content) FROM states")
        self.sizes: dict[tuple[int, int, str], int] = {(split, stage, key): size for split, stage, key, size in rows}
        self.total = sum(self.sizes.values())

    def read(self, split: int, stage: int, ids: Iterable[str]) -> dict[str, bytes]:
        query = "SELECT content FROM states WHERE split = ? AND stage = ? AND id = ?"
        keys = (key for key in ((split, stage, each) for each in ids) if key in self.sizes)
        return {key[2]: self.database.execute(query, key).fetchone()[0] for key in keys}

    def _delete(self, keys: Iterable[tuple[int, int, str]]) -> None:
        present = [key for key in keys if key in self.sizes]
        self.database.executemany("DELETE FROM states WHERE split = ? AND stage = ? AND id = ?", present)
        self.total -= sum(self.sizes.pop(key) for key in present)

    def forget(self, split: int, stage: int, ids: Iterable[str]) -> None:
        self._delete((split, stage, each) for each in ids)

    def keep_only(self, split: int, stage: int, ids: Collection[str]) -> None:
        """Forget the split's other states of this stage, and all those of earlier ones."""
        self._delete(
            key for key in self.sizes if key[0] == split and (key[1] < stage or (key[1] == stage and key[2] not in ids))
        )

    def forget_split(self, split: int) -> None:
        self._delete(key for key in self.sizes if key[0] == split)

    def write(self, split: int, stage: int, states: Mapping[str, bytes]) -> None:
        """All of them take the place of any earlier ones or, if they do not fit, none does."""
        replaced = sum(self.sizes.get((split, stage, key), 0) for key in states)
        if self.total - replaced + sum(map(len, states.values())) > MOST_BYTES:
            return
        self.forget(split, stage, states)
        for key, content in states.items():
            self.database.execute("INSERT INTO states VALUES (?, ?, ?, ?)", (split, stage, key, content))
            self.sizes[split, stage, key] = len(content)
            self.total += len(content)
