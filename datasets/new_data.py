"""Reads another file as the training file was read: an external test set, or next month's patients."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd
import pyarrow as pa
from pydantic import ValidationError

from .arrays import Array
from .cells import matching_column
from .cohort.build import patients_in
from .cohort.eligibility import Rule
from .cohort.one_row import LongExport, one_row_each
from .cohort.patients import MANY_BLANKS, is_written_once, may_be_written_once
from .cohort.roles import Columns
from .errors import InputError
from .files.part import Hints
from .files.source import Data, Source
from .parsing.column import Column, gap_keys
from .parsing.conventions import settle
from .parsing.parse import parse_block, to_frame
from .parsing.survey import ColumnSurvey
from .parsing.tally import add_up, tally_block
from .settings import FirstValues, Reading, TableSettings, explain
from .wording import counted, listed

NAMES_IN_A_DIFF = 20
_AS_WRITTEN = "\0"  # Before a name in a frame, it marks an identifier as the file spells it.


@dataclass(frozen=True)
class Reader:
    columns: list[Column]
    """Those that a new file must have."""
    names: list[str]
    """All the training file's columns, in order. They name those of a file without a header."""
    header: list[str]
    """What that file itself called them, if it had a header. The study's `columns:` may have renamed them."""
    target: str
    reading: Reading
    patient: Column | None = None
    row_identifier: Column | None = None
    """Both identifiers are passed on with the predictions, if the new file has them."""
    time: FirstValues | None = None
    export: LongExport | None = None
    rules: list[Rule] = field(default_factory=list)
    written_once: bool = False
    """Whether the training file had the patient's identifier on each patient's first row only."""
    duration: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, cohort: Columns, settings: TableSettings, names: Sequence[str]) -> Reader:
        """For a file that has these of the cohort's columns, and those that choose its rows."""
        identity = cohort.identity
        columns = cohort.table.columns
        needed = {*names, *(name for rule in cohort.rules for clause in rule.clauses for name in clause.columns)}
        if settings.time and identity.patient:
            needed |= {settings.time.column, identity.patient}
        other_identifier = identity.row_identifier if identity.row_identifier != identity.patient else None
        return cls(
            columns=[column for name, column in columns.items() if name in needed],
            names=cohort.source.names,
            header=cohort.source.header,
            target=str(settings.target),
            reading=Reading(**settings.model_dump(include=set(Reading.model_fields))),
            patient=columns[identity.patient] if identity.patient else None,
            row_identifier=columns[other_identifier] if other_identifier else None,
            time=settings.time,
            export=cohort.export,
            rules=cohort.rules,
            written_once=identity.written_once,
            duration=settings.duration,
        )

    def open(self, data: Data, stated: Mapping[str, Any] | None = None) -> NewTable:
        """`stated` are reading settings for this file. The training file's apply only if it cannot be read without."""
        try:
            reading = Reading.model_validate(stated or {})
        except ValidationError as error:
            raise explain(error, Reading.model_fields) from None
        inherited = self.reading.model_dump(exclude={"columns", "missing"}, exclude_none=True)
        as_in_training = reading.changed(**(inherited | reading.model_dump(exclude_none=True)))
        try:
            return NewTable(self, data, reading)
        except InputError:
            if as_in_training.model_dump() == reading.model_dump():
                raise
        return NewTable(self, data, as_in_training)


