"""The contents of summary.json and details.json. The names of these fields are part of the saved format."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, model_serializer, model_validator

from ...datasets.cohort.status import ColumnStatus
from ...models.tasks import TASKS
from ...models.tasks.base import Task
from ...models.tasks.results import Number as Score
from .migrations import upgraded_details
from .writing import FORMAT_VERSION, read_json, write_json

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


class Summary(Record):
    """A run's results. The task adds keys of its own, such as `positive` and `threshold`."""

    model_config = ConfigDict(extra="allow")

    format_version: int = FORMAT_VERSION
    complete: bool
    outcome: str = "classes"
    target: str
    features: list[str]
    validation: str
    metric: str
    test_rows: int
    scored_before: int = 0
    """How often the held-out rows had been scored, by the runs that this one reused."""
    test: Scores
    intervals: dict[str, Interval]
    baseline: Scores = Field(alias="majority_baseline")
    reference: Scores = Field(alias="logistic_baseline")
    against_reference: dict[str, Comparison] = Field(alias="against_logistic")
    families: dict[str, FamilyBest]
    shares: dict[str, float] = Field(alias="members")
    """By configuration id, its share of the shipped model."""
    leaks: list[SuspectedLeak]
    notes: list[str]
    search: SearchCounts
    versions: dict[str, str]
    verdict: str
    warnings: list[str]

    def share_of(self, family: str) -> float:
        return sum(share for config_id, share in self.shares.items() if config_id.rpartition("-")[0] == family)

    @classmethod
    def read(cls, folder: Path) -> Summary | None:
        """A run has none until it has a model."""
        return cls.model_validate(read_json(folder / SUMMARY)) if (folder / SUMMARY).exists() else None

    def write(self, folder: Path) -> None:
        """Three keys have names in the file that suit only classes. Other outcomes give them their names here."""
        content = self.model_dump()
        for name in ("baseline", "reference", "against_reference") if self.outcome != "classes" else ():
            content[name] = content.pop(str(Summary.model_fields[name].alias))
        write_json(folder / SUMMARY, content)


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
    rise: Score


class Subgroup(Record):
    name: str
    rows: int
    counts: list[int]
    scores: Scores
    interval: Interval
    """That of the task's headline score."""


class HeldOutDetails(Record):
    resamples: int
    diagnostics: dict[str, Any]
    """The fields of the task's `diagnostics_type`."""
    importance: list[Importance]
    completeness: list[Subgroup]
    subgroups: dict[str, list[Subgroup]]
    learning: dict[str, list[list[Score]]]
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
    results: HeldOutDetails | None = None

    def make_task(self) -> Task:
        return TASKS[self.outcome].from_saved(self.task)

    @classmethod
    def read(cls, folder: Path) -> Details:
        return cls.model_validate(upgraded_details(read_json(folder / DETAILS)))

    def write(self, folder: Path) -> None:
        write_json(folder / DETAILS, self.model_dump(), indent=None)
