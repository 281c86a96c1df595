import csv
import gzip
import io
import zipfile

import boto3
import numpy as np
import pandas as pd
import pyreadstat
import pytest
from moto.server import ThreadedMotoServer
from support import cohort_of, patients

from caretune.datasets import InputError, delimited, table
from caretune.datasets.cells import read_number
from caretune.datasets.parsing import to_days


def clinic(seed):
    random = np.random.default_rng(seed)
    frame = patients(int(random.integers(40, 160)), seed)
    frame["city"] = random.choice(["São Paulo", "Zürich", "Leeds, West", 'The "Bay"', "None"], len(frame))
    frame["base_excess"] = random.normal(0, 3, len(frame)).round(int(random.integers(1, 5)))
    return frame[list(random.permutation(frame.columns))]


def read(data, **settings):
    return cohort_of(data, **settings).table


def assert_same(one, other):
    assert one.kinds == other.kinds
    pd.testing.assert_frame_equal(one.frame.astype(object), other.frame.astype(object))


def as_text(frame, random):
    """The table as some clinic might save it."""

    def pick(*choices):
        return choices[random.integers(len(choices))]

    separator, decimal = pick((",", "."), (";", ","), (";", "."), ("\t", "."), ("\t", ","), ("|", "."), (",", ","))
    frame = frame.assign(smoker=[pick(word, word.upper(), f" {word.lower()}", f"{word} ") for word in frame.smoker])
    options = {
        "na_rep": pick("", "NA", "?", "n/a", "NULL", "not_done"),
        "quoting": pick(csv.QUOTE_MINIMAL, csv.QUOTE_ALL),
    }
    lines = frame.to_csv(sep=separator, decimal=decimal, index=False, lineterminator="\n", **options).splitlines()
    empty = pick("", separator * (frame.shape[1] - 1))
    lines.insert(random.integers(2, len(lines)), empty)
    lines = (
        pick([], ["Ward report", ""], [f"Ward report{empty}", empty], ["# Exported: 2024-01-31"])
        + lines
        + pick([], [empty] * 2)
    )
    return (pick("\n", "\r\n", "\r").join(lines) + pick("", "\n")).encode(
        pick("utf-8", "utf-8-sig", "utf-16", "cp1252")
    )


@pytest.mark.parametrize("seed", range(60))
def test_any_text_form_reads_the_same(seed, tmp_path):
    frame = clinic(seed)
    (tmp_path / "t.csv").write_bytes(as_text(frame, np.random.default_rng(seed)))
    assert_same(read(tmp_path / "t.csv"), read(frame))


def write_arff(frame, path):
    head = "% made up\n@relation t\n" + "".join(f"@attribute '{name}' string\n" for name in frame) + "@DATA\n"
    path.write_text(head + frame.to_csv(index=False, header=False, na_rep="?", quotechar="'") + "%\n")


def write_parts(frame, path):
    path.mkdir()
    frame[:20].to_csv(path / "a.csv", index=False)
    frame[20:].iloc[:, ::-1].to_parquet(path / "b.parquet")
    (path / "_SUCCESS").touch()


WRITERS = {
    "t.xlsx": lambda frame, path: frame.to_excel(path, index=False, startrow=2, startcol=1),
    "t.parquet": lambda frame, path: frame.astype({"city": "category"}).to_parquet(path),
    "t.sav": pyreadstat.write_sav,
    "t.dta": pyreadstat.write_dta,
    "t.xpt": pyreadstat.write_xport,
    "t.arff": write_arff,
    "t.CSV.gz": lambda frame, path: path.write_bytes(gzip.compress(frame.to_csv(index=False).encode())),
    "t.data": lambda frame, path: frame.to_csv(path, sep=" ", na_rep="?", index=False),
    "parts": write_parts,
}


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("seed", range(3))
def test_any_format_reads_the_same(name, seed, tmp_path):
    frame = clinic(seed)
    WRITERS[name](frame, tmp_path / name)
    assert_same(read(tmp_path / name), read(frame))


@pytest.mark.parametrize("seed", range(8))
def test_a_file_without_a_header_loses_no_row(seed, tmp_path):
    frame = clinic(seed)
    frame.to_csv(tmp_path / "t.data", header=False, index=False)
    assert_same(read(tmp_path / "t.data", columns=list(frame)), read(frame))


def test_s3(monkeypatch):
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    keys = dict.fromkeys(["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"], "test")
    local = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.get_host_and_port()[1]}",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    for name, value in (keys | local | {"AWS_DEFAULT_REGION": "us-east-1"}).items():
        monkeypatch.setenv(name, value)
    try:
        client, frame = boto3.client("s3"), clinic(0)
        client.create_bucket(Bucket="ward")
        client.put_object(Bucket="ward", Key="all.parquet", Body=frame.to_parquet())
        for name, part in (("a", frame[:20]), ("b", frame[20:])):
            client.put_object(Bucket="ward", Key=f"parts/{name}.csv", Body=part.to_csv(index=False))
        assert_same(read("s3://ward/all.parquet"), read(frame))
        assert_same(read("s3://ward/parts/"), read(frame))
        with pytest.raises(InputError, match="no table"):
            read("s3://ward/absent.csv")
    finally:
        server.stop()


