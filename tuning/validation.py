"""Scores a saved model on new patients whose outcomes are known. It trains nothing, and needs no Ray."""

from __future__ import annotations

import functools
import json
import os
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import ValidationError

from ..datasets.arrays import Array
from ..datasets.cells import matching_column
from ..datasets.cohort.rows import Rows
from ..datasets.decisions import merged
from ..datasets.errors import InputError
from ..datasets.files.source import Data
from ..datasets.labelled import check_it_can_score, on_the_unit, read_labelled
from ..datasets.new_data import NewTable
from ..datasets.parsing.column import Column
from ..datasets.preprocessing.drift import Drift
from ..datasets.settings import Reading, TableSettings, explain
from ..datasets.wording import suggestion
from ..models.tasks.results import Predictions
from ..models.tasks.verdicts import joined, ranks_backwards
from .evaluation.bootstrap import HeldOut
from .evaluation.equations import equation_columns, equation_scores
from .evaluation.patients import patient_group
from .evaluation.recalibration import recalibrate
from .evaluation.scoring import held_out_scores
from .evaluation.subgroups import Subgroups, columns_for_subgroups
from .evaluation.summary import versions
from .reporting.charts import Studio
from .reporting.page import write_validation_report
from .reporting.run_files import RunFiles
from .storage.folder import PREDICTIONS, RUN_FILE
from .storage.model_folder import MODEL_FOLDER, ShippedModel, save_model
from .storage.outputs import check_validation_folder, claim_for_validation
from .storage.records import (
    SUMMARY,
    CaseMix,
    FlowRow,
    HeldOutDetails,
    Recalibration,
    Update,
    ValidationDetails,
    ValidationSummary,
)
from .storage.sheets import write_table

# Beside the keys for reading a file, these are all that new patients can change.
OPEN_KEYS = ("labels", "unlabelled", "censored", "kinds", "subgroups", "outcome_event", "seed")


@dataclass(frozen=True)
class Validation:
    path: Path | None
    """The folder of its report, if one was asked for."""
    summary: dict[str, Any]
    """As in summary.json."""
    predictions: pd.DataFrame
    """As in predictions.csv."""


def _settings(model: ShippedModel, stated: Mapping[str, Any]) -> TableSettings:
    """The development study's keys, with those that were stated for this file."""
    known = [*Reading.model_fields, *OPEN_KEYS]
    if unknown := [key for key in stated if key not in known]:
        raise InputError(f"A validation has no key {unknown[0]!r}. {suggestion(unknown[0], known)}")
    inherited = {key: value for key, value in model.development.study.items() if key in TableSettings.model_fields}
    try:
        own = TableSettings(**stated)
    except ValidationError as error:
        raise explain(error, known) from None
    added = merged(inherited, own.model_dump(include=set(stated) - {"subgroups"}))
    return TableSettings(**(inherited | added | own.model_dump(include=set(stated) & {"subgroups"})))


def _open(model: ShippedModel, data: Data, settings: TableSettings, stated: Mapping[str, Any]) -> NewTable:
    """With the outcome's columns, and any further one that makes subgroups."""
    reading = {key: value for key, value in stated.items() if key in Reading.model_fields}
    columns = {column.name: column for column in (*model.reader.columns, *model.outcome_columns)}
    reader = replace(model.reader, columns=list(columns.values()))
    table = reader.open(data, reading)
    further = [name for name in settings.subgroups if not matching_column(name, list(columns))]
    if absent := [name for name in further if not matching_column(name, table.source.names)]:
        if "subgroups" in stated:
            raise InputError(
                f"subgroups: there is no column {absent[0]!r}. {suggestion(absent[0], table.source.names)}"
            )
        further = [name for name in further if name not in absent]
    if not further:
        return table
    return replace(reader, columns=[*reader.columns, *(Column(name, "text") for name in further)]).open(data, reading)


