import re
import runpy
import shutil
import textwrap

import numpy as np
import pandas as pd
import pytest
from followed import measured_patients
from support import ROOT, caretune, patients, write_study, written

from caretune.tuning import InputError, RunError, load
from caretune.tuning.storage.model_folder import open_model

NORMED = """
from torch import nn

def Net(features, classes, fault="none"):
    if fault == "raise":
        raise ValueError("no such width")
    net = nn.Sequential(nn.Linear(features, 6), nn.BatchNorm1d(6), nn.Dropout(0.2), nn.Linear(6, classes))
    if fault == "crash":
        import os
        net.register_forward_pre_hook(lambda _, given: os._exit(1) if len(given[0]) > 100 else None)
    return net
"""
WITH_A_NEIGHBOUR = """
from sizes import UNITS
from torch import nn

def Net(features):
    return nn.Sequential(nn.Linear(features, UNITS), nn.ReLU(), nn.Linear(UNITS, 1))
"""
SCRIPT = """
import torch
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from torch import nn

WEIGHTS = torch.tensor([1.0, 2.0])

class Net(nn.Module):
    def __init__(self, features, outputs):
        super().__init__()
        self.layer = nn.Linear(features, outputs)

    def forward(self, x):
        return self.layer(x)

class Prior(DummyClassifier):
    def fit(self, x, y):
        return super().fit(x, y)

def weighted(outputs, y):
    return nn.functional.cross_entropy(outputs, y, WEIGHTS)

def percent_error(y, risk):
    return 100 * ((y - risk) ** 2).mean()

models = {
    "net": {"module": Net, "loss": [weighted, "cross_entropy"], "epochs": 5},
    "svm": {"estimator": make_pipeline(StandardScaler(), SVC()), "svc__C": [0.5, 2]},
    "forest": {"estimator": "sklearn.ensemble.RandomForestClassifier", "n_estimators": 5, "max_depth": 3},
    "prior": Prior(),
}
settings = {"models": models, "metric": percent_error, "lower_is_better": True, "blend": True}
"""


@pytest.fixture
def module(tmp_path):
    (tmp_path / "net.py").write_text(NORMED)
    return {"module": f"{tmp_path}/net.py:Net", "epochs": 5, "batch_size": 139}  # The last batch would be one row.


@pytest.mark.slow
def test_the_network_in_the_docs_is_tuned_watched_and_predicts(tmp_path):
    page = (ROOT / "docs/own-code.md").read_text().split("## Your own network")[1]
    code, models = (textwrap.dedent(re.search(rf"(?s)```{kind}\n(.*?)```", page)[1]) for kind in ("python", "yaml"))
    (tmp_path / "gated.py").write_text(code)
    study = write_study(tmp_path, patients(), {"target": "outcome", "validation": "holdout"})
    study.write_text(study.read_text() + models)
    assert "better than chance:" in caretune("run", study, "--out", tmp_path / "run").stdout
    assert len(list((tmp_path / "run/tensorboard").glob("* gated *"))) == 4
    (tmp_path / "gated.py").unlink()
    predict = ["predict", tmp_path / "run", tmp_path / "cohort.csv", "--out", tmp_path / "p.csv"]
    assert "--trust-code" in caretune(*predict, status=2).stderr
    assert "Wrote 300 rows" in caretune(*predict, "--trust-code").stderr


@pytest.mark.slow
def test_a_module_is_seeded_and_saved_with_its_buffers_and_runs_only_on_trust(run, module):
    models = {"own": module | {"learning_rate": [0.05, 0.1], "epochs": [2, 5]}}
    first, again = run(patients(), models=models), run(patients(), models=models)
    assert first.trials.equals(again.trials)
    assert set(first.trials.status) == {"complete"}
    held = np.loadtxt(first.path / "predictions.csv", delimiter=",", skiprows=1, usecols=(0, 5))
    predicted = load(first.path, trust_code=True).predict(patients()).probability_yes
    np.testing.assert_allclose(predicted[held[:, 0].astype(int) - 1], held[:, 1], atol=1e-6)
    next(first.path.glob("model/code/*/net.py")).write_text(f"open({str(first.path / 'ran')!r}, 'w')")
    with pytest.raises(InputError, match="trust_code"):
        load(first.path)
    assert not (first.path / "ran").exists()


