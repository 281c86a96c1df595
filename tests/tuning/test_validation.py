import numpy as np
import pandas as pd
import pytest
from followed import FOLLOWED, followed_patients, measured_patients
from support import ROOT, caretune, patients, written

from caretune.tuning import InputError, load

pytestmark = pytest.mark.filterwarnings("ignore:.*see the column")
LOGISTIC = {"logistic": {"c": 1}}


def healthier(table):
    """Half of those with the event are gone, so every risk is now too high."""
    return table[(table.outcome == "no") | (table.index % 2 == 0)]


@pytest.mark.parametrize(
    ("make", "settings"),
    [
        (patients, {"models": LOGISTIC, "threshold": 0.2}),
        (followed_patients, FOLLOWED | {"models": {"cox": {"alpha": 1}}, "threshold": 0.4}),
        (measured_patients, {"models": {"linear": {"alpha": 1}}}),
    ],
)
def test_a_validation_gives_the_scores_that_the_file_gets_as_a_runs_test(make, settings, run):
    new = make(300, seed=1).assign(age=lambda table: table.age.mask(table.index % 7 == 0))
    result = run(make(300), test=new, validation="auto", **settings)
    model = load(result.path)
    found = model.validate(new)
    for name, interval in result.summary["intervals"].items():
        assert found.summary["intervals"][name] == pytest.approx(interval)
    assert found.summary["test"] == pytest.approx(result.summary["test"])
    assert found.summary["equation"]["test"] == pytest.approx(result.summary["equation"]["test"])
    predicted = model.predict(new)
    shared = found.predictions.columns.intersection(predicted.columns)
    pd.testing.assert_frame_equal(found.predictions[shared], predicted[shared])
    if threshold := settings.get("threshold"):
        risk = predicted.filter(regex="probability_yes|risk_730").iloc[:, 0]
        assert (predicted.prediction.isin(["yes", 1]) == (risk >= threshold)).all()
        assert result.summary["threshold"] == threshold


def test_the_command_reports_and_recalibrates_without_ray(binary, tmp_path):
    new = healthier(patients(1500, seed=1)).assign(hospital=lambda table: table.index % 3)
    words = ["validate", binary.path, written(tmp_path, new), "--out", tmp_path / "out", "--set", "subgroups=hospital"]
    done = caretune(*words, "--recalibrate", env={"PYTHONPROFILEIMPORTTIME": "1", "HOME": str(tmp_path / "home")})
    assert " ray\n" not in done.stderr
    assert not (tmp_path / "home").exists()
    assert "risks are too high" in done.stdout
    assert "Recalibrating helps" in done.stdout
    page = (tmp_path / "out/report.html").read_text()
    assert all(words in page for words in ("Standardised", "By hospital", "n = 350", f"n = {len(new):,}", "TRIPOD"))
    assert (tmp_path / "out/figures/calibration.pdf").read_bytes().startswith(b"%PDF")

    updated = load(tmp_path / "out")
    later = updated.validate(healthier(patients(3000, seed=2))).summary
    assert later["test"]["observed_expected"] == pytest.approx(1, abs=0.1)
    assert "was recalibrated on" in updated.validate(tmp_path / "t.csv").summary["verdict"]
    assert "would lose its report" in caretune(*words, status=2).stderr


@pytest.mark.parametrize("name", ["competing", "skewed", "multiclass"])
def test_every_outcome_is_recalibrated_and_explained(name, request, tmp_path):
    new = {
        "competing": lambda seed: followed_patients(1500, seed, competing=True).eval("days = days * 1.6"),
        "skewed": lambda seed: measured_patients(1500, seed, skewed=True).eval("outcome = outcome * 1.5"),
        "multiclass": lambda seed: patients(2000, seed, classes=3).query("outcome != 'stage 1' or index % 3 == 0"),
    }[name]
    frozen = load(request.getfixturevalue(name).path)
    found = frozen.validate(new(1), out=tmp_path / "out", recalibrate=True)
    assert found.summary["recalibration"]["verdict"].startswith("Recalibrating helps")
    updated = load(tmp_path / "out/model")
    (error,) = found.summary["recalibration"]["against_frozen"]
    assert updated.validate(new(2)).summary["test"][error] < frozen.validate(new(2)).summary["test"][error]

    explained = updated.explain(new(2)[:30].assign(age=lambda table: table.age.mask(table.index % 2 == 0)))
    headline = explained.filter(regex="^probability_|^risk_730" if name != "skewed" else "^prediction").max(axis=1)
    np.testing.assert_allclose(explained.baseline + explained.filter(like="effect_").sum(axis=1), headline, atol=1e-4)
    assert ((explained.lower <= headline) & (headline <= explained.upper)).all()


