import numpy as np
import pandas as pd
import pytest
from support import cohort_of, patients

from caretune.datasets import InputError
from caretune.tuning.plan import Plan
from caretune.tuning.study import make_study


def plan_of(frame, test=None, **settings):
    return Plan(make_study(frame, {"target": "outcome", **settings}), frame, test)


def labelled(cells, **settings):
    return cohort_of(pd.DataFrame({"x": np.arange(len(cells)) % 3, "y": cells}), target="y", **settings)


@pytest.mark.parametrize(
    ("cells", "settings", "classes", "y"),
    [
        ([1.0, 0.0, np.nan, 1.0], {}, ["0", "1"], [1, 0, 1]),
        (["Yes", " yes", "Yes", "No", "NA", "?"], {}, ["No", "Yes"], [1, 1, 1, 0]),
        (["died", "lived", "lived"], {}, ["lived", "died"], [1, 0, 0]),
        (["died", "lived", "lived"], {"positive": "Lived"}, ["died", "lived"], [0, 1, 1]),
        (["None", "-", "mild", "10", "9"], {}, ["9", "10", "-", "mild", "None"], [4, 2, 3, 1, 0]),
        (["NA", "EU", "EU"], {}, ["EU", "NA"], [1, 0, 0]),
        ([0, -1, 0], {"missing": [-1]}, ["0", "-1"], [0, 1, 0]),
        (["a", "b", "not done"], {"unlabelled": "not done"}, ["a", "b"], [0, 1]),
        (["yes", "no", "unknown"], {"unlabelled": "unknown"}, ["no", "yes"], [1, 0]),
        (["yes", "no", "unknown"], {"labels": {"unknown": "unknown"}}, ["no", "unknown", "yes"], [2, 0, 1]),
        (["+", "-", "-"], {}, ["-", "+"], [1, 0, 0]),
        (["0", "1", "2/14/2020"], {"labels": {"died": [1, "<date>"]}, "positive": "died"}, ["0", "died"], [0, 1, 1]),
        ([1, 2, 3, 1, 1], {"labels": {"well": 1, "ill": "<other>"}}, ["well", "ill"], [0, 1, 1, 0, 0]),
    ],
)
def test_labels(cells, settings, classes, y):
    cohort = labelled(cells, **settings)
    assert (cohort.labels.classes, cohort.rows.y.tolist()) == (classes, y)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (np.linspace(0, 1, 40), "continuous.*`labels:`"),
        (["a"] * 9, "a single class, 'a'"),
        (["a", "b", "not done"], "may be a class.*unlabelled"),
        (["Yes", "No", "Unknown"], "'unknown' may be a class.*unlabelled"),
        (["positive", "negative", "pending"], "'pending' may be a class.*unlabelled"),
        (["1", "0", "-"], "'-' may be a class.*unlabelled"),
        (["0", "1", "2/14/2020"], "dates.*<date>"),
    ],
)
def test_a_target_that_cannot_serve_is_refused(cells, message):
    with pytest.raises(InputError, match=message):
        labelled(cells)


def test_a_class_too_small_for_the_folds_is_named():
    frame = patients()
    frame.loc[:1, "outcome"] = "rare"
    with pytest.raises(InputError, match="Class 'rare' has 2 patients.*`labels:`"):
        plan_of(frame)
    assert len(plan_of(frame, unlabelled="rare").rows.y) == 298


def visits(count=80):
    """Three rows a patient, out of order, whose last gives the outcome away."""
    once = patients(count).drop(columns="rare_test")
    rows = [once.assign(day=day, lactate=(once.outcome == "yes") * 5.0 if day == 9 else np.nan) for day in (9, 0, 1)]
    rows[1], rows[2] = rows[1].assign(age=np.nan), rows[2].assign(crp=-1.0)
    return pd.concat(rows).sort_values("patient_id", kind="stable").reset_index(drop=True), once


def test_repeated_patients_stop_the_run_and_show_both_settings():
    with pytest.raises(InputError, match=r"(?s)'patient_id' repeats.*time: .*rows: all"):
        plan_of(visits()[0])


