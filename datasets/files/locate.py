"""Finds a table's files, on a disk or in S3."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePath

import pyarrow as pa
import pyarrow.fs

from ..errors import InputError
from ..wording import listed, suggestion

TEXT = (".csv", ".tsv", ".tab", ".txt", ".data", ".dat", ".arff")
PARQUET = (".parquet", ".pq")
# By suffix, pyreadstat's function.
STATISTICS = {
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".por": "read_por",
    ".dta": "read_dta",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
SUFFIXES = (*TEXT, *PARQUET, *WORKBOOKS, *STATISTICS)
GZIP_SUFFIX = r"\.gz(?:ip)?$"


@dataclass(frozen=True)
class File:
    system: pyarrow.fs.FileSystem
    path: str

    @property
    def name(self) -> str:
        return PurePath(self.path).name

    @property
    def suffix(self) -> str:
        """That of the table within, if the file is compressed."""
        return PurePath(re.sub(GZIP_SUFFIX, "", self.name.lower())).suffix

    def open(self) -> pa.NativeFile:
        """A Parquet file is compressed within, whatever its name says."""
        if self.suffix in PARQUET:
            return self.system.open_input_stream(self.path, compression=None)
        gzipped = re.search(GZIP_SUFFIX, self.name.lower())
        return self.system.open_input_stream(self.path, compression="gzip" if gzipped else "detect")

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
        system = pyarrow.fs.S3FileSystem(endpoint_override=endpoint)
        path = str(data).removeprefix("s3://").rstrip("/")
    else:
        system = pyarrow.fs.LocalFileSystem()
        path = str(existing(data))
    if system.get_file_info(path).type == pyarrow.fs.FileType.File:
        return [File(system, path)]
    entries = system.get_file_info(pyarrow.fs.FileSelector(path, allow_not_found=True))
    # Names that start with these are the markers and lock files that other programs leave beside tables.
    visible = sorted((entry for entry in entries if entry.base_name[0] not in "._~"), key=lambda entry: entry.path)
    if folders := [entry.base_name for entry in visible if not entry.is_file]:
        raise InputError(f"{str(data)!r} holds folders ({listed(folders)}). Give a file, or a folder of parts only.")
    files = [file for file in (File(system, entry.path) for entry in visible) if file.suffix in SUFFIXES]
    if not files:
        raise InputError(f"There is no table at {str(data)!r}.")
    return files
