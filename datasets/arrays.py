"""The type of a numpy array, whose shape is given in a comment beside each use, and one helper."""

from typing import Any

import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]


def distinct_rows(marks: Array) -> tuple[Array, Array]:
    """The different rows of a table of booleans, and which of them each row is."""
    packed = np.ascontiguousarray(np.packbits(marks, axis=1))
    _, firsts, which = np.unique(packed.view(f"V{packed.shape[1]}")[:, 0], return_index=True, return_inverse=True)
    return marks[firsts], which
