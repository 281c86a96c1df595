"""Under host.sh: asks an autoscaling cluster with no GPU running for GPUs. Its nodes are processes of this host."""

import json
import os
import subprocess
import sys
from pathlib import Path

from ray.autoscaler._private.fake_multi_node.node_provider import FAKE_HEAD_NODE_ID, FakeMultiNodeProvider

sys.path.append(str(Path(__file__).parents[2]))
from support import SMALL, patients, write_study

assert os.getpid() == 1, "this leaves a cluster running, so it needs a PID namespace to end with it"
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
config = {
    "cluster_name": "fake",
    "max_workers": 1,
    # Ray's wheel lacks this provider's defaults, so it is named as an external one.
    "provider": {"type": "external", "module": f"{FakeMultiNodeProvider.__module__}.FakeMultiNodeProvider",
                 "use_node_id_as_ip": True, "disable_node_updaters": True, "disable_launch_config_check": True,
                 "launch_multiple": True, "head_node_id": FAKE_HEAD_NODE_ID, "gcs_address": "127.0.0.1:6379"},
    "file_mounts": {},
    "cluster_synced_files": [],
    **{f"{kind}_commands": [] for kind in ("initialization", "setup", "head_setup", "worker_setup")},
    **{f"{kind}_start_ray_commands": [] for kind in ("head", "worker")},
    "head_node_type": "ray.head.default",
    "available_node_types": {
        "ray.head.default": {"resources": {"CPU": 1}, "node_config": {}, "max_workers": 0},
        "gpu": {"resources": {"CPU": 2, "GPU": 1}, "node_config": {}, "min_workers": 0, "max_workers": 1},
    },
    "auth": {},
}  # fmt: skip
Path("ray_bootstrap_config.yaml").write_text(json.dumps(config))
fake = dict.fromkeys(["RAY_FAKE_CLUSTER", "RAY_enable_autoscaler_v2", "AUTOSCALER_UPDATE_INTERVAL_S"], "1")
fake |= dict.fromkeys(["RAY_CLOUD_INSTANCE_ID", "RAY_OVERRIDE_NODE_ID_FOR_TESTING"], FAKE_HEAD_NODE_ID)
subprocess.run(["ray", "get-auth-token", "--generate"], check=True, capture_output=True)
head = ["ray", "start", "--head", "--num-cpus=1", f"--autoscaling-config={Path.home()}/ray_bootstrap_config.yaml"]
subprocess.run(head, env=os.environ | fake, check=True, stdout=sys.stderr)
study = write_study(Path.home(), patients(), SMALL)
command = ["caretune", "run", study, "--address", "auto", "--trials-per-gpu", "2", "--out", "run"]
said = subprocess.check_output(command, stderr=subprocess.STDOUT, text=True)
packs = json.loads(Path("run/summary.json").read_text())["search"]["packs_by_worker"]
print(json.dumps({"said": said, "packs_by_worker": packs}))
