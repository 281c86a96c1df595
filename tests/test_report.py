import json
import shutil
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from support import caretune, patients

from caretune.tuning import load, runner
from caretune.tuning.reporting.comparison import compare
from caretune.tuning.reporting.page import write_report
from caretune.tuning.reporting.terminal import print_run
from caretune.tuning.sheets import write_table


def test_a_report_is_rebuilt_from_the_folder_alone_and_holds_no_patient(binary, tmp_path):
    page = (binary.path / "report.html").read_text()
    copy = shutil.copytree(binary.path, tmp_path / "copy")
    (copy / "report.html").unlink()
    caretune("report", copy)
    assert (copy / "report.html").read_text() == page
    assert binary.summary["verdict"] in page and json.loads((copy / "run.json").read_text())["identity"]["data"] in page
    assert "P000" not in page and "known at the time of prediction" in page
    figures = {path.stem: ElementTree.parse(path) for path in (copy / "figures").iterdir()}
    assert set(figures) >= {
        "roc",
        "precision-recall",
        "calibration",
        "decision-curve",
        "importance",
        "missingness",
        "learning-rnn-loss",
    }


def test_importance_finds_the_columns_that_matter(binary):
    importance = json.loads((binary.path / "details.json").read_text())["results"]["importance"]
    assert {row["column"] for row in importance[:2]} == {"age", "crp"}


def test_shuffled_labels_are_no_better_than_chance(run):
    table = patients(400)
    result = run(table.assign(outcome=np.random.default_rng(0).permutation(table.outcome)), models=None, preset="quick")
    assert "The model is no better than chance" in (result.path / "report.html").read_text().split("<table>")[0]


def test_an_unfinished_run_has_a_report(run, tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "develop", lambda *args, **options: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        run(patients(), out=tmp_path / "cut")
    page = write_report(tmp_path / "cut", tmp_path / "cut").read_text()
    assert "This run is unfinished" in page and "<td style" in page and "ann-" in page


def test_runs_are_ranked_by_selection_score_and_only_on_the_same_folds(run, tmp_path):
    weak, strong = (run(patients(), models={"logistic": {"c": c}}) for c in (1e-4, 0.3))
    other = run(patients(), seed=1)
    summary = weak.summary | {"test": weak.summary["test"] | {"auc": 1.0, "log_loss": 0.0}}
    (weak.path / "summary.json").write_text(json.dumps(summary))
    (tmp_path / "merged").mkdir()
    _, groups = compare([weak.path, other.path, strong.path], tmp_path / "merged")
    assert [[row["run"] for row in group] for group in groups] == [["run1", "run0"], ["run2"]]
    assert pd.read_csv(tmp_path / "merged/trials.csv").run.tolist() == ["run1", "run0", "run2"]
    for _ in range(2):
        assert "not ranked against" in caretune("report", weak.path, other.path, "--out", tmp_path / "again").stdout
    (tmp_path / "trials.csv").write_text("the clinic's own")
    for taken in (weak.path, tmp_path, tmp_path / "trials.csv"):
        assert "could be lost" in caretune("report", weak.path, other.path, "--out", taken, status=2).stderr
    assert (tmp_path / "trials.csv").read_text() == "the clinic's own"


def test_a_tables_text_stays_text(run, tmp_path, capsys):
    name = "<script>alert(1)</script>[bold]\x1b[31m{{7*7}}"
    table = patients().rename(columns={"age": name})
    table = table.assign(
        outcome=table.outcome.map({"yes": "=1+1", "no": "<b>no"}),
        patient_id="@" + table.patient_id,
        again=table.outcome,
    )
    result = run(table.rename(columns={"again": "[/x]\x1b[2J"}), subgroups=name)
    page = (result.path / "report.html").read_text()
    assert "<script" not in page and "<b>no" not in page and "&lt;script&gt;" in page and "{{7*7}}" in page
    assert all(ElementTree.parse(path) for path in (result.path / "figures").iterdir())
    print_run(result)
    assert "\x1b" not in capsys.readouterr().out
    assert set(pd.read_csv(result.path / "predictions.csv").outcome) == {"'=1+1", "<b>no"}
    write_table(tmp_path / "p.csv", [load(result.path).predict(table.rename(columns={"again": "[/x]\x1b[2J"}))])
    assert pd.read_csv(tmp_path / "p.csv").patient_id.str.startswith("'@").all()


def test_only_formulas_are_escaped(tmp_path):
    write_table(tmp_path / "t.csv", [pd.DataFrame({"=a": ["-1", "+", "-2+3", " =A1", "a=b", None], "n": -1.5})])
    assert pd.read_csv(tmp_path / "t.csv")["'=a"].fillna("").tolist() == ["-1", "+", "'-2+3", "' =A1", "a=b", ""]
