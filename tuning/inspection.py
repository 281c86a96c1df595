"""`caretune inspect`: what a run would read, and a starter study from it."""

from __future__ import annotations

import os
import textwrap
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from ..datasets.cohort import Cohort, build_cohort
from ..datasets.errors import InputError, counted, printable
from ..datasets.files import is_remote
from ..datasets.leaks import screen
from ..datasets.preparation import Preparation, fate, prepare
from ..datasets.splits import choose_validation, make_splits
from .plan import open_source
from .presets import with_preset_settings
from .reporting.terminal import print_table
from .session import Session
from .study import Study


def _foresee(cohort: Cohort, study: Study, warnings: list[str]) -> tuple[Preparation | None, list[dict[str, Any]]]:
    """Missing Care and the leaks, on the development rows that a run would have. What would stop it is a warning."""
    if cohort.rows is None or cohort.labels is None or not cohort.predictors:
        return None, []
    rows, classes, preparation = cohort.rows, cohort.labels.classes, None
    development = np.arange(len(rows.y))
    try:
        split = make_splits(rows, classes, study, choose_validation(rows, study, external=bool(study.test)))[0]
        development, preparation = split.development, prepare(rows, split, cohort.predictors, study)
    except InputError as error:
        warnings.append(str(error))
    screened = screen(rows.frame[cohort.predictors], rows.y, classes, study.not_leaks, development)
    warnings += screened.warnings
    return preparation, screened.leaks


def inspect(study: Study) -> dict[str, Any]:
    study, source = open_source(with_preset_settings(study))
    with Session() as session:
        cohort = build_cohort(source, study, session.start)
    frame, warnings = cohort.table.frame, cohort.notes + ([cohort.undecided] if cohort.undecided else [])
    preparation, leaks = _foresee(cohort, study, warnings)
    columns = []
    for name, kind in cohort.table.kinds.items():
        cells = frame[name]
        column = {"name": name, "kind": kind, "missing": int(cells.isna().sum())}
        if kind == "number":
            column["mean"] = float(np.nanmean(cells.to_numpy(float)))
        columns.append(column | {"fate": fate(name, cohort.left_out, preparation)})
    found = {"rows": len(frame), "columns": columns, "warnings": warnings}
    if cohort.rows is not None and cohort.labels is not None:
        classes = cohort.labels.classes
        found |= {
            "target": study.target,
            "classes": dict(zip(classes, cohort.rows.flow[-1]["classes"])),
            "positive": classes[1] if len(classes) == 2 else None,
            "leaks": leaks,
        }
    return found


def print_inspection(found: dict[str, Any]) -> None:
    print(f"{counted(found['rows'], 'row')}, {counted(len(found['columns']), 'column')}\n")
    print_table(
        ["Column", "Kind", "Missing", "Mean", "Fate"],
        [
            [
                c["name"],
                c["kind"],
                f"{c['missing'] / found['rows']:.1%}",
                f"{c['mean']:.5g}" if "mean" in c else "",
                c["fate"],
            ]
            for c in found["columns"]
        ],
    )
    if "classes" in found:
        print_table(
            ["Class", "Rows", ""],
            [[k, f"{n:,}", "positive" * (k == found["positive"])] for k, n in found["classes"].items()],
        )
    for warning in found["warnings"]:
        print(printable(f"- {warning}"))


def write_starter(path: Path, study: Study, found: dict[str, Any]) -> None:
    """A study to edit: the settings given, the columns in use, and the suspected leaks set aside."""
    settings = study.model_dump(exclude_unset=True)
    for key in ("data", "test"):
        if settings.get(key) and not is_remote(settings[key]):
            settings[key] = os.path.relpath(settings[key], path.absolute().parent)
    leaks = [leak["column"] for leak in found.get("leaks", [])]
    usable = [c["name"] for c in found["columns"] if c["fate"] in ("kept", "left out: Missing Care")]
    sections = {
        "The outcome's column is `target`. Paths are relative to this file.": {"data": None, "target": None}
        | {key: value for key, value in settings.items() if key not in ("drop", "features")},
        "Left out, with any suspected leaks.": {"drop": settings.get("drop", []) + leaks},
    }

    def dumped(keys: dict[str, Any]) -> str:
        return yaml.safe_dump(keys, sort_keys=False, allow_unicode=True)

    features = dumped({"features": [name for name in usable if name not in leaks]})
    text = "\n".join(f"# {why}\n{dumped(keys)}" for why, keys in sections.items())
    text += "\n# Remove the columns that are not known at the time of prediction, and uncomment the rest.\n"
    text += features if study.features is not None else textwrap.indent(features, "# ")  # Only the user can vouch.
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. A study is never overwritten.") from None
