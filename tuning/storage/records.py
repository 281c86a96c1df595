"""The contents of summary.json and details.json. The names of these fields are part of the saved format."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, model_serializer, model_validator

from ...datasets.case_mix import Characteristic, Description
from ...datasets.cohort.status import ColumnStatus
from ...models.equation import Equation
from ...models.tasks import TASKS
from ...models.tasks.base import Task
from ...models.tasks.results import Number as Score
from .migrations import upgraded_details
from .writing import FORMAT_VERSION, as_json, read_json, write_json, write_text

SUMMARY = "summary.json"
DETAILS = "details.json"

Scores = dict[str, Score]
Interval = tuple[Score, Score]


class Record(BaseModel):
    """A record can also be made from any object that has attributes of the same names."""

    model_config = ConfigDict(
        frozen=True, from_attributes=True, validate_by_name=True, serialize_by_alias=True, defer_build=True
    )


class StrongColumn(Record):
    column: str
    auc: Score
    """That of the column alone."""


class SuspectedLeak(StrongColumn):
    how: str


class Comparison(Record):
    difference: Score
    interval: Interval


class FamilyBest(Record):
    """In the file, its scores stand beside its id."""

    scores: Scores
    id: str
    params: dict[str, Any]

    @model_validator(mode="before")
    @classmethod
    def _gather_scores(cls, content: dict[str, Any]) -> dict[str, Any]:
        return {"scores": {key: content[key] for key in content if key not in cls.model_fields}, **content}

    @model_serializer
    def _spread_scores(self) -> dict[str, Any]:
        return {**self.scores, "id": self.id, "params": self.params}


class Edge(Record):
    """A family's best value of one key, at the edge of what was searched."""

    family: str
    key: str
    best: float
    limit: float
    side: Literal["lowest", "highest"]

    @property
    def advice(self) -> str:
        beyond = "lower" if self.side == "lowest" else "higher"
        return (
            f"The best {self.family} has {self.key} {self.best:g}, and the {self.side} searched was {self.limit:g}. "
            f"A {beyond} one may be better."
        )


class SearchCounts(Record):
    configurations: int
    complete: int
    pruned: int
    diverged: int
    failed: int
    not_tried: dict[str, int]
    epochs_trained: int
    epochs_in_grid: int
    packs_by_worker: dict[str, int]
    training_seconds: float
    reused: int = 0
    """The configurations whose results came from another run."""
    edges: list[Edge] = []


class EquationScores(Record):
    test: Scores
    against_model: dict[str, Comparison]
    """The equation's scores less the shipped model's."""


class Scored(Record):
    """What the summaries of a run and of a validation share. The task adds keys of its own, such as `threshold`."""

    model_config = ConfigDict(extra="allow")

    format_version: int = FORMAT_VERSION
    outcome: str = "classes"
    target: str
    features: list[str]
    validation: str
    test_rows: int
    test: Scores
    intervals: dict[str, Interval]
    baseline: Scores = Field(alias="majority_baseline")
    equation: EquationScores | None = None
    notes: list[str]
    versions: dict[str, str]
    verdict: str
    warnings: list[str]

    def as_json(self) -> str:
        """Three keys have names in the file that suit only classes. Other outcomes give them their names here."""
        content = self.model_dump()
        for name, field in type(self).model_fields.items():
            if self.outcome != "classes" and name in ("baseline", "reference", "against_reference"):
                content[name] = content.pop(str(field.alias))
        return as_json(content)

    def write(self, folder: Path) -> None:
        write_text(folder / SUMMARY, self.as_json())


class Summary(Scored):
    """A run's results."""

    complete: bool
    metric: str
    scored_before: int = 0
    """How often the held-out rows had been scored, by the runs that this one reused."""
    reference: Scores = Field(alias="logistic_baseline")
    against_reference: dict[str, Comparison] = Field(alias="against_logistic")
    families: dict[str, FamilyBest]
    shares: dict[str, float] = Field(alias="members")
    """By configuration id, its share of the shipped model."""
    leaks: list[SuspectedLeak]
    search: SearchCounts

    def share_of(self, family: str) -> float:
        return sum(share for config_id, share in self.shares.items() if config_id.rpartition("-")[0] == family)

    @classmethod
    def read(cls, folder: Path) -> Summary | None:
        """A run has none until it has a model."""
        return cls.model_validate(read_json(folder / SUMMARY)) if (folder / SUMMARY).exists() else None


class Recalibration(Record):
    folds: int
    test: Scores
    """The updated model's, cross-validated."""
    against_frozen: dict[str, Comparison]
    threshold: float | None
    verdict: str


class ValidationSummary(Scored):
    complete: bool = True
    recalibration: Recalibration | None


class FlowRow(Record):
    title: str
    rows: int
    counts: list[int]
    """By label of the outcome."""
    columns: int | None = None