def _in_subgroups(model: ShippedModel, rows: Rows, names: Sequence[str]) -> dict[str, pd.Series]:
    """A column that the model does not read was taken as text, and may hold numbers."""
    found = {}
    for name in filter(None, (matching_column(name, list(rows.frame)) for name in names)):
        cells = rows.frame[name]
        numbers = pd.to_numeric(cells.astype(object), errors="coerce").astype(float)
        found[name] = numbers if name not in model.encoder.names and numbers.count() == cells.count() else cells
    return found


class _Validator:
    """One model, and one file's eligible rows with their outcomes."""

    def __init__(self, model: ShippedModel, table: NewTable, settings: TableSettings) -> None:
        self.model = model
        self.task = model.fitted.task
        self.table = table
        self.settings = settings
        self.rows = read_labelled(table, model.outcome.relabelled(settings), settings, where=f"In {table.source.name}")
        check_it_can_score(self.rows, table.source.name)
        values = model.encoder.values(self.rows.frame)
        self.blended = model.forecaster.inputs(values).blended(model.fitted, threads=os.process_cpu_count() or 1)
        p = self.blended.calibrated_by(model.fitted)
        predictions = Predictions(self.rows.target.values, p, model.fitted.calibration.decide(p))
        self.held = HeldOut(self.task, predictions, self.rows.patients)
        self.scores = held_out_scores(self.held, self.rows.target, None, self.rows.target.values, settings.seed)

    @functools.cached_property
    def case_mix(self) -> CaseMix | None:
        """The development patients, and then these."""
        before = self.model.development.case_mix
        if before is None:
            return None
        everybody = np.arange(len(self.rows))
        new = patient_group("New patients", self.rows.frame, everybody, before.characteristics, self.model.encoder)
        return before.model_copy(update={"groups": [*before.groups, new]})

    @functools.cached_property
    def run(self) -> RunFiles | None:
        """The model's run, if the model still lies in that run's folder."""
        folder = self.model.folder
        is_in_a_run = folder and folder.name == MODEL_FOLDER and (folder.parent / RUN_FILE).exists()
        return RunFiles.read(folder.parent) if folder and is_in_a_run else None

    @property
    def are_the_development_patients(self) -> bool:
        """So they are if the file is the same, or if every figure of Table 1 is that of development or of its table."""
        if self.run and self.run.details.sha256 == self.table.source.fingerprint:
            return True
        if self.case_mix is None or not self.case_mix.characteristics:
            return False
        whole_table = self.run.details.case_mix.groups[:1] if self.run and self.run.details.case_mix else []
        groups = [*whole_table, *self.case_mix.groups]
        *before, new = ([group.rows, *(each.mean or 0 for each in group.descriptions)] for group in groups)
        return any(np.allclose(each, new, rtol=1e-9) for each in before)

    def _on_the_source(self) -> str:
        if self.are_the_development_patients:
            return "The model was developed on these patients, so their scores flatter it and validate nothing."
        update = self.model.development.update
        if update and update.sha256 == self.table.source.fingerprint:
            return "The model was recalibrated on these patients, so its calibration here is bound to look good."
        return ""

    @functools.cached_property
    def by_equation(self) -> Array | None:
        equation = self.model.development.equation
        if equation is None:
            return None
        return self.task.regression.results(equation.sums(self.model.encoder.features, self.rows.frame))

    def predictions(self) -> pd.DataFrame:
        columns = {"row": self.rows.frame.index} | self.task.held_out_columns(self.held.predictions)
        return pd.DataFrame(
            columns | ({} if self.by_equation is None else equation_columns(self.task, self.by_equation))
        )

    def recalibrated(self) -> tuple[ShippedModel, Recalibration]:
        if self.are_the_development_patients:
            raise InputError("The model was developed on these patients. To recalibrate it on them would overfit it.")
        if ranks_backwards(self.scores):
            raise InputError(
                "The model gives the higher risks to the wrong patients here, which recalibrating cannot mend. Check "
                "that this file does not code the outcome, or a predictor, the other way round."
            )
        model = self.model
        settings = model.development.study | {"seed": self.settings.seed}
        fitted, recalibration = recalibrate(model.fitted, self.blended, self.rows, self.held, settings)
        update = Update(sha256=self.table.source.fingerprint, rows=len(self.rows))
        forecaster = model.forecaster.with_calibration_of(fitted, self.blended.averaged())
        development = model.development.model_copy(update={"update": update})
        return replace(model, forecaster=forecaster, development=development), recalibration

    def summary(self, recalibration: Recalibration | None) -> ValidationSummary:
        model = self.model
        seed = self.settings.seed
        y = self.rows.target.values
        scores = self.scores
        return ValidationSummary(
            outcome=self.task.name,
            target=model.reader.target,
            features=model.encoder.names,
            validation="external",
            test_rows=len(y),
            test=scores.model,
            intervals=scores.intervals,
            baseline=scores.baseline,
            equation=None if self.by_equation is None else equation_scores(self.held, self.by_equation, seed),
            notes=[*self.table.notes, *self.rows.exclusion_notes()],
            versions=versions(),
            verdict=joined(self._on_the_source(), self.task.verdict(scores)),
            warnings=[
                *self.task.warnings(scores, y),
                *on_the_unit(model.outcome, model.development.usual_measure, self.rows.target),
                *Drift.of(model.encoder, self.rows.frame).notes(),
            ],
            recalibration=recalibration,
            **self.task.summary_keys(model.fitted.calibration),
        )

    def details(self) -> ValidationDetails:
        model = self.model
        rows = self.rows
        held = self.held
        equation = model.development.equation
        strongest = [term.column for term in equation.terms] if equation else []
        by_column = _in_subgroups(model, rows, columns_for_subgroups(self.settings, strongest))
        subgroups = Subgroups(rows.target, held, self.settings.seed)
        bands = held.for_bands(self.settings.seed)
        return ValidationDetails(
            name=self.table.source.name,
            sha256=self.table.source.fingerprint,
            strata=list(rows.target.counts()),
            flow=[FlowRow.model_validate(step) for step in rows.flow],
            case_mix=self.case_mix,
            in_development=self.run.summary.test if self.run and self.run.summary else {},
            results=HeldOutDetails(
                resamples=held.resample_count(),
                diagnostics=asdict(
                    self.task.diagnose(held.predictions, None, model.fitted.calibration.threshold, bands)
                ),
                completeness=subgroups.by_emptiness(model.encoder.gap_share(rows.frame)),
                subgroups={name: subgroups.by_cells(cells) for name, cells in by_column.items()},
            ),
        )


def validate(
    model: ShippedModel, data: Data, out: Path | None, stated: Mapping[str, Any], *, recalibrating: bool = False
) -> Validation:
    if recalibrating and out is None:
        raise InputError("Recalibrating writes an updated model, so give a folder for it as `out`.")
    settings = _settings(model, stated)
    table = _open(model, data, settings, stated)
    identity = [model.digest, table.source.fingerprint]
    if out:
        check_validation_folder(out, identity, recalibrating=recalibrating)
    with Studio() if out else nullcontext() as studio:
        validator = _Validator(model, table, settings)
        updated, recalibration = validator.recalibrated() if recalibrating else (None, None)
        summary = validator.summary(recalibration)
        predictions = validator.predictions()
        if out and studio:
            details = validator.details()
            claim_for_validation(out, identity)
            (out / SUMMARY).unlink(missing_ok=True)  # It marks the other files as belonging together.
            if updated:
                save_model(out / MODEL_FOLDER, updated)
            write_table(out / PREDICTIONS, [predictions])
            write_validation_report(model.fitted.task, summary, details, model.development, out, studio)
            summary.write(out)
    return Validation(out, json.loads(summary.as_json()), predictions)
