"""A source read into a typed table."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd
import pyarrow as pa

from ..cells import find_column
from ..errors import InputError
from ..files.blocks import Blocks, Distribute, LocalBlocks
from ..files.part import BLOCK_CELLS
from ..files.source import Source
from ..settings import Kind, TableSettings
from .conventions import settle
from .kinds import kind_of, names_a_measure, names_an_identifier
from .parse import parse_block, to_frame
from .survey import Column, ColumnSurvey
from .tally import add_up, tally_block

SMALL_CELLS = 5 * BLOCK_CELLS  # Up to here, reading a table takes less time than starting Ray.
MAX_CELLS = 1_000_000_000


@dataclass
class Table:
    frame: pd.DataFrame
    columns: dict[str, Column]
    kinds: dict[str, Kind]
    remarks: dict[str, str]
    """By column, what became of cells that were not what the column holds."""


def with_exact_names(settings: TableSettings, names: list[str]) -> dict[str, Any]:
    """The settings that name columns, spelled as the table spells them. An unknown name is an error."""
    exact: dict[str, Any] = {}
    for setting in ("target", "group", "site", "date"):
        if (name := getattr(settings, setting)) is not None:
            exact[setting] = find_column(name, names, setting)
    for setting in ("drop", "features", "not_leaks", "subgroups"):
        if (several := getattr(settings, setting)) is not None:
            exact[setting] = list(dict.fromkeys(find_column(name, names, setting) for name in several))
    exact["kinds"] = {find_column(name, names, "kinds"): kind for name, kind in settings.kinds.items()}
    if settings.time:
        exact["time"] = settings.time.model_copy(update={"column": find_column(settings.time.column, names, "time")})
    return exact


def _within_the_limit(source: Source) -> Iterator[pa.Table]:
    cells = 0
    for block in source.blocks():
        cells += block.num_rows * block.num_columns
        if cells > MAX_CELLS:
            raise InputError(f"{source.name} has more than {MAX_CELLS:,} cells, which is the limit.")
        yield block


def _blocks(source: Source, distribute: Distribute | None) -> tuple[Blocks, bool]:
    """The source's blocks, and whether the table is large."""
    stream = _within_the_limit(source)
    first_blocks = []
    cells = 0
    for block in stream:
        first_blocks.append(block)
        cells += block.num_rows * block.num_columns
        if cells > SMALL_CELLS:
            # The first blocks are let go as they are handed over, so that they are never held twice.
            handed_over = (first_blocks.pop(0) for _ in range(len(first_blocks)))
            return (distribute or LocalBlocks)(itertools.chain(handed_over, stream)), True
    if not first_blocks:
        raise InputError(f"{source.name} has no rows of data.")
    return LocalBlocks(first_blocks), False


def _how_to_read(name: str, cells: ColumnSurvey, settings: TableSettings, measured: set[str]) -> Column:
    if name == settings.target:
        return Column(name, "label")
    stated, guess = settings.kinds.get(name), cells.guess()
    identifies = name in (settings.group, settings.site) or (names_an_identifier(name) and "." not in cells.marks)
    if identifies and not cells.dates:
        guess = "text" if cells.others or cells.unit or guess == "text" else "number"  # T5003 beside 5001 is no gap.
    elif guess == "date" and not cells.dates and names_a_measure(name) and "date" not in name.casefold():
        guess = "number"
    if stated == "number":
        return Column(name, "days" if guess == "date" and cells.dates else "number", unit=cells.unit)
    if (stated or guess) == "date":
        return Column(name, "days" if name in measured else "date")
    if (stated or guess) == "number":
        return Column(name, "number", unit=cells.unit)
    return Column(name, "alleles" if cells.are_alleles() else "text")


def read_table(
    source: Source, settings: TableSettings, compared: Iterable[str] = (), distribute: Distribute | None = None
) -> Table:
    """`compared` are columns whose values the study uses. A large table goes to `distribute`, if there is one."""
    blocks, large = _blocks(source, distribute)
    tallies = add_up(blocks.map(tally_block))
    cells = {
        name: ColumnSurvey(name, tally, settings.missing, one_unit=settings.kinds.get(name) == "number")
        for name, tally in tallies.items()
    }
    measured = {
        *compared,
        *(settings.features or []),
        settings.date or "",
        settings.time.column if settings.time else "",
    }
    names = [name for name in source.names if cells[name].present or name not in source.unnamed]
    columns = [_how_to_read(name, cells[name], settings, measured) for name in names]
    ignored = set(settings.drop if settings.features is None else names) - measured
    columns = settle(columns, cells, settings, source.decimal, ignored)
    step = functools.partial(parse_block, columns=columns, missing=settings.missing, compact=large)
    frame = to_frame(blocks.map(step))
    kinds = {column.name: kind_of(column, frame[column.name]) for column in columns}
    for name, kind in kinds.items():
        if name == settings.target:
            kinds[name] = "category"
        elif name in settings.kinds and kind not in ("empty", "constant"):
            kinds[name] = settings.kinds[name]
    remarks = {column.name: cells[column.name].note() for column in columns if column.read == "number"}
    return Table(frame, {c.name: c for c in columns}, kinds, {name: note for name, note in remarks.items() if note})
