import pickle
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from support import caretune, patients

from caretune.datasets.files import text_rows
from caretune.tuning import InputError, load

pytestmark = pytest.mark.filterwarnings("ignore:.*(see the column|no header)")


@pytest.mark.parametrize(("name", "table"), [("binary", patients(500)), ("multiclass", patients(400, classes=3))])
def test_the_saved_model_gives_the_runs_own_predictions(name, table, request, tmp_path):
    run = request.getfixturevalue(name)
    held = pd.read_csv(run.path / "predictions.csv")
    predicted = load(shutil.copytree(run.path / "model", tmp_path / "alone")).predict(table).iloc[held.row - 1]
    columns = ["prediction", *held.filter(like="probability_")]
    pd.testing.assert_frame_equal(predicted[columns].reset_index(drop=True), held[columns], atol=1e-6)
    assert name == "binary" or columns[1:] == ["probability_stage 1", "probability_stage 2", "probability_stage 10"]


def test_the_command_writes_what_python_returns_and_loads_no_ray(binary, tmp_path):
    table = patients(40, seed=3).drop(columns="outcome")
    table.to_csv(tmp_path / "new.csv", index=False)
    words = [
        "-X",
        "importtime",
        "-m",
        "caretune.tuning",
        "predict",
        binary.path,
        tmp_path / "new.csv",
        "--out",
        tmp_path / "p.csv",
    ]
    imports = subprocess.run([sys.executable, *words], capture_output=True, text=True, check=True).stderr
    assert " ray\n" not in imports
    written = pd.read_csv(tmp_path / "p.csv", keep_default_na=False)
    pd.testing.assert_frame_equal(written, load(binary.path).predict(table), check_dtype=False)
    assert written.patient_id.tolist() == table.patient_id.tolist()
    assert ((written.probability_yes >= binary.summary["threshold"]) == (written.prediction == "yes")).all()


@pytest.mark.slow
def test_predictions_overwrite_neither_their_input_nor_a_runs_results(run, tmp_path):
    (tmp_path / "parts").mkdir()
    patients(20).to_csv(new := tmp_path / "parts/new.csv", index=False)
    patients().to_csv(old := tmp_path / "old.csv", index=False)
    binary = run(old)
    for data, out in ((new, new), (new.parent, new), (new, old), (new, binary.path / "predictions.csv")):
        before = out.read_bytes()
        assert "would be lost" in caretune("predict", binary.path, data, "--out", out, status=2).stderr
        assert out.read_bytes() == before


def test_alleles_keep_their_case_in_a_file_that_has_only_some(run):
    table = patients(300).assign(gene=lambda t: np.where(t.outcome == "yes", "aa", np.resize(["AA", "Aa"], 300)))
    model = load(run(table, not_leaks="gene", models={"logistic": {"c": 10}}).path)
    assert model.predict(table[:2].assign(gene=["aa", "AA"])).prediction.tolist() == ["yes", "no"]


def test_any_form_of_the_new_file_gives_the_same_predictions(binary, tmp_path, monkeypatch):
    model, table = load(binary.path), patients(200, seed=3)
    expected = model.predict(table)
    reworded = table.iloc[:, ::-1].rename(columns=str.upper).assign(EXTRA=1, WARD=lambda t: " " + t.WARD.str.lower())
    reworded.to_csv(tmp_path / "other.csv", sep=";", decimal=",", index=False, encoding="utf-16")
    table.drop(columns="outcome").to_csv(tmp_path / "bare.csv", header=False, index=False)
    table[:1].to_csv(tmp_path / "one.csv", index=False)
    monkeypatch.setattr(text_rows, "BLOCK_BYTES", 1000)
    for name in ("other.csv", "bare.csv", "one.csv"):
        found = model.predict(tmp_path / name)
        pd.testing.assert_frame_equal(found, expected[: len(found)], atol=1e-6)
        assert len(found) == (1 if name == "one.csv" else 200)


def test_how_the_training_file_was_read_settles_only_what_a_new_file_leaves_open(run, tmp_path):
    table = patients().assign(ward=lambda t: t.ward.map({"A": "Альфа", "B": "Бета", "C": "Гамма"}))
    table["age"] = table.age.astype(int) * 100 + 1
    dotted = table.assign(age=table.age / 1000).drop(columns=["crp", "rare_test"])
    dotted.to_csv(tmp_path / "old.csv", index=False, encoding="cp1251", float_format="%.3f")
    table.to_csv(tmp_path / "new.csv", index=False)
    model = load(run(tmp_path / "old.csv", encoding="cp1251", decimal=",").path)
    for name in ("old.csv", "new.csv"):
        pd.testing.assert_frame_equal(model.predict(tmp_path / name), model.predict(table))


def test_columns_that_the_study_renamed_are_found_by_either_name(run):
    table, names = patients().fillna({"crp": -999}), ["who", "years", "crp", "ward", "smoker", "rare", "outcome"]
    model = load(run(table, columns=names, missing=-999).path)
    expected = model.predict(patients().set_axis(names, axis=1))
    pd.testing.assert_frame_equal(model.predict(table.iloc[:, ::-1], missing="pending"), expected)