class NewTable:
    """A new file whose columns have been found and surveyed."""

    def __init__(self, reader: Reader, data: Data, reading: Reading) -> None:
        self.reader = reader
        hints = Hints(
            names=[*reader.header, *(column.file_column for column in reader.columns)],
            width=len(reading.columns or reader.reading.columns or []) or None,
            legacy_encoding=reader.reading.encoding or Hints.legacy_encoding,
        )
        self.source = Source(data, reading, hints)
        self.notes: list[str] = []
        if reading.columns is None and self.source.has_header:
            self._name_as_in_training()
        elif reading.columns is None:
            self._name_by_position()

        identifiers = [
            column for column in (reader.row_identifier, reader.patient) if column and self._has(column.name)
        ]
        self.identifiers = [column.name for column in identifiers]
        columns = {column.name: column for column in reader.columns}
        # Identifiers and events are read as text, whatever the training file's looked like.
        columns |= {column.name: replace(column, read="text") for column in identifiers}
        for name in reader.export.columns if reader.export else []:
            if self._has(name):
                columns.setdefault(name, Column(name, "text"))
        self.name_in_file = self._find([column.file_column for column in columns.values()])
        self.columns = self._surveyed(list(columns.values()), reading)

    def _has(self, name: str) -> bool:
        return matching_column(name, self.source.names) is not None

    def _name_as_in_training(self) -> None:
        """A file with the training file's own header gets the names that the study gave its columns."""
        reader = self.reader
        if reader.reading.columns is None or not reader.header:
            return
        by_header = [matching_column(name, reader.header) for name in self.source.names]
        by_study = [matching_column(name, reader.names) for name in self.source.names]
        if by_header.count(None) <= by_study.count(None):
            renamed = dict(zip(reader.header, reader.names))
            self.source.rename([renamed[match] if match else name for name, match in zip(self.source.names, by_header)])

    def _name_by_position(self) -> None:
        source = self.source
        names = self.reader.names
        without_target = [name for name in names if name not in (self.reader.target, *self.reader.duration)]
        if len(source.names) not in (len(names), len(without_target)):
            raise InputError(
                f"{source.name} has no header, and {len(source.names)} columns where training had {len(names)}."
            )
        has_target = len(source.names) == len(names)
        source.rename(names if has_target else without_target)
        less = "" if has_target else ", less its target" + " and duration" * bool(self.reader.duration)
        self.notes.append(f"There is no header, so the columns are taken to be the training file's{less}.")

    def _lacking(self, absent: Sequence[str]) -> InputError:
        unknown = [name for name in self.source.names if not matching_column(name, self.reader.names)]
        lines = [f"{self.source.name} lacks columns that the model needs."]
        lines += [f"  - {name!r}" for name in absent[:NAMES_IN_A_DIFF]]
        if len(absent) > NAMES_IN_A_DIFF:
            lines.append(f"  - and {len(absent) - NAMES_IN_A_DIFF} more")
        lines += [f"  + {name!r} (not in the training data)" for name in unknown[:NAMES_IN_A_DIFF]]
        lines.append("Rename them or, if they were not measured, add them as empty columns.")
        return InputError("\n".join(lines))

    def _find(self, names: Sequence[str]) -> dict[str, str]:
        """By the training file's name, this file's."""
        source = self.source
        found = {name: match for name in names if (match := matching_column(name, source.names))}
        if absent := [name for name in dict.fromkeys(names) if name not in found]:
            raise self._lacking(absent)
        for match in found.values():
            if f"{match} (2)" in source.names and not matching_column(f"{match} (2)", self.reader.names):
                raise InputError(f"{source.name} has two columns called {match!r}. Remove or rename one.")
        return found

    def _surveyed(self, columns: Sequence[Column], reading: Reading) -> list[Column]:
        """The columns as this file writes them: with its own gaps, value labels, units and decimal mark."""
        tallies = add_up(map(tally_block, self._counted_blocks()))
        if not tallies:
            raise InputError(f"{self.source.name} has no rows of data.")
        self.notes = self.source.notes + self.notes
        value_labels = self.source.value_labels
        surveys = {}
        checked = []
        for column in columns:
            name = column.file_column
            labels = column.value_labels | value_labels.get(self.name_in_file[name], {})
            stated = [*self.reader.reading.missing_in(name), *reading.missing_in(name)]
            gaps = column.gaps | gap_keys(stated, labels)
            survey = surveys[name] = ColumnSurvey(name, tallies[name], gaps, has_one_unit=bool(column.unit))
            if column.read == "number":
                checked.append(self._checked_number(replace(column, gaps=survey.gaps), survey))
            else:
                checked.append(replace(column, gaps=gaps, value_labels=labels))
        self.empty_throughout = [column.name for column in columns if not surveys[column.file_column].present]
        return settle(checked, surveys, reading, self.source.decimal)

    def _checked_number(self, column: Column, survey: ColumnSurvey) -> Column:
        """Refuse a number column that is now something else."""
        name = column.file_column
        if column.pair:
            if survey.present > 2 and survey.pair_share() < 0.5:
                raise InputError(f"Column {name!r} held pairs such as 120/80 in training, and now it does not.")
            return column
        if survey.unit and column.unit and survey.unit != column.unit:
            raise InputError(f"Column {name!r} is in {survey.unit!r}, and was in {column.unit!r} in training.")
        now_percentages = survey.unit == "%" and not column.unit and column.fractions
        was_percentages = column.unit == "%" and not column.fractions
        if now_percentages or (was_percentages and not survey.unit and survey.are_fractions(column.decimal)):
            raise InputError(
                f"Column {name!r} has percentages in one file and fractions in the other, as when a spreadsheet "
                "saves 51% as 0.51. Write it as in training."
            )
        if survey.unreadable_share > 0.5 and survey.others.total() > 2:
            raise InputError(f"Column {name!r} held numbers in training, and now {listed(survey.others, 3)}.")
        if survey.unit and not column.unit and survey.unit not in name.casefold():
            self.notes.append(f"{name!r} is in {survey.unit!r}; check that it was so in training.")
        if note := survey.note():
            self.notes.append(f"{name!r}: {note}.")
        return replace(column, unit=column.unit or survey.unit)

    def _blocks(self) -> Iterator[pa.Table]:
        # With no identifier an empty row may be a patient, and to drop it would shift all the rest.
        for block in self.source.blocks(keep_empty=not self.identifiers):
            yield pa.table({name: block[in_file] for name, in_file in self.name_in_file.items()})

    def _counted_blocks(self) -> Iterator[pa.Table]:
        self.rows = 0
        for block in self._blocks():
            self.rows += block.num_rows
            yield block

    def _parsed(self) -> Iterator[pa.Table]:
        for block in self._blocks():
            parsed = parse_block(block, self.columns)
            for name in self.identifiers:
                parsed = parsed.append_column(_AS_WRITTEN + name, block[name])
            yield parsed

    def whole(self) -> pd.DataFrame:
        return to_frame(self._parsed())

    @property
    def patient(self) -> str | None:
        """The patient's identifier, if this file has it."""
        patient = self.reader.patient
        return patient.name if patient and patient.name in self.identifiers else None

    @property
    def joins_rows(self) -> bool:
        """Whether each patient's rows become one."""
        return self.patient is not None and bool(self.reader.time or self.reader.export)

    def patients(self, frame: pd.DataFrame) -> Array:
        """A row without an identifier joins the patient above it only if this file or the training file shows so."""
        name = self.patient
        if name is None:
            return patients_in(frame, None, written_once=False)
        cells = frame[[column.name for column in self.columns]]
        written_once = self.reader.written_once or is_written_once(cells, name)
        in_doubt = may_be_written_once(frame[name]) and frame[name].isna().mean() >= MANY_BLANKS
        if self.joins_rows and in_doubt and not written_once:
            raise InputError(
                f"In {self.source.name}, many rows have no {name!r}. They may belong to the patient above them, or "
                "be other patients. Write the identifier on every row."
            )
        return patients_in(frame, name, written_once=written_once)

    def frames(self) -> Iterator[pd.DataFrame]:
        """The file a block at a time or, where each patient's rows become one, all at once."""
        if not self.joins_rows:
            yield from (to_frame([block]) for block in self._parsed())
            return
        frame = self.whole()
        patients = self.patients(frame)
        rows, kept = one_row_each(frame, patients, self.reader.time, self.reader.export)
        if left_out := int(patients.max()) + 1 - len(kept):
            self.notes.append(f"{counted(left_out, 'patient')} without a baseline row cannot be predicted.")
        yield rows

    def identifiers_as_written(self, frame: pd.DataFrame) -> dict[str, Any]:
        """Where rows were joined, only the patient's identifier still names a row."""
        names = [self.patient] if self.joins_rows and self.patient else self.identifiers
        return {name: frame[_AS_WRITTEN + name].array for name in names}
