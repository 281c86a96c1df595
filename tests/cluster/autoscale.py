"""Under host.sh: asks an autoscaling cluster with no GPU running for GPUs. Its nodes are processes of this host."""

import json
import os
import subprocess
import sys
from pathlib import Path

from ray.cluster_utils import AutoscalingCluster

sys.path.append(str(Path(__file__).parents[1]))
from support import SMALL, patients, write_study

assert os.getpid() == 1, "starting this cluster ends every Ray process in sight, so it needs a PID namespace"
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
gpu = {"resources": {"CPU": 2, "GPU": 1}, "node_config": {}, "min_workers": 0, "max_workers": 1}
AutoscalingCluster({"CPU": 1}, {"gpu": gpu}, autoscaler_v2=True).start()
study = write_study(Path.home(), patients(), SMALL)
subprocess.run(["caretune", "run", study, "--address", "auto", "--trials-per-gpu", "2", "--out", "run"], check=True)
print(json.dumps(json.loads(Path("run/summary.json").read_text())["search"]["packs_by_worker"]))
