import numpy as np
import pandas as pd
import pytest
from support import dataset_of, patients, straddles, visits


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("validation", ["holdout", "nested"])
def test_no_patient_straddles_a_split_or_a_fold(seed, validation):
    frame = visits()[0].sample(frac=0.8, random_state=seed)
    dataset, who = dataset_of(frame, rows="all", validation=validation, seed=seed), frame.patient_id.to_numpy()
    for split in dataset.splits:
        assert not set(who[split.development]) & set(who[split.test])
        assert pd.Series(split.fold).groupby(who[split.development]).nunique().max() == 1
        assert len(split.development) + len(split.test) == len(frame)
    if validation == "nested":
        assert sorted(np.concatenate([split.test for split in dataset.splits])) == list(range(len(frame)))


def test_auto_is_nested_unless_the_table_is_large_and_a_holdout_is_stratified():
    assert dataset_of(patients(1000)).validation == "nested"
    assert dataset_of(patients(10_001)).validation == "holdout"
    dataset = dataset_of(patients(1000), validation="holdout")
    (split,) = dataset.splits
    assert len(split.test) == 300
    assert abs(dataset.rows.target.values[split.test].sum() - 0.3 * dataset.rows.target.values.sum()) <= 1


def test_whole_sites_or_the_latest_dates_are_held_out():
    frame = patients().assign(
        centre=np.arange(300) % 7, seen=pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(300)[::-1] // 3, "D")
    )
    dataset = dataset_of(frame, site="centre")
    assert "centre" not in dataset.cohort.predictors
    assert len(dataset.splits) == 6
    assert all(not set(frame.centre[s.test]) & set(frame.centre[s.development]) for s in dataset.splits)
    (split,) = dataset_of(frame, date="seen").splits
    assert frame.seen[split.test].min() > frame.seen[split.development].max()
    assert len(split.test) == 90


@pytest.mark.parametrize("seed", range(4))
def test_no_development_row_is_from_a_held_out_site_or_after_the_cut(seed):
    random = np.random.default_rng(seed)
    table = patients(900, seed).assign(
        patient_id=random.integers(600, size=900),
        clinic=random.choice(list("UVWXYZ"), 900),
        seen=random.normal(size=900),
    )
    by_site = dataset_of(table, rows="all", site="clinic")
    for split in by_site.splits[1:]:
        assert set(table.clinic[split.development]).isdisjoint(table.clinic[split.test])
    by_date = dataset_of(table, rows="all", date="seen")
    (split,) = by_date.splits
    assert table.seen[split.development].max() < table.seen[split.test].min()
    assert not straddles(by_site, table.patient_id)
    assert not straddles(by_date, table.patient_id)
