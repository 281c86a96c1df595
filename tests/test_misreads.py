"""Files that could be read wrongly without a word. Each gives the right value, or a message with the cause."""

import numpy as np
import pandas as pd
import pytest
from support import cohort_of, patients

from caretune.datasets import InputError
from caretune.datasets.drift import Drift
from caretune.datasets.encoding import Encoder
from caretune.datasets.external import read_test
from caretune.datasets.leaks import screen
from caretune.datasets.reader import Reader
from caretune.datasets.settings import TableSettings


def written(tmp_path, text, name="t.csv"):
    (tmp_path / name).write_text(text if isinstance(text, str) else text.to_csv(index=False), encoding="utf-8")
    return tmp_path / name


def reader_of(data, **settings):
    cohort = cohort_of(data, **settings)
    return Reader.of(cohort, TableSettings(**settings), cohort.predictors)


def visits(name, identifiers, seed=0):
    table = patients(len(identifiers), seed).drop(columns="patient_id").assign(**{name: identifiers})
    return table.loc[table.index.repeat(3)].assign(day=np.tile([0, 1, 9], len(table))).reset_index(drop=True)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("name", "identifiers"),
    [
        ("patient_id", [f"T{n}" if n % 3 == 0 else str(n) for n in range(5000, 5120)]),
        ("Name", [f"{a} {b}" for a in "ABCDEFGHIJKL" for b in "MNOPQRSTUV"]),
        ("Dossier", list(range(300, 420))),
        ("Akte", [f"{a}{b}" for a in "abcdefghijkl" for b in "mnopqrstuv"]),
    ],
)
def test_repeated_patients_are_found_however_they_are_written(name, identifiers, seed):
    cohort = cohort_of(visits(name, identifiers, seed), target="outcome")
    assert cohort.identifier == name and name not in cohort.predictors and cohort.undecided
    assert np.bincount(cohort.rows.patients).tolist() == [3] * 120


def test_a_score_or_a_code_that_settles_the_outcome_is_no_patient():
    score = np.random.default_rng(0).integers(100, size=600)
    assert cohort_of(pd.DataFrame({"score": score, "y": score > 40}), target="y").predictors == ["score"]
    assert cohort_of(pd.DataFrame({"code": score % 40, "y": score % 2}), target="y").predictors == ["code"]


def test_namesakes_are_two_patients():
    table = visits("patient_id", range(40)).assign(patient_name=lambda t: "n" + (t.patient_id % 39).astype(str))
    assert len(cohort_of(table, target="outcome", time="day").rows.y) == 40


def test_an_identifier_on_first_rows_only_is_filled_down_when_few_patients_return(tmp_path):
    table = patients(200)
    table = table.loc[table.index.repeat([2, 1, 1, 1, 1] * 40)]
    table = table.assign(patient_id=table.patient_id.mask(table.index.duplicated()), day=table.index.duplicated() * 1)
    assert cohort_of(table, target="outcome").rows.patients.max() == 199
    assert len(next(reader_of(table, target="outcome", time="day").open(table[:12]).frames())) == 10


def test_a_test_file_of_development_rows_is_refused_without_identifiers():
    table, other = (patients(300, seed).drop(columns="patient_id") for seed in (0, 1))
    cohort, settings = cohort_of(table, target="outcome"), TableSettings(target="outcome")
    assert len(read_test(other, cohort, settings)[0].y) == 300
    with pytest.raises(InputError, match="very values"):
        read_test(pd.concat([other, table[:60]]), cohort, settings)


def test_thousands_stay_thousands_in_a_later_file(tmp_path):
    path = written(tmp_path, "wbc;crp\n17.100;66.9\n4.200;3.5\n9.050;12.5\n")
    assert reader_of(path, decimal=",").open(path).whole().wbc.tolist() == [17100, 4200, 9050]
    reader = reader_of(written(tmp_path, 'ddimer,k\n"4,200",3.5\n"1,765",4.1\n850,3.9\n'))
    later = written(tmp_path, 'ddimer,k\n"4,200","3,5"\n850,4\n', "new.csv")
    assert reader.open(later).whole().to_numpy().tolist() == [[4200, 3.5], [850, 4]]


