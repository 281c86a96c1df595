import numpy as np
import pandas as pd
import pytest
from support import answered, cohort_of, dataset_of, patients, questions_about, reader_of, straddles, written


def stays(seed, people=300, *, outcome_varies=False):
    """One to five stays a person. Nothing predicts the outcome, so only knowing the person could."""
    random = np.random.default_rng(seed)
    person = random.permutation(np.repeat(np.arange(people), random.integers(1, 6, people)))
    risk = random.beta(0.5, 0.5, people) if outcome_varies else random.integers(2, size=people)
    table = pd.DataFrame({
        "age": random.integers(20, 90, people)[person],
        "height": random.integers(150, 200, people)[person],
        "weight": random.normal(75, 12, people).round(1)[person],
        "pulse": random.integers(50, 130, len(person)),
        "outcome": (random.random(len(person)) < risk[person]) * 1,
    })  # fmt: skip
    return table, person


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("outcome_varies", [False, True])
@pytest.mark.parametrize(
    "spelled", [lambda n: 200113 + 731 * n, lambda n: f"00{n % 7}-{4000 + 3 * n}", lambda n: n], ids=range(3)
)
def test_the_patient_is_found_by_structure_whatever_the_column_is_called(seed, outcome_varies, spelled):
    table, person = stays(seed, outcome_varies=outcome_varies)
    table = table.assign(stay_id=np.arange(len(table)) * 3, zq=[spelled(n) for n in person])
    dataset = answered(table, {"rows": "all"})
    assert (dataset.cohort.identity.patient, dataset.cohort.identity.row_identifier) == ("zq", "stay_id")
    assert dataset.cohort.predictors == ["age", "height", "weight", "pulse"]
    assert not straddles(dataset, person)
    assert reader_of(table, target="outcome", rows="all").open(table[:5]).identifiers == ["stay_id", "zq"]


@pytest.mark.parametrize("seed", range(3))
def test_a_patients_rows_stay_together_though_the_identifier_was_removed(seed):
    table, person = stays(seed)
    assert not straddles(dataset_of(table), person)


@pytest.mark.parametrize("answer", [0, 1])
def test_groups_that_share_only_their_outcome_are_a_question(answer):
    table, person = stays(0)
    table = table[["pulse", "outcome"]].assign(zq=person)
    question = questions_about(table)[0]
    assert question.asks == "Does 'zq' say who the patient is?"
    cohort = cohort_of(table, target="outcome", **question.answers[answer].settings)
    assert ("zq" in cohort.predictors) == bool(answer)


@pytest.mark.parametrize("name", ["doctor_id", "hospital_id", "ward_no"])
def test_a_doctor_or_a_hospital_is_not_the_patient(name):
    table = patients(600).drop(columns="patient_id").assign(id=np.arange(600), **{name: np.arange(600) % 40 + 100})
    dataset = answered(table[:400], {}, test=table[400:])
    assert dataset.cohort.identity.patient == "id"
    assert dataset.rows.patients.max() + 1 == 400


def test_blood_pressure_is_two_numbers_and_no_patient():
    random = np.random.default_rng(0)
    systolic, diastolic = random.integers(100, 190, 500), random.integers(55, 100, 500)
    table = patients(500).assign(bp=[f"{high}/{low}" for high, low in zip(systolic, diastolic)])
    table = table.rename(columns={"patient_id": "record_id"})
    dataset = answered(table[:400], {}, test=table[400:])
    assert dataset.cohort.identity.patient == "record_id"
    halves = [name for name in dataset.cohort.predictors if name.startswith("bp")]
    assert dataset.external.rows.frame[halves].to_numpy().T.tolist() == [list(systolic[400:]), list(diastolic[400:])]


@pytest.mark.parametrize("names", [("first_name", "surname"), ("Vorname", "Nachname"), ("c1", "c2")])
def test_first_names_and_surnames_are_left_out_and_named(names):
    random = np.random.default_rng(0)
    made_up = [a + b + c for a in "BDFGKLMNPR" for b in ("al", "en", "ir", "os", "um") for c in ("a", "ek", "io", "un")]
    cohort = cohort_of(patients().assign(**{name: random.choice(made_up, 300) for name in names}), target="outcome")
    assert cohort.identity.patient == "patient_id"
    for name in names:
        assert name not in cohort.predictors
        assert repr(name) in " ".join(cohort.notes)


def test_summary_rows_under_the_table_are_no_patients(tmp_path):
    table = patients(400)[["patient_id", "age", "crp", "outcome"]].assign(patient_id=np.arange(1, 401))
    text = table.assign(outcome=(table.outcome == "yes") * 1).to_csv(index=False) + ",60.1,31.5,\n,12.0,40.2,\n"
    dataset = answered(written(tmp_path, text), {})
    assert len(dataset.rows) == dataset.rows.patients.max() + 1 == 400


def test_patients_whose_numbers_differ_only_in_a_zero_are_two(tmp_path):
    identifiers = [f"{site}.{number}" for site in range(1, 11) for number in range(1, 21)]
    path = written(tmp_path, patients(200).assign(patient_id=identifiers))
    assert cohort_of(path, target="outcome", group="patient_id").rows.patients.max() + 1 == 200
    assert cohort_of(path, target="outcome").rows.patients.max() + 1 == 200


def test_a_measure_is_no_patient_though_other_columns_are_worked_out_from_it():
    table = patients(600).drop(columns="patient_id").assign(area=np.random.default_rng(0).integers(100, 400, 600))
    cohort = cohort_of(table.assign(diameter=table.area**0.5, volume=table.area**1.5), target="outcome")
    assert (cohort.identity.patient, cohort.questions) == (None, [])
    assert cohort.rows.patients.max() + 1 == 600


def test_both_eyes_of_a_patient_stay_together():
    table = patients(200)[["patient_id", "smoker", "outcome"]]
    eyes = pd.concat([table.assign(patient_id=table.patient_id + side) for side in ("-L", "-R")])
    assert not straddles(dataset_of(eyes.assign(pressure=np.arange(400) % 17)), eyes.index)
