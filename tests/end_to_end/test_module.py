import re
import textwrap

import numpy as np
import pytest
from support import ROOT, caretune, patients, write_study

from caretune.tuning import InputError, RunError, load

NORMED = """
from torch import nn

def Net(features, classes, fault="none"):
    if fault == "raise":
        raise ValueError("no such width")
    if fault == "crash":
        import os
        os._exit(1)
    return nn.Sequential(nn.Linear(features, 6), nn.BatchNorm1d(6), nn.Dropout(0.2), nn.Linear(6, classes))
"""


@pytest.fixture
def module(tmp_path):
    (tmp_path / "net.py").write_text(NORMED)
    return {"module": f"{tmp_path}/net.py:Net", "epochs": 5, "batch_size": 139}  # The last batch would be one row.


def test_the_network_in_the_docs_is_tuned_watched_and_predicts(tmp_path):
    page = (ROOT / "docs/study.md").read_text().split("## Your own network")[1]
    code, models = (textwrap.dedent(re.search(rf"(?s)```{kind}\n(.*?)```", page)[1]) for kind in ("python", "yaml"))
    (tmp_path / "gated.py").write_text(code)
    study = write_study(tmp_path, patients(), {"target": "outcome", "validation": "holdout"})
    study.write_text(study.read_text() + models)
    assert "better than chance:" in caretune("run", study, "--out", tmp_path / "run").stdout
    assert len(list((tmp_path / "run/tensorboard").glob("gated-*/events.*"))) == 4
    (tmp_path / "gated.py").unlink()
    predict = ["predict", tmp_path / "run", tmp_path / "cohort.csv", "--out", tmp_path / "p.csv"]
    assert "--trust-code" in caretune(*predict, status=2).stderr
    assert "Wrote 300 rows" in caretune(*predict, "--trust-code").stderr


def test_a_module_is_seeded_and_saved_with_its_buffers_and_runs_only_on_trust(run, module):
    models = {"own": module | {"learning_rate": [0.05, 0.1], "epochs": [2, 5]}}
    first, again = run(patients(), models=models), run(patients(), models=models)
    assert first.trials.equals(again.trials)
    assert set(first.trials.status) == {"complete"}
    held = np.loadtxt(first.path / "predictions.csv", delimiter=",", skiprows=1, usecols=(0, -1))
    predicted = load(first.path, trust_code=True).predict(patients()).probability_yes
    np.testing.assert_allclose(predicted[held[:, 0].astype(int) - 1], held[:, 1], atol=1e-6)
    (first.path / "model/own.py").write_text(f"open({str(first.path / 'ran')!r}, 'w')")
    with pytest.raises(InputError, match="trust_code"):
        load(first.path)
    assert not (first.path / "ran").exists()


def test_a_module_that_raises_shows_its_own_traceback_once(run, module):
    with pytest.raises(RunError) as caught:
        run(patients(), models={"own": module | {"fault": "raise", "batch_size": [8, 16, 32]}})
    assert str(caught.value).count('File "net.py", line 6') == 1
    assert "trainer.py" not in str(caught.value)
    with pytest.raises(InputError, match="Did you mean 'fault'"):
        run(patients(), models={"own": module | {"falt": 1}})


def test_two_modules_in_one_family_are_refused(run, module):
    both = [module["module"], module["module"].replace("net.py", "other.py")]
    with pytest.raises(InputError, match="a family name of its own"):
        run(patients(), models={"own": module | {"module": both}})


def test_failed_and_crashed_trials_are_recorded_and_the_run_says_so(run, module):
    result = run(patients(), models={"own": module | {"fault": ["none", "raise", "crash"]}})
    notes = result.trials.set_index("fault").note
    assert result.trials.status.tolist() == ["complete", "failed", "failed"]
    assert notes["raise"] == "ValueError: no such width"
    assert "worker was lost" in notes["crash"]
    assert any(warning.startswith("2 of 3 configurations failed") for warning in result.summary["warnings"])
