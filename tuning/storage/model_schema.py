"""The form of model.json.

These classes are the saved format, and nothing else uses them. So the classes that do the work can be renamed and
reshaped freely: only `of` and `restore` must follow. A new field needs a default, which is what older files get.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from ...datasets.cohort.eligibility import Clause, Rule
from ...datasets.cohort.one_row import LongExport
from ...datasets.new_data import Reader
from ...datasets.outcomes.classes import ClassOutcome
from ...datasets.outcomes.continuous import ContinuousOutcome
from ...datasets.outcomes.endings import Endings
from ...datasets.outcomes.labels import Labels
from ...datasets.outcomes.survival import SurvivalOutcome
from ...datasets.outcomes.target import Outcome
from ...datasets.parsing.column import Column
from ...datasets.preprocessing.encoding import Encoder, Feature
from ...datasets.settings import FirstValues, Reading
from ...models.problem import Shape
from ...models.tasks.base import Task
from ...models.tasks.classes.task import Classes
from ...models.tasks.survival.task import Survival
from .records import Development
from .writing import FORMAT_VERSION


class Saved(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class SavedColumn(Saved):
    """How a column's cells are read."""

    name: str
    read: Literal["number", "text", "alleles", "date", "days", "label"]
    decimal: str
    unit: str
    day_first: bool
    grouped: bool = False
    fractions: bool = False
    keeps_digits: bool = False
    gaps: list[str] = []
    value_labels: dict[str, str] = {}
    pair: tuple[str, int] | None = None

    @classmethod
    def of(cls, column: Column) -> SavedColumn:
        return cls(
            name=column.name,
            read=column.read,
            decimal=column.decimal,
            unit=column.unit,
            day_first=column.day_first,
            grouped=column.grouped,
            fractions=column.fractions,
            keeps_digits=column.keeps_digits,
            gaps=sorted(column.gaps),
            value_labels=column.value_labels,
            pair=column.pair,
        )

    def restore(self) -> Column:
        return Column(
            name=self.name,
            read=self.read,
            decimal=self.decimal,
            unit=self.unit,
            day_first=self.day_first,
            grouped=self.grouped,
            fractions=self.fractions,
            keeps_digits=self.keeps_digits,
            gaps=frozenset(self.gaps),
            value_labels=self.value_labels,
            pair=self.pair,
        )


class SavedClause(Saved):
    columns: list[str]
    test: str
    value: str


class SavedRule(Saved):
    """One of the study's `include` rules."""

    text: str
    clauses: list[SavedClause]

    @classmethod
    def of(cls, rule: Rule) -> SavedRule:
        clauses = [SavedClause(columns=each.columns, test=each.test, value=each.value) for each in rule.clauses]
        return cls(text=rule.text, clauses=clauses)

    def restore(self) -> Rule:
        return Rule(self.text, [Clause(each.columns, each.test, each.value) for each in self.clauses])


class SavedExport(Saved):
    """The columns of a long export that say what each row is, and its events up to the baseline."""

    event: str | None
    instrument: str | None
    instance: str | None
    baseline: list[str]

    @classmethod
    def of(cls, export: LongExport) -> SavedExport:
        return cls(
            event=export.event, instrument=export.instrument, instance=export.instance, baseline=list(export.baseline)
        )

    def restore(self) -> LongExport:
        return LongExport(self.event, self.instrument, self.instance, tuple(self.baseline))


class SavedReader(Saved):
    columns: list[SavedColumn]
    names: list[str]
    header: list[str]
    target: str
    reading: dict[str, Any]
    """The study's keys for reading a file, as a study file has them."""
    identifier: SavedColumn | None
    """That of the patient."""
    time: dict[str, Any] | None
    """Likewise, the study's `time`."""
    rules: list[SavedRule]
    written_once: bool = False
    row_identifier: SavedColumn | None = None
    export: SavedExport | None = None
    duration: list[str] = []

    @classmethod
    def of(cls, reader: Reader) -> SavedReader:
        return cls(
            columns=[SavedColumn.of(column) for column in reader.columns],
            names=reader.names,
            header=reader.header,
            target=reader.target,
            reading=reader.reading.model_dump(exclude_defaults=True),
            identifier=SavedColumn.of(reader.patient) if reader.patient else None,
            row_identifier=SavedColumn.of(reader.row_identifier) if reader.row_identifier else None,
            export=SavedExport.of(reader.export) if reader.export else None,
            time=reader.time.model_dump() if reader.time else None,
            rules=[SavedRule.of(rule) for rule in reader.rules],
            written_once=reader.written_once,
            duration=reader.duration,
        )

    def restore(self) -> Reader:
        return Reader(
            columns=[column.restore() for column in self.columns],
            names=self.names,
            header=self.header,
            target=self.target,
            reading=Reading(**self.reading),
            patient=self.identifier.restore() if self.identifier else None,
            row_identifier=self.row_identifier.restore() if self.row_identifier else None,
            export=self.export.restore() if self.export else None,
            time=FirstValues(**self.time) if self.time else None,
            rules=[rule.restore() for rule in self.rules],
            written_once=self.written_once,
            duration=self.duration,
        )


