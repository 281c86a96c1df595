"""Reads another file as the training file was read: an external test set, or next month's patients."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd
import pyarrow as pa
from pydantic import ValidationError

from .cells import matching_column
from .cohort.build import Columns
from .cohort.eligibility import Rule
from .cohort.patients import filled_down, first_values, is_written_once
from .errors import InputError
from .files.source import Data, Source
from .parsing.conventions import settle
from .parsing.parse import parse_block, to_frame
from .parsing.survey import Column, ColumnSurvey
from .parsing.tally import add_up, tally_block
from .settings import FirstValues, LaterReading, Reading, TableSettings, explain
from .wording import listed

AS_WRITTEN = "\0identifier"  # The frame's column of identifiers as the file spells them.


@dataclass(frozen=True)
class Reader:
    columns: list[Column]
    """Those that a new file must have."""
    names: list[str]
    """All the training file's columns, in order, to name those of a file without a header."""
    header: list[str]
    """What that file itself called them, if it had a header. The study's `columns:` may have renamed them."""
    target: str
    reading: Reading
    identifier: Column | None = None
    time: FirstValues | None = None
    rules: list[Rule] = field(default_factory=list)
    written_once: bool = False
    """Whether the training file had the identifier on each patient's first row only."""

    @classmethod
    def of(cls, cohort: Columns, settings: TableSettings, names: Sequence[str]) -> Reader:
        """For a file that has these of the cohort's columns, and those that choose its rows."""
        needed = {*names, *(name for rule in cohort.rules for clause in rule.clauses for name in clause.columns)}
        if settings.time:
            needed |= {settings.time.column, cohort.identifier or ""}
        columns = cohort.table.columns
        return cls(
            [column for name, column in columns.items() if name in needed],
            cohort.source.names,
            cohort.source.header,
            str(settings.target),
            Reading(**settings.model_dump(include=set(Reading.model_fields))),
            columns[cohort.identifier] if cohort.identifier else None,
            settings.time,
            cohort.rules,
            cohort.identifier is not None and is_written_once(cohort.table.frame[cohort.identifier]),
        )

    def open(self, data: Data, stated: Mapping[str, Any] | None = None) -> NewTable:
        """`stated` are reading settings for this file. The training file's apply only where it needs them."""
        try:
            given = Reading.model_validate(stated or {}).model_dump(exclude_none=True)
        except ValidationError as error:
            raise explain(error, Reading.model_fields) from None
        given["missing"] = [*self.reading.missing, *given["missing"]]
        inherited = self.reading.model_dump(exclude={"columns"}, exclude_none=True) | given
        try:
            return NewTable(self, data, LaterReading(**given, legacy_encoding=self.reading.encoding or "cp1252"))
        except InputError:
            if inherited == given:
                raise
        return NewTable(self, data, Reading(**inherited))


