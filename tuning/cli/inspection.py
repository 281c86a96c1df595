"""`caretune inspect`: what a run would read, and a starter study from it."""

from __future__ import annotations

import os
import textwrap
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from ...datasets.checks.leaks import Leak, screen
from ...datasets.cohort.build import Cohort, Columns, build_cohort, read_columns
from ...datasets.cohort.splits import SHIPPED, choose_validation, make_splits
from ...datasets.cohort.status import ColumnStatus
from ...datasets.cohort.target import Target
from ...datasets.errors import InputError
from ...datasets.files.locate import is_remote
from ...datasets.preprocessing.preparation import prepare
from ...datasets.wording import counted, printable
from ..cluster.session import Session
from ..study.loading import open_source
from ..study.presets import with_preset_settings
from ..study.study import FILE_KEYS, Study
from .terminal import print_table


@dataclass(frozen=True)
class InspectedColumn:
    name: str
    kind: str
    missing: int
    mean: float | None
    status: ColumnStatus

    def as_json(self) -> dict[str, Any]:
        mean = {} if self.mean is None else {"mean": self.mean}
        return {"name": self.name, "kind": self.kind, "missing": self.missing, **mean, "fate": self.status.description}


@dataclass(frozen=True)
class Inspection:
    rows: int
    columns: list[InspectedColumn]
    warnings: list[str]
    target_column: str | None = None
    target: Target | None = None
    leaks: list[Leak] = field(default_factory=list)

    def as_json(self) -> dict[str, Any]:
        found = {"rows": self.rows, "columns": [column.as_json() for column in self.columns], "warnings": self.warnings}
        if self.target is None:
            return found
        return found | {
            "target": self.target_column,
            "classes": dict(zip(self.target.stratum_names, self.target.counts())),
            **self.target.resolved_settings(),
            "leaks": [asdict(leak) for leak in self.leaks],
        }


def _inspected(columns: Columns, statuses: dict[str, ColumnStatus]) -> list[InspectedColumn]:
    inspected = []
    for name, kind in columns.table.kinds.items():
        cells = columns.table.frame[name]
        mean = float(np.nanmean(cells.to_numpy(float))) if kind == "number" else None
        inspected.append(InspectedColumn(name, kind, int(cells.isna().sum()), mean, statuses[name]))
    return inspected


def _with_outcome(cohort: Cohort, study: Study) -> Inspection:
    """Missing Care and the leaks, on the development rows that a run would have. What would stop a run is a warning."""
    rows = cohort.rows
    warnings = cohort.notes + ([cohort.undecided] if cohort.undecided else [])
    statuses = cohort.statuses
    leaks = []
    if cohort.predictors:
        development = np.arange(len(rows))
        try:
            split = make_splits(rows, study, choose_validation(rows, study, external=bool(study.test)))[SHIPPED]
            development = split.development
            statuses = prepare(rows, split, cohort.predictors, study).statuses(statuses)
        except InputError as error:
            warnings.append(str(error))
        target = rows.target
        screened = screen(
            rows.frame[cohort.predictors], target.strata, target.stratum_names, study.not_leaks, development
        )
        warnings += screened.warnings
        leaks = screened.leaks
    return Inspection(len(cohort.table.frame), _inspected(cohort, statuses), warnings, study.target, rows.target, leaks)


def inspect(study: Study) -> Inspection:
    study, source = open_source(with_preset_settings(study))
    with Session() as session:
        if study.target is None:
            columns = read_columns(source, study, session.distribute)
            return Inspection(len(columns.table.frame), _inspected(columns, columns.statuses), columns.notes)
        cohort = build_cohort(source, study, session.distribute)
    return _with_outcome(cohort, study)


def print_inspection(found: Inspection) -> None:
    print(f"{counted(found.rows, 'row')}, {counted(len(found.columns), 'column')}\n")
    rows = []
    for column in found.columns:
        mean = "" if column.mean is None else f"{column.mean:.5g}"
        rows.append([column.name, column.kind, f"{column.missing / found.rows:.1%}", mean, column.status.description])
    print_table(["Column", "Kind", "Missing", "Mean", "Status"], rows)
    if found.target is not None:
        positive = found.target.resolved_settings().get("positive")
        counts = zip(found.target.stratum_names, found.target.counts())
        print_table(
            ["Class", "Rows", ""],
            [[name, f"{count:,}", "positive" if name == positive else ""] for name, count in counts],
        )
    for warning in found.warnings:
        print(printable(f"- {warning}"))


def _as_yaml(**keys: Any) -> str:
    return yaml.safe_dump(keys, sort_keys=False, allow_unicode=True)


def write_starter(path: Path, study: Study, found: Inspection) -> None:
    """A study to edit: the settings given, the columns in use, and the suspected leaks set aside."""
    settings: dict[str, Any] = {"data": None, "target": None}
    settings |= study.model_dump(exclude_unset=True, exclude={"drop", "features"})
    for key in FILE_KEYS:
        if settings.get(key) and not is_remote(settings[key]):
            settings[key] = os.path.relpath(settings[key], path.absolute().parent)
    leaks = [leak.column for leak in found.leaks]
    usable = [each.name for each in found.columns if each.status in (ColumnStatus.KEPT, ColumnStatus.MISSING_CARE)]
    features = _as_yaml(features=[name for name in usable if name not in leaks])
    if study.features is None:
        features = textwrap.indent(features, "# ")  # Only the user can vouch for these.
    text = (
        f"# The outcome's column is `target`. Paths are relative to this file.\n{_as_yaml(**settings)}\n"
        f"# Left out, with any suspected leaks.\n{_as_yaml(drop=study.drop + leaks)}\n"
        f"# Remove the columns that are not known at the time of prediction, and uncomment the rest.\n{features}"
    )
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. A study is never overwritten.") from None
