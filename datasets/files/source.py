"""Opens a table, wherever and however it is stored, as named columns and blocks of rows."""

from __future__ import annotations

import functools
import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..cells import matching_column
from ..errors import InputError
from ..settings import Reading
from ..wording import listed
from . import formats
from .header import is_total, unique_names
from .locate import PARQUET, STATISTICS, WORKBOOKS, File, list_files
from .part import Hints, Part, ValueLabels
from .workbooks import read_workbook

type Data = str | os.PathLike[str] | pd.DataFrame
MAX_COLUMNS = 20_000


def check_data(data: object) -> None:
    if not isinstance(data, str | os.PathLike | pd.DataFrame):
        raise InputError(f"data must be a pandas DataFrame or a path, not {type(data).__name__}.")


@contextmanager
def _explained(name: str) -> Iterator[None]:
    """Whatever a format's library raises about a file is one line that names the file."""
    try:
        yield
    except MemoryError:
        raise
    except UnicodeError as error:
        raise InputError(f"{name} is not text in a known encoding ({error}). State its `encoding:`.") from None
    except Exception as error:
        if isinstance(error, InputError) and name in str(error):
            raise
        raise InputError(f"Cannot read {name}: {str(error).strip()[:400]}") from None


def _read(file: File, reading: Reading, hints: Hints) -> Part:
    if file.suffix in PARQUET:
        return formats.read_parquet(file, reading, hints)
    if file.suffix in WORKBOOKS:
        return read_workbook(file, reading, hints)
    if file.suffix in STATISTICS:
        return formats.read_statistics(file, reading, hints)
    from .delimited import read_arff, read_delimited

    return (read_arff if file.suffix == ".arff" else read_delimited)(file, reading, hints)


def _filled(block: pa.Table) -> pa.Array:
    """Which rows have anything in them. Most blocks are settled by their first columns."""
    filled = pa.repeat(False, block.num_rows)
    for column in block.columns:
        filled = pc.or_(filled, pc.fill_null(pc.not_equal(pc.utf8_trim_whitespace(column), ""), False))
        if pc.all(filled).as_py():
            break
    return filled


class Source:
    """An open table, which may be in several parts."""

    def __init__(self, data: Data, reading: Reading, hints: Hints) -> None:
        check_data(data)
        self.files: list[File] = []
        self.parts: list[tuple[str, Part]] = []
        """Each with its file's name."""
        if isinstance(data, pd.DataFrame):
            self.name = str(data.attrs.get("name", "the data frame"))
            with _explained(self.name):
                self.parts.append((self.name, formats.read_frame(data)))
        else:
            self.name = Path(data).name
            with _explained(self.name):
                self.files = list_files(data)
        for file in self.files:
            with _explained(file.name):
                self.parts.append((file.name, _read(file, reading, hints)))
        first = self.parts[0][1]
        if len(first.header) > MAX_COLUMNS:
            raise InputError(f"{self.name} has {len(first.header):,} columns, and the limit is {MAX_COLUMNS:,}.")
        self.decimal = first.decimal
        self.has_header = any(first.header)
        self.names = unique_names(first.header)
        self.header = self.names if self.has_header else []
        """What the file itself calls its columns. The study may rename them."""
        self.unnamed = {name for name, cell in zip(self.names, first.header) if self.has_header and not cell}
        self.orders = [self._order(name, part) for name, part in self.parts]
        self.has_totals = False
        """Whether a last row of totals was skipped. This is known once the blocks have been read."""
        if reading.columns is not None:
            self.rename(reading.columns)

    @property
    def notes(self) -> list[str]:
        notes = list(dict.fromkeys(note for _, part in self.parts for note in part.notes))
        return [*notes, "Skipped a last row of totals."] if self.has_totals else notes

    @property
    def value_labels(self) -> dict[str, ValueLabels]:
        return {self.names[position]: labels for position, labels in self.parts[0][1].value_labels.items()}

    def _order(self, name: str, part: Part) -> list[int]:
        """Where each of the first part's columns is in this one."""
        names = unique_names(part.header)
        found = names if names == self.names else [matching_column(wanted, names) or "" for wanted in self.names]
        if sorted(found) != sorted(names):
            raise InputError(f"{name} and {self.parts[0][0]} differ in {listed(set(names) ^ set(self.names))}.")
        position = {column: index for index, column in enumerate(names)}
        return [position[column] for column in found]

    def rename(self, names: Sequence[str]) -> None:
        if len(names) != len(self.names):
            raise InputError(f"columns: {len(names)} names are given, and {self.name} has {len(self.names)} columns.")
        self.names = unique_names(names)
        self.unnamed = set()

    @functools.cached_property
    def fingerprint(self) -> str:
        """The SHA-256 of the files' bytes, or of a frame's cells."""
        digest = hashlib.sha256()
        for file in self.files:
            for chunk in file.chunks():
                digest.update(chunk)
        if not self.files:
            digest.update(repr(self.names).encode())
            for block in self.blocks():
                digest.update(pd.util.hash_pandas_object(block.to_pandas(), index=False).to_numpy().tobytes())
        return digest.hexdigest()

    def blocks(self, *, keep_empty: bool = False) -> Iterator[pa.Table]:
        """The rows in order, less those that are empty and a last one of totals."""
        for (name, part), order in zip(self.parts, self.orders):
            with _explained(name):
                blocks: Iterator[pa.Table] = (block.select(order).rename_columns(self.names) for block in part.blocks())
                if part.typed_by_hand:
                    if not keep_empty:
                        blocks = (block.filter(_filled(block)) for block in blocks)
                    blocks = self._without_total(blocks)
                yield from (block for block in blocks if block.num_rows)

    def _without_total(self, blocks: Iterator[pa.Table]) -> Iterator[pa.Table]:
        last = None
        for block in blocks:
            if block.num_rows:
                if last is not None:
                    yield last
                last = block
        if last is None:
            return
        last_row = [column[-1].as_py() or "" for column in last.columns]
        if is_total(last_row, (column[:-1].to_pylist() for column in last.columns)):
            last = last.slice(0, last.num_rows - 1)
            self.has_totals = True
        yield last
