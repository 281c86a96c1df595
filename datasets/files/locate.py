"""Finds a table's files, on a disk or in S3."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePath

import pyarrow as pa
import pyarrow.fs

from ..errors import InputError
from ..wording import listed, suggestion

TEXT = (".csv", ".tsv", ".tab", ".txt", ".data", ".dat", ".arff")
PARQUET = (".parquet", ".pq")
STATISTICS = {".sav": "read_sav", ".zsav": "read_sav", ".dta": "read_dta", ".sas7bdat": "read_sas7bdat",
              ".xpt": "read_xport"}  # fmt: skip
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
SUFFIXES = (*TEXT, *PARQUET, *WORKBOOKS, *STATISTICS)


@dataclass(frozen=True)
class File:
    system: pyarrow.fs.FileSystem
    path: str

    @property
    def name(self) -> str:
        return PurePath(self.path).name

    @property
    def suffix(self) -> str:
        return PurePath(self.name.lower().removesuffix(".gz")).suffix

    def open(self) -> pa.NativeFile:
        return self.system.open_input_stream(self.path)

    def chunks(self) -> Iterator[bytes]:
        with self.open() as stream:
            yield from iter(lambda: stream.read(2**20), b"")


def is_remote(data: object) -> bool:
    return isinstance(data, str) and data.startswith("s3://")


def existing(path: str | os.PathLike[str]) -> Path:
    found = Path(path).expanduser()
    if not found.exists():
        beside = [entry.name for entry in found.parent.iterdir()] if found.parent.is_dir() else []
        raise InputError(f"{str(path)!r} does not exist. {suggestion(found.name, sorted(beside))}".strip())
    return found.absolute()


def list_files(data: str | os.PathLike[str]) -> list[File]:
    """A file, or a folder's tables in the order of their names."""
    if is_remote(data):
        endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
        system, path = pyarrow.fs.S3FileSystem(endpoint_override=endpoint), str(data).removeprefix("s3://").rstrip("/")
    else:
        system, path = pyarrow.fs.LocalFileSystem(), str(existing(data))
    if system.get_file_info(path).type == pyarrow.fs.FileType.File:
        return [File(system, path)]
    entries = system.get_file_info(pyarrow.fs.FileSelector(path, allow_not_found=True))
    visible = sorted((entry for entry in entries if entry.base_name[0] not in "._~"), key=lambda entry: entry.path)
    if folders := [entry.base_name for entry in visible if not entry.is_file]:
        raise InputError(f"{str(data)!r} holds folders ({listed(folders)}). Give a file, or a folder of parts only.")
    files = [file for file in (File(system, entry.path) for entry in visible) if file.suffix in SUFFIXES]
    if not files:
        raise InputError(f"There is no table at {str(data)!r}.")
    return files
