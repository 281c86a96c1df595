import json
import os
import shutil
import subprocess
import sys

import pytest
from support import ROOT

NAMESPACES = ["unshare", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]


pytestmark = pytest.mark.slow


def rehearse(script):
    if not all(map(shutil.which, ["unshare", "sshd", "rsync"])) or subprocess.run([*NAMESPACES, "true"]).returncode:
        pytest.skip("needs sshd, rsync and the right to make namespaces")
    folder, plain = ROOT / "tests/rehearsals/cluster", {"PATH": os.environ["PATH"], "PYTHON": sys.executable}
    command = [*NAMESPACES, "bash", folder / "host.sh", "10.77.0.1", sys.executable, folder / script]
    return json.loads(subprocess.check_output(command, env=plain, timeout=900).splitlines()[-1])


def test_asking_for_gpus_starts_them():
    """Only a worker that Ray has started for a GPU can find that its GPU is not real."""
    seen = rehearse("autoscale.py")
    assert "failed on the GPU of 127.0.0.1" in seen["said"]
    assert seen["packs_by_worker"] == {"127.0.0.1": 1}


def test_ray_up_submit_and_lose_a_worker():
    seen = rehearse("rehearse.py")
    assert seen["workers"] == ["10.77.0.3", "10.77.0.4"]
    assert seen["packs_after_the_kill"] > 0
    assert seen["submitted"] == seen["laptop"]
    assert "failed" not in seen["laptop"]
    assert seen["sent"] == ["cohort.xlsx", "net.py", "study.yaml"]
    assert seen["sent_bytes"] > 100 * 2**20
    assert seen["jobs"] == 1
    assert (seen["left_in_logs"], seen["logs_of_runs"]) == ([], 1)
    assert seen["predicted"] == 300
    assert seen["plain_job"] == seen["joined"]
    assert "complete" in seen["joined"]