@pytest.mark.parametrize("beside", [1.5, 1])
def test_one_slip_does_not_rescale_a_column(beside, tmp_path):
    table = pd.DataFrame({"ddimer": [f"{n:,}" for n in range(800, 4000, 37)] + ["1,25"], "k": beside})
    with pytest.raises(InputError, match="State the decimal mark"):
        cohort_of(written(tmp_path, table))


def test_a_unit_on_the_exceptions_is_another_unit():
    table = pd.DataFrame({"age": [*map(str, np.resize(range(2, 60), 90)), *["18 months"] * 10], "k": 1})
    with pytest.raises(InputError, match="mixes units: none and '18 months'"):
        cohort_of(table)
    assert cohort_of(table, kinds={"age": "number"}).table.frame.age.iloc[-1] == 18
    assert cohort_of(table.rename(columns={"age": "age (months)"})).table.frame.iloc[-1, 0] == 18
    assert np.isnan(cohort_of(table[:91]).table.frame.age.iloc[-1])


def test_percentages_and_fractions_are_not_confused():
    shares = np.resize(range(30, 70, 2), 30)
    fractions, percentages = pd.DataFrame({"ef": shares / 100}), pd.DataFrame({"ef": [f"{n}%" for n in shares]})
    for trained, later in ((fractions, percentages), (percentages, fractions)):
        with pytest.raises(InputError, match="percentages"):
            reader_of(trained).open(later)
    assert reader_of(pd.DataFrame({"ef": shares})).open(percentages).whole().ef.tolist() == shares.tolist()


def test_a_tick_box_reads_0_as_not_ticked():
    encoder = Encoder.fit(pd.DataFrame({"diabetes": [1, np.nan] * 10}), ["diabetes"], "robust")
    later = pd.DataFrame({"diabetes": [np.nan, 0, 1]})
    assert encoder.encode(later).ravel().tolist() == [1, 1, -1]
    assert Drift(encoder).add(later).unknown["diabetes"] == 1


def test_unreadable_dates_do_not_open_the_window():
    table = visits("patient_id", range(40)).assign(day=lambda t: "2024-10-2" + t.day.astype(str))
    with pytest.raises(InputError, match="cannot be read as dates"):
        reader_of(table, target="outcome", time="day").open(table.assign(day="20-Okt-2024"))


def test_a_rules_date_does_not_depend_on_the_file():
    table = patients(60).assign(seen=["13/02/2024", "20/06/2024"] * 30)
    assert len(cohort_of(table, target="outcome", include="seen >= 10.03.2024").rows.y) == 30
    with pytest.raises(InputError, match="both ways"):
        cohort_of(table, target="outcome", include="seen >= 10/03/2024")


def test_only_rs_row_names_shift_the_header(tmp_path):
    assert cohort_of(written(tmp_path, "age,crp\n1,60,3.5\n2,71,12.1\n")).table.frame.age.tolist() == [60, 71]
    for rows in ("1,60,3.5,\n2,71,12.1,recheck\n3,50,2,\n", "P1,60,3,5\nP2,71,12,1\n"):
        with pytest.raises(InputError, match="has 4 fields"):
            cohort_of(written(tmp_path, "id,age,crp\n" + rows))


@pytest.mark.parametrize("first", ["P1,,sent,sent", ",,pending,pending"])
def test_a_first_patient_without_results_is_no_row_of_units(first, tmp_path):
    assert len(cohort_of(written(tmp_path, f"id,age,crp,k\n{first}\nP2,60,3.5,4\nP3,71,2,5\n")).table.frame) == 3


@pytest.mark.parametrize("head", ["Patient,,Labs,Outcome\nparity,age,crp,outcome", "# of births,age,crp,outcome"])
def test_the_header_is_found(head, tmp_path):
    frame = cohort_of(written(tmp_path, f"{head}\n1,60,3.5,0\n2,71,2,1\n0,55,4,1\n"), target="outcome").table.frame
    assert frame.age.tolist() == [60, 71, 55]


