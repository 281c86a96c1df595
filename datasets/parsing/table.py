"""A source read into a typed table."""

from __future__ import annotations

import functools
import itertools
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd
import pyarrow as pa

from ..cells import find_column, key, read_number
from ..errors import InputError
from ..files.blocks import Blocks, Distribute, LocalBlocks
from ..files.part import BLOCK_CELLS, ValueLabels
from ..files.source import Source
from ..settings import ALL_COLUMNS, Kind, TableSettings
from .column import Column, ReadAs, gap_keys
from .conventions import settle
from .kinds import FEWEST_CLASSES_TO_DOUBT, MAX_CLASSES, kind_of
from .names import names_a_code, names_a_measure, names_a_patient, names_an_identifier
from .parse import parse_block, to_frame
from .survey import ColumnSurvey
from .tally import add_up, tally_block

SMALL_CELLS = 5 * BLOCK_CELLS  # Up to here, reading a table takes less time than starting Ray.
MAX_CELLS = 1_000_000_000


@dataclass(frozen=True)
class Table:
    frame: pd.DataFrame
    columns: dict[str, Column]
    kinds: dict[str, Kind]
    remarks: dict[str, str]
    """By column, anything about its reading that the user may not expect."""
    unread: dict[str, Counter[str]]
    """For each column of the outcome that holds numbers, its other cells that are no usual spelling of a gap."""


def with_exact_names(settings: TableSettings, names: list[str]) -> dict[str, Any]:
    """The settings that name columns, spelled as the table spells them. An unknown name is an error."""
    exact: dict[str, Any] = {}
    for setting in ("target", "group", "site", "date"):
        if (name := getattr(settings, setting)) is not None:
            exact[setting] = find_column(name, names, setting)
    for setting in ("drop", "duration", "features", "not_leaks", "subgroups"):
        if isinstance(several := getattr(settings, setting), list):
            exact[setting] = list(dict.fromkeys(find_column(name, names, setting) for name in several))
    exact["kinds"] = {find_column(name, names, "kinds"): kind for name, kind in settings.kinds.items()}
    if isinstance(settings.missing, dict):
        exact["missing"] = {
            name if name == ALL_COLUMNS else find_column(name, names, "missing"): cells
            for name, cells in settings.missing.items()
        }
    if settings.time:
        exact["time"] = settings.time.changed(column=find_column(settings.time.column, names, "time"))
    return {setting: value for setting, value in exact.items() if value != getattr(settings, setting)}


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


def _guess(survey: ColumnSurvey, settings: TableSettings) -> str:
    """`number`, `text` or `date`, from the cells and from the column's name and role."""
    name = survey.name
    guess = survey.guess()
    has_decimals = "." in survey.marks
    named = names_a_patient(name) or (names_an_identifier(name) and not has_decimals)
    if (name in (settings.group, settings.site) or named) and not survey.dates:
        # Among identifiers, T5003 beside 5001 is no gap, and 1.10 is not 1.1.
        is_plain = not (survey.others or survey.unit or survey.digits_matter() or guess == "text")
        return "number" if is_plain else "text"
    if guess == "date" and not survey.dates and names_a_measure(name) and "date" not in name.casefold():
        return "number"
    if guess == "number" and (survey.are_padded_codes() or (names_a_code(name) and survey.digits_matter())):
        return "text"
    return guess


def _is_a_continuous_target(survey: ColumnSurvey, settings: TableSettings) -> bool:
    """Unless the study says, it is if it has too many numbers to be classes, or a good many with fractions."""
    if settings.outcome or settings.duration or settings.labels or settings.positive is not None:
        return settings.outcome == "continuous"
    if _guess(survey, settings) != "number" or names_an_identifier(survey.name):
        return False
    values = {number.value for cell in (*survey.tally.numbers, *survey.numbers) if (number := read_number(cell))}
    has_fractions = any(value % 1 for value in values)
    return len(values) > MAX_CLASSES or (has_fractions and len(values) >= FEWEST_CLASSES_TO_DOUBT)


