"""Files as SPSS, Stata, SAS, Excel and Parquet writers save them."""

import datetime
import gzip
import uuid

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
from support import cohort_of, patients, read, reader_of, written

from caretune.datasets import InputError

RANDOM = np.random.default_rng(0)
NUMBERS = pd.DataFrame({
    "agetop": RANDOM.integers(50, 91, 300),
    "cigs": RANDOM.integers(0, 30, 300),
    "pain": RANDOM.integers(0, 11, 300),
    "smoker": RANDOM.choice([0, 1, 9], 300),
    "died": (RANDOM.random(300) < 0.7) * 1,
})  # fmt: skip
LABELS = {
    "agetop": {90: "90 or older"},
    "cigs": {0: "None"},
    "pain": {0: "No pain", 10: "Worst pain"},
    "smoker": {0: "Never", 1: "Current", 9: "Declined to say"},
    "died": {0: "Group B", 1: "Group A"},
}


@pytest.fixture(params=["sav", "dta"])
def labelled(request, tmp_path):
    path = tmp_path / f"t.{request.param}"
    getattr(pyreadstat, f"write_{request.param}")(NUMBERS, path, variable_value_labels=LABELS)
    return path


def test_a_number_with_a_few_labelled_values_stays_a_number(labelled):
    frame = read(labelled).frame
    for name in ("agetop", "cigs", "pain"):
        assert frame[name].tolist() == NUMBERS[name].tolist()


def test_the_code_under_a_label_says_which_is_the_event(labelled):
    cohort = cohort_of(labelled, target="died")
    assert (cohort.outcome.classes, cohort.questions) == (["Group B", "Group A"], [])


@pytest.mark.parametrize(("positive", "gap"), [(0, 9), ("Group B", "Declined to say")])
def test_codes_and_labels_both_work_in_a_study(labelled, positive, gap):
    cohort = cohort_of(labelled, target="died", positive=positive, missing={"smoker": [gap]})
    assert cohort.rows.target.values.tolist() == (NUMBERS.died == 0).tolist()
    assert cohort.rows.frame.smoker.isna().tolist() == (NUMBERS.smoker == 9).tolist()
    assert cohort.rows.frame.pain.notna().all()


def test_a_model_of_a_labelled_file_reads_the_codes_in_a_csv(labelled, tmp_path):
    new = reader_of(labelled, target="died").open(written(tmp_path, NUMBERS)).whole()
    assert new.smoker.tolist() == read(labelled).frame.smoker.tolist()


@pytest.mark.parametrize("name", ["t.dta", "t.parquet"])
def test_single_precision_gives_the_cohort_that_text_gives(name, tmp_path):
    table = NUMBERS.assign(creat=RANDOM.choice([0.9, 1.1, 1.2, 1.3, 3.3], 300))
    single = table.astype({"creat": "float32"})
    if name == "t.dta":
        single.to_stata(tmp_path / name, write_index=False)
    else:
        single.to_parquet(tmp_path / name)
    assert len(cohort_of(tmp_path / name, target="died", include="creat <= 1.2").rows) == (table.creat <= 1.2).sum()
    assert read(tmp_path / name, missing=[3.3]).frame.creat.isna().sum() == (table.creat == 3.3).sum()


def test_a_stated_encoding_is_used_for_a_sas_transport_file(tmp_path):
    path = tmp_path / "t.xpt"
    pyreadstat.write_xport(NUMBERS[:200].assign(unit=["Xg", "mg"] * 100), path)
    path.write_bytes(path.read_bytes().replace(b"Xg", b"\xb5g"))
    assert read(path, encoding="cp1252").frame.unit.nunique() == 2
    assert len(read(path, encoding="cp1252").frame) == 200


def workbook(folder, change):
    book = openpyxl.Workbook()
    book.active.append(list(NUMBERS))
    for row in NUMBERS.to_numpy().tolist():
        book.active.append(row)
    change(book)
    book.save(folder / "t.xlsx")
    return folder / "t.xlsx"


