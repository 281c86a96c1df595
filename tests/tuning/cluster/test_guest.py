"""A run shares its machine and its process with others."""

import os
import socket
import subprocess
import sys

import pytest
from support import ROOT, SMALL, caretune, patients, write_study

from caretune.tuning.cluster.session import Session

SCRIPT = """
import logging, os, random, signal, sys, threading, time
from concurrent.futures import ThreadPoolExecutor
from support import SMALL, patients
from caretune.tuning import tune

def state():
    handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
    return dict(os.environ), list(sys.path), sys.excepthook, random.getstate(), handlers, logging.getLogRecordFactory()

def run(name, **options):
    study = SMALL | {"models": {"logistic": {"c": 1}}}
    return tune(patients(), **study, out=f"{sys.argv[1]}/{name}", quiet=True, **options)

logging.basicConfig(filename=f"{sys.argv[1]}/log", filemode="w")
sent, done = [], threading.Event()
def complain():
    while not done.wait(0.02):
        logging.getLogger("mine").error("one of mine")
        sent.append(1)
thread = threading.Thread(target=complain)
thread.start()
before = state()
try:
    first = run("first", cpus=1)
finally:
    done.set()
    thread.join()
for was, now in zip(before, state()):
    assert was == now, (was, now)
assert open(f"{sys.argv[1]}/log").read().splitlines() == ["ERROR:mine:one of mine"] * len(sent)

import ray
ray.init("local", include_dashboard=False)
assert ray.get(ray.remote(lambda: 7).remote()) == 7
ray.shutdown()

with ThreadPoolExecutor(2) as pool:
    assert all(each.trials.equals(first.trials) for each in pool.map(run, ["second", "third"]))
"""


@pytest.mark.slow
def test_tune_leaves_the_process_as_it_was_and_takes_turns_with_the_users_own_ray(tmp_path):
    if len(socket.if_nameindex()) > 1:
        pytest.skip("a plain `ray.init` listens on every interface, so this needs a sealed network")
    home = {"HOME": str(tmp_path), "PATH": os.environ["PATH"], "RAY_USAGE_STATS_ENABLED": "0"}
    subprocess.run([sys.executable, "-c", SCRIPT, tmp_path], cwd=ROOT / "tests", env=home, check=True, timeout=400)


@pytest.mark.slow
def test_ray_gets_only_the_cores_that_the_process_may_use():
    script = (
        "import os, ray; from caretune.tuning.cluster.session import Session\n"
        "os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])\n"
        "with Session() as session: session.start(); print(ray.cluster_resources()['CPU'])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], timeout=200).strip() == b"1.0"


def test_cpus_lowers_the_cores_and_never_raises_them(tmp_path):
    assert Session(cpus=10_000).cores == Session().cores
    study = write_study(tmp_path, patients(), SMALL)
    assert "on 1 core:" in caretune("run", study, "--dry-run", "--cpus", 1).stdout
    assert "above 0" in caretune("run", study, "--cpus", 0, status=2).stderr
