"""Keeps what a run changes in its process from outlasting the run, which matters in a notebook or a server."""

from __future__ import annotations

import os
import random
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager


def _set_variables(values: dict[str, str | None]) -> None:
    for name, value in values.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


@contextmanager
def environment(**values: str) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        _set_variables(before)


@contextmanager
def restoring_the_process() -> Iterator[None]:
    """Importing and starting Ray changes all of these, and stopping it changes none of them back."""
    variables = dict(os.environ)
    path = list(sys.path)
    exception_hook = sys.excepthook
    random_state = random.getstate()
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        _set_variables({name: variables.get(name) for name in {*variables, *os.environ}})
        sys.path[:] = path
        sys.excepthook = exception_hook
        random.setstate(random_state)
        for number, handler in handlers.items():
            if handler is not None and threading.current_thread() is threading.main_thread():
                signal.signal(number, handler)