def with_column(folder, cells, number_format="General"):
    def add(book):
        for row, cell in enumerate(["added", *cells], 1):
            book.active.cell(row, NUMBERS.shape[1] + 1, cell).number_format = number_format

    return workbook(folder, add)


@pytest.mark.parametrize("kinds", [{}, {"added": "number"}])
def test_durations_in_excel_are_days(kinds, tmp_path):
    hours = RANDOM.integers(1, 200, 300)
    path = with_column(tmp_path, [datetime.timedelta(hours=int(each)) for each in hours], "[h]:mm:ss")
    np.testing.assert_allclose(read(path, kinds=kinds).frame.added, hours / 24)


def test_typed_percentages_are_on_the_scale_of_excels_own(tmp_path):
    cells = ["<20%", *(RANDOM.integers(30, 70, 299) / 100)]
    values = read(with_column(tmp_path, cells, "0%"), kinds={"added": "number"}).frame.added
    assert values[0] / values[1] == pytest.approx(0.2 / cells[1])


def test_formulas_without_a_saved_value_are_pointed_out(tmp_path):
    assert "formula" in " ".join(cohort_of(with_column(tmp_path, ["=A2*2"] * 300)).notes)


def test_hidden_rows_are_pointed_out_and_a_hidden_sheet_is_no_rival(tmp_path):
    def hide(book):
        book.active.row_dimensions[5].hidden = True
        book.copy_worksheet(book.active).sheet_state = "veryHidden"

    cohort = cohort_of(workbook(tmp_path, hide))
    assert len(cohort.table.frame) == 300
    assert "hidden" in " ".join(cohort.notes)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("t.parquet.gzip", lambda path: NUMBERS.to_parquet(path, compression="gzip")),
        ("T.CSV.GZ", lambda path: path.write_bytes(gzip.compress(NUMBERS.to_csv(index=False).encode()))),
        ("t.por", lambda path: pyreadstat.write_por(NUMBERS, path)),
        ("t.csv", lambda path: path.write_text(NUMBERS.to_csv(index=False) + "\x1a")),
    ],
)
def test_rarer_forms_read_the_same(name, write, tmp_path):
    write(tmp_path / name)
    assert read(tmp_path / name).frame.to_numpy().tolist() == NUMBERS.to_numpy().tolist()


def test_a_binary_column_is_an_identifier(tmp_path):
    NUMBERS.assign(key=[uuid.UUID(bytes=RANDOM.bytes(16)).bytes for _ in range(300)]).to_parquet(tmp_path / "t.parquet")
    assert read(tmp_path / "t.parquet").kinds["key"] == "identifier"


def test_stated_columns_replace_a_header_that_is_one_short(tmp_path):
    rows = "".join(f"{20 + n % 30},{'MF'[n % 2]},{n / 10},{'-A'[n % 3 == 0]}[{840000 + n}]\n" for n in range(60))
    path = written(tmp_path, "age,sex,tsh\n" + rows, "t.data")
    assert read(path, columns=["age", "sex", "tsh", "dx"]).frame.age.tolist() == list(range(20, 50)) * 2
    with pytest.raises(InputError, match="columns"):
        read(path)


def test_a_code_for_a_gap_is_advised_and_applied_by_column(tmp_path):
    table = patients().assign(smoker=RANDOM.choice([0, 1, 2, 99], 300), spo2=RANDOM.integers(88, 101, 300))
    assert "`missing: {smoker: [99]}`" in " ".join(cohort_of(table).notes)
    frame = read(table, missing={"smoker": [99]}).frame
    assert frame.smoker.isna().tolist() == (table.smoker == 99).tolist()
    assert frame.spo2.tolist() == table.spo2.tolist()


@pytest.mark.parametrize("name", ["icd9_code", "q"])
def test_codes_keep_their_spelling_as_levels_and_as_labels(name, tmp_path):
    codes = ["0389", "389", "0085", "85", "250.1", "250.10"]
    path = written(tmp_path, patients().assign(**{name: codes * 50}))
    assert read(path).kinds[name] == "category"
    assert sorted(read(path).frame[name].unique()) == sorted(codes)
    assert sorted(cohort_of(path, target=name).outcome.classes) == sorted(codes)