def _read_as(survey: ColumnSurvey, settings: TableSettings, *, values_are_used: bool) -> ReadAs:
    if survey.name == settings.target:
        return "number" if _is_a_continuous_target(survey, settings) else "label"
    if survey.name in settings.duration:
        are_dates = survey.guess() == "date" and (survey.dates or len(settings.duration) == 2)
        return "days" if are_dates else "number"
    stated = settings.kinds.get(survey.name)
    guess = _guess(survey, settings)
    if stated == "number" and guess == "date" and survey.dates:
        return "days"
    if (stated or guess) == "date":
        return "days" if values_are_used else "date"
    if (stated or guess) == "number":
        return "number"
    return "alleles" if survey.are_alleles() else "text"


def _columns_of(survey: ColumnSurvey, read: ReadAs, value_labels: ValueLabels, settings: TableSettings) -> list[Column]:
    """What one column of the file becomes: one column or, for pairs such as `141/89`, two."""
    name = survey.name
    has_a_role = name in (settings.target, settings.group, settings.site, *settings.duration, *settings.subgroups)
    if survey.are_pairs() and not has_a_role and settings.kinds.get(name, "number") == "number":
        places = enumerate(("first", "second"))
        return [Column(f"{name} ({place})", "number", gaps=survey.gaps, pair=(name, side)) for side, place in places]
    if read == "number":
        unlabelled = gap_keys(settings.unlabelled if name == settings.target else [], value_labels)
        return [Column(name, read, unit=survey.unit, gaps=survey.gaps | unlabelled)]
    keeps_digits = read in ("text", "label") and survey.digits_matter()
    return [Column(name, read, keeps_digits=keeps_digits, gaps=survey.gaps, value_labels=value_labels)]


def _kind(column: Column, cells: pd.Series, settings: TableSettings) -> Kind:
    if column.name in (settings.target, *settings.duration) and column.read != "days":
        return "number" if column.read == "number" else "category"
    kind = kind_of(column, cells)
    return kind if kind in ("empty", "constant") else settings.kinds.get(column.name, kind)


def _remark(column: Column, survey: ColumnSurvey, settings: TableSettings) -> str:
    if column.pair:
        return f"one of the two numbers in {column.file_column!r}"
    if column.read == "number":
        return survey.note()
    if column.keeps_digits and survey.guess() == "number" and column.name not in settings.kinds:
        return "read as codes, which keep their zeros; if they are measures, state under `kinds:` that it is a number"
    return ""


def read_table(
    source: Source, settings: TableSettings, compared: Collection[str] = (), distribute: Distribute | None = None
) -> Table:
    """`compared` are the columns whose values `include` reads. A large table goes to `distribute`, if there is one."""
    blocks, large = _blocks(source, distribute)
    value_labels = source.value_labels
    surveys = {}
    for name, tally in add_up(blocks.map(tally_block)).items():
        gaps = gap_keys(settings.missing_in(name), value_labels.get(name, {}))
        surveys[name] = ColumnSurvey(name, tally, gaps, has_one_unit=settings.kinds.get(name) == "number")
    used = {*compared, *(settings.features or []), settings.date, settings.time and settings.time.column}
    used |= {settings.target, *settings.duration}
    columns = []
    for name in source.names:
        if surveys[name].present or name not in source.unnamed:
            read = _read_as(surveys[name], settings, values_are_used=name in used)
            columns += _columns_of(surveys[name], read, value_labels.get(name, {}), settings)
    unused = set(settings.drop if settings.features is None else source.names) - used
    columns = settle(columns, surveys, settings, source.decimal, unused)
    compact = {column.name for column in columns if large} - {settings.target, *settings.duration}
    frame = to_frame(blocks.map(functools.partial(parse_block, columns=columns, compact=compact)))
    remarks = {column.name: _remark(column, surveys[column.file_column], settings) for column in columns}
    return Table(
        frame,
        columns={column.name: column for column in columns},
        kinds={column.name: _kind(column, frame[column.name], settings) for column in columns},
        remarks={name: remark for name, remark in remarks.items() if remark},
        unread={
            column.name: Counter(
                {cell: rows for cell, rows in surveys[column.name].others.items() if key(cell) not in column.gaps}
            )
            for column in columns
            if column.name in (settings.target, *settings.duration) and column.read == "number"
        },
    )
