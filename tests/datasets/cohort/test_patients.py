import numpy as np
import pandas as pd
import pytest
from support import cohort_of, dataset_of, patients, reader_of, visits

from caretune.datasets import InputError


def test_repeated_patients_stop_the_run_and_show_both_settings():
    with pytest.raises(InputError, match=r"(?s)'patient_id' repeats.*time: .*rows: all"):
        dataset_of(visits()[0]).require_answers()


@pytest.mark.parametrize("written_once", [False, True])
def test_time_takes_each_columns_first_value_within_the_window(written_once):
    frame, once = visits()
    if written_once:
        frame["patient_id"] = frame.patient_id.mask(frame.patient_id.duplicated())
    rows = dataset_of(frame, time={"column": "day", "window": 2}).rows
    assert rows.frame.age.tolist() == once.age.tolist()
    assert rows.frame.crp.tolist() == once.crp.fillna(-1).tolist()
    assert rows.frame.lactate.isna().all()
    assert rows.target.values.tolist() == (once.outcome == "yes").tolist()
    assert dataset_of(frame, time="day").rows.frame.lactate.notna().all()


@pytest.mark.parametrize("name", ["anon_patient_id", "PatientMRN", "hadm_id", "subject"])
def test_a_repeating_number_that_is_named_as_an_identifier_groups_the_rows(name):
    frame = visits()[0].rename(columns={"patient_id": name})
    frame[name] = pd.factorize(frame[name])[0] * 13
    assert cohort_of(frame.assign(id=np.arange(len(frame))), target="outcome").identity.patient == name


def test_diagnosis_codes_are_not_patients():
    cohort = cohort_of(patients().assign(tumour=[f"C{100 + 17 * (i % 30)}" for i in range(300)]), target="outcome")
    assert cohort.identity.patient == "patient_id"
    assert "tumour" in cohort.predictors


def three_visits(name, identifiers, seed=0):
    table = patients(len(identifiers), seed).drop(columns="patient_id").assign(**{name: identifiers})
    return table.loc[table.index.repeat(3)].assign(day=np.tile([0, 1, 9], len(table))).reset_index(drop=True)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("name", "identifiers"),
    [
        ("patient_id", [f"T{n}" if n % 3 == 0 else str(n) for n in range(5000, 5120)]),
        ("Name", [f"{a} {b}" for a in "ABCDEFGHIJKL" for b in "MNOPQRSTUV"]),
        ("Dossier", list(range(300, 420))),
        ("Akte", [f"{a}{b}" for a in "abcdefghijkl" for b in "mnopqrstuv"]),
    ],
)
def test_repeated_patients_are_found_however_they_are_written(name, identifiers, seed):
    cohort = cohort_of(three_visits(name, identifiers, seed), target="outcome")
    assert cohort.identity.patient == name
    assert name not in cohort.predictors
    assert cohort.questions
    assert np.bincount(cohort.rows.patients).tolist() == [3] * 120


def test_a_score_or_a_code_that_settles_the_outcome_is_no_patient():
    score = np.random.default_rng(0).integers(100, size=600)
    assert cohort_of(pd.DataFrame({"score": score, "y": score > 40}), target="y").predictors == ["score"]
    assert cohort_of(pd.DataFrame({"code": score % 40, "y": score % 2}), target="y").predictors == ["code"]


def test_namesakes_are_two_patients():
    table = three_visits("patient_id", range(40)).assign(patient_name=lambda t: "n" + (t.patient_id % 39).astype(str))
    assert len(cohort_of(table, target="outcome", time="day").rows.target.values) == 40


def test_an_identifier_on_first_rows_only_is_filled_down_when_few_patients_return(tmp_path):
    table = patients(200)
    table = table.loc[table.index.repeat([2, 1, 1, 1, 1] * 40)]
    table = table.assign(patient_id=table.patient_id.mask(table.index.duplicated()), day=table.index.duplicated() * 1)
    assert cohort_of(table, target="outcome").rows.patients.max() == 199
    assert len(next(reader_of(table, target="outcome", time="day").open(table[:12]).frames())) == 10


def test_unreadable_dates_do_not_open_the_window():
    table = three_visits("patient_id", range(40)).assign(day=lambda t: "2024-10-2" + t.day.astype(str))
    with pytest.raises(InputError, match="cannot be read as dates"):
        reader_of(table, target="outcome", time="day").open(table.assign(day="20-Okt-2024"))
