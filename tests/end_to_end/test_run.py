import json

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from support import HALVED, patients

from caretune.tuning import InputError, RunError, load, tune
from caretune.tuning.evaluation.split_models import fit_split_models
from caretune.tuning.search.ledger import Ledger
from caretune.tuning.storage.folder import RunRecord, claimed

SCORES = {"auc", "average_precision", "log_loss", "accuracy", "precision", "recall", "f1"}


def model_files(run):
    return {path.name: path.read_bytes() for path in (run.path / "model").iterdir()}


@pytest.mark.parametrize("name", ["binary", "multiclass", "nested"])
def test_the_run_folder(name, request):
    run = request.getfixturevalue(name)
    summary, held = run.summary, pd.read_csv(run.path / "predictions.csv")
    assert {path.name for path in run.path.glob("[!.]*")} == {
        "run.json",
        "study.yaml",
        "summary.json",
        "details.json",
        "trials.csv",
        "predictions.csv",
        "report.html",
        "figures",
        "tensorboard",
        "model",
        "search.sqlite",
    }
    assert (
        set(summary["families"])
        == set(run.trials.model)
        == {"ann", "cnn", "rnn", "extra_trees", "logistic", "boosting", "additive"}
    )
    assert all(
        set(part) >= SCORES for part in (summary["test"], summary["majority_baseline"], *summary["families"].values())
    )
    assert {"age", "crp"} <= set(summary["features"])
    assert "patient_id" not in summary["features"]
    assert run.trials.query("status == 'complete'").cv_log_loss.is_monotonic_increasing
    assert run.trials.id.is_unique
    classes = sorted(summary["classes"])
    p = held[[f"probability_{label}" for label in classes]].to_numpy()
    risk = p[:, 1] if len(classes) == 2 else p
    assert summary["test"]["auc"] == pytest.approx(metrics.roc_auc_score(held.outcome, risk, multi_class="ovr"))
    assert summary["test"]["log_loss"] == pytest.approx(metrics.log_loss(held.outcome, p))
    assert summary["test"]["accuracy"] == pytest.approx((held.outcome == held.prediction).mean())
    assert summary["majority_baseline"]["auc"] == 0.5 < summary["intervals"]["auc"][0] < summary["test"]["auc"]


def test_nested_validation_scores_every_row_once(nested):
    held = pd.read_csv(nested.path / "predictions.csv")
    assert held.row.tolist() == list(range(1, 201))
    assert held.split.nunique() == 5
    assert held.outcome.tolist() == patients(200).outcome.tolist()


@pytest.mark.slow
def test_the_test_rows_do_not_influence_the_model(run):
    settings = {"models": None, "preset": "quick"}
    odd = patients(60, seed=2).assign(ward="Z", crp=1e6)
    assert model_files(run(patients(), test=patients(90, seed=1), **settings)) == model_files(
        run(patients(), test=odd, **settings)
    )


def test_nor_do_the_rows_of_a_holdout(run):
    table = patients()
    first = run(table)
    table.loc[pd.read_csv(first.path / "predictions.csv").row - 1, ["age", "crp", "ward"]] = [999.0, np.nan, "Z"]
    assert model_files(run(table)) == model_files(first)


@pytest.mark.slow
def test_an_outer_folds_model_does_not_depend_on_its_own_test_rows(run, monkeypatch):
    fitted = []

    def fit_and_keep(*args):
        fitted.append(fit_split_models(*args))
        return fitted[-1]

    def learned(split):
        components = [
            (each.share, each.models.config.id, {name: array.tobytes() for name, array in each.models.weights.items()})
            for each in split.shipped.components
        ]
        return split.data.preparation.encoder, components, split.shipped.calibration

    monkeypatch.setattr("caretune.tuning.runner.fit_split_models", fit_and_keep)
    first_phase = {"ann": {"layers": ["2", "8"], "epochs": 4}, "logistic": {"c": [0.01, 1]}}
    phases = [first_phase, {"ann": {"learning_rate": [0.03, 0.3]}}]
    settings = {"validation": "nested", "outer_folds": 3, "models": None, "phases": phases, "blend": True}
    table = patients()
    held = pd.read_csv(run(table, **settings).path / "predictions.csv")
    own_rows = held.row[held.split == "outer_1"] - 1
    # These rows now say the opposite of the others, and have gaps and levels that the others lack.
    table.loc[own_rows, "age"] = 400 - 3 * table.age[own_rows] + own_rows.to_numpy() / 1000
    table.loc[own_rows, ["crp", "ward"]] = [np.nan, "Z"]
    run(table, **settings)
    unchanged = [learned(before) == learned(after) for before, after in zip(*fitted)]
    assert unchanged == [False, True, False, False]


