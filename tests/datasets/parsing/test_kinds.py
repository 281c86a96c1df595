import numpy as np
import pandas as pd
import pytest
from support import cohort_of, read

from caretune.datasets import InputError


def test_kinds():
    random, rows = np.random.default_rng(0), 120
    columns = {
        "Patient ID": ("identifier", random.permutation(rows) * 7),
        "n": ("identifier", np.arange(rows)),
        "hash": ("identifier", [random.bytes(8).hex() for _ in range(rows)]),
        "note": ("text", [f"seen on the ward by team {i}" for i in range(rows)]),
        "seen": ("date", random.choice(["1/20/2020", "01/03/20", "2020-02-01"], rows)),
        "visit_date": ("date", random.integers(43000, 44000, rows)),
        "stage": ("category", random.choice(["1", "2", "2a", "3"], rows)),
        "order": ("category", random.choice(["1st", "2nd", "3rd"], rows)),
        "band": ("category", random.choice(["<50", ">=50"], rows)),
        "icd": ("category", random.choice([f"{letter}{n}" for letter in "EIJ" for n in range(100, 112)], rows)),
        "platelets": ("number", random.integers(150, 450, rows) * 1000),
        "site_id": ("number", random.integers(1, 4, rows)),
        "glucose": ("number", [f"{value:.1f} mmol/L" for value in random.normal(6, 1, rows)]),
        "same": ("constant", ["x"] * rows),
        "void": ("empty", ["NA"] * rows),
    }
    frame = pd.DataFrame({name: cells for name, (_, cells) in columns.items()})
    assert read(frame).kinds == {name: kind for name, (kind, _) in columns.items()}
    assert cohort_of(frame).predictors == ["stage", "order", "band", "icd", "platelets", "site_id", "glucose"]
    assert read(frame, kinds={"site_id": "category", "n": "number"}).kinds["site_id"] == "category"
    assert cohort_of(frame, features=["seen", "stage"]).table.frame.seen.dtype == float


@pytest.mark.parametrize(
    ("cells", "levels"),
    [(["AA", "Aa", "aa", "NA"], 3), (["C/C", "C/c", "c/c"], 3), (["I", "II", "Ii", "ii"], 2), (["AA", "aa", "GG"], 2)],
)
def test_case_counts_only_where_it_tells_alleles_apart(cells, levels):
    assert read(pd.DataFrame({"gene": cells * 10, "n": 1})).frame.gene.nunique() == levels


@pytest.mark.parametrize("seed", range(5))
def test_dates_saved_as_numbers_are_dates_under_any_name(seed):
    random = np.random.default_rng(seed)
    dates = pd.Series(pd.Timestamp("2019-01-01") + pd.to_timedelta(random.integers(1500, size=80), unit="D"))
    frame = pd.DataFrame({
        "admitted": (dates - pd.Timestamp("1899-12-30")).dt.days,
        "onset": dates.dt.strftime("%Y%m%d").astype(int),
        "charges": random.integers(5_000, 90_000, 80),
        "platelets": random.integers(370, 490, 80) * 100,
    })  # fmt: skip
    assert read(frame).kinds == {"admitted": "date", "onset": "date", "charges": "number", "platelets": "number"}
    assert read(frame.rename(columns={"admitted": "patient_no"})).kinds["patient_no"] == "identifier"
    assert read(frame, kinds={"admitted": "number"}).frame.admitted.tolist() == frame.admitted.tolist()


def test_limits(tmp_path):
    (tmp_path / "t.csv").write_text(",".join(f"c{i}" for i in range(20_001)) + "\n" + "1," * 20_000 + "1\n")
    with pytest.raises(InputError, match="20,001 columns, and the limit is 20,000"):
        read(tmp_path / "t.csv")
    with pytest.raises(InputError, match="10,001 levels"):
        read(pd.DataFrame({"code": [f"x{i}" for i in range(10_001)]}), kinds={"code": "category"})
