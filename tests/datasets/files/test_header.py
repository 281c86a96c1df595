import pytest
from support import cohort_of, read, written

from caretune.datasets import InputError


def test_row_names_units_totals_and_repeated_names(tmp_path):
    (tmp_path / "r.csv").write_text("a,b\n1,5,x\n2,6,y\n3,5,x\n")
    assert read(tmp_path / "r.csv").frame.a.tolist() == [5, 6, 5]
    (tmp_path / "t.csv").write_text("ward,mass,mass\n,kg,lb\nA,5,11\nB,6,13\nA,5,11\nTotal,16,35\n")
    assert read(tmp_path / "t.csv").frame.to_dict("list") == {
        "ward": ["a", "b", "a"],
        "mass": [5, 6, 5],
        "mass (2)": [11, 13, 11],
    }


def test_a_last_patient_is_not_taken_for_a_total(tmp_path):
    (tmp_path / "t.csv").write_text("resection,age,grade\nPartial,50,4-\nPartial,61,4\nTotal,70,5-\n")
    table = read(tmp_path / "t.csv")
    assert len(table.frame) == 3
    assert table.kinds["grade"] == "category"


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


def test_a_line_of_dashes_below_the_header_is_no_patient(tmp_path):
    assert len(cohort_of(written(tmp_path, "id,age,crp\n,-,-\nP1,60,3.5\nP2,71,2\n")).table.frame) == 2
    assert len(cohort_of(written(tmp_path, "age,crp\n-,-\n60,-\n71,2\n")).table.frame) == 3
