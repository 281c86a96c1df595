"""`caretune inspect`: what a run would read, and a starter study from it."""

from __future__ import annotations

import os
import textwrap
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from ...datasets.checks.screen import Leak, screen
from ...datasets.cohort.build import Cohort, build_cohort, read_columns
from ...datasets.cohort.roles import Columns
from ...datasets.cohort.splits import SHIPPED, choose_validation, make_splits
from ...datasets.cohort.status import ColumnStatus
from ...datasets.dataset import questions_of
from ...datasets.decisions import Question, numbered
from ...datasets.errors import InputError
from ...datasets.files.locate import is_remote
from ...datasets.outcomes.target import Target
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
    file_column: str

    def as_json(self) -> dict[str, Any]:
        mean = {} if self.mean is None else {"mean": self.mean}
        return {"name": self.name, "kind": self.kind, "missing": self.missing, **mean, "fate": self.status.description}


def _question_as_json(question: Question) -> dict[str, Any]:
    answers = [{"meaning": each.meaning, "flags": each.flags, "settings": each.settings} for each in question.answers]
    return {"question": question.asks, "seen": question.seen, "matters": question.matters, "answers": answers}


@dataclass(frozen=True)
class Inspection:
    rows: int
    columns: list[InspectedColumn]
    warnings: list[str]
    target_column: str | None = None
    target: Target | None = None
    leaks: list[Leak] = field(default_factory=list)
    questions: list[Question] = field(default_factory=list)

    def as_json(self) -> dict[str, Any]:
        found = {"rows": self.rows, "columns": [column.as_json() for column in self.columns], "warnings": self.warnings}
        if self.target is None:
            return found
        return found | {
            "target": self.target_column,
            "outcome": self.target.kind,
            "classes": self.target.counts(),
            **self.target.resolved_settings(),
            "leaks": [asdict(leak) for leak in self.leaks],
            "questions": [_question_as_json(question) for question in self.questions],
        }


def _inspected(columns: Columns, statuses: dict[str, ColumnStatus]) -> list[InspectedColumn]:
    inspected = []
    for name, kind in columns.table.kinds.items():
        cells = columns.table.frame[name]
        file_column = columns.table.columns[name].file_column
        mean = float(np.nanmean(cells.to_numpy(float))) if kind == "number" else None
        inspected.append(InspectedColumn(name, kind, int(cells.isna().sum()), mean, statuses[name], file_column))
    return inspected


def _with_outcome(cohort: Cohort, study: Study) -> Inspection:
    """Missing Care and the leaks, on the development rows that a run would have. What would stop a run is a warning."""
    rows = cohort.rows
    warnings = cohort.notes + [decision.text for decision in cohort.decisions if not decision.stated]
    statuses = cohort.statuses
    development = np.arange(len(rows))
    try:
        split = make_splits(rows, study, choose_validation(rows, study, external=bool(study.test)))[SHIPPED]
        development = split.development
        statuses = prepare(rows, split, cohort.predictors, study, to_train=False).statuses(statuses)
    except InputError as error:
        warnings.append(str(error))
    screened = screen(cohort, development, study)
    return Inspection(
        rows=len(cohort.table.frame),
        columns=_inspected(cohort, statuses),
        warnings=warnings + screened.warnings,
        target_column=study.target,
        target=rows.target,
        leaks=screened.leaks,
        questions=questions_of(cohort, screened),
    )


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
        print(printable(f"A run would predict {found.target.describe(str(found.target_column))}.\n"))
    if found.target is not None and found.target.counts():
        positive = found.target.resolved_settings().get("positive")
        counts = found.target.counts().items()
        print_table(
            ["Outcome", "Rows", ""],
            [[name, f"{count:,}", "positive" if name == positive else ""] for name, count in counts],
        )
    for warning in found.warnings:
        print(printable(f"- {warning}"))
    if found.questions:
        print(f"\nA run would ask {counted(len(found.questions), 'question')} before it starts.\n")
        print(printable(numbered(found.questions)))


def _as_yaml(**keys: Any) -> str:
    return yaml.safe_dump(keys, sort_keys=False, allow_unicode=True)


def _as_comment(question: Question) -> str:
    lines = ["A run will ask this, unless you uncomment one of the answers.", question.introduction()]
    for answer in question.answers:
        lines += [f"- {answer.meaning}", *answer.study_lines]
    return textwrap.indent(printable("\n".join(lines)), "# ") + "\n"


def write_starter(path: Path, study: Study, found: Inspection) -> None:
    """A study to edit. It has the settings that were given, and decides nothing else: the rest is in comments."""
    settings: dict[str, Any] = {"data": None, "target": None}
    settings |= study.model_dump(exclude_unset=True)
    for key in FILE_KEYS:
        if settings.get(key) and not is_remote(settings[key]):
            settings[key] = os.path.relpath(settings[key], path.absolute().parent)
    sections = [f"# The outcome's column is `target`. Paths are relative to this file.\n{_as_yaml(**settings)}"]
    sections += [_as_comment(question) for question in found.questions]
    if study.features is None:
        usable = (ColumnStatus.KEPT, ColumnStatus.MISSING_CARE, ColumnStatus.NOT_SELECTED)
        names = list(dict.fromkeys(column.file_column for column in found.columns if column.status in usable))
        advice = "Remove the columns that are not known at the time of prediction, and uncomment the rest.\n"
        sections.append(textwrap.indent(advice + _as_yaml(features=names), "# "))
    text = "\n".join(sections)
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. A study is never overwritten.") from None
