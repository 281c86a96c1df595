"""Whole runs of a time to an event and of a continuous outcome."""

import json

import numpy as np
import pandas as pd
import pytest
from followed import FOLLOWED, followed_patients, measured_patients, true_risks
from sklearn.metrics import r2_score
from support import caretune, plan_of, written

from caretune.datasets import InputError
from caretune.datasets.incidence import risk_by
from caretune.tuning import load
from caretune.tuning.reporting.comparison import compare

MODULE = """
from torch import nn

def Net(features, outputs):
    return nn.Linear(features, outputs)
"""


def predicts_as_it_was_scored(result, table, columns):
    held = pd.read_csv(result.path / "predictions.csv")
    predicted = load(result.path, trust_code=True).predict(table.drop(columns=["outcome", "days"], errors="ignore"))
    assert list(predicted) == list(dict.fromkeys([*columns, "lower", "upper", "too_empty", "imputed", "out_of_range"]))
    np.testing.assert_allclose(predicted[columns].iloc[held.row - 1], held[columns], rtol=1e-5, atol=1e-6)
    return held


def test_competing_risks_at_two_horizons(competing):
    table = followed_patients(700, competing=True)
    held = predicts_as_it_was_scored(
        competing, table, ["risk_730", "risk_180", "competing_risk_730", "competing_risk_180"]
    )
    summary = competing.summary
    assert set(summary["families"]) == {"ann", "cnn", "rnn", "extra_trees", "boosting", "cox", "additive"}
    assert np.abs(held.risk_730 - true_risks(table, 730, competing=True)[0][held.row - 1]).mean() < 0.07
    assert (held.risk_180 <= held.risk_730).all()

    observed = risk_by(held[["duration", "outcome"]].to_numpy(), 730)
    assert summary["test"]["observed_expected"] == pytest.approx(observed / held.risk_730.mean())
    for name in ("auc", "scaled_brier", "concordance", "calibration_slope", "observed_expected", "auc_180"):
        assert summary["intervals"][name][0] < summary["test"][name] < summary["intervals"][name][1]
    assert summary["against_reference"]["auc"]["difference"] == summary["test"]["auc"] - summary["reference"]["auc"]

    page = " ".join((competing.path / "report.html").read_text().split())
    for words in ("Cox model", "Aalen–Johansen", "At risk at 0", "with a competing event and", "AUC at 180"):
        assert words in page
    groups = json.loads((competing.path / "details.json").read_text())["results"]["diagnostics"]["risk_groups"]
    assert sum(group["at_risk"][0] for group in groups) == len(held)


def test_a_skewed_number(skewed):
    held = predicts_as_it_was_scored(skewed, measured_patients(700, skewed=True), ["prediction", "lower", "upper"])
    scores = skewed.summary["test"]
    assert set(skewed.summary["families"]) == {"ann", "cnn", "rnn", "extra_trees", "boosting", "linear", "additive"}
    assert scores["r2"] == pytest.approx(r2_score(held.outcome, held.prediction))
    assert scores["coverage"] == pytest.approx(held.outcome.between(held.lower, held.upper).mean())
    assert scores["r2"] > 0.25
    assert 0.84 < scores["coverage"] < 0.96
    assert held.lower.min() >= 0
    assert set(skewed.trials.loss.dropna()) == {"mse"}
    page = (skewed.path / "report.html").read_text()
    assert all(words in page for words in ("Observed against predicted", "Residuals", "Coverage", "Linear regression"))


def test_a_report_is_rebuilt_from_the_folder(competing, skewed, tmp_path):
    for result in (competing, skewed):
        caretune("report", result.path, "--out", tmp_path / "one")
        assert (tmp_path / "one/report.html").read_text() == (result.path / "report.html").read_text()
    assert "cv_rmse" in caretune("report", competing.path, skewed.path, "--out", tmp_path / "both").stdout


def test_runs_with_other_horizons_are_not_ranked_together(run, competing, tmp_path):
    other = run(followed_patients(700, competing=True), duration="days", horizon=730, folds=5, models=["cox"])
    assert len(compare([competing.path, other.path], tmp_path)) == 2


@pytest.mark.parametrize(
    ("table", "settings", "score"),
    [(followed_patients(), FOLLOWED, "auc"), (measured_patients(), {}, "r2")],
    ids=["survival", "continuous"],
)
@pytest.mark.slow
def test_a_users_module_under_asha_with_sites(run, tmp_path, table, settings, score):
    (tmp_path / "net.py").write_text(MODULE)
    models = {"own": {"module": f"{tmp_path}/net.py:Net", "epochs": 6}}
    sites = {"validation": "sites", "site": "hospital", "subgroups": "ward"}
    result = run(table.assign(hospital=table.index % 2), models=models, scheduler="asha", **sites, **settings)
    assert result.summary["test"][score] > {"auc": 0.65, "r2": 0.4}[score]
    assert result.summary["test_rows"] == len(table)


def test_held_out_outcomes_change_nothing_in_the_model(run):
    test = followed_patients(seed=1)
    runs = [run(followed_patients(), test=each, **FOLLOWED) for each in (test, test.assign(days=test.days * 3))]
    assert len({(each.path / "model/model.json").read_text() for each in runs}) == 1
    assert runs[0].summary["test"]["observed_expected"] > 2 * runs[1].summary["test"]["observed_expected"]
    assert "Its risks are too high" in runs[1].summary["verdict"]


def test_the_command_line_takes_several_horizons_and_asks_for_one(tmp_path):
    words = [written(tmp_path, followed_patients()), "--target", "outcome", "--duration", "days"]
    assert "by 365 and 730.5 and 90" in caretune("inspect", *words, "--horizon", 365, 730.5, "--horizon", 90).stdout
    assert "--horizon 365" in caretune("run", *words, "--dry-run", status=2).stderr


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"models": ["logistic"]}, "The plain model for that kind is 'cox'"),
        ({"models": {"ann": {"loss": "focal"}}}, "is trained on 'cross_entropy', not 'focal'"),
        ({"metric": "f1"}, "is ranked by 'log_loss', 'scaled_brier', 'auc', 'brier', not 'f1'"),
        ({"sensitivity": 0.9}, "a threshold needs two classes"),
        ({"preset": "paper"}, "the paper's recipe is for classes"),
    ],
)
def test_a_key_for_classes_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        plan_of(followed_patients(), **FOLLOWED, **settings)
