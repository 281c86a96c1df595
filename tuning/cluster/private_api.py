"""Every use of Ray that its documentation does not promise. This is why pyproject.toml allows one minor version.

A laptop run must contact nothing, and Ray has no public switch for that. If a name here has changed, a run stops
before Ray starts, and does not go on without the protection. Before the pin moves, tests/end_to_end/test_privacy.py
must pass.
"""

from __future__ import annotations

import importlib
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from ..errors import RunError

# By module, the private names that the functions below replace or call.
PRIVATE_NAMES = {
    "ray._private.ray_constants": ["ENABLE_RAY_CLUSTER"],
    "ray._private.utils": ["get_dashboard_dependency_error"],
    "ray._raylet": ["AuthenticationTokenLoader.reset_cache"],
    "ray._private.node": [
        "Node.start_api_server",
        "Node.start_monitor",
        "Node.start_log_monitor",
        "Node.kill_all_processes",
    ],
}
QUIET_ENVIRONMENT = {
    "RAY_AIR_NEW_OUTPUT": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000",  # Nobody restores Tune's own state, as the ledger is ours.
}
LOOPBACK_ENVIRONMENT = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}  # Despite its name, Linux obeys it too.
CLUSTER_FILE = "~/ray_bootstrap_config.yaml"  # `ray up` leaves a copy of the cluster's file here on the head.


def _changed(what: str) -> RunError:
    import ray

    return RunError(
        f"caretune cannot keep Ray {ray.__version__} private to this machine, because that version has no {what}. "
        "Install caretune again with pip, which brings the version of Ray that it needs."
    )


def check_private_names() -> None:
    for module, names in PRIVATE_NAMES.items():
        for name in names:
            try:
                found = importlib.import_module(module)
                for part in name.split("."):
                    found = getattr(found, part)
            except ImportError, AttributeError:
                raise _changed(f"{module}.{name}") from None


@contextmanager
def _replaced(owner: Any, name: str, value: Any) -> Iterator[None]:
    before = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, before)


def _start_nothing(node: Any, **_: Any) -> None:
    node._webui_url = ""


def _init(scratch: Path, cpus: int) -> None:
    """Start no dashboard, which is the process that asks cloud metadata addresses where it is.

    The autoscaler's monitor, the log's monitor and the exporters of metrics have nothing to do here either.
    """
    import ray
    from ray._private import node, utils

    with ExitStack() as patches:
        for process in ("start_api_server", "start_monitor", "start_log_monitor"):
            patches.enter_context(_replaced(node.Node, process, _start_nothing))
        patches.enter_context(_replaced(utils, "get_dashboard_dependency_error", ImportError))
        ray.init("local", num_cpus=cpus, include_dashboard=False, log_to_driver=False, _temp_dir=str(scratch))


def _shutdown() -> None:
    """Nothing in a private Ray is worth a graceful stop, which takes over a second."""
    import ray
    from ray._private.node import Node

    kill_all = Node.kill_all_processes

    def kill_at_once(node: Node, **_: Any) -> None:
        kill_all(node, check_alive=False, allow_graceful=False)

    with _replaced(Node, "kill_all_processes", kill_at_once):
        ray.shutdown()


@contextmanager
def private_ray(scratch: Path, cpus: int) -> Iterator[None]:
    """A Ray that listens on loopback only, contacts nothing, and keeps its files in `scratch`."""
    check_private_names()
    from ray._private import ray_constants
    from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]

    # Ray keeps the first token that it sees. Ours and that of the user's own Ray would then shut each other out.
    forget_the_token = AuthenticationTokenLoader.instance().reset_cache
    # Ray reads its loopback switch when it is imported, which in a notebook may have been long ago.
    with _replaced(ray_constants, "ENABLE_RAY_CLUSTER", False):
        try:
            forget_the_token()
            _init(scratch, cpus)
            yield
        finally:
            _shutdown()
            forget_the_token()


def in_ray_job() -> bool:
    return "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ


def in_a_jobs_upload() -> bool:
    """Whether the working folder is a job's uploaded one, which Ray deletes when the job ends."""
    return in_ray_job() and "runtime_resources" in Path.cwd().parts


def is_rays_own_log_line(line: str) -> bool:
    """Whether Ray, and not the job, wrote this line of a job's log."""
    return "job_manager.py" in line or line.startswith("Running entrypoint")
