import json
import os
import shutil
import subprocess
import sys

import pytest
from support import ROOT

NAMESPACES = ["unshare", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]


@pytest.mark.slow
def test_ray_up_submit_and_lose_a_worker():
    if not all(map(shutil.which, ["unshare", "sshd", "rsync"])) or subprocess.run([*NAMESPACES, "true"]).returncode:
        pytest.skip("needs sshd, rsync and the right to make namespaces")
    command = [
        *NAMESPACES,
        "bash",
        ROOT / "tests/cluster/host.sh",
        "10.77.0.1",
        sys.executable,
        ROOT / "tests/cluster/rehearse.py",
    ]
    plain = {"PATH": os.environ["PATH"], "PYTHON": sys.executable}
    seen = json.loads(subprocess.check_output(command, env=plain, timeout=1200).splitlines()[-1])
    assert seen["workers"] == ["10.77.0.3", "10.77.0.4"] and seen["packs_after_the_kill"] > 0
    assert seen["submitted"] == seen["laptop"] and "failed" not in seen["laptop"]
    assert seen["sent"] == ["cohort.xlsx", "net.py", "study.yaml"] and seen["sent_bytes"] > 100 * 2**20
    assert seen["jobs"] == 1 and seen["predicted"] == 300
    assert seen["plain_job"] == seen["joined"] and "complete" in seen["joined"]
