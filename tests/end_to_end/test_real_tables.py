"""The public tables that lie beside the checkout, where they do."""

import pandas as pd
import pytest
from support import cohort_of, dataset_of, questions_about, real

from caretune.datasets import InputError
from caretune.tuning.cli.inspection import inspect
from caretune.tuning.study.study import make_study

EXAM = "SARS-Cov-2 exam result"


SERIES = "time_series_375_prerpocess_en.xlsx"


LOGISTIC = {"models": {"logistic": {"c": [0.1, 1]}}, "folds": 5}


def inspected(name, **settings):
    return inspect(make_study(real(name), settings)).as_json()


@pytest.mark.parametrize(
    ("name", "settings", "shape", "classes"),
    [
        ("iwendi_data.csv", {"target": "death"}, (1085, 17), [1022, 63]),
        ("COVID19_line_list_data.csv", {"target": "death", "labels": {1: [1, "<date>"]}}, (1085, 20), [1022, 63]),
        ("dataset.xlsx", {"target": EXAM}, (5644, 111), [5086, 558]),
        ("risk_factors_cervical_cancer.csv", {"target": "Biopsy"}, (858, 36), [803, 55]),
        ("hepatitis.data", {"target": "column_1"}, (155, 20), [123, 32]),
        ("horse-colic.data", {"target": "column_23"}, (300, 28), [178, 77, 44]),
        ("arrhythmia.data", {"target": "column_280", "labels": {"well": 1, "ill": "<other>"}}, (452, 280), [245, 207]),
        ("support2.csv", {"target": "hospdead"}, (9105, 48), [6745, 2360]),
        (SERIES, {"target": "outcome", "time": "RE_DATE"}, (6120, 81), [201, 174]),
    ],
)
def test_each_file_is_read(name, settings, shape, classes):
    cohort = cohort_of(real(name), **settings)
    assert cohort.table.frame.shape == shape
    assert cohort.rows.flow[-1].counts == classes


def test_numbers_are_those_that_pandas_reads():
    for name, expected in (
        ("support2.csv", pd.read_csv(real("support2.csv"))),
        ("dataset.xlsx", pd.read_excel(real("dataset.xlsx"), engine="openpyxl")),
    ):
        frame = cohort_of(real(name)).table.frame
        for column, cells in expected.select_dtypes("number").items():
            assert frame[" ".join(column.split())].to_numpy() == pytest.approx(cells.to_numpy(), nan_ok=True)


def test_the_kidney_file_names_its_broken_row_and_is_read_once_that_is_mended(tmp_path):
    path = real("chronic_kidney_disease_full.arff")
    with pytest.raises(InputError, match="line 515 .* 26 fields"):
        cohort_of(path)
    (tmp_path / "mended.arff").write_bytes(path.read_bytes().replace(b"no,,no", b"no,no"))
    cohort = cohort_of(tmp_path / "mended.arff", target="class")
    assert cohort.rows.flow[-1].counts == [150, 250]  # The event, `ckd`, is second.
    assert set(cohort.table.frame.dm.dropna()) == {"yes", "no"}


def test_the_default_keeps_einsteins_lab_tests_and_include_finds_those_who_have_any():
    fates = {column["name"]: column["fate"] for column in inspected("dataset.xlsx", target=EXAM)["columns"]}
    assert fates["Leukocytes"] == fates["Platelets"] == "kept"
    admissions = [name for name in fates if "addmited" in name]
    assert (
        sum(inspected("dataset.xlsx", target=EXAM, drop=admissions, include="at least 2 values")["classes"].values())
        == 2100
    )


@pytest.mark.parametrize(
    ("name", "target", "leaks"),
    [
        ("risk_factors_cervical_cancer.csv", "Biopsy", {"Schiller", "Hinselmann", "Citology"}),
        ("iwendi_data.csv", "death", {"recov"}),
        ("support2.csv", "hospdead", {"d.time", "death", "sfdm2"}),
    ],
)
def test_leaks_are_named(name, target, leaks):
    found = inspected(name, target=target)
    assert {leak["column"] for leak in found["leaks"]} >= leaks
    assert all(f"--drop {column}" in found["questions"][-1]["answers"][0]["flags"] for column in leaks)


@pytest.mark.parametrize("seed", range(2))
def test_clean_tables_raise_no_question_but_for_a_test_that_looks_just_like_a_leak(seed):
    tasks = {path.stem: questions_about(path, target="target", seed=seed) for path in real("tasks").glob("*.csv")}
    assert len(tasks) >= 9
    asked = {name: [question.answers[0].flags for question in found] for name, found in tasks.items() if found}
    assert asked == {"einstein-blood": ["--drop Rhinovirus/Enterovirus"]}
    for path in real("survival").glob("*.csv"):
        assert not questions_about(path, target="event", drop="duration", seed=seed)


@pytest.mark.slow
def test_few_events_go_nested(run):
    result = run(real("tasks/cervical.csv"), target="target", validation="auto", **LOGISTIC).summary
    assert (result["validation"], result["test_rows"]) == ("nested", 858)
    assert 0.5 < result["test"]["auc"] < 0.75


def test_late_blood_draws_flatter_and_must_be_asked_for(run):
    with pytest.raises(InputError, match=r"(?s)59 rows a patient.*RE_DATE.*rows: all"):
        dataset_of(real(SERIES)).require_answers()
    first = run(real(SERIES), time={"column": "RE_DATE", "window": 1}, not_leaks="all", **LOGISTIC).summary
    assert first["test_rows"] in (112, 113)
    assert 0.85 < first["test"]["auc"] < 0.985


@pytest.mark.slow
def test_wuhan_falls_when_locations_are_held_out(run):
    settings = {"target": "death", "drop": "recov", "validation": "auto", **LOGISTIC}
    mixed, apart = (run(real("iwendi_data.csv"), **settings, **more).summary for more in ({}, {"site": "location"}))
    assert any("'wuhan, hubei'" in warning and "site: location" in warning for warning in mixed["warnings"])
    assert apart["test"]["auc"] < mixed["test"]["auc"] - 0.1
