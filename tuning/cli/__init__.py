"""The command line, and what it prints."""

from .app import main

__all__ = ["main"]
