"""Starts a private Ray on this machine, or joins a cluster. Ray is imported only when a session starts."""

from __future__ import annotations

import logging
import os
import secrets
import signal
import subprocess
import sys
import tempfile
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Self

import pyarrow as pa

from ...datasets.errors import InputError
from ...datasets.files.blocks import Blocks
from . import janitor, private_api

_TOKEN = secrets.token_hex(32)  # It keeps this machine's other users out, and Ray from writing a token in HOME.


@contextmanager
def environment(**values: str) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


@contextmanager
def _quietly() -> Iterator[None]:
    """Ray's libraries set their own log levels as they load, so only disabling logging silences them."""
    disabled_before = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with environment(**private_api.QUIET_ENVIRONMENT), warnings.catch_warnings():
            warnings.filterwarnings("ignore", module=r"(ray|urllib3)(\.|$)")
            yield
    finally:
        logging.disable(disabled_before)


@contextmanager
def _scratch_folder() -> Iterator[Path]:
    """A folder that a janitor removes, with the processes that are marked as its own, however this process ends."""
    # Ray's sockets go here. A socket's path must be short, which TMPDIR often is not.
    parent = os.environ.get("RAY_TMPDIR", "/tmp" if os.name == "posix" else None)
    scratch = Path(tempfile.mkdtemp(prefix="ct-", dir=parent))
    watcher = subprocess.Popen(
        [sys.executable, "-I", "-S", janitor.__file__, str(scratch)],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        yield scratch
    finally:
        watcher.communicate()


@contextmanager
def _keeping_our_sigterm_handler() -> Iterator[None]:
    """Ray installs one that would end the process without saying that the run can resume."""
    handler = signal.getsignal(signal.SIGTERM)
    try:
        yield
    finally:
        if handler is not None and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, handler)


def _in_background[T](work: Callable[[], T]) -> Future[T]:
    """The thread is a daemon, so that Ctrl-C need not wait for it."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


class Session:
    """With no address, outside a Ray job, and with Ray not yet started, Ray is private to this session."""

    def __init__(self, address: str | None = None) -> None:
        if address and "://" in address:
            raise InputError(
                f"--address {address}: a run joins a cluster from one of its nodes, by `auto` or HOST:PORT. "
                "From elsewhere, use `caretune submit`."
            )
        self.address = address or ("auto" if private_api.in_ray_job() else None)
        self.is_private = False
        self._prepared = False
        self._undo = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._undo.close()

    def _prepare(self) -> None:
        if not self._prepared:
            self._prepared = True
            self._undo.enter_context(_quietly())
            self.scratch = self._undo.enter_context(_scratch_folder())

    def start(self) -> None:
        self._prepare()
        import ray

        if ray.is_initialized():
            return
        with _keeping_our_sigterm_handler():
            if self.address is None:
                self._start_private()
            else:
                self._join()

    def start_during[T](self, work: Callable[[], T]) -> T:
        """Start Ray while another thread does `work`, as starting is mostly waiting for other processes."""
        self._prepare()
        done = _in_background(work)
        self.start()
        return done.result()

    def _start_private(self) -> None:
        self.is_private = True
        self._undo.enter_context(environment(**private_api.LOOPBACK_ENVIRONMENT, RAY_AUTH_TOKEN=_TOKEN))
        # Ray's processes inherit these. SPT_NOENV keeps a process's title from overwriting the janitor's mark.
        inherited = {janitor.MARK: str(self.scratch), "SPT_NOENV": "1", "OMP_NUM_THREADS": "1"}
        with environment(**inherited):
            self._undo.enter_context(private_api.private_ray(self.scratch))

    def _join(self) -> None:
        import ray

        self._undo.callback(ray.shutdown)
        try:
            ray.init(self.address, log_to_driver=False)
        except (ConnectionError, ValueError) as error:
            raise InputError(f"Cannot join Ray at {self.address!r}: {str(error).splitlines()[0]}") from None

    def distribute(self, blocks: Iterable[pa.Table]) -> Blocks:
        """Hand a table's blocks to Ray Data."""
        self.start()
        from .ray_data import RayBlocks

        return RayBlocks(blocks)

    def dismiss_ray_data(self) -> None:
        """Ray Data leaves helper actors, which would take CPU from the first packs as they start up."""
        import ray

        if self.is_private:
            for named in ray.util.list_named_actors(all_namespaces=True):
                ray.kill(ray.get_actor(**named))
