"""How a status, a duration and a horizon are read, and what is asked about them."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from followed import FOLLOWED, followed_patients
from support import answered, cohort_of, questions_about, real, written

from caretune.datasets import InputError, MissingCare
from caretune.datasets.decisions import OpenQuestions

TABLE = followed_patients(competing=True)
TWO = followed_patients()


def outcome_of(table, **settings):
    return answered(table, FOLLOWED | settings).rows.target.values


def labelled(table, *labels, name="outcome"):
    return table.drop(columns="outcome").assign(**{name: np.array(labels, object)[table.outcome]})


def as_read(table):
    return table[["days", "outcome"]].to_numpy(float)


@pytest.mark.parametrize("labels", [(0, 1), ("No", "Yes"), ("Alive", "Dead"), (False, True), ("censored", "relapse"),
                                    ("0:LIVING", "1:DECEASED"), ("N", "Y"),
                                    ("Alive at last contact", "Died of cancer")])  # fmt: skip
def test_a_status_that_says_what_it_means(labels):
    np.testing.assert_array_equal(outcome_of(labelled(TWO, *labels)), as_read(TWO))


def test_any_other_label_competes():
    np.testing.assert_array_equal(outcome_of(TABLE), as_read(TABLE))
    assert (outcome_of(TABLE, positive=2)[:, 1] == np.array([0, 2, 1])[TABLE.outcome]).all()
    assert (outcome_of(TABLE, censored=[0, 2])[:, 1] == TABLE.outcome % 2).all()
    assert (outcome_of(TWO.assign(outcome=1))[:, 1] == 1).all()


@pytest.mark.parametrize(
    ("table", "name", "labels", "stated"),
    [
        (TWO, "outcome", (1, 2), {}),
        (TWO, "outcome", (1, 2), {"positive": 2}),
        (TWO, "outcome", ("A", "D"), {}),
        (TWO, "CNSR", (1, 0), {}),
        (TWO, "censored", ("yes", "no"), {}),
        (TWO, "alive", (1, 0), {}),
        (TABLE, "outcome", ("alive", "relapse", "dead"), {}),
        (TABLE, "outcome", (2, 1, 3), {}),
        (TWO, "event_free", (1, 0), {}),
        (TWO, "outcome", ("Functioning", "Graft failure"), {}),
    ],
)
def test_a_status_that_can_be_read_in_several_ways_is_a_question(table, name, labels, stated):
    coded = labelled(table, *labels, name=name)
    (question,) = questions_about(coded, target=name, **FOLLOWED, **stated)
    readings = [outcome_of(coded, target=name, **answer.settings) for answer in question.answers]
    assert sum(np.array_equal(reading, as_read(table)) for reading in readings) == 1


def test_the_codes_under_labels_do_not_turn_a_status_round(tmp_path):
    for labels, questions in (({0: "Died of cancer", 1: "Alive at last contact"}, 0), ({0: "Failed", 1: "Working"}, 1)):
        pyreadstat.write_sav(
            TWO.assign(outcome=1 - TWO.outcome), tmp_path / "t.sav", variable_value_labels={"outcome": labels}
        )
        cohort = cohort_of(tmp_path / "t.sav", target="outcome", **FOLLOWED)
        assert (cohort.rows.target.endings.event, len(cohort.questions)) == (labels[0], questions)


def test_a_far_commoner_second_code_may_be_the_event():
    table = TWO.assign(outcome=np.where(TWO.index % 8 == 0, 1, 2) * TWO.outcome)
    (question,) = questions_about(table, **FOLLOWED)
    assert (outcome_of(table, **question.answers[-1].settings)[:, 1] == TWO.outcome).all()


@pytest.mark.parametrize(
    "labels",
    [
        ("alive", "dead", "lost to follow-up"),
        ("Alive", "Dead", "Emigrated"),
        ("NED", "Dead", "Alive with disease"),
        (0, 1, -1),
    ],
)
def test_being_lost_is_not_taken_to_compete(labels):
    coded = labelled(TABLE, *labels)
    (question,) = questions_about(coded, **FOLLOWED, positive=labels[1])
    assert (outcome_of(coded, **question.answers[0].settings)[:, 1] == TABLE.outcome % 2).all()


def test_a_tick_box_is_not_read_as_everybody_having_the_event():
    coded = labelled(TWO, None, "1")
    (question,) = questions_about(coded, **FOLLOWED | {"horizon": 365})
    np.testing.assert_array_equal(outcome_of(coded, **question.answers[1].settings), as_read(TWO))


def test_without_a_horizon_the_follow_up_is_shown():
    (question,) = questions_about(TWO, duration="days")
    assert f"from {TWO.days.min():g} to {TWO.days.max():g}" in question.seen
    assert [answer.flags for answer in question.answers] == [f"--horizon {days}" for days in (180, 365, 730, 1096)]
    assert answered(TWO, {"duration": "days"} | question.answers[1].settings).rows.target.horizons == [365]


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d %b %Y"])
def test_two_dates_give_the_duration_in_days(form, tmp_path):
    start = pd.Timestamp("2015-01-01") + pd.to_timedelta(np.arange(len(TWO)) * 3 % 700, "D")
    end = start + pd.to_timedelta(TWO.days.to_numpy(), "D")
    path = written(tmp_path, TWO.drop(columns="days").assign(entered=start.strftime(form), seen=end.strftime(form)))
    dataset = answered(path, {"duration": ["entered", "seen"], "horizon": 730})
    np.testing.assert_array_equal(dataset.rows.target.values, as_read(TWO))
    assert dataset.cohort.predictors == ["age", "crp", "ward", "weight"]
    with pytest.raises(InputError, match="is negative.*Give the start first"):
        cohort_of(path, target="outcome", duration=["seen", "entered"], horizon=730)
    with pytest.raises(InputError, match="'seen' holds dates. Name two columns"):
        cohort_of(path, target="outcome", duration="seen", horizon=730)


@pytest.mark.parametrize("placeholder", ["2099-12-31", "9999-12-31"])
def test_a_placeholder_date_is_refused(placeholder):
    end = (pd.Timestamp("2020-01-01") + pd.to_timedelta(TWO.days, "D")).dt.strftime("%Y-%m-%d")
    table = TWO.assign(entered="2020-01-01", seen=end.where(TWO.outcome == 1, placeholder))
    with pytest.raises(InputError, match="over 20 years longer than all the others"):
        outcome_of(table, duration=["entered", "seen"])


def test_another_outcomes_status_is_asked_about_with_its_time():
    relapse_at = np.random.default_rng(5).exponential(700, len(TWO)).round()
    table = TWO.assign(relapse=(relapse_at < TWO.days) * 1, t2=np.minimum(relapse_at, TWO.days))
    (question,) = questions_about(table, **FOLLOWED, drop="t2")
    assert "status that goes with the follow-up time 't2'" in question.seen


def test_the_age_at_entry_stays_a_predictor():
    table = TWO.drop(columns="days").assign(last_age=TWO.age + TWO.days / 100)
    dataset = answered(table, {"duration": ["age", "last_age"], "horizon": 7.3})
    np.testing.assert_allclose(dataset.rows.target.values[:, 0], TWO.days / 100, rtol=0, atol=1e-12)
    assert dataset.cohort.predictors == ["age", "crp", "ward", "weight"]


def with_days(value, rows=(4, 9)):
    return TWO.assign(days=TWO.days.astype(object).mask(TWO.index.isin(rows), value))


def test_a_duration_of_zero_is_data():
    np.testing.assert_array_equal(outcome_of(with_days(0)), as_read(with_days(0)))


@pytest.mark.parametrize(
    ("table", "settings", "message"),
    [
        (with_days(-3), {}, "In 2 rows, the duration 'days' is negative, as with -3 in row 5"),
        (with_days(np.nan), {}, "duration 'days' empty in 2 rows(?s:.*)rows 5, 10"),
        (with_days(99999), {}, "is 99999 a code for a gap"),
        (with_days("1220+"), {}, "does '1220\\+' mean that the value is not known"),
        (TWO.assign(days=TWO.days * TWO.outcome), {}, "censored patients, the duration 'days' is empty or 0"),
        (TWO.assign(days=TWO.days.where(TWO.outcome == 1)), {"unlabelled": "<empty>"}, "is empty or 0"),
        (TWO.assign(outcome=np.where(TWO.index < 3, None, "1")), {}, "Why do 3 of 400 rows"),
        (TWO.assign(days=np.nan), {}, "'days' is empty"),
        (TWO, {"horizon": [365, 5000]}, "the horizon 5000 is past their follow-up, which ends at 16"),
        (TWO, {"horizon": 0.5}, "no events by the horizon 0.5"),
        (TWO, {"horizon": 0}, "horizon: Input should be greater than 0"),
        (TWO.assign(outcome=0), {}, "There are no events"),
        (TWO, {"include": "outcome = 0"}, "There are no events"),
        (TWO, {"censored": "7"}, "censored: there is no class '7'"),
        (TWO, {"censored": 1, "positive": 1}, "cannot be both"),
        (TWO, {"target": "weight"}, "the target is each patient's status"),
        (TWO, {"target": "days"}, "must be different columns"),
        (TWO, {"duration": None}, "Name the column of its follow-up time"),
        (TWO, {"outcome": "classes"}, "`duration` belongs to a time to an event"),
    ],
)
def test_a_mistake_is_named(table, settings, message):
    with pytest.raises(InputError, match=message):
        outcome_of(table, **settings)


@pytest.mark.parametrize("value", [np.nan, 99999])
def test_unknown_durations_are_left_out_once_that_is_stated(value):
    (question,) = questions_about(with_days(value), **FOLLOWED)
    np.testing.assert_array_equal(
        outcome_of(with_days(value), **question.answers[0].settings), as_read(TWO.drop([4, 9]))
    )


def test_a_test_file_is_held_to_the_same():
    test = followed_patients(seed=1)
    np.testing.assert_array_equal(answered(TWO, FOLLOWED, test).external.rows.target.values, as_read(test))
    with pytest.raises(InputError, match="In the test file.*negative"):
        answered(TWO, FOLLOWED, test.assign(days=test.days - 20))
    with pytest.raises(OpenQuestions, match="In the test file.*empty in 1 row"):
        answered(TWO, FOLLOWED, test.assign(days=test.days.mask(test.index == 3)))
    in_weeks = answered(TWO, FOLLOWED | {"horizon": 100}, test.assign(days=test.days / 7))
    assert "Check that it has the same unit" in in_weeks.notes[-1]
    with pytest.raises(InputError, match="past their follow-up"):
        answered(TWO, FOLLOWED, test.assign(days=test.days.clip(upper=600)))


@pytest.mark.parametrize(
    "leak",
    [
        lambda table: (table.days / 30.4).round(1),
        lambda table: np.where(table.outcome == 1, "tumour", None),
        lambda table: (table.days > 500) * 1,
        lambda table: ((table.days <= 365) & (table.outcome == 1)) * 1,
        lambda table: np.minimum(table.days, np.random.default_rng(0).integers(1, 900, len(table))),
    ],
)
def test_what_comes_from_the_status_or_the_duration_is_a_leak(leak):
    (question,) = questions_about(TWO.assign(x=leak(TWO)), **FOLLOWED)
    assert question.asks == "Would 'x' be known at the time of prediction?"


def test_a_follow_up_time_among_the_predictors_is_offered_as_the_duration():
    (question,) = questions_about(TWO.rename(columns={"days": "time"}))
    assert question.answers[-1].flags == "--duration time"


def test_visits_become_one_follow_up_from_the_first_ones_values():
    last = TWO.assign(patient_id=[f"P{number:04}" for number in TWO.index])
    first = last.assign(days=0, outcome=0)
    visits = pd.concat([last.assign(weight=-1), first]).sort_values("patient_id", kind="stable")
    (question, *_) = questions_about(visits, **FOLLOWED)
    rows = answered(visits, FOLLOWED | question.answers[0].settings).rows
    np.testing.assert_array_equal(rows.target.values, as_read(TWO))
    np.testing.assert_array_equal(rows.frame.weight, TWO.weight)


def test_a_long_export_with_its_two_dates_on_different_forms():
    records = [f"R{number:04}" for number in TWO.index]
    baseline = TWO.drop(columns=["days", "outcome"]).assign(record_id=records, entered="2020-01-01")
    end = (pd.Timestamp("2020-01-01") + pd.to_timedelta(TWO.days, "D")).dt.strftime("%Y-%m-%d")
    closing = pd.DataFrame({"record_id": records, "outcome": TWO.outcome, "seen": end})
    forms = [baseline.assign(redcap_event_name="baseline_arm_1"), closing.assign(redcap_event_name="end_arm_1")]
    export = pd.concat(forms).sort_values("record_id", kind="stable")
    np.testing.assert_array_equal(outcome_of(export, duration=["entered", "seen"]), as_read(TWO))


def test_missing_care_ranks_columns_by_a_time_to_an_event():
    table = followed_patients(1500)
    x = table[["weight", "age"]].assign(noise=np.random.default_rng(5).normal(size=len(table)))
    as_records = table[["outcome", "days"]].astype({"outcome": bool}).to_records(index=False)
    for y in (as_records, table[["days", "outcome"]], table[["outcome", "days"]]):
        assert list(MissingCare("importance", top=1).fit(x, y).transform(x)) == ["age"]


@pytest.mark.parametrize(
    ("name", "horizon"),
    [("gbsg", 1096), ("lung", 365), ("melanoma", 1826), ("metabric", 120), ("rotterdam", 1826), ("support2", 365),
     ("wilms", 1096)],
)  # fmt: skip
def test_real_tables_raise_no_question(name, horizon):
    assert not questions_about(real(f"survival/{name}.csv"), target="event", duration="duration", horizon=horizon)
