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
from support import cohort_of, patients, read, reader_of

from caretune.datasets import InputError
from caretune.datasets.files import text_rows
from caretune.datasets.parsing.table import read_table
from caretune.tuning.cluster.ray_data import RayBlocks
from caretune.tuning.study.loading import open_source
from caretune.tuning.study.study import make_study


def clinic(seed):
    random = np.random.default_rng(seed)
    frame = patients(int(random.integers(40, 160)), seed)
    frame["city"] = random.choice(["São Paulo", "Zürich", "Leeds, West", 'The "Bay"', "None"], len(frame))
    frame["base_excess"] = random.normal(0, 3, len(frame)).round(int(random.integers(1, 5)))
    return frame[list(random.permutation(frame.columns))]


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
    monkeypatch.setattr(text_rows, "BLOCK_BYTES", 2**18)
    early = "".join(
        f"{i % 90};;{i % 7};ward a\n" + ";" * (i % 50_000 == 7) * 5 + "\n" * (i % 50_000 == 7) for i in range(120_000)
    )
    (tmp_path / "t.csv").write_bytes(
        f"age;late;count;ward\n{early}1;2,5;<3;Zürich;\n2;3,5;1,25;ward a\n".encode("cp1252")
    )
    frame = read(tmp_path / "t.csv").frame
    assert len(frame) == 120_002
    assert (frame.age[:120_000] == np.arange(120_000) % 90).all()
    assert frame.tail(2).to_numpy().tolist() == [[1, 2.5, 3, "zürich"], [2, 3.5, 1.25, "ward a"]]


def test_ray_data_reads_a_large_table_as_this_process_does(ray_session, tmp_path, monkeypatch):

    write_parts(frame := clinic(1), tmp_path / "parts")
    expected = read(frame)
    monkeypatch.setattr("caretune.datasets.parsing.table.SMALL_CELLS", 10)
    distributed = []

    def distribute(blocks):
        distributed.append(ray_session.distribute(blocks))
        return distributed[0]

    study, source = open_source(make_study(tmp_path / "parts", {}))
    found = read_table(source, study, distribute=distribute)
    assert isinstance(distributed[0], RayBlocks)
    assert found.kinds == expected.kinds
    pd.testing.assert_frame_equal(found.frame, expected.frame, check_dtype=False, check_categorical=False)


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


def test_sparse_columns_are_read_and_a_lone_row_is_refused():
    table = pd.DataFrame({"crp": pd.arrays.SparseArray([1.5, np.nan, 3.0])})
    assert cohort_of(table).table.frame.crp.sum() == 4.5
    with pytest.raises(InputError, match="not Series"):
        reader_of(table).open(table.iloc[0])
