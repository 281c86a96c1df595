"""How a continuous outcome is found and read."""

import numpy as np
import pandas as pd
import pytest
from followed import measured_patients
from support import answered, questions_about, real, written

from caretune.datasets import InputError, MissingCare
from caretune.datasets.outcomes.continuous import bands_of

TABLE = measured_patients()


def target_of(table, **settings):
    return answered(table, settings).rows.target


@pytest.mark.parametrize(
    ("outcome", "settings", "kind"),
    [
        (TABLE.outcome, {}, "continuous"),
        (TABLE.index % 51, {}, "continuous"),
        (TABLE.index % 11 / 2, {}, "continuous"),
        (TABLE.index % 12, {}, "classes"),
        (TABLE.index % 4 / 2, {}, "classes"),
        (TABLE.index % 4, {"outcome": "continuous"}, "continuous"),
        (TABLE.index % 11 / 2, {"outcome": "classes"}, "classes"),
    ],
)
def test_the_kind_of_outcome(outcome, settings, kind):
    assert target_of(TABLE.assign(outcome=outcome), **settings).kind == kind


def test_a_number_as_users_write_it(tmp_path):
    table = TABLE.assign(outcome=[f"{value} mmHg".replace(".", ",") for value in TABLE.outcome])
    table.loc[3, "outcome"] = "not done"
    path = written(tmp_path, table.to_csv(index=False, sep=";", decimal=","))
    np.testing.assert_array_equal(target_of(path).values, TABLE.outcome.drop(3))


@pytest.mark.parametrize("code", [-1, -9, -99, 999, 12000])
def test_a_code_for_a_gap_is_a_question(code):
    table = TABLE.assign(outcome=TABLE.outcome.mask(TABLE.index == 7, code))
    (question,) = questions_about(table)
    left_out, kept = (target_of(table, **answer.settings).values for answer in question.answers)
    np.testing.assert_array_equal(left_out, TABLE.outcome.drop(7))
    np.testing.assert_array_equal(kept, table.outcome)
    np.testing.assert_array_equal(target_of(table, unlabelled=code).values, left_out)


@pytest.mark.parametrize(
    ("table", "settings", "message"),
    [
        (TABLE.assign(outcome=3.5), {"outcome": "continuous"}, "'outcome' is constant: it is 3.5"),
        (TABLE.assign(outcome=3.5), {}, "it is constant"),
        (TABLE.assign(outcome=(TABLE.index == 0) * 1), {"outcome": "continuous"}, "constant"),
        (TABLE, {"target": "ward", "outcome": "continuous"}, "'ward' has no number"),
        (TABLE, {"outcome": "continuous", "positive": 1}, "name classes"),
        (TABLE.assign(patient_id=TABLE.index), {"target": "patient_id"}, "looks like an identifier"),
        (TABLE.head(18), {}, "5 folds need at least 20"),
    ],
)
def test_a_mistake_is_named(table, settings, message):
    with pytest.raises(InputError, match=message):
        target_of(table, **settings)


@pytest.mark.parametrize(
    "leak",
    [
        lambda outcome: (outcome / 7.5).round(1),
        lambda outcome: np.where(outcome < 100, "low", "normal"),
        lambda outcome: pd.cut(outcome, 4).astype(str),
        lambda outcome: np.where(outcome > 130, 1.0, np.nan),
    ],
)
def test_what_was_worked_out_from_the_outcome_is_a_leak(leak):
    (question,) = questions_about(TABLE.assign(x=leak(TABLE.outcome)))
    assert question.asks == "Would 'x' be known at the time of prediction?"


def test_two_codes_and_a_word_are_asked_about():
    table = TABLE.assign(outcome=[998, 999, "BLQ", *TABLE.outcome[3:]])
    word, codes = questions_about(table)
    assert ("'BLQ'" in word.asks, "998 or 999" in codes.asks) == (True, True)
    assert len(target_of(table, missing={"outcome": ["BLQ", 998, 999]}).values) == len(TABLE) - 3


def test_a_strong_baseline_value_is_no_leak():
    baseline = TABLE.outcome + np.random.default_rng(5).normal(0, 7, len(TABLE))
    assert baseline.corr(TABLE.outcome) > 0.87
    assert not questions_about(TABLE.assign(baseline=baseline))


def test_a_patient_with_two_close_values_is_not_given_one_of_them():
    once = TABLE.assign(patient_id=[f"P{number:04}" for number in TABLE.index], day=0)
    visits = pd.concat([once, once.assign(day=1, outcome=once.outcome + 0.01)])
    with pytest.raises(InputError, match="The outcome differs between the rows of 400 patients"):
        target_of(visits, time="day")


@pytest.mark.parametrize("seed", range(20))
def test_bands_follow_the_order_and_keep_ties_together(seed):
    random = np.random.default_rng(seed)
    values = np.append(random.poisson(random.uniform(0.02, 9), 200) * random.choice([-1, 1]), [0, 1]).astype(float)
    bands = pd.Series(bands_of(values)).groupby(values)
    assert (bands.nunique() == 1).all()
    assert set(np.diff(bands.first(), prepend=0)) == {0, 1}


def test_missing_care_ranks_columns_by_a_number():
    x = TABLE[["weight", "age"]].assign(noise=np.random.default_rng(5).normal(size=len(TABLE)))
    assert list(MissingCare("importance", top=1).fit(x, TABLE.outcome).transform(x)) == ["age"]


@pytest.mark.parametrize("name", ["births", "diabetes", "gums", "stay"])
def test_real_tables_raise_no_question(name):
    assert target_of(real(f"continuous/{name}.csv"), target="target").kind == "continuous"
