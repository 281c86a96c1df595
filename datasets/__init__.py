"""From files to a typed table, its splits, Missing Care and encoding. Nothing here imports torch."""

from typing import TYPE_CHECKING, Any

from .errors import InputError

if TYPE_CHECKING:
    from .preprocessing.transformer import MissingCare

__all__ = ["InputError", "MissingCare"]


def __getattr__(name: str) -> Any:
    """Load scikit-learn only for those who ask for the transformer."""
    if name != "MissingCare":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from .preprocessing.transformer import MissingCare

    return MissingCare
