import numpy as np
import pandas as pd
import pytest
from support import cohort_of, patients


@pytest.mark.parametrize("seed", range(3))
def test_copies_of_a_row_stay_together_and_chance_matches_do_not(seed):
    table = patients(200, seed).drop(columns="patient_id").dropna(subset="crp")
    found = cohort_of(pd.concat([table, table]), target="outcome").rows.patients
    assert np.mean(found[: len(table)] == found[len(table) :]) > 0.95
    rich = table.assign(weight=np.arange(len(table)) / 7, height=np.arange(len(table)) / 3)
    assert cohort_of(pd.concat([rich, rich[:3]]), target="outcome").rows.patients[-3:].tolist() == [0, 1, 2]
    assert cohort_of(table[["ward", "smoker", "outcome"]], target="outcome").rows.patients.max() == len(table) - 1
