"""An outcome that is one of two or more classes."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from ..arrays import Array
from ..cells import read_number
from ..decisions import Answer
from ..errors import InputError
from ..parsing.column import Column
from ..parsing.kinds import FEWEST_CLASSES_TO_DOUBT, MAX_CLASSES
from ..settings import TableSettings
from ..wording import counted, listed
from .event import find_event
from .labels import EMPTY_CELL, Labels, find_labels
from .target import UNKNOWN, Outcome, Target


@dataclass(frozen=True)
class ClassTarget(Target):
    """Each value is a position in `classes`, or `UNKNOWN`."""

    classes: list[str]
    """In natural order, except that of two the positive one is second."""

    kind = "classes"

    @property
    def strata(self) -> Array:
        return self.values

    @property
    def codes(self) -> Array:
        return self.values

    @property
    def stratum_names(self) -> list[str]:
        return self.classes

    @property
    def positive(self) -> str | None:
        return self.classes[1] if len(self.classes) == 2 else None

    def counts(self) -> dict[str, int]:
        return dict(zip(self.classes, np.bincount(self.values[self.known], minlength=len(self.classes)).tolist()))

    def groups(self) -> dict[str, Array]:
        return {f"“{label}”": self.values == position for position, label in enumerate(self.classes)}

    def describe(self, column: str) -> str:
        positive = "" if self.positive is None else f" (the positive class is {self.positive!r})"
        return f"{len(self.classes)} classes of {column!r}{positive}"

    def resolved_settings(self) -> dict[str, object]:
        return {"positive": self.positive}

    def without(self, rows: Array) -> Self:
        return replace(self, values=np.where(rows, UNKNOWN, self.values))

    def check_development(self, development: Array, fold: Array, patients: Array, folds: int) -> None:
        for position, label in enumerate(self.classes):
            own = self.values[development] == position
            left = len(np.unique(patients[development][own]))
            if left >= folds and len(np.unique(fold[own])) >= 2:
                continue
            total = len(np.unique(patients[self.values == position]))
            could_be_a_measure = len(self.classes) > 2 and all(map(read_number, self.classes))
            raise InputError(
                f"Class {label!r} has {counted(total, 'patient')}, which leaves {left} to develop on: too few for "
                f"{folds} folds. Join it to another class with `labels:`, leave it out with `unlabelled: [{label}]`, "
                "or lower `folds:`."
                + (" If the target is a measure or a count, state `outcome: continuous`." if could_be_a_measure else "")
            )

    def why_it_cannot_score(self) -> str:
        return "they have a single class" if len(np.unique(self.values)) < 2 else ""


@dataclass(frozen=True)
class ClassOutcome(Outcome):
    labels: Labels
    classes: list[str]

    def target_of(self, frame: pd.DataFrame, patients: Array | None = None) -> ClassTarget:
        positions = {label: position for position, label in enumerate(self.classes)}
        return ClassTarget(self.labels.numbered(frame[self.column.name], positions), self.classes)

    def relabelled(self, settings: TableSettings) -> Self:
        return replace(self, labels=self.labels.extended(settings))

    def meanings_of_an_empty_cell(self, settings: TableSettings) -> list[Answer]:
        if len(self.classes) > 2:
            return []
        no_event = self.classes[0]
        return [
            Answer.adding(f"An empty cell means {no_event!r}. Keep them.", settings, labels={no_event: [EMPTY_CELL]})
        ]


def _check_classes(counts: Mapping[str, int], has_empty_cells: bool, settings: TableSettings) -> None:
    target = settings.target
    few_rows_each = len(counts) >= FEWEST_CLASSES_TO_DOUBT and len(counts) > sum(counts.values()) / 5
    if len(counts) > MAX_CLASSES or few_rows_each:
        remedy = "Choose another column, or group its values with `labels:`."
        if all(map(read_number, counts)):
            remedy += " If it is a measure, state `outcome: continuous`."
        raise InputError(
            f"The target {target!r} has {len(counts):,} different values, so it looks like an identifier, a measure "
            f"or free text. caretune predicts up to {MAX_CLASSES} classes. {remedy}"
        )
    if len(counts) < 2:
        found = f"a single class, {listed(counts)}, so it is constant" if counts else "no label at all"
        remedy = "Choose a column, or rows, with at least two classes."
        if counts and has_empty_cells:
            remedy += f" If an empty cell means no event, state `labels: {{no: [{EMPTY_CELL}]}}`."
        raise InputError(f"The target {target!r} has {found}. {remedy}")
    if len(counts) > 2 and settings.positive is not None:
        raise InputError(f"positive: the target has {len(counts)} classes. Join them into two with `labels:`.")


def find_classes(cells: pd.Series, column: Column, settings: TableSettings) -> ClassOutcome:
    labels = find_labels(cells, column, settings)
    _check_classes(labels.counts, bool(cells.isna().any()), settings)
    classes = list(labels.counts)
    decisions = []
    questions = [labels.question] if labels.question else []
    if len(classes) == 2:
        event = find_event(labels.counts, column, settings)
        classes.sort(key=lambda name: name == event.label)
        decisions += [event.decision] if event.decision else []
        questions += [event.question] if event.question else []
    return ClassOutcome(column, decisions, questions, labels, classes)