class SavedLabelling(Saved):
    """How a file's cells give the outcome. The task has the rest."""

    columns: list[SavedColumn]
    """The target, and then those of a duration."""
    labels: list[str] = []
    label_of: dict[str, str | None] = {}

    @classmethod
    def of(cls, outcome: Outcome, columns: Sequence[Column]) -> SavedLabelling:
        saved = [SavedColumn.of(column) for column in columns]
        if isinstance(outcome, ClassOutcome | SurvivalOutcome):
            return cls(columns=saved, labels=list(outcome.labels.counts), label_of=outcome.labels.to_keep())
        return cls(columns=saved)

    def restore(self, task: Task) -> Outcome:
        target, *duration = (column.restore() for column in self.columns)
        labels = Labels(target, dict.fromkeys(self.labels, 0), self.label_of, None)
        if isinstance(task, Classes):
            return ClassOutcome(target, [], [], labels, task.classes)
        if not isinstance(task, Survival):
            return ContinuousOutcome(target, [], [])
        censored = [label for label in self.labels if label not in (task.event, *task.competing)]
        endings = Endings(censored, task.event, task.competing)
        names = [column.name for column in duration]
        are_dates = duration[-1].read == "days"
        return SurvivalOutcome(target, [], [], labels, endings, names, are_dates, task.unit, task.horizons)


class SavedFeature(Saved):
    """How a column becomes numbers."""

    name: str
    fill: float
    offset: float
    scale: float
    levels: list[str] | None
    one_hot: int
    indicator: bool
    tick: float | None = None
    present: float = 0.0
    usual: tuple[float, float] | None = None
    limits: tuple[float, float] | None = None
    marked_by: str | None = None

    @classmethod
    def of(cls, feature: Feature) -> SavedFeature:
        return cls(
            name=feature.name,
            fill=feature.fill,
            offset=feature.offset,
            scale=feature.scale,
            levels=feature.levels,
            one_hot=feature.one_hot,
            indicator=feature.indicator,
            tick=feature.tick,
            present=feature.present,
            usual=feature.usual,
            limits=feature.limits,
            marked_by=feature.marked_by,
        )

    def restore(self) -> Feature:
        return Feature(
            name=self.name,
            fill=self.fill,
            offset=self.offset,
            scale=self.scale,
            levels=self.levels,
            one_hot=self.one_hot,
            indicator=self.indicator,
            tick=self.tick,
            present=self.present,
            usual=self.usual,
            limits=self.limits,
            marked_by=self.marked_by,
        )


class SavedEncoder(Saved):
    style: str
    features: list[SavedFeature]
    centres: list[float]
    spreads: list[float]

    @classmethod
    def of(cls, encoder: Encoder) -> SavedEncoder:
        features = [SavedFeature.of(feature) for feature in encoder.features]
        return cls(style=encoder.style, features=features, centres=encoder.centres, spreads=encoder.spreads)

    def restore(self) -> Encoder:
        return Encoder(self.style, [feature.restore() for feature in self.features], self.centres, self.spreads)


class SavedShape(Saved):
    rows: int
    width: int
    outputs: int
    folds: int
    steps: int

    @classmethod
    def of(cls, shape: Shape) -> SavedShape:
        return cls(rows=shape.rows, width=shape.width, outputs=shape.outputs, folds=shape.folds, steps=shape.steps)

    def restore(self, task: Task) -> Shape:
        return Shape(self.rows, self.width, self.outputs, self.folds, self.steps, task.name, task.estimators_a_fold)


class SavedCode(Saved):
    reference: str
    files: dict[str, str]
    """By its path as imports see it, where each file lies in the model's folder."""


class SavedComponent(Saved):
    id: str
    """Its arrays in weights.safetensors are called `<id>/<name>`."""
    family: str
    params: dict[str, Any]
    share: float
    own: Literal["module", "estimator"] | None
    """What the family is, if it is a user's own."""
    code: SavedCode | None
    """That of a user's module, or of an estimator that needs it."""


class SavedModel(Saved):
    format_version: int = FORMAT_VERSION
    outcome: str
    """The name of the task, which reads `task` and `calibration`."""
    task: dict[str, Any]
    reader: SavedReader
    labelling: SavedLabelling
    development: Development
    encoder: SavedEncoder
    trusted_share: float
    shape: SavedShape
    components: list[SavedComponent]
    calibration: dict[str, Any]
    weights_sha256: str | None