def test_an_update_that_only_fits_noise_shows_no_gain(binary, tmp_path):
    found = load(binary.path).validate(patients(80, seed=4), out=tmp_path / "out", recalibrate=True)
    assert not found.summary["recalibration"]["verdict"].startswith("Recalibrating helps")


def test_other_spellings_of_the_outcome_are_asked_for_and_then_give_the_same_scores(binary):
    model, new = load(binary.path), patients(200, seed=1)
    respelled = new.assign(outcome=new.outcome.map({"yes": "died", "no": "home"}))
    with pytest.raises(InputError, match="none of the classes"):
        model.validate(respelled)
    with pytest.raises(InputError, match="the model has no label 'maybe'"):
        model.validate(respelled, labels={"maybe": "died"})
    assert model.validate(respelled, labels={"yes": "died", "no": "home"}).summary == model.validate(new).summary
    gappy = new.assign(outcome=new.outcome.mask(new.index % 4 == 0))
    with pytest.raises(InputError, match="have no outcome"):
        model.validate(gappy)
    assert model.validate(gappy, unlabelled="<empty>").summary["test_rows"] == 150


def test_what_cannot_be_validated_is_refused_and_loses_nothing(binary, tmp_path):
    model, new = load(binary.path), patients(200, seed=1)
    for table, options, message in [
        (new.drop(columns="outcome"), {}, "lacks columns"),
        (new.query("outcome == 'no'"), {}, "a single class"),
        (new, {"preset": "quick"}, "has no key 'preset'"),
        (new, {"subgroups": "hospital"}, "no column 'hospital'"),
        (new, {"recalibrate": True}, "give a folder"),
        (new[:15], {"recalibrate": True, "out": tmp_path / "few"}, "too few to recalibrate"),
        (patients(500), {"recalibrate": True, "out": tmp_path / "same"}, "developed on"),
        (new, {"out": binary.path}, "could be lost"),
    ]:
        with pytest.raises(InputError, match=message):
            model.validate(table, **options)
    assert not list(tmp_path.iterdir())
    assert model.validate(patients(500)).summary["verdict"].startswith("The model was developed on these patients")
    model.validate(new, out=tmp_path / "out")
    with pytest.raises(InputError, match="another model or file"):
        model.validate(new[1:], out=tmp_path / "out")


def test_dates_that_stand_for_a_label_stay_out_of_the_model(run):
    def with_dates(table, year):
        return table.assign(
            outcome=[
                f"{year}-03-{1 + row % 28:02}" if died else "no" for row, died in enumerate(table.outcome == "yes")
            ]
        )

    result = run(with_dates(patients(), 2019), labels={"yes": ["<date>"]}, models=LOGISTIC)
    assert "2019-03" not in (result.path / "model/model.json").read_text()
    assert load(result.path).validate(with_dates(patients(seed=1), 2021)).summary["test"]["auc"] > 0.7


def test_a_model_in_format_1_is_validated_recalibrated_and_explained(tmp_path):
    old = load(ROOT / "tests/saved/format-1/run")
    new = pd.read_csv(ROOT / "tests/saved/format-1/new.csv").sample(100, replace=True, random_state=0)
    new[old.model.reader.target] = np.resize(["yes", "no"], 100)
    assert old.validate(new, out=tmp_path / "out", recalibrate=True).summary["test_rows"] == 100
    explained = load(tmp_path / "out").explain(new)
    total = explained.baseline + explained.filter(like="effect_").sum(axis=1)
    np.testing.assert_allclose(total, explained.probability_yes, atol=1e-5)
    assert explained.probability_yes.mean() == pytest.approx(0.5, abs=0.03)


def test_only_the_last_update_counts_and_a_reversed_outcome_is_never_recalibrated(binary, tmp_path):
    first, second = patients(300, seed=1), patients(300, seed=2)
    load(binary.path).validate(first, out=tmp_path / "once", recalibrate=True)
    load(tmp_path / "once").validate(second, out=tmp_path / "twice", recalibrate=True)
    assert "recalibrated" not in load(tmp_path / "twice").validate(first).summary["verdict"]
    reversed_ = first.assign(outcome=first.outcome.map({"yes": "no", "no": "yes"}))
    with pytest.raises(InputError, match="the other way round"):
        load(binary.path).validate(reversed_, out=tmp_path / "reversed", recalibrate=True)
    assert "validate nothing" in load(binary.path).validate(patients(500)[::-1]).summary["verdict"]
