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
    assert "'With a label' leaves 1 row fewer" in dataset.notes[-1]


def test_a_test_file_of_development_rows_is_refused_without_identifiers():
    table, other = (patients(300, seed).drop(columns="patient_id") for seed in (0, 1))
    cohort, settings = cohort_of(table, target="outcome"), TableSettings(target="outcome")
    assert len(read_test(other, cohort, settings).rows) == 300
    with pytest.raises(InputError, match="very values"):
        read_test(pd.concat([other, table[:60]]), cohort, settings)
