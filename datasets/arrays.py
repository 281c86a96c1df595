"""The type of a numpy array. Comments beside each use give its shape."""

from typing import Any

import numpy.typing as npt

Array = npt.NDArray[Any]
