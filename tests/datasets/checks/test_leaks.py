import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer
from support import answered, dataset_of, patients, questions_about, real

from caretune.datasets.decisions import OpenQuestions


def suspects(table, **settings):
    return {leak.column: leak.how for leak in dataset_of(table, **settings).screen.leaks}


def with_leaks():
    table, random = patients(600), np.random.default_rng(1)
    died = (table.outcome == "yes").to_numpy()
    return table.assign(
        **{"days left": random.normal(size=600) - 4 * died},
        autopsy=np.where(died & (random.random(600) < 0.8), random.normal(size=600), np.nan),
        recovered=(~died & (random.random(600) < 0.15)) * 1,
    )


def followed(seed, rows=800):
    """Each patient is followed until death, or until the study closes."""
    random = np.random.default_rng(seed)
    table = patients(rows, seed)
    death = random.exponential(3000 * np.exp((60 - table.age) / 20))
    closing = random.uniform(700, 3600, rows)
    return table.assign(q7=np.minimum(death, closing).round(), outcome=np.where(death < closing, "yes", "no"))


def test_each_kind_of_leak_is_named_and_stops_the_run():
    assert suspects(with_leaks()).items() >= {
        "days left": "its value gives the outcome away",
        "autopsy": "whether it is empty gives the outcome away",
        "recovered": "one of its values never goes with 'yes'",
    }.items()  # fmt: skip
    with pytest.raises(OpenQuestions, match="--drop 'days left' --drop autopsy"):
        dataset_of(with_leaks()).require_answers()


@pytest.mark.parametrize("answer", [0, 1])
def test_one_answer_settles_the_question_and_nothing_is_dropped_unasked(answer):
    (question,) = questions_about(with_leaks())
    assert "autopsy" in dataset_of(with_leaks()).cohort.predictors
    dataset = answered(with_leaks(), question.answers[answer].settings)
    assert ("autopsy" in dataset.cohort.predictors) == bool(answer)


@pytest.mark.parametrize("settings", [{"not_leaks": "all"}, {"features": ["age", "autopsy"]}])
def test_the_study_can_vouch_for_every_predictor_and_methods_says_so(settings):
    said = [decision.text for decision in answered(with_leaks(), settings).decisions]
    assert any("'autopsy'" in text and "vouched for" in text for text in said)


@pytest.mark.parametrize("seed", range(10))
def test_noise_and_honest_predictors_raise_no_question(seed):
    random = np.random.default_rng(seed)
    noise = pd.DataFrame(random.normal(size=(200, 60))).add_prefix("n").round(seed % 2)
    assert not questions_about(pd.concat([patients(200, seed), noise.mask(random.random(noise.shape) < 0.5)], axis=1))


@pytest.mark.parametrize("seed", range(5))
def test_a_follow_up_time_is_known_by_its_shape(seed):
    assert "looks like the follow-up time" in suspects(followed(seed))["q7"]
    assert not questions_about(followed(seed), drop="q7")


def test_the_follow_up_time_of_a_real_cohort_is_asked_about():
    (question,) = questions_about(real("survival/rotterdam.csv"), target="event")
    assert question.answers[0].flags == "--drop duration"


def test_in_a_table_with_late_columns_the_question_covers_every_strong_one():
    found = suspects(real("support2.csv"), target="hospdead", drop=["d.time", "death", "sfdm2"])
    assert found.keys() >= {"dnr", "avtisst", "slos", "dnrday"}


def test_very_good_honest_predictors_are_asked_about_and_never_dropped():
    table = load_breast_cancer(as_frame=True).frame
    assert len(dataset_of(table, target="target").cohort.predictors) == 30
    assert len(answered(table, {"target": "target", "not_leaks": "all"}).cohort.predictors) == 30


def test_a_site_with_one_outcome_is_warned_of():
    table = patients(400).assign(clinic=[f"site {i % 8}" for i in range(400)])
    table.loc[table.index[table.outcome == "yes"][:25], "clinic"] = "morgue"
    (warning,) = dataset_of(table).screen.warnings
    assert "all 25 rows of 'morgue' are 'yes'" in warning
    assert "`site: clinic`" in warning


def test_a_clinical_sign_is_not_taken_for_a_site():
    table = patients(400).assign(ileus=["no", None] * 200)
    table.loc[table.index[table.outcome == "yes"][:25], "ileus"] = "yes"
    assert not dataset_of(table).screen.warnings


@pytest.mark.parametrize("seed", range(3))
def test_many_levels_of_noise_are_not_strong_and_those_of_a_leak_are(seed):
    random = np.random.default_rng(seed)
    y = random.integers(2, size=900)
    codes = {"noise": random.integers(300, size=900), "leak": 2 * random.integers(40, size=900) + y}
    found = dataset_of(pd.DataFrame(codes).assign(outcome=y), kinds=dict.fromkeys(codes, "category")).screen
    assert [leak.column for leak in found.leaks] == ["leak"]
    assert found.strongest[1].auc < 0.62
