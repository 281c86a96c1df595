import numpy as np
import pandas as pd
import pytest
from support import cohort_of, dataset_of, patients, visits

from caretune.datasets import InputError
from caretune.datasets.external import read_test
from caretune.datasets.settings import TableSettings


def test_a_test_file_must_not_share_patients():
    frame = patients()
    with pytest.raises(InputError, match="20 patients of the development file"):
        dataset_of(frame[:200], frame[180:])
    numbered = [part.assign(patient_id=np.arange(len(part))) for part in (frame[:200], frame[200:])]
    assert len(dataset_of(*numbered).external.rows) == 100


def test_a_test_file_is_reduced_and_counted_like_the_development_file():
    frame, _ = visits(120)
    test = frame[240:].assign(patient_id=frame.patient_id.mask(frame.patient_id.duplicated()))
    test.loc[test.index[:3], "outcome"] = None
    dataset = dataset_of(frame[:240], test, time="day")
    assert len(dataset.external.rows) == 39
    assert "'With a label' leaves 39 of 40 rows" in dataset.notes[-1]


def test_a_test_file_of_development_rows_is_refused_without_identifiers():
    table, other = (patients(300, seed).drop(columns="patient_id") for seed in (0, 1))
    cohort, settings = cohort_of(table, target="outcome"), TableSettings(target="outcome")
    assert len(read_test(other, cohort, settings).rows) == 300
    with pytest.raises(InputError, match="very values"):
        read_test(pd.concat([other, table[:60]]), cohort, settings)


def test_a_few_copies_of_development_rows_are_left_out_of_the_score():
    table = patients(500).drop(columns="patient_id").assign(weight=np.arange(500) / 7, height=np.arange(500) / 3)
    table = table.sample(frac=1, random_state=0)
    dataset = dataset_of(table[:300], table[297:])
    assert len(dataset.external.rows) == 200
    assert "'Not a copy of a development row' leaves 200 of 203 rows" in dataset.notes[-1]
    with pytest.raises(InputError, match="10 rows with the very values"):
        dataset_of(table[:300], table[290:330])


def test_copies_within_a_test_file_are_one_patient():
    table = patients(400).assign(weight=np.arange(400) / 7, height=np.arange(400) / 3).drop(columns="patient_id")
    assert dataset_of(table[:300], pd.concat([table[300:]] * 19)).external.rows.patients.max() + 1 == 100


def test_cohorts_that_are_numbered_alike_are_judged_by_their_rows():
    table, other = (patients(300, seed).assign(patient_id=np.arange(1, 301)) for seed in (0, 1))
    assert len(dataset_of(table, other).external.rows) == 300
    with pytest.raises(InputError, match="300 patients of the development file"):
        dataset_of(table, other.assign(age=table.age + 1))


def test_a_missing_label_in_the_test_file_is_not_the_other_class():
    table = patients(400)
    test = table[300:].copy()
    test.loc[300, "outcome"] = "not recorded"
    labels = {"labels": {"well": "no", "ill": "<other>"}, "positive": "ill"}
    with pytest.raises(InputError, match="'not recorded' may be a class"):
        dataset_of(table[:300], test, **labels)
    assert len(dataset_of(table[:300], test, **labels, unlabelled="not recorded").external.rows) == 99


def test_a_test_row_without_an_identifier_is_not_the_patient_above():
    test = (
        patients(100, seed=1)
        .drop(columns="rare_test")
        .assign(day=0, lactate=np.nan, outcome=["no", "no", "yes", "yes"] * 25)
    )
    test.loc[1, "patient_id"] = None
    assert len(dataset_of(visits()[0], test, time="day").external.rows) == 100


def test_a_few_returning_patients_show_among_those_who_only_share_a_number():
    table, other = (patients(150, seed).assign(patient_id=np.arange(1, 151)) for seed in (0, 1))
    with pytest.raises(InputError, match="patients of the development file"):
        dataset_of(table, other.assign(age=other.age.mask(other.index < 25, table.age)))
