"""Logical GPUs: Ray does its bookkeeping, and torch trains on the CPU."""

import json
import subprocess
import sys

import pytest
from support import ROOT

SCRIPT = """
import json, os, sys
import ray
from support import SMALL, patients
from caretune.tuning import tune
from caretune.tuning.cluster.session import Session
from caretune.tuning.search import ledger

packs, record = [], ledger.Ledger.record
def watch(self, job, report):
    assert not report.worker.endswith("/gpu")
    packs.append((job.on_gpu, report.started, report.started + report.seconds))
    record(self, job, report)
ledger.Ledger.record = watch
os.environ["RAY_OVERRIDE_RESOURCES"] = json.dumps({"CPU": 4, "GPU": 1})
os.environ["CUDA_VISIBLE_DEVICES"] = "99"  # So that a real GPU is not found.
with Session() as session:
    session.start()
    axes = {"layers": [str(n) for n in range(4, 13)], "epochs": 200, "batch_size": 4, "learning_rate": 0.001}
    study = SMALL | {"models": {"ann": axes, "logistic": {"c": 1}}, "scheduler": "none"}
    tune(patients(), **study, trials_per_gpu=json.loads(sys.argv[2]), out=sys.argv[1])
print(json.dumps(packs))
"""


@pytest.mark.parametrize(("asked", "sharing"), [(3, 3), (None, 2)])
@pytest.mark.slow
def test_n_packs_share_a_gpu_and_never_one_more_while_cpus_serve_too(asked, sharing, tmp_path):
    shown = subprocess.check_output(
        [sys.executable, "-c", SCRIPT, tmp_path, json.dumps(asked)], cwd=ROOT / "tests", timeout=300
    )
    packs = json.loads(shown)
    spans = [(start, end) for on_gpu, start, end in packs if on_gpu]
    assert (
        max(sum(start <= moment < end for start, end in spans) for moment, _ in spans)
        == sharing
        < len(spans)
        < len(packs)
    )