def test_what_first_appears_after_the_first_mebibyte_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 2**18)
    early = "".join(
        f"{i % 90};;{i % 7};ward a\n" + ";" * (i % 50_000 == 7) * 5 + "\n" * (i % 50_000 == 7) for i in range(120_000)
    )
    (tmp_path / "t.csv").write_bytes(
        f"age;late;count;ward\n{early}1;2,5;<3;Zürich;\n2;3,5;1,25;ward a\n".encode("cp1252")
    )
    frame = read(tmp_path / "t.csv").frame
    assert len(frame) == 120_002 and (frame.age[:120_000] == np.arange(120_000) % 90).all()
    assert frame.tail(2).to_numpy().tolist() == [[1, 2.5, 3, "zürich"], [2, 3.5, 1.25, "ward a"]]


def test_ray_data_reads_a_large_table_as_this_process_does(ray_session, tmp_path, monkeypatch):
    from caretune.tuning.plan import open_source
    from caretune.tuning.study import make_study

    write_parts(frame := clinic(1), tmp_path / "parts")
    expected = read(frame)
    monkeypatch.setattr(table, "SMALL_CELLS", 10)
    started = []
    study, source = open_source(make_study(tmp_path / "parts", {}))
    found = table.read_table(source, study, start_ray=lambda: started.append(True))
    assert started and found.kinds == expected.kinds
    pd.testing.assert_frame_equal(found.frame, expected.frame, check_dtype=False, check_categorical=False)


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
    assert "1 cell read as the bound ('<1000')" in cohort.notes[0] and "'haemolysed'" in cohort.notes[0]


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


def test_row_names_units_totals_and_repeated_names(tmp_path):
    (tmp_path / "r.csv").write_text("a,b\n1,5,x\n2,6,y\n3,5,x\n")
    assert read(tmp_path / "r.csv").frame.a.tolist() == [5, 6, 5]
    (tmp_path / "t.csv").write_text("ward,mass,mass\n,kg,lb\nA,5,11\nB,6,13\nA,5,11\nTotal,16,35\n")
    assert read(tmp_path / "t.csv").frame.to_dict("list") == {
        "ward": ["a", "b", "a"],
        "mass": [5, 6, 5],
        "mass (2)": [11, 13, 11],
    }


def test_a_workbook_with_two_tables_needs_a_choice(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"Read me": ["Exported in January"]}).to_excel(book, sheet_name="notes", index=False)
        for year, rows in (("2023", 30), ("2024", 40)):
            patients(rows).to_excel(book, sheet_name=year, index=False)
    with pytest.raises(InputError, match="'2023', '2024'.*sheet: 2023"):
        read(tmp_path / "t.xlsx")
    assert len(read(tmp_path / "t.xlsx", sheet=2024).frame) == 40


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "sav", "sas7bdat", "csv"])
def test_a_file_that_is_something_else_gets_one_message(suffix, tmp_path):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("noise", np.random.default_rng(0).bytes(3000))
    (tmp_path / f"t.{suffix}").write_bytes(content.getvalue())
    with pytest.raises(InputError, match=f"t.{suffix}"):
        read(tmp_path / f"t.{suffix}")


def test_limits(tmp_path):
    (tmp_path / "t.csv").write_text(",".join(f"c{i}" for i in range(20_001)) + "\n" + "1," * 20_000 + "1\n")
    with pytest.raises(InputError, match="20,001 columns, and the limit is 20,000"):
        read(tmp_path / "t.csv")
    with pytest.raises(InputError, match="10,001 levels"):
        read(pd.DataFrame({"code": [f"x{i}" for i in range(10_001)]}), kinds={"code": "category"})


def test_a_last_patient_is_not_taken_for_a_total(tmp_path):
    (tmp_path / "t.csv").write_text("resection,age,grade\nPartial,50,4-\nPartial,61,4\nTotal,70,5-\n")
    table = read(tmp_path / "t.csv")
    assert len(table.frame) == 3 and table.kinds["grade"] == "category"


@pytest.mark.parametrize(
    ("cells", "levels"),
    [(["AA", "Aa", "aa", "NA"], 3), (["C/C", "C/c", "c/c"], 3), (["I", "II", "Ii", "ii"], 2), (["AA", "aa", "GG"], 2)],
)
def test_case_counts_only_where_it_tells_alleles_apart(cells, levels):
    assert read(pd.DataFrame({"gene": cells * 10, "n": 1})).frame.gene.nunique() == levels


def test_include_tells_alleles_apart():
    frame = pd.DataFrame({"gene": ["AA", "Aa", "aa"] * 10, "y": [0, 1] * 15})
    assert len(cohort_of(frame, target="y", include="gene = Aa").rows.y) == 10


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
