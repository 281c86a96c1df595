"""The laptop of a rehearsal: builds a head and two workers on a bridge with no route out, and uses them.

It runs under host.sh, and its last line of output is what it saw, as JSON.
"""

import json
import os
import sqlite3
import subprocess
import sys
import time
import zipfile
from contextlib import closing, suppress
from pathlib import Path

import pandas as pd
import yaml

sys.path.append(str(Path(__file__).parents[2]))
from support import HALVED, ROOT, SMALL, patients, write_study

assert os.getpid() == 1, "`ray up` ends every Ray process that it can see, so this needs a PID namespace"
HOME, HEAD, WORKERS = Path.home(), "10.77.0.2", ["10.77.0.3", "10.77.0.4"]
SSHD = """
printf '%s' "$KEY" >~/key; printf '%s' "$PUBLIC" >~/key.pub; chmod 600 ~/key
until ip link show lan >/dev/null 2>&1; do sleep 0.05; done
ip addr add "$HOST_ADDRESS/24" dev lan; ip link set lan up
"$(command -v sshd)" -D -f /dev/null -h ~/key -o AuthorizedKeysFile=~/key.pub -o StrictModes=no \
  -o PasswordAuthentication=no
"""


def call(command, **options):
    return subprocess.run(command, shell=True, check=True, text=True, stdout=subprocess.PIPE, **options).stdout


def until(condition, what):
    for _ in range(3000):
        if found := condition():
            return found
        time.sleep(0.1)
    raise TimeoutError(what)


def start_host(address):
    keys = {"KEY": (HOME / "key").read_text(), "PUBLIC": (HOME / "key.pub").read_text()}
    namespaces = ["unshare", "--net", "--mount", "--pid", "--ipc", "--fork", "--kill-child", "--mount-proc"]
    host = subprocess.Popen(
        [*namespaces, "bash", ROOT / "tests/rehearsals/cluster/host.sh", address, "bash", "-c", SSHD],
        env=os.environ | keys,
    )
    until(lambda: Path(f"/proc/{host.pid}/ns/net").readlink() != Path("/proc/1/ns/net").readlink(), "a namespace")
    port = f"port{address[-1]}"
    call(f"ip link add {port} type veth peer name lan netns {host.pid} && ip link set {port} master bridge0 up")
    return host


def start_cluster():
    """The lab's file, with this checkout's environment in place of an install, and one core a worker."""
    config = yaml.safe_load((ROOT / "docs/deploy/lab-cluster.yaml").read_text())
    config["provider"] |= {"head_ip": HEAD, "worker_ips": WORKERS}
    config["auth"] = {"ssh_user": "root", "ssh_private_key": str(HOME / "key")}
    config["setup_commands"] = ["test -f ~/caretune-source/tuning/cli/app.py"]
    for node, cpus in (("head", 0), ("worker", 1)):
        config[f"{node}_start_ray_commands"][-1] += (
            f" --node-ip-address=$HOST_ADDRESS --num-cpus={cpus} --object-store-memory=300000000"
        )
    (HOME / "cluster.yaml").write_text(yaml.safe_dump(config))
    call("ray up --yes --no-config-cache ~/cluster.yaml >&2", cwd=ROOT)
    until(
        lambda: (
            "/2.0 CPU" in call(f"ssh -i ~/key -o StrictHostKeyChecking=no {HEAD} '. ~/.bashrc; ray status || true'")
        ),
        "workers",
    )
    subprocess.Popen(["ray", "dashboard", HOME / "cluster.yaml"], cwd=ROOT, stdout=sys.stderr)
    until(lambda: ":8265" in call("ss -ltn"), "the tunnel")


def write_inputs(folder):
    """A workbook past Ray's upload limit, a module, and a file that must stay behind."""
    folder.mkdir()
    patients().to_excel(folder / "cohort.xlsx", index=False)
    with zipfile.ZipFile(folder / "cohort.xlsx", "a") as book:
        book.writestr("xl/media/scan.bin", os.urandom(105 * 2**20))
    (folder / "net.py").write_text("from torch.nn import Linear as Net")
    (folder / "private.txt").write_text("not for the cluster")
    longer = HALVED["models"]["ann"] | {"layers": ["8", "16", "24", "32-16"]}
    models = HALVED["models"] | {"ann": longer, "own": {"module": "net.py:Net", "epochs": 3}}
    (folder / "study.yaml").write_text(yaml.safe_dump(HALVED | {"data": "cohort.xlsx", "models": models}))


def packs(on_head):
    for path in on_head.glob("runs/*/search.sqlite"):
        with suppress(sqlite3.Error, OSError):
            (HOME / "ledger").write_bytes(path.read_bytes())
            with closing(sqlite3.connect(HOME / "ledger")) as ledger:
                return [worker for (worker,) in ledger.execute("SELECT worker FROM packs")]
    return []


def main():
    call("ssh-keygen -q -t ed25519 -N '' -f ~/key")
    call("ip link add bridge0 type bridge && ip addr add $HOST_ADDRESS/24 dev bridge0 && ip link set bridge0 up")
    hosts = {address: start_host(address) for address in (HEAD, *WORKERS)}
    on_head = Path(f"/proc/{hosts[HEAD].pid}/root/tmp/home/caretune")
    write_inputs(HOME / "study")
    call("caretune run study/study.yaml --out laptop")
    start_cluster()

    submit = subprocess.Popen(["caretune", "submit", "study/study.yaml", "--out", "submitted"])
    before = until(lambda: set(found := packs(on_head)) >= set(WORKERS) and found, "packs on both workers")
    hosts[WORKERS[1]].kill()
    submit.kill()  # The laptop closes.
    call("caretune submit study/study.yaml --out submitted")
    trained = json.loads((HOME / "submitted/summary.json").read_text())["search"]["packs_by_worker"]
    call("caretune predict submitted study/cohort.xlsx --out predicted.csv --trust-code")
    sent = [path for path in on_head.glob("inputs/**/*") if path.is_file()]
    seen = {
        "workers": sorted(trained),
        "packs_after_the_kill": sum(trained.values()) - len(before),
        "laptop": (HOME / "laptop/trials.csv").read_text(),
        "submitted": (HOME / "submitted/trials.csv").read_text(),
        "sent": sorted(path.name for path in sent),
        "sent_bytes": sum(path.stat().st_size for path in sent),
        "jobs": call("ray job list --address http://127.0.0.1:8265").count("caretune.tuning.cluster.remote run"),
        "left_in_logs": [
            log.name
            for log in on_head.parents[1].glob("ray/session_2*/logs/**/*")
            if log.is_file() and b"caretune-archive:" in log.read_bytes()
        ],
        "logs_of_runs": len(list(on_head.parents[1].glob("ray/session_2*/logs/job-driver-caretune-*-run-*"))),
        "predicted": len(pd.read_csv("predicted.csv")),
    }

    (HOME / "small").mkdir()
    write_study(HOME / "small", patients(), SMALL)
    call("ray job submit --address http://127.0.0.1:8265 --working-dir small -- caretune run study.yaml --out plain")
    call("ray rsync-up ~/cluster.yaml ~/small/ /tmp/home/small/", cwd=ROOT)
    call("ray exec ~/cluster.yaml 'caretune run small/study.yaml --address auto --out caretune/joined'", cwd=ROOT)
    seen |= {
        key: (on_head / name / "trials.csv").read_text() for key, name in (("plain_job", "plain"), ("joined", "joined"))
    }
    call("ray down --yes ~/cluster.yaml", cwd=ROOT)
    print(json.dumps(seen))


main()
