import json
import os
import random
import signal
import sqlite3
import subprocess
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

import psutil
import pytest
from support import CARETUNE, HALVED, caretune, patients, write_study


def finished_packs(folder):
    with suppress(sqlite3.Error), closing(sqlite3.connect(f"file:{folder}/search.sqlite?mode=rw", uri=True)) as ledger:
        return ledger.execute("SELECT count(*) FROM packs").fetchone()[0]
    return 0


def leftovers(scratch):
    def marked(process):
        with suppress(psutil.Error):
            return process.environ().get("RAY_TMPDIR") == scratch

    return [*filter(marked, psutil.process_iter()), *Path(scratch).iterdir()]


def interrupt(study, out, how, when):
    """Start a run, signal it once `when` says so, and see that nothing of it stays. Returns its exit status."""
    with tempfile.TemporaryDirectory(dir="/tmp") as scratch:
        process = subprocess.Popen(
            [CARETUNE, "run", study, "--out", out],
            env=os.environ | {"RAY_TMPDIR": scratch},
            start_new_session=True,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        began = time.time()
        while process.poll() is None and not when(time.time() - began):
            time.sleep(0.02)
        with suppress(ProcessLookupError):
            (os.killpg if how == signal.SIGINT else os.kill)(process.pid, how)  # Ctrl-C reaches the whole group.
        assert b"Traceback" not in process.communicate(timeout=60)[1]
        for _ in range(100):
            if leftovers(scratch):
                time.sleep(0.1)
        assert not leftovers(scratch)
        return process.returncode


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    study, began = write_study(folder, patients(), HALVED), time.time()
    caretune("run", study, "--out", folder / "run")
    return study, folder / "run", time.time() - began


def assert_same_run(one, other):
    for name in ("trials.csv", "predictions.csv", "model/weights.safetensors"):
        assert (one / name).read_bytes() == (other / name).read_bytes()
    trained = [
        json.loads((folder / "summary.json").read_text())["search"]["packs_by_worker"] for folder in (one, other)
    ]
    assert trained[0] == trained[1]  # So no finished pack was trained again.


@pytest.mark.slow
def test_ctrl_c_sigterm_and_kill_in_turn_lose_nothing(unbroken, tmp_path):
    study, reference, _ = unbroken
    for how, status in ((signal.SIGINT, 130), (signal.SIGTERM, 130), (signal.SIGKILL, -9)):
        before = finished_packs(tmp_path)
        assert interrupt(study, tmp_path, how, lambda _, before=before: finished_packs(tmp_path) > before) == status
    caretune("run", study, "--out", tmp_path)
    assert_same_run(tmp_path, reference)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(10))
def test_a_kill_at_any_moment_resumes_to_the_same_run(seed, unbroken, tmp_path):
    study, reference, seconds = unbroken
    moment = seconds * (seed + random.Random(seed).random()) / 10

    def is_time(elapsed):
        """A run that is faster than the unbroken one is killed as it saves its model, so that the kill still lands."""
        return elapsed > moment or (tmp_path / "model").exists()

    assert interrupt(study, tmp_path, signal.SIGKILL, is_time) == -signal.SIGKILL
    caretune("run", study, "--out", tmp_path)
    assert_same_run(tmp_path, reference)