@pytest.mark.parametrize(("key", "validation"), [("site", "sites"), ("date", "latest")])
def test_sites_and_the_latest_rows_are_what_gets_scored(run, key, validation):
    table = patients().assign(site=np.arange(300) % 3, date=np.arange(300) // 3)
    other = "date" if key == "site" else "site"
    result = run(table.drop(columns=other), validation="auto", models={"logistic": {"c": 1}}, **{key: key})
    held = pd.read_csv(result.path / "predictions.csv")
    assert result.summary["validation"] == validation
    if key == "site":
        assert table.site[held.row - 1].groupby(held.split.to_numpy()).nunique().tolist() == [1, 1, 1]
    else:
        assert held.row.tolist() == list(range(211, 301))


@pytest.mark.slow
def test_one_seed_gives_one_leaderboard_and_the_saved_study_repeats_it(run, tmp_path):
    patients().to_csv(tmp_path / "t.csv", index=False)
    first = run(tmp_path / "t.csv", models=None, preset="quick")
    again = tune(first.path / "study.yaml", out=tmp_path / "again", quiet=True)
    pd.testing.assert_frame_equal(first.trials, again.trials, check_exact=True)
    assert model_files(first) == model_files(again)
    written = (first.path / "summary.json").stat().st_mtime_ns
    assert tune(first.path / "study.yaml", out=first.path, quiet=True).summary == first.summary
    assert (first.path / "summary.json").stat().st_mtime_ns == written


@pytest.mark.slow
def test_halving_prunes_and_a_time_limited_run_goes_on_to_the_same_end(run, tmp_path):
    whole = run(patients(), **HALVED)
    assert set(whole.trials.status) == {"complete", "pruned"}
    assert whole.trials.status.is_monotonic_increasing
    cut = run(patients(), **HALVED, out=tmp_path / "cut", time_limit=0.1)
    assert not cut.summary["complete"]
    assert cut.summary["search"]["not_tried"]["ann"] > 0
    assert "not tried" in " ".join(cut.summary["warnings"])
    assert len(load(cut.path).predict(patients(5, 1).fillna(0).assign(ward="A"))) == 5
    resumed = run(patients(), **HALVED, out=tmp_path / "cut")
    pd.testing.assert_frame_equal(resumed.trials, whole.trials, check_exact=True)
    assert model_files(resumed) == model_files(whole)


@pytest.mark.parametrize("scheduler", ["asha", "median"])
def test_rays_schedulers_stop_poor_and_diverging_trials(run, scheduler):
    models = {
        "ann": {
            "layers": "8",
            "epochs": 27,
            "learning_rate": [0.2, 0.1, 0.05, 0.03, 1e30, 1e-4, 2e-4, 3e-4, 4e-4, 5e-4],
        }
    }
    trials = run(patients(), models=models | {"logistic": {"c": 1}}, scheduler=scheduler).trials.query("model == 'ann'")
    assert trials.status.iloc[0] == "complete"
    assert trials.status.iloc[-1] == "diverged"
    assert len(trials) == 10
    assert 0 < trials.query("status == 'pruned'").epochs_trained.min() < 27


def test_a_phase_starts_from_the_best_of_the_one_before(run):
    phases = [
        {"ann": {"layers": ["1", "12"], "activation": ["sigmoid", "relu"], "epochs": 6}},
        {"ann": {"momentum": [0, 0.5, 0.8]}},
    ]
    trials = run(patients(), models=None, phases=phases).trials
    best, later = trials.query("momentum == 0").iloc[0], trials.query("momentum > 0")
    assert len(trials) == 6
    assert set(zip(later.layers, later.activation, later.epochs)) == {(best.layers, best.activation, 6)}


def test_if_everything_diverges_the_run_fails_and_says_why(run):
    with pytest.raises(RunError, match="1 diverged.*learning_rate"):
        run(patients(), models={"ann": {"learning_rate": 1e30, "epochs": 3}})


def test_missing_care_leaves_no_patient_out_of_the_headline(run):
    result = run(patients(), missing_care={"max_column_missing": 0.5, "max_row_missing": 0})
    details = json.loads((result.path / "details.json").read_text())
    flow = {step["title"]: step["rows"] for step in details["flow"]}
    assert flow["Trained on, after Missing Care"] < flow["Development"] == 210
    assert result.summary["test_rows"] == 90
    assert details["results"]["completeness"][0]["name"] == "meets Missing Care's row rule"


def test_a_folder_is_never_shared_or_overwritten(run, tmp_path):
    first = run(patients())
    before = {path: path.read_bytes() for path in first.path.rglob("*") if path.is_file()}
    with pytest.raises(InputError, match=r"(?s)another run.*seed: 0 -> 1"):
        run(patients(), seed=1, out=first.path)
    with pytest.raises(InputError, match="data: the contents differ"):
        run(patients().assign(age=lambda table: table.age + 1), out=first.path)
    with (
        claimed(first.path, RunRecord.read(first.path)),
        pytest.raises(InputError, match="Another run"),
    ):
        run(patients(), out=first.path)
    with pytest.raises(InputError, match="not a run folder"):
        run(patients(), out=tmp_path)
    assert before == {path: path.read_bytes() for path in first.path.rglob("*") if path.is_file()}


@pytest.mark.slow
def test_a_full_disk_gives_a_clear_error_and_a_run_that_resumes(run, tmp_path, monkeypatch):
    settings = {"models": {"ann": {"layers": ["4", "300-100"], "epochs": 3}}, "out": tmp_path / "full", "blend": True}
    start = Ledger.__init__

    def on_a_small_disk(ledger, *args):
        start(ledger, *args)
        ledger.database.execute("PRAGMA max_page_count = 30")

    with monkeypatch.context() as patch, pytest.raises(RunError, match="disk is full.*same command"):
        patch.setattr(Ledger, "__init__", on_a_small_disk)
        run(patients(), **settings)
    assert run(patients(), **settings).summary["search"]["complete"] == 2


@pytest.mark.slow
def test_pure_noise_scores_as_chance(run):
    summaries = []
    for seed in range(5):
        random = np.random.default_rng(seed)
        noise = (
            pd.DataFrame(random.normal(size=(200, 500))).add_prefix("x").assign(outcome=random.integers(2, size=200))
        )
        summaries.append(run(noise, models=None, preset="quick", validation="auto", seed=seed).summary)
    assert np.mean([summary["test"]["auc"] for summary in summaries]) == pytest.approx(0.5, abs=0.05)
    assert sum(low < 0.5 < high for low, high in (summary["intervals"]["auc"] for summary in summaries)) >= 4
