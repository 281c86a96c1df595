import numpy as np
import pandas as pd
import pytest
from support import cohort_of, read, written

from caretune.datasets import InputError
from caretune.datasets.cells import read_number
from caretune.datasets.parsing.parse import to_days


@pytest.mark.parametrize(
    ("cell", "decimal", "value"),
    [
        ("1,234.5", ".", 1234.5),
        ("1.234,5", ",", 1234.5),
        ("1\xa0234,5", ",", 1234.5),
        ("1.234", ",", 1234),
        ("1,234", ".", 1234),
        ("12,5", ".", 12.5),
        ("−3", ".", -3),
        ("(2.5)", ".", -2.5),
        ("2.5-", ".", -2.5),
        ("+1E3", ".", 1000),
        ("< 0.01", ".", 0.01),
        ("１２", ".", 12),
        ("5.1 mmol/L", ".", 5.1),
        ("40%", ".", 40),
        ("2a", ".", None),
        ("10-20", ".", None),
        ("120/80", ".", None),
    ],
)
def test_spellings_of_numbers(cell, decimal, value):
    number = read_number(cell, decimal)
    assert (number and number.value) == value


@pytest.mark.parametrize(
    "cell",
    [
        "2024-02-03",
        "03/02/2024",
        "3.2.2024",
        "3 Feb 2024",
        "Feb 3, 2024",
        "2024-02-03T05:30:00+05:30",
        "45325",
        "20240203",
    ],
)
def test_spellings_of_dates(cell):
    assert to_days([cell], day_first=True)[0] == (pd.Timestamp("2024-02-03") - pd.Timestamp(0)).days


def test_a_lab_column_with_a_few_words_stays_a_number_and_says_what_became_of_them():
    cells = [str(1000 + 37 * i) for i in range(30)] + ["<1000", "Não Realizado", "haemolysed", "None", "-999"]
    cohort = cohort_of(pd.DataFrame({"count": cells, "pain": ["None", "-", "mild", "NA", "?"] * 7}), missing=[-999])
    assert cohort.table.kinds == {"count": "number", "pain": "category"}
    assert cohort.table.frame["count"].tail(5).fillna(0).tolist() == [1000, 0, 0, 0, 0]
    assert set(cohort.table.frame.pain.dropna()) == {"none", "-", "mild"}
    assert "1 cell read as the bound ('<1000')" in cohort.notes[0]
    assert "'haemolysed'" in cohort.notes[0]


@pytest.mark.parametrize(
    ("text", "message", "setting"),
    [
        ("a;b\n1.234;x\n2.500;y\n", "'a' has '2.500'.*decimal", {"decimal": ","}),
        ('a,b\n"1,234",x\n"2,500",y\n', "'a' has '2,500'.*decimal", {"decimal": "."}),
        ("a,b\n" + "".join(f"{i} mg,x\n{i} g,y\n" for i in range(20)), "mixes units", {"drop": "a"}),
        ("a,b,c\n1,2,3\n4,5,6\n\n7,8,9,10\n1,2,3\n", "line 5 of t.csv has 4 fields where the table has 3", None),
        ("a,b,c\n1,2,3\n4,5,6\n7,8\n1,2,3\n", "line 4 of t.csv has 2 fields", None),
        ('a,b,c\n1,2,x\n4,5,"y\n7,8,z\n1,2,x\n3,2,x\n', "line 3 of t.csv opens a quote", None),
        ('a,b,c\n1,x,3\n4,",6\n7,",9\n1,y,3\n', "line 3 of t.csv opens a quote", None),
        ("a,b\n", "no rows", None),
        ("", "empty", None),
    ],
)
def test_doubt_or_damage_gets_a_message(text, message, setting, tmp_path):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read(tmp_path / "t.csv")
    if setting:
        assert read(tmp_path / "t.csv", **setting).frame.a.iloc[0] in (1234, 0)


def test_a_date_that_is_used_must_not_be_ambiguous():
    frame = pd.DataFrame({"seen": ["01/02/2024", "03/04/2024"], "a": [1, 2]})
    assert read(frame).kinds["seen"] == "date"
    with pytest.raises(InputError, match="day_first"):
        read(frame, features=["seen"])
    assert read(frame, features=["seen"], day_first=True).frame.seen.diff()[1] == 62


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


def test_a_remark_is_counted_and_not_quoted_and_a_power_is_no_digit():
    cohort = cohort_of(pd.DataFrame({"crp": [*map(str, np.arange(40) / 4), "ask the ward sister", "10⁵"]}))
    assert cohort.notes == ["'crp': 2 cells read as missing ('10⁵')."]
    assert cohort.table.frame.crp.max() < 10


def test_a_code_for_a_gap_is_pointed_out_and_a_duration_is_days():
    table = pd.DataFrame({"crp": [*np.arange(30) / 4, -999], "stay": pd.to_timedelta(np.arange(31) * 12, unit="h")})
    cohort = cohort_of(table)
    assert "`missing: {crp: [-999]}`" in cohort.notes[0]
    assert cohort.table.frame.stay[3] == 1.5
    assert not cohort_of(table, missing=[-999]).notes