def test_a_remark_is_counted_and_not_quoted_and_a_power_is_no_digit():
    cohort = cohort_of(pd.DataFrame({"crp": [*map(str, np.arange(40) / 4), "ask the ward sister", "10⁵"]}))
    assert cohort.notes == ["'crp': 2 cells read as missing ('10⁵')."] and cohort.table.frame.crp.max() < 10


def test_sparse_columns_are_read_and_a_lone_row_is_refused():
    table = pd.DataFrame({"crp": pd.arrays.SparseArray([1.5, np.nan, 3.0])})
    assert cohort_of(table).table.frame.crp.sum() == 4.5
    with pytest.raises(InputError, match="not Series"):
        reader_of(table).open(table.iloc[0])


@pytest.mark.parametrize("seed", range(3))
def test_copies_of_a_row_stay_together_and_chance_matches_do_not(seed):
    table = patients(200, seed).drop(columns="patient_id").dropna(subset="crp")
    found = cohort_of(pd.concat([table, table]), target="outcome").rows.patients
    assert np.mean(found[: len(table)] == found[len(table) :]) > 0.95
    rich = table.assign(weight=np.arange(len(table)) / 7, height=np.arange(len(table)) / 3)
    assert cohort_of(pd.concat([rich, rich[:3]]), target="outcome").rows.patients[-3:].tolist() == [0, 1, 2]
    assert cohort_of(table[["ward", "smoker", "outcome"]], target="outcome").rows.patients.max() == len(table) - 1


@pytest.mark.parametrize("seed", range(3))
def test_many_levels_of_noise_are_not_strong_and_those_of_a_leak_are(seed):
    random = np.random.default_rng(seed)
    y = random.integers(2, size=900)
    codes = {"noise": random.integers(300, size=900), "leak": 2 * random.integers(40, size=900) + y}
    found = screen(pd.DataFrame(codes).astype("category"), y, ["0", "1"], [], np.arange(900))
    assert [leak["column"] for leak in found.leaks] == ["leak"] and found.strongest[1]["auc"] < 0.62


def test_a_later_file_in_another_unit_or_without_a_column_is_named():
    table = cohort_of(patients(400)).table.frame
    encoder = Encoder.fit(table[:300], ["age", "crp"], "robust")
    assert not list(Drift(encoder).add(table[300:]).notes())
    empty, unit = Drift(encoder).add(table[300:].assign(age=np.nan, crp=table.crp * 88)).notes()
    assert "'age' is empty throughout" in empty and "'crp'" in unit and "Check its unit" in unit


def test_yes_is_true_is_1():
    encoder = Encoder.fit(pd.DataFrame({"smoker": ["true", "false"] * 5}, dtype="category"), ["smoker"], "robust")
    x = encoder.encode(pd.DataFrame({"smoker": ["true", "false", "yes", "no", "1", "0"]}, dtype="category"))
    assert (x.reshape(3, -1) == x[:2].ravel()).all() and (x[0] != x[1]).any()


def test_a_mistyped_comparison_and_a_doubled_column_are_refused():
    with pytest.raises(InputError, match="Write `>=`"):
        cohort_of(patients(), target="outcome", include="age => 60")
    with pytest.raises(InputError, match="two columns called 'crp'"):
        reader_of(patients(), target="outcome").open(pd.concat([patients(), patients().crp], axis=1))


def test_a_code_for_a_gap_is_pointed_out_and_a_duration_is_days():
    table = pd.DataFrame({"crp": [*np.arange(30) / 4, -999], "stay": pd.to_timedelta(np.arange(31) * 12, unit="h")})
    cohort = cohort_of(table)
    assert "`missing: [-999]`" in cohort.notes[0] and cohort.table.frame.stay[3] == 1.5
    assert not cohort_of(table, missing=[-999]).notes


def test_a_line_of_dashes_below_the_header_is_no_patient(tmp_path):
    assert len(cohort_of(written(tmp_path, "id,age,crp\n,-,-\nP1,60,3.5\nP2,71,2\n")).table.frame) == 2
    assert len(cohort_of(written(tmp_path, "age,crp\n-,-\n60,-\n71,2\n")).table.frame) == 3
