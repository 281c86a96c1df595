"""A run folder is still this run's after an upgrade, and is never finished with results that no longer fit."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest
from support import ROOT, caretune, patients

from caretune.datasets import InputError
from caretune.models.families.logistic import Logistic
from caretune.tuning import tune
from caretune.tuning.reporting.page import write_report
from caretune.tuning.reporting.run_files import RunFiles
from caretune.tuning.storage.folder import RunRecord
from caretune.tuning.study.study import Study

UNFINISHED = ROOT / "tests/saved/format-1/unfinished"


@pytest.fixture
def old_runs(ray_session, tmp_path, monkeypatch):
    """The folder holds a study, its table, and under runs/ what format 1 left of a run that a time limit cut short."""
    monkeypatch.chdir(shutil.copytree(UNFINISHED, tmp_path / "work"))
    (folder,) = Path("runs").iterdir()
    return folder


def trained_packs(folder):
    return sum(json.loads((folder / "summary.json").read_text())["search"]["packs_by_worker"].values())


def assert_ends_as_an_unbroken_run(folder):
    unbroken = tune("study.yaml", out="unbroken", quiet=True)
    for name in ("trials.csv", "predictions.csv"):
        # Format 1 did not record the Brier score.
        tables = (pd.read_csv(run / name).drop(columns="cv_brier", errors="ignore") for run in (folder, unbroken.path))
        pd.testing.assert_frame_equal(*tables, atol=1e-4)
    return unbroken.path


@pytest.mark.slow
def test_an_unfinished_run_in_format_1_reports_and_is_finished_without_training_twice(old_runs, capsys):
    assert "The time limit ended the search" in write_report(RunFiles.read(old_runs), old_runs).read_text()
    with closing(sqlite3.connect(old_runs / "search.sqlite")) as ledger, ledger:
        ledger.execute("UPDATE packs SET worker = 'before the upgrade'")
    finished = tune("study.yaml")
    assert finished.path == old_runs
    assert finished.summary["complete"]
    assert finished.summary["search"]["packs_by_worker"]["before the upgrade"] > 0
    assert "trained again" not in capsys.readouterr().err
    assert_ends_as_an_unbroken_run(old_runs)


def test_a_complete_run_in_format_1_is_left_as_it_is(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(UNFINISHED, tmp_path / "work"))
    before = {path: path.read_bytes() for path in Path("complete").rglob("*") if path.is_file()}
    assert "is complete, and nothing was trained" in caretune("run", "study.yaml", "--out", "complete").stderr
    assert {path: path.read_bytes() for path in before} == before


@pytest.mark.parametrize("begun_by", ["format 1", "this release"])
@pytest.mark.slow
def test_weights_are_never_paired_with_a_changed_encoding(begun_by, old_runs, monkeypatch, capsys):
    if begun_by == "this release":
        shutil.rmtree(old_runs)
        assert not tune("study.yaml", out=old_runs, time_limit=0.01, quiet=True).summary["complete"]
    # A later release that standardises in another way. The matrix keeps its shape, so old weights would load.
    monkeypatch.setattr("caretune.datasets.preprocessing.encoding.SMALLEST_SPREAD", 5.0)
    tune("study.yaml", out=old_runs)
    assert "trained again" in capsys.readouterr().err
    assert trained_packs(old_runs) == trained_packs(assert_ends_as_an_unbroken_run(old_runs))


def test_a_default_run_in_format_1_is_not_disowned_by_todays_presets():
    families = {name: {"epochs": [60]} for name in ("ann", "cnn", "rnn", "extra_trees", "logistic", "boosting")}
    saved = RunRecord(None, {"not_leaks": [], "validation": "holdout", "models": families})
    today = {"not_leaks": [], "validation": "nested", "models": {"additive": {"alpha": [25]}}}
    assert not RunRecord({}, today).differences_from(saved)
    assert RunRecord({"validation": "nested"}, today).differences_from(saved)
    assert RunRecord({"models": today["models"]}, today).differences_from(saved)


def test_a_new_key_or_another_preset_does_not_disown_a_folder(ray_session, tmp_path, monkeypatch):
    class LaterStudy(Study):
        new_key: int = 7

    monkeypatch.chdir(tmp_path)
    settings = {"target": "outcome", "validation": "holdout", "models": ["logistic"], "quiet": True}
    first = tune(patients(), **settings)
    for module in ("study", "identity"):
        monkeypatch.setattr(f"caretune.tuning.study.{module}.Study", LaterStudy)
    assert tune(patients(), **settings, positive="yes").path == first.path
    monkeypatch.setattr(Logistic, "ladder", lambda family, shape: [{"c": 5}])
    again = tune(patients(), **settings)
    assert (again.path, again.summary) == (first.path, first.summary)
    with pytest.raises(InputError, match="new_key: 7 -> 8"):
        tune(patients(), **settings, new_key=8, out=first.path)
