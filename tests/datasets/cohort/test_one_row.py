"""Long exports, such as REDCap's."""

import numpy as np
import pandas as pd
import pytest
from support import answered, dataset_of, patients, questions_about, reader_of

from caretune.datasets import InputError

ONCE = patients(200)[["patient_id", "age", "crp", "smoker", "outcome"]].rename(columns={"patient_id": "record_id"})
BASELINE = ONCE.drop(columns="outcome")
HAS_DIED = (ONCE.outcome == "yes").to_numpy()
DAY_90 = ONCE[["record_id", "outcome"]].assign(qol=np.where(HAS_DIED, 0, 70), crp=999.0)


def long(*forms):
    return pd.concat(forms).sort_values("record_id", kind="stable").reset_index(drop=True)


def events(column="redcap_event_name", names=("baseline_arm_1", "day_90_arm_1")):
    return long(BASELINE.assign(**{column: names[0]}), DAY_90.assign(**{column: names[1]}))


@pytest.mark.parametrize("settings", [{}, {"rows": "all"}])
@pytest.mark.parametrize(
    "table", [events(), events("Event Name", ("Baseline", "Day 90")), long(BASELINE, DAY_90.drop(columns="crp"))]
)
def test_events_become_one_row_a_patient_with_nothing_from_later(table, settings):
    dataset = answered(table, settings)
    assert dataset.cohort.predictors == ["age", "crp", "smoker"]
    np.testing.assert_array_equal(dataset.rows.frame.crp, ONCE.crp)
    assert dataset.rows.target.values.tolist() == HAS_DIED.tolist()


def test_a_new_export_is_reduced_in_the_same_way():
    (frame,) = reader_of(events(), target="outcome").open(events()[:20]).frames()
    np.testing.assert_array_equal(frame.crp, ONCE.crp[:10])


def test_an_undated_first_row_is_kept_beside_dated_instruments():
    def laboratory(instance, date, lactate):
        return ONCE[["record_id"]].assign(
            redcap_repeat_instrument="labs", redcap_repeat_instance=instance, lab_date=date, lactate=lactate
        )

    early = np.random.default_rng(0).normal(2, 0.5, 200).round(1)
    table = long(ONCE, laboratory(1, "2024-03-01", early), laboratory(2, "2024-03-20", 9.0 * HAS_DIED))
    frame = answered(table, {"time": {"column": "lab_date", "window": 2}}).rows.frame
    assert frame.age.tolist() == ONCE.age.tolist()
    assert frame.lactate.tolist() == early.tolist()
    assert "lactate" not in answered(table, {}).cohort.predictors


def test_an_outcome_that_changes_between_events_is_a_question():
    day_30 = DAY_90.assign(redcap_event_name="day_30_arm_1", outcome=DAY_90.outcome.where(ONCE.index < 100, "no"))
    table = long(events()[::2], day_30, events()[1::2])
    (question,) = questions_about(table)
    events_by_answer = [answered(table, answer.settings).rows.target.values.sum() for answer in question.answers]
    assert events_by_answer == [HAS_DIED[:100].sum(), *[HAS_DIED.sum()] * 3]


def test_a_window_is_no_horizon():
    with pytest.raises(InputError, match="--duration and --horizon"):
        dataset_of(ONCE.assign(days=np.arange(200) * 9.5), time={"column": "days", "window": 1826})


def test_a_patient_who_died_before_the_chosen_event_counts_as_dead():
    died_early = HAS_DIED & (ONCE.index < 100)
    day_30 = DAY_90.assign(redcap_event_name="day_30_arm_1", outcome=np.where(died_early, "yes", "no"))
    table = long(events()[::2], day_30, events()[1::2][~died_early])
    assert answered(table, {"outcome_event": "day_90_arm_1"}).rows.target.values.tolist() == HAS_DIED.tolist()


def test_an_outcome_on_a_repeating_instrument_is_ever_or_last():
    def follow_up(instance, outcome):
        return ONCE[["record_id"]].assign(
            redcap_repeat_instrument="fu", redcap_repeat_instance=instance, outcome=outcome
        )

    table = long(BASELINE, follow_up(1, ONCE.outcome), follow_up(2, ONCE.outcome.where(ONCE.index < 100, "no")))
    (question,) = questions_about(table)
    ever, last = (answered(table, answer.settings).rows.target.values.sum() for answer in question.answers)
    assert (ever, last) == (HAS_DIED.sum(), HAS_DIED[:100].sum())


def test_a_screening_visit_does_not_displace_the_baseline():
    screening = BASELINE[["record_id", "age"]].assign(redcap_event_name="screening_arm_1")
    dataset = answered(long(screening, events().drop(columns="age")), {})
    assert dataset.cohort.predictors == ["age", "crp", "smoker"]
    np.testing.assert_array_equal(dataset.rows.frame[["age", "crp"]], ONCE[["age", "crp"]])


def test_without_dates_the_first_row_is_offered_by_the_visits_number():
    table = long(ONCE.assign(visit=2, crp=ONCE.crp + 1), ONCE.assign(visit=1))
    first_row = questions_about(table)[0].answers[0].settings
    np.testing.assert_array_equal(answered(table, first_row).rows.frame.crp, ONCE.crp)