def test_absent_columns_get_a_diff_and_changed_ones_a_refusal(binary):
    with pytest.raises(InputError, match=r"- 'crp'\n  \+ 'c_reactive'"):
        load(binary.path).predict(patients().rename(columns={"crp": "c_reactive"}))
    with pytest.raises(InputError, match="'age' held numbers"):
        load(binary.path).predict(patients().assign(age=lambda table: np.where(table.age > 60, "old", "young")))


def test_empty_unknown_and_ineligible_rows_keep_their_place_and_are_flagged(run, tmp_path):
    model = load(run(patients(), include="age >= 40").path)
    (tmp_path / "new.csv").write_text("age,crp,ward,smoker,rare_test\n70,5,A,no,1\n,,,,\n30,5,Q,no,1\n")
    with pytest.warns(UserWarning, match="'ward': 1 cell with a value not seen"):
        found = model.predict(tmp_path / "new.csv")
    assert (found.too_empty.tolist(), found.ineligible.tolist()) == ([False, True, False], [False, True, True])
    assert found.probability_yes.between(0, 1).all()


def test_a_model_of_first_values_gives_a_row_a_patient(run):
    once = patients(150)
    visits = pd.concat([once.assign(day=3, age=0), once.assign(day=1)], ignore_index=True)
    model = load(run(visits, time="day").path)
    pd.testing.assert_frame_equal(model.predict(visits), model.predict(once.assign(day=1)))


@pytest.mark.filterwarnings("ignore:.*empty throughout")
@pytest.mark.parametrize("name", ["coma", "stairs"])
def test_risks_stay_calibrated_when_a_strong_predictor_is_absent(name, run):
    """`coma` is never empty in development. `stairs` often is, and mostly for those who are worst off."""

    def cohort(rows, seed):
        random = np.random.default_rng(seed)
        illness, frailty, noise = random.normal(size=(3, rows))
        table = pd.DataFrame({"coma": np.maximum(0, np.round(3 * illness - 2)), "pulse": (illness + 0.5 * noise) * 9})
        table["stairs"] = np.where(frailty > 0.3, np.nan, random.integers(30, size=rows))
        risk = 1 / (1 + np.exp(2.5 - 0.9 * table.coma - 2 * (frailty > 0.3)))
        return table.assign(outcome=(random.random(rows) < risk) * 1), risk

    model = load(run(cohort(2000, 0)[0], models={"logistic": {"c": 1}}, not_leaks="all").path)
    new, truth = cohort(1500, 1)
    known, absent = model.predict(new), model.predict(new.assign(**{name: np.nan}))
    assert absent.probability_1.mean() == pytest.approx(known.probability_1.mean(), abs=0.02)
    assert absent.imputed.str.contains(name).all()
    assert (absent.upper - absent.lower).mean() > 1.3 * (known.upper - known.lower).mean()
    assert truth.between(absent.lower, absent.upper).mean() > 0.8
    if name == "coma":
        assert absent.probability_1[new.coma > 2].mean() > absent.probability_1[new.coma == 0].mean() + 0.25


def test_a_row_names_its_empty_and_its_impossible_values(binary):
    patient = {"age": 70, "crp": 20, "ward": "A", "smoker": "No", "rare_test": 1500}
    rows = pd.DataFrame([patient, patient | {"age": 620, "crp": None}, patient | {"age": None, "ward": "Z", "crp": -4}])
    with pytest.warns(UserWarning, match="2 rows with a value unlike any in training|not seen in training"):
        found = load(binary.path).predict(rows)
    assert found.imputed.tolist() == ["", "crp", "age; ward"]
    assert found.out_of_range.tolist() == ["", "age", "crp; ward"]


def test_a_dict_is_predicted_by_a_pickled_predictor_whose_folder_is_gone(binary, tmp_path):
    table = patients(5, seed=3)
    folder = shutil.copytree(binary.path / "model", tmp_path / "model")
    model = load(folder)
    expected = model.predict(table)
    shutil.rmtree(folder)
    model = pickle.loads(pickle.dumps(model))
    pd.testing.assert_frame_equal(model.predict(table.to_dict("list")), expected)
    for row, patient in enumerate(table.to_dict("records")):
        pd.testing.assert_frame_equal(model.predict(patient), expected[row : row + 1].reset_index(drop=True), atol=1e-5)
    with pytest.raises(InputError, match="equally long"):
        model.predict({"age": [1, 2], "crp": [1]})


def test_the_command_explains_each_patient_by_the_original_columns(binary, tmp_path):
    table = patients(60, seed=3)
    table.to_csv(tmp_path / "new.csv", index=False)
    caretune("explain", binary.path, tmp_path / "new.csv", "--out", tmp_path / "e.csv")
    found = pd.read_csv(tmp_path / "e.csv")
    effects = found.filter(like="effect_")
    assert list(effects) == [f"effect_{name}" for name in binary.summary["features"]]
    np.testing.assert_allclose(found.baseline + effects.sum(axis=1), found.probability_yes, atol=1e-6)
    assert found.baseline[0] == pytest.approx((patients(500).outcome == "yes").mean(), abs=0.05)
    assert found.effect_age.corr(table.age) > 0.9
    assert effects.abs().mean().effect_rare_test < effects.abs().mean().effect_age / 4