@pytest.mark.slow
def test_a_module_that_raises_shows_its_own_traceback_once(run, module):
    with pytest.raises(RunError) as caught:
        run(patients(), models={"own": module | {"fault": "raise", "batch_size": [8, 16, 32]}})
    assert str(caught.value).count('File "net.py", line 6') == 1
    assert "trainer.py" not in str(caught.value)
    with pytest.raises(InputError, match="Did you mean 'fault'"):
        run(patients(), models={"own": module | {"falt": 1}})


def test_files_of_one_name_each_train_their_own_code_and_take_their_neighbours_along(run, tmp_path):
    for version, units in (("small", 3), ("large", 9)):
        (tmp_path / version).mkdir()
        (tmp_path / version / "sizes.py").write_text(f"UNITS = {units}")
        (tmp_path / version / "net.py").write_text(WITH_A_NEIGHBOUR)
    files = [f"{tmp_path}/{version}/net.py:Net" for version in ("small", "large")]
    result = run(patients(), models={"own": {"module": files, "epochs": 5}}, blend=True)
    assert sorted(result.trials.module) == ["large/net.py:Net", "small/net.py:Net"]
    for version in ("small", "large"):
        shutil.rmtree(tmp_path / version)
    for component in open_model(result.path / "model", trust_code=True).fitted.components:
        units = {"small": 3, "large": 9}[component.models.config.params["module"][:5]]
        assert component.models.weights["0.bias"].shape == (3, units)
    predict = ["predict", result.path, written(tmp_path, patients()), "--out", tmp_path / "p.csv", "--trust-code"]
    assert "Wrote 300 rows" in caretune(*predict).stderr


@pytest.mark.slow
def test_a_class_a_loss_a_metric_and_estimators_from_a_script(run, tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    settings = runpy.run_path(str(tmp_path / "script.py"))["settings"]
    result = run(patients(), **settings)
    trials = result.trials
    assert set(trials.status) == {"complete"}
    assert set(result.summary["families"]) == {"net", "svm", "forest", "prior"}
    assert trials.cv_own_metric.is_monotonic_increasing
    np.testing.assert_allclose(trials.cv_own_metric, 100 * trials.cv_brier, rtol=1e-4)
    assert "by out-of-fold percent_error" in (result.path / "report.html").read_text()
    assert any("keeps the rows" in warning for warning in result.summary["warnings"])

    (tmp_path / "script.py").unlink()
    predict = ["predict", result.path, written(tmp_path, patients()), "--out", tmp_path / "p.csv"]
    assert "--trust-code" in caretune(*predict, status=2).stderr
    caretune(*predict, "--trust-code")
    held = pd.read_csv(result.path / "predictions.csv")
    predicted = pd.read_csv(tmp_path / "p.csv").probability_yes
    np.testing.assert_allclose(predicted[held.row - 1], held.probability_yes, atol=1e-5)


@pytest.mark.slow
def test_an_estimator_that_needs_no_code_loads_without_trust(run):
    models = {"plain": {"estimator": "sklearn.linear_model.Ridge", "alpha": [1, 1e9]}}
    result = run(measured_patients(), models=models)
    assert result.trials.alpha.tolist() == [1, 1e9]
    assert result.summary["test"]["r2"] > 0.4
    assert len(load(result.path).predict(measured_patients())) == len(measured_patients())


@pytest.mark.slow
def test_failed_and_crashed_trials_are_recorded_and_the_run_says_so(run, module):
    result = run(patients(), models={"own": module | {"fault": ["none", "raise", "crash"]}})
    notes = result.trials.set_index("fault").note
    assert result.trials.status.tolist() == ["complete", "failed", "failed"]
    assert notes["raise"] == "ValueError: no such width"
    assert re.match(r"Its worker was lost 4 times. \w", notes["crash"])
    assert any(warning.startswith("2 of 3 configurations failed") for warning in result.summary["warnings"])