class NewTable:
    """A new file whose columns have been found and surveyed."""

    def __init__(self, reader: Reader, data: Data, reading: Reading) -> None:
        self.reader, self.missing = reader, reading.missing
        self.source = source = Source(data, reading, [*reader.header, *(column.name for column in reader.columns)])
        needed = {column.name: column for column in reader.columns}
        if reading.columns is None:
            self._name_as_in_training() if source.headed else self._name_by_position()
        found = {name: matching_column(name, source.names) for name in needed}
        if absent := [name for name, match in found.items() if match is None]:
            unknown = [name for name in source.names if not matching_column(name, reader.names)]
            raise InputError(
                f"{source.name} lacks columns that the model needs.\n"
                + "".join(f"  - {name!r}\n" for name in absent[:20])
                + (f"  - and {len(absent) - 20} more\n" if len(absent) > 20 else "")
                + "".join(f"  + {name!r} (not in the training data)\n" for name in unknown[:20])
                + "Rename them or, if they were not measured, add them as empty columns."
            )
        for match in found.values():
            if f"{match} (2)" in source.names and not matching_column(f"{match} (2)", reader.names):
                raise InputError(f"{source.name} has two columns called {match!r}. Remove or rename one.")
        self.identifier = None
        if reader.identifier and (match := matching_column(reader.identifier.name, source.names)):
            self.identifier = reader.identifier.name
            found[self.identifier], needed[self.identifier] = match, reader.identifier
        self.found = found
        tallies = add_up(map(tally_block, self._blocks()))
        if not tallies:
            raise InputError(f"{source.name} has no rows of data.")
        cells = {
            name: ColumnSurvey(name, tallies[name], self.missing, one_unit=bool(column.unit))
            for name, column in needed.items()
        }
        columns = [self._checked(column, cells[name]) for name, column in needed.items()]
        self.columns = settle(columns, cells, reading, source.decimal)
        notes = {column.name: cells[column.name].note() for column in self.columns if column.read == "number"}
        self.notes = source.notes + [f"{name!r}: {note}." for name, note in notes.items() if note]

    def _name_as_in_training(self) -> None:
        """A file with the training file's own header gets the names that the study gave its columns."""
        source, reader = self.source, self.reader
        if reader.reading.columns is None or not reader.header:
            return
        theirs, ours = (
            [matching_column(name, names) for name in source.names] for names in (reader.header, reader.names)
        )
        if sum(map(bool, theirs)) >= sum(map(bool, ours)):
            renamed = dict(zip(reader.header, reader.names))
            source.rename([renamed[match] if match else name for name, match in zip(source.names, theirs)])

    def _name_by_position(self) -> None:
        source, reader = self.source, self.reader
        for names, less in ((reader.names, ""), ([n for n in reader.names if n != reader.target], ", less its target")):
            if len(names) == len(source.names):
                source.rename(names)
                source.notes.append(f"There is no header, so the columns are taken to be the training file's{less}.")
                return
        raise InputError(
            f"{source.name} has no header, and {len(source.names)} columns where the training "
            f"file had {len(reader.names)}."
        )

    def _checked(self, column: Column, cells: ColumnSurvey) -> Column:
        """Refuse a number column that is now something else."""
        if column.name == self.identifier:
            return replace(column, read="text")
        if column.read != "number":
            return column
        if cells.unit and column.unit and cells.unit != column.unit:
            raise InputError(f"Column {column.name!r} is in {cells.unit!r}, and was in {column.unit!r} in training.")
        gained = cells.unit == "%" and not column.unit and column.fractions
        lost = column.unit == "%" and not cells.unit and not column.fractions and cells.are_fractions(column.decimal)
        if gained or lost:
            raise InputError(
                f"Column {column.name!r} has percentages in one file and fractions in the other, as when a spreadsheet "
                "saves 51% as 0.51. Write it as in training."
            )
        if cells.unit and not column.unit and cells.unit not in column.name.casefold():
            self.source.notes.append(f"{column.name!r} is in {cells.unit!r}; check that it was so in training.")
        if cells.unreadable_share > 0.5 and cells.others.total() > 2:
            raise InputError(f"Column {column.name!r} held numbers in training, and now {listed(cells.others, 3)}.")
        return replace(column, unit=column.unit or cells.unit)

    def _blocks(self) -> Iterator[pa.Table]:
        # With no identifier an empty row may be a patient, and to drop it would shift all the rest.
        for block in self.source.blocks(keep_empty=self.identifier is None):
            yield pa.table({name: block[match] for name, match in self.found.items()})

    def _parsed(self) -> Iterator[pa.Table]:
        for block in self._blocks():
            parsed = parse_block(block, self.columns, self.missing)
            yield parsed if self.identifier is None else parsed.append_column(AS_WRITTEN, block[self.identifier])

    def whole(self) -> pd.DataFrame:
        return to_frame(self._parsed())

    def frames(self) -> Iterator[pd.DataFrame]:
        """The file a block at a time or, where a patient's rows become one, all at once."""
        reader = self.reader
        if reader.time is None:
            yield from (to_frame([block]) for block in self._parsed())
            return
        assert self.identifier is not None
        frame = self.whole()
        frame[self.identifier] = filled_down(frame[self.identifier], expected=reader.written_once)
        yield first_values(frame, self.identifier, reader.time)
