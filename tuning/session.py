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
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TypeVar

from ..datasets.errors import InputError
from . import janitor

T = TypeVar("T")
MAX_TRIALS_PER_GPU = 64
QUIET = {
    "RAY_AIR_NEW_OUTPUT": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000",
}
_TOKEN = secrets.token_hex(32)  # Keeps this machine's other users out, and Ray from writing one in HOME.


@contextmanager
def environment(**values: str) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            os.environ.pop(name, None) if value is None else os.environ.update({name: value})


@contextmanager
def _replaced(owner: Any, **values: Any) -> Iterator[None]:
    before = {name: getattr(owner, name) for name in values}
    try:
        for name, value in values.items():
            setattr(owner, name, value)
        yield
    finally:
        for name, value in before.items():
            setattr(owner, name, value)


def in_ray_job() -> bool:
    return "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ


def _skip(node: Any, **_: Any) -> None:
    node._webui_url = ""


class Session(ExitStack):
    """With no address, outside a Ray job and with Ray not yet started, Ray is private to this run."""

    def __init__(self, address: str | None = None, trials_per_gpu: int | None = None) -> None:
        super().__init__()
        if address and "://" in address:
            raise InputError(
                f"--address {address}: a run joins a cluster from one of its nodes, by `auto` or HOST:PORT. "
                "From elsewhere, use `caretune submit`."
            )
        if trials_per_gpu is not None and not 0 <= trials_per_gpu <= MAX_TRIALS_PER_GPU:
            raise InputError(
                f"--trials-per-gpu is a whole number from 0 to {MAX_TRIALS_PER_GPU}, not {trials_per_gpu}."
            )
        self.address = address or ("auto" if in_ray_job() else None)
        self.trials_per_gpu = trials_per_gpu
        self.started = self.is_local = False

    def start_during(self, work: Callable[[], T]) -> T:
        """Start Ray, and do `work` while its processes come up."""
        done: Future[T] = Future()

        def attempt() -> None:
            try:
                done.set_result(work())
            except Exception as error:
                done.set_exception(error)

        self.start(attempt)
        return done.result() if done.done() else work()

    def start(self, meanwhile: Callable[[], None] = lambda: None) -> None:
        if self.started:
            return
        self.started = True
        self.enter_context(environment(**QUIET))
        self.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", module=r"(ray|urllib3)(\.|$)")
        self._make_scratch()
        self.callback(logging.disable, logging.root.manager.disable)
        logging.disable(logging.ERROR)  # Ray's libraries set their own levels as they load.
        import ray

        if ray.is_initialized():
            return
        handler = signal.getsignal(signal.SIGTERM)
        try:
            self._start_private(meanwhile) if self.address is None else self._join()
        finally:  # Ray's own handler would end the process without saying that the run can resume.
            if handler is not None and threading.current_thread() is threading.main_thread():
                signal.signal(signal.SIGTERM, handler)

    def _join(self) -> None:
        import ray

        self.callback(ray.shutdown)
        try:
            ray.init(self.address, log_to_driver=False)
        except (ConnectionError, ValueError) as error:
            raise InputError(f"Cannot join Ray at {self.address!r}: {str(error).splitlines()[0]}") from None

    def _make_scratch(self) -> None:
        # Ray's sockets go here, and a socket's path must be short, which TMPDIR often is not.
        parent = os.environ.get("RAY_TMPDIR", "/tmp" if os.name == "posix" else None)
        self.scratch = Path(tempfile.mkdtemp(prefix="ct-", dir=parent))
        watcher = subprocess.Popen(
            [sys.executable, "-I", "-S", janitor.__file__, str(self.scratch)],
            stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, start_new_session=True,
        )  # fmt: skip
        self.callback(watcher.communicate)

    def _start_private(self, meanwhile: Callable[[], None]) -> None:
        """On loopback only, and without the dashboard's process, which is what asks cloud metadata addresses.

        The autoscaler's and the log's monitors have nothing to do here either, and each costs a Python start.
        """
        import ray
        from ray._private import node, ray_constants, utils

        def start_raylet(*args: Any, start: Any = node.Node.start_raylet) -> None:
            start(*args)
            meanwhile()

        self.is_local = True
        self.enter_context(_replaced(ray_constants, ENABLE_RAY_CLUSTER=False))
        self.enter_context(environment(RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0", RAY_AUTH_TOKEN=_TOKEN))
        self.callback(self._stop_private)
        with (
            environment(**{janitor.MARK: str(self.scratch), "SPT_NOENV": "1", "OMP_NUM_THREADS": "1"}),
            _replaced(node.Node, start_api_server=_skip, start_monitor=_skip, start_log_monitor=_skip),
            _replaced(node.Node, start_raylet=start_raylet),
            _replaced(utils, get_dashboard_dependency_error=ImportError),  # The node's agent starts no exporters.
        ):
            ray.init("local", include_dashboard=False, log_to_driver=False, _temp_dir=str(self.scratch))

    def _stop_private(self) -> None:
        """Nothing in a private Ray is worth a graceful stop, which takes over a second."""
        import ray
        from ray._private import node

        kill = node.Node.kill_all_processes
        with _replaced(
            node.Node, kill_all_processes=lambda self, **_: kill(self, check_alive=False, allow_graceful=False)
        ):
            ray.shutdown()

    def dismiss_ray_data(self) -> None:
        """Ray Data leaves helper actors, which would take CPU from the first packs as they start up."""
        import ray

        for named in ray.util.list_named_actors(all_namespaces=True) if self.is_local else []:
            ray.kill(ray.get_actor(**named))
