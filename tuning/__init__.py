"""Studies, the search, the run folder and the saved predictor."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..datasets.errors import InputError
    from .folder import Run, RunError
    from .predictor import Predictor, load
    from .runner import tune

__all__ = ["InputError", "Predictor", "Run", "RunError", "load", "tune"]
_HOMES = {"InputError": "..datasets.errors", "Predictor": ".predictor", "load": ".predictor", "Run": ".folder",
          "RunError": ".folder", "tune": ".runner"}  # fmt: skip


def __getattr__(name: str) -> Any:
    """Names load on first use, so that `--help` needs no torch and `predict` no Ray."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name], __name__), name)
