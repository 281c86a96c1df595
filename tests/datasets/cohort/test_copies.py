import numpy as np
import pandas as pd
import pytest
from support import cohort_of, dataset_of, patients, straddles


def laboratory(rows, seed, decimals=2):
    """No identifier, and an outcome that nothing predicts. The first 50 rows have it."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(50, 10, (rows, 5)).round(decimals)).add_prefix("lab")
    return table.assign(outcome=(np.arange(rows) < 50) * 1)


@pytest.mark.parametrize("seed", range(3))
def test_copies_of_a_row_stay_together_and_chance_matches_do_not(seed):
    table = patients(200, seed).drop(columns="patient_id").dropna(subset="crp")
    found = cohort_of(pd.concat([table, table]), target="outcome").rows.patients
    assert np.mean(found[: len(table)] == found[len(table) :]) > 0.95
    rich = table.assign(weight=np.arange(len(table)) / 7, height=np.arange(len(table)) / 3)
    assert cohort_of(pd.concat([rich, rich[:3]]), target="outcome").rows.patients[-3:].tolist() == [0, 1, 2]
    assert cohort_of(table[["ward", "smoker", "outcome"]], target="outcome").rows.patients.max() == len(table) - 1


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("decimals", [0, 2])
@pytest.mark.parametrize("numbered", [False, True])
def test_an_oversampled_outcome_never_straddles_a_split(seed, decimals, numbered):
    table = laboratory(1000, seed, decimals)
    table = table.loc[table.index.repeat(np.where(table.outcome, 19, 1))].sample(frac=1, random_state=seed)
    dataset = dataset_of(table.assign(id=np.arange(len(table))) if numbered else table)
    dataset.require_answers()
    assert not straddles(dataset, table.index)
    assert "900 rows had the very values of another" in " ".join(dataset.notes)


@pytest.mark.parametrize("seed", range(3))
def test_patients_entered_again_stay_together_though_an_identifier_repeats(seed):
    table = laboratory(500, seed, decimals=0)
    table = pd.concat([table, table[::5]])
    identifiers = np.arange(len(table))
    identifiers[2] = identifiers[1]
    dataset = dataset_of(table.assign(patient_id=identifiers), rows="all")
    assert not straddles(dataset, table.index)
    assert not straddles(dataset, identifiers)
    assert dataset.rows.patients.max() + 1 == 499


@pytest.mark.parametrize("seed", range(3))
def test_oversampling_is_seen_in_a_table_where_many_rows_are_equal_by_chance(seed):
    table = laboratory(600, seed, decimals=-1).iloc[:, 1:]
    assert cohort_of(table, target="outcome").rows.patients.max() + 1 == 600
    table = table.loc[table.index.repeat(np.where(table.outcome, 10, 1))]
    assert not straddles(dataset_of(table), table.index)
