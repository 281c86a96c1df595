import numpy as np
import pandas as pd
import pytest
from support import cohort_of, patients

from caretune.datasets.checks.leaks import screen


def screened(frame, cleared=()):
    cohort = cohort_of(frame, target="outcome")
    rows = cohort.rows
    return screen(
        rows.frame[cohort.predictors],
        rows.target.values,
        cohort.labels.classes,
        cleared,
        np.arange(len(rows.target.values)),
    )


def test_each_kind_of_leak_is_named_with_the_setting_to_type():
    frame, random = patients(600), np.random.default_rng(1)
    died = (frame.outcome == "yes").to_numpy()
    frame = frame.assign(
        **{"days left": random.normal(size=600) - 4 * died},
        autopsy=np.where(died & (random.random(600) < 0.8), random.normal(size=600), np.nan),
        recovered=(~died & (random.random(600) < 0.15)) * 1,
    )
    found = screened(frame)
    assert {leak.column: leak.how for leak in found.leaks} == {
        "days left": "by its value",
        "autopsy": "by being empty",
        "recovered": "one of its values never goes with 'yes'",
    }
    assert "`drop: ['days left', autopsy, recovered]`" in found.warnings[0]
    assert [leak.column for leak in screened(frame, ["days left", "autopsy"]).leaks] == ["recovered"]


@pytest.mark.parametrize("seed", range(10))
def test_noise_and_honest_predictors_raise_no_alarm(seed):
    random = np.random.default_rng(seed)
    noise = pd.DataFrame(random.normal(size=(200, 60))).add_prefix("n").round(seed % 2)
    assert not screened(pd.concat([patients(200, seed), noise.mask(random.random(noise.shape) < 0.5)], axis=1)).warnings


def test_a_site_with_one_outcome_is_warned_of():
    frame = patients(400).assign(clinic=[f"site {i % 8}" for i in range(400)])
    frame.loc[frame.index[frame.outcome == "yes"][:25], "clinic"] = "morgue"
    assert "all 25 rows of 'morgue' are 'yes'" in screened(frame).warnings[0]
    assert "`site: clinic`" in screened(frame).warnings[0]


@pytest.mark.parametrize("seed", range(3))
def test_many_levels_of_noise_are_not_strong_and_those_of_a_leak_are(seed):
    random = np.random.default_rng(seed)
    y = random.integers(2, size=900)
    codes = {"noise": random.integers(300, size=900), "leak": 2 * random.integers(40, size=900) + y}
    found = screen(pd.DataFrame(codes).astype("category"), y, ["0", "1"], [], np.arange(900))
    assert [leak.column for leak in found.leaks] == ["leak"]
    assert found.strongest[1].auc < 0.62
