import hashlib
import http.server
import json
import os
import re
import shlex
import subprocess
import sys
import threading
import zipfile
from dataclasses import replace

import pytest
import yaml
from support import HALVED, ROOT, SMALL, caretune, patients, real, write_study

from caretune.datasets import InputError
from caretune.datasets.examples.paper import TABLES, fetch

IMPORTS = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}


def loaded(done, module):
    return f" {module}\n" in done.stderr


def test_help_loads_nothing_heavy():
    done = caretune("--help", env=IMPORTS)
    assert loaded(done, "typer")  # Or the checks that a module is not loaded would mean nothing.
    assert "predict" in done.stdout
    assert not any(loaded(done, module) for module in ("torch", "ray", "pandas", "numpy"))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["cohort.cvs", "--target", "outcome"], "Did you mean 'cohort.csv'"),
        (["cohort.csv", "--target", "outcom"], "Did you mean 'outcome'"),
        (["study.yaml", "--drop", "wards"], "Did you mean 'ward'"),
        (["study.yaml", "--set", "fold=3"], "Did you mean 'folds'"),
        (["study.yaml", "--test", "cohort.csv"], "is the development file"),
        (["cohort.csv"], "--target"),
    ],
)
def test_a_mistake_exits_2_before_ray_starts(words, message, tmp_path):
    write_study(tmp_path, patients(), SMALL)
    done = caretune("run", *words, status=2, cwd=tmp_path, env=IMPORTS)
    assert message in done.stderr
    assert not loaded(done, "ray")
    assert not (tmp_path / "runs").exists()


@pytest.mark.slow
def test_a_run_on_one_cpu_is_quiet_and_gives_the_leaderboard_of_two(run, tmp_path):
    (folder := tmp_path / "my study").mkdir()
    models = {"ann": {"layers": ["8", "16"], "epochs": 5}, "cnn": {"layers": "4", "epochs": 2}, "logistic": {"c": 1}}
    study = write_study(folder, patients(), SMALL | {"models": models})
    one_cpu = os.environ | {"RAY_OVERRIDE_RESOURCES": '{"CPU": 1}', "RAY_ADDRESS": "127.0.0.1:1"}
    done = caretune(
        "run", "study.yaml", cwd=folder, env=one_cpu, prefix=["taskset", "-c", "0"] * (sys.platform == "linux")
    )
    (out,) = (folder / "runs").iterdir()
    assert f"tensorboard --logdir runs/{out.name}/tensorboard" in done.stderr
    assert done.stdout.endswith("report.html\n")
    assert not re.search("INFO|WARN|raylet|ray::|Tune|pid=", done.stdout + done.stderr)
    assert (out / "trials.csv").read_text() == (run(study, models=models).path / "trials.csv").read_text()
    again = caretune("run", "study.yaml", "--time-limit", 5, cwd=folder, env=IMPORTS)
    assert again.stdout == done.stdout
    assert not loaded(again, "ray")


def test_asking_for_a_gpu_that_cannot_come_fails_at_once(tmp_path):
    no_gpu = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    done = caretune(
        "run", write_study(tmp_path, patients(), SMALL), "--trials-per-gpu", 2, cwd=tmp_path, status=2, env=no_gpu
    )
    assert "asks for a GPU" in done.stderr


def test_inspect_needs_no_ray_and_writes_a_study_that_runs(tmp_path):
    table = patients().assign(copy=lambda table: table.outcome)
    table.to_csv(tmp_path / "t.csv", index=False)
    done = caretune(
        "inspect", "t.csv", "--target", "outcome", "--json", "--write-study", "s.yaml", cwd=tmp_path, env=IMPORTS
    )
    found = json.loads(done.stdout)
    crp = {
        "name": "crp",
        "kind": "number",
        "missing": table.crp.isna().sum(),
        "mean": pytest.approx(table.crp.mean()),
        "fate": "kept",
    }
    assert found["rows"] == 300
    assert found["columns"][2] == crp
    assert not loaded(done, "ray")
    assert found["classes"] == table.outcome.value_counts().to_dict()
    assert [question["answers"][0]["settings"] for question in found["questions"]] == [{"drop": ["copy"]}]
    starter = tmp_path / "s.yaml"
    assert "drop" not in yaml.safe_load(starter.read_text())
    starter.write_text(starter.read_text().replace("# drop: [copy]", "drop: [copy]"))
    plan = caretune("run", "s.yaml", "--dry-run", cwd=tmp_path).stdout
    assert "'crp'" in plan
    assert "'copy'" not in plan
    assert "never overwritten" in caretune("inspect", "t.csv", "--write-study", "s.yaml", cwd=tmp_path, status=2).stderr


def test_a_dry_run_trains_and_writes_nothing(tmp_path):
    done = caretune("run", write_study(tmp_path, patients(), HALVED), "--dry-run", cwd=tmp_path, env=IMPORTS)
    assert re.search(r"66 configurations a split, in \d+ packs and 5 rungs. Estimated time", done.stdout)
    assert not loaded(done, "torch")
    assert not (tmp_path / "runs").exists()


def test_the_cervical_file_is_downloaded_only_with_the_right_hash(tmp_path):
    cervical = TABLES["cervical"]
    with zipfile.ZipFile(tmp_path / "c.zip", "w") as archive:
        archive.writestr(cervical.file, "a,b\n")
    server = http.server.HTTPServer(
        ("127.0.0.1", 0), lambda *args: http.server.SimpleHTTPRequestHandler(*args, directory=tmp_path)
    )
    threading.Thread(target=server.serve_forever, daemon=True).start()
    local = replace(cervical, url=f"http://127.0.0.1:{server.server_port}/c.zip")
    with pytest.raises(InputError, match="SHA-256"):
        fetch(local, tmp_path / "data")
    assert not (tmp_path / "data").exists()
    assert fetch(replace(local, sha256=hashlib.sha256(b"a,b\n").hexdigest()), tmp_path / "data").read_text() == "a,b\n"
    server.shutdown()
    assert "Kaggle" in caretune("paper", "einstein", "--data-dir", tmp_path, status=2).stderr


@pytest.mark.slow
def test_the_papers_feature_counts(tmp_path):
    shown = caretune("paper", "--data-dir", real("."), "--out", tmp_path, "--time-limit", 10).stdout
    assert "17 columns to 6 features" in shown
    assert "111 columns to 21 features" in shown
    assert "does not follow" in shown


@pytest.mark.slow
def test_the_readmes_commands_and_code_run(tmp_path):
    """All but `make`, which is what runs this, on a stand-in for its table."""
    readme = (ROOT / "README.md").read_text()
    table = patients(600).rename(columns={"outcome": "Biopsy"})
    table = table.assign(Schiller=table.Biopsy, Hinselmann=table.index % 2, Citology=table.index % 3)
    for name in ("cervical.csv", "new_patients.csv"):
        table.to_csv(tmp_path / name, index=False)
    table[100:].to_csv(tmp_path / "other_hospital.csv", index=False)
    commands = re.findall(r"(?m)^(?:\$ )?caretune (?!has )(.*?)(?: +#.*)?$", readme)
    assert "has 1 question" in caretune(*shlex.split(commands[0]), cwd=tmp_path, status=2).stderr
    shown = "".join(caretune(*shlex.split(command), cwd=tmp_path).stdout for command in commands[1:])
    assert len(commands) >= 3
    assert "better than chance" in shown
    assert all((tmp_path / name).exists() for name in ("risks.csv", "why.csv", "checked/report.html"))
    code = "\n".join(re.findall(r"(?s)```python\n(.*?)```", readme))
    assert "probability_yes" in subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