@pytest.mark.parametrize("written_once", [False, True])
def test_time_takes_each_columns_first_value_within_the_window(written_once):
    frame, once = visits()
    if written_once:
        frame["patient_id"] = frame.patient_id.mask(frame.patient_id.duplicated())
    rows = plan_of(frame, time={"column": "day", "window": 2}).rows
    assert rows.frame.age.tolist() == once.age.tolist() and rows.frame.crp.tolist() == once.crp.fillna(-1).tolist()
    assert rows.frame.lactate.isna().all() and rows.y.tolist() == (once.outcome == "yes").tolist()
    assert plan_of(frame, time="day").rows.frame.lactate.notna().all()


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("validation", ["holdout", "nested"])
def test_no_patient_straddles_a_split_or_a_fold(seed, validation):
    frame = visits()[0].sample(frac=0.8, random_state=seed)
    plan, who = plan_of(frame, rows="all", validation=validation, seed=seed), frame.patient_id.to_numpy()
    for split in plan.splits:
        assert not set(who[split.development]) & set(who[split.test])
        assert pd.Series(split.fold).groupby(who[split.development]).nunique().max() == 1
        assert len(split.development) + len(split.test) == len(frame)
    if validation == "nested":
        assert sorted(np.concatenate([split.test for split in plan.splits])) == list(range(len(frame)))


def test_auto_goes_nested_with_few_events_and_a_holdout_is_stratified():
    assert plan_of(patients(300)).validation == "nested"
    plan = plan_of(patients(1000))
    (split,) = plan.splits
    assert len(split.test) == 300 and abs(plan.rows.y[split.test].sum() - 0.3 * plan.rows.y.sum()) <= 1


def test_whole_sites_or_the_latest_dates_are_held_out():
    frame = patients().assign(
        centre=np.arange(300) % 7, seen=pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(300)[::-1] // 3, "D")
    )
    plan = plan_of(frame, site="centre")
    assert "centre" not in plan.cohort.predictors and len(plan.splits) == 6
    assert all(not set(frame.centre[s.test]) & set(frame.centre[s.development]) for s in plan.splits)
    (split,) = plan_of(frame, date="seen").splits
    assert frame.seen[split.test].min() > frame.seen[split.development].max() and len(split.test) == 90


def test_a_test_file_must_not_share_patients():
    frame = patients()
    with pytest.raises(InputError, match="20 patients of the development file"):
        plan_of(frame[:200], frame[180:])
    numbered = [part.assign(patient_id=np.arange(len(part))) for part in (frame[:200], frame[200:])]
    assert len(plan_of(*numbered).external.y) == 100


@pytest.mark.parametrize(
    ("rules", "query"),
    [
        (["age >= 60"], "age >= 60"),
        (["crp is present", "ward != a"], "crp == crp and ward in ['B', 'C']"),
        (["crp>20.5 or Smoker = YES"], "crp > 20.5 or smoker == 'Yes'"),
        (["rare_test is missing"], "rare_test != rare_test"),
        (["at least 5 values"], "crp == crp and rare_test == rare_test and ward in ['A', 'B', 'C']"),
    ],
)
def test_include(rules, query):
    frame = patients()
    rows = cohort_of(frame, target="outcome", include=rules).rows
    assert list(rows.frame.index - 1) == list(frame.query(query).index)
    assert rows.flow[-1]["rows"] == len(rows.y) and rules[-1] in rows.flow[-1]["step"]


@pytest.mark.parametrize(
    "rule", ["open('made', 'w')", "age > open('made', 'w')", "ward > A", "agee > 3", "ward != A and age > 3"]
)
def test_a_rule_is_never_code(rule, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="include"):
        cohort_of(patients(), target="outcome", include=rule)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["anon_patient_id", "PatientMRN", "hadm_id", "subject"])
def test_a_repeating_number_that_is_named_as_an_identifier_groups_the_rows(name):
    frame = visits()[0].rename(columns={"patient_id": name})
    frame[name] = pd.factorize(frame[name])[0] * 13
    assert cohort_of(frame.assign(id=np.arange(len(frame))), target="outcome").identifier == name


def test_diagnosis_codes_are_not_patients():
    cohort = cohort_of(patients().assign(tumour=[f"C{100 + 17 * (i % 30)}" for i in range(300)]), target="outcome")
    assert cohort.identifier == "patient_id" and "tumour" in cohort.predictors


def test_a_test_file_is_reduced_and_counted_like_the_development_file():
    frame, _ = visits(120)
    test = frame[240:].assign(patient_id=frame.patient_id.mask(frame.patient_id.duplicated()))
    test.loc[test.index[:3], "outcome"] = None
    plan = plan_of(frame[:240], test, time="day")
    assert len(plan.external.y) == 39 and "'With a label' leaves 1 row fewer" in plan.cohort.notes[-1]
