"""From a study to a run folder and a saved predictor. `runner.py` is the place to start reading."""

import importlib
from typing import TYPE_CHECKING, Any

from ..datasets.errors import InputError
from .errors import RunError

if TYPE_CHECKING:
    from .predictor import Predictor, load
    from .runner import tune
    from .storage.folder import Run
    from .validation import Validation

__all__ = ["InputError", "Predictor", "Run", "RunError", "Validation", "load", "tune"]
_MODULE_OF = {
    "Predictor": ".predictor",
    "load": ".predictor",
    "Run": ".storage.folder",
    "tune": ".runner",
    "Validation": ".validation",
}


def __getattr__(name: str) -> Any:
    """Names load on first use, so that `--help` needs no torch and `predict` no Ray."""
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_MODULE_OF[name], __name__), name)
