"""Times whole processes, and remembers each measurement so that a long benchmark can be taken in parts."""

import argparse
import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import yaml

from caretune.datasets.files.blocks import LocalBlocks
from caretune.tuning.study.loading import load_study
from caretune.tuning.study.matrices import encode_splits, prepare_splits
from caretune.tuning.study.plan import plan_for
from caretune.tuning.study.study import make_study

CORES = len(os.sched_getaffinity(0))
CARETUNE = str(Path(sys.executable).with_name("caretune"))
AXES = {
    "layers": ["32-16-8", "128-64-32"],
    "activation": ["relu", "softplus", "sigmoid"],
    "learning_rate": [0.01, 0.1, 0.4],
    "momentum": [0.0, 0.3, 0.4],
    "batch_size": [30, 45],
    "epochs": [40, 50, 60],
}


def arguments(about, **extra):
    parser = argparse.ArgumentParser(description=about)
    parser.add_argument("--tasks", type=Path, default=Path("../shared/data/tasks"), help="a folder of CSV tasks")
    parser.add_argument("--keep", type=Path, help="a folder in which to keep measurements, and to find earlier ones")
    for name, default in extra.items():
        several = isinstance(default, list)
        parser.add_argument(
            f"--{name}", default=default, nargs="*" if several else None, type=type(default[0] if several else default)
        )
    return parser.parse_args()


def remembered(args, name, measure):
    path = args.keep and args.keep / f"{name}.json"
    if path and path.exists():
        return json.loads(path.read_text())
    result = measure()
    if path:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(result))
    return result


def median_run(results):
    return sorted(results, key=lambda result: result["seconds"])[(len(results) - 1) // 2]


def timed(*command):
    """Wall seconds, and the peak proportional memory of the whole process tree, sampled each second."""
    with tempfile.TemporaryFile() as log:
        began, peak = time.time(), 0
        process = psutil.Popen([str(word) for word in command], stdout=log, stderr=log)
        for wait in itertools.count():
            with suppress(psutil.Error):
                tree = [process, *process.children(recursive=True)] if wait % 100 == 50 else []
                peak = max(peak, sum(member.memory_full_info().pss for member in tree))
            if process.poll() is not None:
                break
            time.sleep(0.01)
        seconds = time.time() - began
        if process.returncode:
            log.seek(0)
            raise subprocess.SubprocessError(f"{command} failed:\n{log.read().decode()[-3000:]}")
    return {"seconds": seconds, "gb": peak / 1e9, "began": began}


def paper_study(data, models, scheduler="none", **more):
    care = {"method": "threshold", "max_column_missing": 0.5}
    fixed = {
        "target": "target",
        "not_leaks": "all",
        "validation": "holdout",
        "preprocessing": "paper",
        "missing_care": care,
    }
    return {"data": str(data.resolve()), **fixed, "scheduler": scheduler, "models": models, **more}


def run_caretune(study, *flags):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "study.yaml").write_text(yaml.safe_dump(study))
        result = timed(CARETUNE, "run", folder / "study.yaml", "--out", folder / "run", *flags)
        trials = pd.read_csv(folder / "run/trials.csv")
        losses = trials[trials.status == "complete"].filter(like="cv_").iloc[:, 0].tolist()
        files = {name: json.loads((folder / f"run/{name}.json").read_text()) for name in ("summary", "details")}
        return result | {
            "summary": files["summary"],
            "progress": files["details"]["results"]["progress"],
            "losses": losses,
        }


def problem_of(study):
    """The plan, and the development rows as caretune encodes and folds them."""
    study, dataset = load_study(make_study(None, study))
    plan = plan_for(study, dataset)
    return plan, encode_splits(dataset, plan, prepare_splits(dataset, study), LocalBlocks)[0].problem


def points_of(models):
    return [
        {"model": family, **dict(zip(axes, values))}
        for family, axes in models.items()
        for values in itertools.product(*axes.values())
    ]


def run_peer(peer, study, points, script="peers.py"):
    problem = problem_of(study)[1]
    with tempfile.TemporaryDirectory(dir="/tmp") as scratch:
        folder = Path(scratch)
        np.savez(folder / "work.npz", x=problem.x, y=problem.y, fold=problem.fold, trainable=problem.trainable)
        (folder / "points.json").write_text(json.dumps(points))
        result = timed(sys.executable, Path(__file__).with_name(script), peer, folder)
        return result | {"trials": [json.loads(line) for line in (folder / "trials.jsonl").read_text().splitlines()]}


def print_table(headings, rows):
    for row in [headings, ["---"] * len(headings), *rows]:
        print("| " + " | ".join(map(str, row)) + " |")
    print(flush=True)