class ColumnRow(Record):
    name: str
    kind: str
    missing: float
    gaps: str
    """What the model makes of an empty cell, in words."""
    status: ColumnStatus


class GapPicture(Record):
    columns: list[str]
    shares: list[list[float]]
    """For each column, the share that is empty in each band of rows."""


class PolicyRow(Record):
    policy: str
    columns: int
    rows: float
    auc: Score
    log_loss: Score
    chosen: bool


class MissingCareChoice(Record):
    method: str
    max_column_missing: float
    top: int
    max_row_missing: float
    selects_variables: bool = False
    """Whether it left out columns for predicting little, and not for being empty."""
    note: str
    comparison: list[PolicyRow]


class Importance(Record):
    column: str
    """A predictor's name, or the title of a panel."""
    rise: Score
    interval: Interval | None = None


class Dependence(Record):
    """The mean prediction at some `values` of a number, or at some `levels` of a category."""

    column: str
    values: list[float]
    levels: list[str]
    means: dict[str, list[float]]
    """By what is predicted, in words."""
    if_empty: float | None
    """The mean without it, if it was often empty and there is one curve."""


class ExampleLine(Record):
    column: str
    cell: str
    points: list[float]


class WorkedExample(Record):
    lines: list[ExampleLine]
    sums: list[float]
    results: list[float]


class PatientGroup(Record):
    title: str
    rows: int
    descriptions: list[Description]
    """One for each characteristic."""


class CaseMix(Record):
    characteristics: list[Characteristic]
    groups: list[PatientGroup]
    left_out: int
    """The predictors that the table has no room for."""


class SampleSize(Record):
    parameters: int
    patients: int
    needs: dict[str, int]
    """By what it ensures, a number of patients."""


class Subgroup(Record):
    name: str
    rows: int
    counts: list[int]
    scores: Scores
    intervals: dict[str, Interval]
    """Those of the task's headline score and of its calibration. A group with too few events has none."""


class HeldOutDetails(Record):
    resamples: int
    diagnostics: dict[str, Any]
    """The fields of the task's `diagnostics_type`."""
    importance: list[Importance] = []
    dependences: list[Dependence] = []
    equation: Equation | None = None
    example: WorkedExample | None = None
    completeness: list[Subgroup]
    subgroups: dict[str, list[Subgroup]]
    learning: dict[str, list[list[Score]]] = {}
    """By family, the learning curve of its best configuration."""
    progress: list[tuple[float, Score]] = []
    """The best selection score after so many seconds of searching."""


class Details(Record):
    """What the report shows beside the summary. It has counts and shares, and never a patient's row."""

    format_version: int = FORMAT_VERSION
    name: str
    sha256: str
    splits: str
    """A hash of the data and its folds. Runs that have the same one can be compared."""
    outcome: str
    task: dict[str, Any]
    strata: list[str]
    """The labels by which the flow counts its rows."""
    strata_in_words: str = ""
    """What Missing Care and the screen of single columns predicted, if that was not the outcome itself."""
    patients: int
    notes: list[str]
    decisions: list[str] = []
    exclusions: list[str] = []
    """These two are sentences of the Methods: how the table was read, and which rows were left out."""
    cohort: FlowRow
    """The rows that the study is about, and their candidate predictors."""
    flow: list[FlowRow]
    columns: list[ColumnRow]
    picture: GapPicture
    missing_care: MissingCareChoice
    leaks: list[SuspectedLeak]
    strongest: list[StrongColumn]
    warnings: list[str]
    case_mix: CaseMix | None = None
    """The cohort, by its outcome."""
    split_mix: CaseMix | None = None
    """The development patients, and then any that were kept apart from them."""
    sample_size: SampleSize | None = None
    results: HeldOutDetails | None = None

    def make_task(self) -> Task:
        return TASKS[self.outcome].from_saved(self.task)

    @classmethod
    def read(cls, folder: Path) -> Details:
        return cls.model_validate(upgraded_details(read_json(folder / DETAILS)))

    def write(self, folder: Path) -> None:
        write_json(folder / DETAILS, self.model_dump(), indent=None)


class ValidationDetails(Record):
    """What a validation's report shows beside its summary."""

    name: str
    sha256: str
    strata: list[str]
    flow: list[FlowRow]
    case_mix: CaseMix | None
    in_development: Scores
    """The held-out scores of the model's run, if the model still lies in that run's folder."""
    results: HeldOutDetails


class Update(Record):
    """The file that a model was last recalibrated on. Each update replaces the one before."""

    sha256: str
    rows: int


class Development(Record):
    """What a model keeps to compare new patients with. No held-out row bears on it. Format 1 has only the defaults."""

    study: dict[str, Any]
    """The keys that a validation needs."""
    usual_measure: float | None = None
    case_mix: CaseMix | None = None
    equation: Equation | None = None
    update: Update | None = None
