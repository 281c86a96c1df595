"""The keys of a study that concern its table. docs/study.md describes each."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, field_validator

from .cells import name_key
from .decisions import merged
from .errors import InputError
from .wording import suggestion

Kind = Literal["number", "category", "date", "identifier", "text", "constant", "empty"]
MOST_HORIZONS = 12
ALL_COLUMNS = "<all>"  # It stands for every column where `missing` is given by column.


def _as_text(value: Any) -> Any:
    return str(value) if hasattr(value, "real") else value  # Numbers and booleans, numpy's included.


def as_list(value: Any) -> Any:
    return list(value) if hasattr(value, "__len__") and not isinstance(value, str | dict) else [value]


def _list_or_mapping(value: Any) -> Any:
    return value if isinstance(value, dict) else as_list(value)


def _list_or_all(value: Any) -> Any:
    return value if isinstance(value, str) and value == "all" else as_list(value)


Text = Annotated[str, BeforeValidator(_as_text)]
Texts = Annotated[list[Text], BeforeValidator(as_list)]
Horizon = Annotated[float, Field(gt=0)]
Share = Annotated[float, Field(ge=0, le=1)]


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def changed(self, **values: Any) -> Self:
        """A checked copy with these values. The keys that were never stated remain unstated."""
        stated = {key: getattr(self, key) for key in self.model_fields_set}
        return self.model_validate(stated | values)


class Reading(Settings):
    """How to read a file. Each is found from the file unless it is stated."""

    sheet: Text | None = None
    encoding: str | None = None
    delimiter: Annotated[str, Field(min_length=1, max_length=1)] | None = None
    header: Annotated[int, Field(ge=0, le=100)] | None = None
    decimal: Literal[".", ","] | None = None
    day_first: bool | None = None
    columns: Texts | None = None
    missing: Annotated[list[Text] | dict[Text, Texts], BeforeValidator(_list_or_mapping)] = []

    def missing_in(self, column: str) -> list[str]:
        """The further spellings of "missing" that apply to this column."""
        if isinstance(self.missing, list):
            return self.missing
        own = [cell for name, cells in self.missing.items() if name_key(name) == name_key(column) for cell in cells]
        return self.missing.get(ALL_COLUMNS, []) + own

    def missing_with(self, by_column: Mapping[str, list[Any]]) -> dict[str, Any]:
        """The value of `missing` that adds these spellings for these columns, and loses none that it has."""
        stated = self.missing
        if isinstance(stated, list):
            stated = {ALL_COLUMNS: stated} if stated else {}
        return stated | merged(stated, by_column)


class FirstValues(Settings):
    """The study's `time`: each patient's rows become one, of the first values in order of `column`."""

    column: Text
    window: Annotated[float, Field(ge=0)] | None = None


class MissingCareSettings(Settings):
    method: Literal["auto", "threshold", "importance"] = "auto"
    max_column_missing: Share = 0.5
    max_row_missing: Share | None = None
    top: Annotated[int, Field(ge=1)] = 30

    @property
    def row_limit(self) -> float:
        default = 0.3 if self.method == "importance" else 0.5
        return default if self.max_row_missing is None else self.max_row_missing


class TableSettings(Reading):
    target: Text | None = None
    outcome: Literal["classes", "continuous", "survival"] | None = None
    positive: Text | None = None
    duration: Annotated[Texts, Field(max_length=2)] = []
    horizon: Annotated[list[Horizon], BeforeValidator(as_list), Field(max_length=MOST_HORIZONS)] = []
    censored: Texts | None = None
    labels: dict[Text, Texts] = {}
    unlabelled: Texts = []
    kinds: dict[Text, Literal["number", "category", "date", "identifier", "text"]] = {}
    drop: Texts = []
    features: Texts | None = None
    not_leaks: Annotated[list[Text] | Literal["all"], BeforeValidator(_list_or_all)] = []
    include: Texts = []
    group: Text | None = None
    time: FirstValues | None = None
    rows: Literal["all"] | None = None
    outcome_event: Text | None = None
    subgroups: Texts = []
    validation: Literal["auto", "holdout", "nested", "sites", "latest"] = "auto"
    site: Text | None = None
    date: Text | None = None
    test_size: Annotated[float, Field(gt=0, lt=1)] = 0.3
    outer_folds: Annotated[int, Field(ge=2, le=20)] = 5
    folds: Annotated[int, Field(ge=2, le=20)] = 5
    preprocessing: Literal["robust", "paper"] = "robust"
    missing_care: MissingCareSettings = MissingCareSettings()
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0

    def check_outcome_keys(self) -> None:
        """Refuse keys that describe different kinds of outcome."""
        if self.duration and self.outcome not in (None, "survival"):
            raise InputError(f"`duration` belongs to a time to an event, and the study says `outcome: {self.outcome}`.")
        if not self.duration and (self.outcome == "survival" or self.horizon or self.censored is not None):
            raise InputError(
                "`horizon`, `censored` and `outcome: survival` describe a time to an event. Name the column of its "
                "follow-up time, with --duration or `duration:`."
            )
        if self.outcome == "continuous" and (self.positive is not None or self.labels):
            raise InputError("`positive` and `labels` name classes, and the study says `outcome: continuous`.")
        if len({self.target, *self.duration}) <= len(self.duration):
            raise InputError(
                "The target and the duration must be different columns. The target is the status, which says whether "
                "the event was seen."
            )

    @field_validator("horizon")
    @classmethod
    def _each_horizon_once(cls, horizons: list[float]) -> list[float]:
        return list(dict.fromkeys(horizons))

    @field_validator("time", mode="before")
    @classmethod
    def _time_by_name(cls, value: Any) -> Any:
        return {"column": value} if isinstance(value, str) else value

    @field_validator("missing_care", mode="before")
    @classmethod
    def _care_by_name(cls, value: Any) -> Any:
        """A method's name stands for the method, and a method's own setting implies it."""
        if isinstance(value, str):
            return {"method": value}
        if isinstance(value, dict) and value and "method" not in value:
            return value | {"method": "importance" if "top" in value else "threshold"}
        return value


def explain(error: ValidationError, known: Iterable[str]) -> InputError:
    first = error.errors()[0]
    where = ".".join(str(part) for part in first["loc"] if isinstance(part, str))
    if first["type"] == "extra_forbidden":
        nested = {"missing_care": MissingCareSettings.model_fields, "time": FirstValues.model_fields}
        choices = nested[str(first["loc"][0])] if len(first["loc"]) > 1 else known
        return InputError(f"Unknown key {where!r}. {suggestion(str(first['loc'][-1]), choices)}")
    given = "" if first["type"] == "missing" else f", not {first['input']!r}"
    return InputError(f"{where}: {first['msg']}{given}.")
