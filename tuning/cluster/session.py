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
from typing import Any, Self

import pyarrow as pa

from ...datasets.errors import InputError
from ...datasets.files.blocks import Blocks
from . import janitor, private_api
from .process_state import environment

NOISY_LIBRARIES = ("ray", "urllib3")
_TOKEN = secrets.token_hex(32)  # It keeps this machine's other users out, and Ray from writing a token in HOME.


@contextmanager
def _quietly() -> Iterator[None]:
    """Ray's libraries set their own log levels as they load. So their records are put below every level instead."""
    make_record = logging.getLogRecordFactory()

    def make_quiet_record(*given: Any, **named: Any) -> logging.LogRecord:
        record = make_record(*given, **named)
        if str(record.name).partition(".")[0] in NOISY_LIBRARIES:
            record.levelno = logging.NOTSET - 1
        return record

    logging.setLogRecordFactory(make_quiet_record)
    try:
        with environment(**private_api.QUIET_ENVIRONMENT), warnings.catch_warnings():
            warnings.filterwarnings("ignore", module=rf"({'|'.join(NOISY_LIBRARIES)})(\.|$)")
            yield
    finally:
        logging.setLogRecordFactory(make_record)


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

    def __init__(self, address: str | None = None, cpus: int | None = None) -> None:
        if address and "://" in address:
            raise InputError(
                f"--address {address}: a run joins a cluster from one of its nodes, by `auto` or HOST:PORT. "
                "From elsewhere, use `caretune submit`."
            )
        self.address = address or ("auto" if private_api.in_ray_job() else None)
        if cpus is not None and not (isinstance(cpus, int) and cpus > 0):
            raise InputError(f"--cpus is a whole number above 0, not {cpus}.")
        if cpus is not None and self.address:
            raise InputError("--cpus limits a run on this machine. A cluster's nodes say how many cores they give.")
        self.stated_cpus = cpus
        self.is_private = False
        self._prepared = False
        self._undo = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def cores(self) -> int:
        """Those that this machine gives the run. They are fewer than it has under Slurm, `taskset` or a container."""
        from joblib import cpu_count

        allowed: int = cpu_count()
        return min(self.stated_cpus or allowed, allowed)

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
            if self.stated_cpus and not self.is_private:
                raise InputError("`cpus` cannot limit a Ray that you have started. Give `ray.init` its `num_cpus`.")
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
            self._undo.enter_context(private_api.private_ray(self.scratch, self.cores))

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
