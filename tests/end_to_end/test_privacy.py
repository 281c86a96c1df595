"""A laptop run, with an ordinary HOME and environment, in a namespace that has an interface and no route out."""

import ipaddress
import os
import re
import shutil
import subprocess
import sys

import pytest
from support import CARETUNE, SMALL, patients, write_study

# An interface that leads nowhere, on which Ray could listen if it were let.
NETWORK = (
    "ip link set lo up && ip link add lan type veth peer name void && ip addr add 10.99.0.2/24 dev lan && "
    'ip link set lan up && ip link set void up && exec "$@"'
)


NOTEBOOK = """
import os, ray
from caretune.tuning import tune
before = set(os.environ)
tune("study.yaml")
assert not [name for name in set(os.environ) - before if name.startswith(("RAY", "TUNE"))]
"""


@pytest.mark.parametrize(
    "command", [[CARETUNE, "run", "study.yaml"], [sys.executable, "-c", NOTEBOOK]], ids=["command", "python"]
)
@pytest.mark.slow
def test_a_laptop_run_opens_no_socket_beyond_loopback_and_leaves_home_alone(command, tmp_path):
    sealed = ["unshare", "--net", "sh", "-c", NETWORK, "sh"]
    if not (shutil.which("strace") and shutil.which("unshare")) or subprocess.run([*sealed, "true"]).returncode:
        pytest.skip("needs strace, and the right to make a network namespace")
    write_study(tmp_path, patients(), SMALL)
    (home := tmp_path / "home").mkdir()
    trace = ["strace", "-f", "--seccomp-bpf", "-e", "trace=bind,connect,sendto,listen", "-o", tmp_path / "calls"]
    subprocess.run(
        [*sealed, *trace, *command],
        cwd=tmp_path,
        env={"HOME": home, "PATH": os.environ["PATH"]},
        check=True,
        timeout=300,
    )
    calls = [line for line in (tmp_path / "calls").read_text().splitlines() if "sa_family=AF_INET" in line]
    addresses = {
        line: ipaddress.ip_address(re.search(r'inet_(?:addr\(|pton\(AF_INET6, )"(.*?)"', line)[1]) for line in calls
    }
    assert any("bind(" in line for line in calls)
    assert not [
        line for line, found in addresses.items() if not (getattr(found, "ipv4_mapped", None) or found).is_loopback
    ]
    assert not list(home.iterdir())
