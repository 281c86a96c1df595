"""Whole runs of a Bayesian search, of a search that reuses another, and of one that time limits keep cutting short."""

import json
import sqlite3
from contextlib import closing

import pandas as pd
import pytest
from support import patients

from caretune.datasets import InputError
from caretune.tuning import load
from caretune.tuning.cluster import executor

RATES = [0.001, 0.003, 0.01]


def rows_of(result, query):
    with closing(sqlite3.connect(result.path / "search.sqlite")) as ledger:
        return ledger.execute(query).fetchall()


@pytest.mark.drawn
def test_a_bayesian_search_is_one_experiment_whose_workers_last(run, monkeypatch):
    from ray import tune

    experiments = []
    real_run = tune.run
    monkeypatch.setattr(executor.tune, "run", lambda *given, **named: experiments.append(real_run(*given, **named)))
    space = {
        "learning_rate": tune.loguniform(1e-4, 1),
        "layers": tune.choice(["8", "16-8"]),
        "batch_size": 2,
        "epochs": 60,
    }
    result = run(patients(), models={"ann": space}, search="bayes", sample=32)

    (experiment,) = experiments
    assert len(experiment.trials) > 10
    assert len({trial.last_result["pid"] for trial in experiment.trials}) <= 4
    search = result.summary["search"]
    assert search["configurations"] == 32
    assert search["epochs_trained"] < 0.5 * search["epochs_in_grid"]
    assert result.summary["test"]["auc"] > 0.7
    assert rows_of(result, "SELECT count(*) FROM states") == [(0,)]
    progress = json.loads((result.path / "details.json").read_text())["results"]["progress"]
    assert progress[-1][1] == pytest.approx(result.trials.cv_log_loss[0])
    assert "The best selection score so far" in (result.path / "report.html").read_text()


@pytest.mark.slow
def test_a_wider_study_trains_only_what_is_new(run):
    def models(rates):
        return {"ann": {"layers": "8", "epochs": 8, "learning_rate": rates}, "logistic": {"c": 1}}

    narrow = run(patients(), models=models(RATES), validation="nested", outer_folds=2)
    assert (
        "The best ann has learning_rate 0.01, and the highest searched was 0.01."
        in (narrow.path / "report.html").read_text()
    )
    wider = {"models": models([*RATES, 0.1]), "validation": "nested", "outer_folds": 2}
    reusing, fresh = run(patients(), reuse=narrow.path, **wider), run(patients(), **wider)

    assert rows_of(reusing, "SELECT split, configurations FROM packs ORDER BY split") == [(0, 1), (1, 1), (2, 1)]
    pd.testing.assert_frame_equal(reusing.trials, fresh.trials, atol=1e-5)
    pd.testing.assert_frame_equal(*(load(each.path).predict(patients(20)) for each in (reusing, fresh)), atol=1e-5)
    assert (reusing.summary["search"]["reused"], reusing.summary["scored_before"]) == (4, 1)
    assert any("had been scored 1 time before" in warning for warning in reusing.summary["warnings"])

    # The best of the earlier run is not in this study, and the weights of the next best were not kept.
    narrower = run(patients(), reuse=reusing.path, **wider | {"models": models(RATES)})
    assert narrower.summary["test"] == pytest.approx(narrow.summary["test"], abs=1e-5)
    assert narrower.summary["scored_before"] == 2
    for table, changed, cause in (
        (patients(seed=1), {}, "data: the contents differ"),
        (patients(), {"seed": 1}, "seed"),
    ):
        with pytest.raises(InputError, match=f"other data or folds(?s:.*){cause}"):
            run(table, reuse=narrow.path, **wider, **changed)


@pytest.mark.slow
def test_limits_too_short_for_one_pack_still_finish_it(run, tmp_path):
    models = {"ann": {"layers": "8", "epochs": 3, "learning_rate": [0.01, 0.1], "momentum": 0.5}}
    epochs = []
    for _ in range(3):
        result = run(patients(), models=models, out=tmp_path / "cut", time_limit=0.01)
        epochs.append(result.trials.epochs_trained.max())
    assert (epochs, result.summary["complete"]) == ([1, 2, 3], True)
    pd.testing.assert_frame_equal(result.trials, run(patients(), models=models).trials, check_exact=True)
