"""A saved model, opened to predict and explain new patients. It needs no Ray."""

from __future__ import annotations

import functools
import itertools
import os
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..datasets.arrays import Array, distinct_rows
from ..datasets.errors import InputError
from ..datasets.files.locate import existing
from ..datasets.files.source import Data, check_data
from ..datasets.preprocessing.drift import Cells, Drift
from ..datasets.wording import counted
from ..models.forecast import Forecast
from ..models.shapley import Explainer
from .storage.folder import RUN_FILE
from .storage.model_folder import MODEL_FILE, MODEL_FOLDER, ShippedModel, open_model

if TYPE_CHECKING:
    from .validation import Validation

Patients = Data | Mapping[str, Any]
"""A table, its path, one patient's values by column, or a list of values for each column."""
THREADS = os.process_cpu_count() or 1
FLAG_MEANINGS = {
    "too_empty": "emptier than the model can be trusted on",
    "ineligible": "outside the study's `include:`",
    "out_of_range": "with a value unlike any in training",
}


def _named(marked: Array, names: Sequence[str]) -> Array:
    """For each row of `marked` (features, rows), the names of its marked features in one text."""
    patterns, pattern_of_row = distinct_rows(marked.T)
    texts = ["; ".join(itertools.compress(names, pattern)) for pattern in patterns.tolist()]
    by_row: Array = np.array(texts, dtype=object)[pattern_of_row]
    return by_row


class FilePredictions:
    """The predictions for one file, a block of rows at a time."""

    def __init__(self, model: ShippedModel, data: Data, reading: Mapping[str, Any]) -> None:
        self.model = model
        self.table = model.reader.open(data, reading)
        population = model.forecaster.population.in_a_file(self.table.empty_throughout, self.table.rows)
        self.forecaster = replace(model.forecaster, population=population)
        self.drift = Drift(model.encoder)
        self.flagged: Counter[str] = Counter()

    def _flags(self, frame: pd.DataFrame, cells: Cells) -> dict[str, Array]:
        model = self.model
        encoder = model.encoder
        flags = {"too_empty": cells.empty.mean(0) > model.trusted_share}
        if model.reader.rules:
            columns = {column.name: column for column in self.table.columns}
            flags["ineligible"] = ~np.all([rule.holds(frame, columns) for rule in model.reader.rules], axis=0)
        beyond = cells.out_of_range
        self.flagged.update({name: int(rows.sum()) for name, rows in (flags | {"out_of_range": beyond.any(0)}).items()})
        return flags | {
            "imputed": _named(encoder.gaps(cells.values), encoder.names),
            "out_of_range": _named(beyond, encoder.names),
        }

    def _columns(self, forecast: Forecast, values: Array) -> dict[str, Array]:
        predicted = self.model.fitted.task.prediction_columns(forecast.p, forecast.answers)
        return predicted if forecast.range is None else predicted | dict(zip(("lower", "upper"), forecast.range))

    def __iter__(self) -> Iterator[pd.DataFrame]:
        for frame in self.table.frames():
            cells = Cells.of(self.model.encoder, frame)
            columns = self._columns(self.forecaster.forecast(cells.values, threads=THREADS), cells.values)
            self.drift.add(cells)
            yield pd.DataFrame(self.table.identifiers_as_written(frame) | columns | self._flags(frame, cells))

    def notes(self) -> list[str]:
        """What the user should know of the file, once all of it has been predicted."""
        notes = [*self.table.notes, *self.drift.notes()]
        for name, rows in self.flagged.items():
            if rows:
                notes.append(f"{counted(rows, 'row')} {FLAG_MEANINGS[name]}: see the column {name}.")
        return notes


class FileExplanations(FilePredictions):
    """The same rows, each with a baseline and the effects that lead from it to the prediction."""

    @functools.cached_property
    def explainer(self) -> Explainer:
        return Explainer(self.forecaster, threads=THREADS)

    def _columns(self, forecast: Forecast, values: Array) -> dict[str, Array]:
        headline = self.model.fitted.task.headline_columns(forecast.answers)
        explanation = self.explainer.explain(values, forecast.p, headline)
        effects = {f"effect_{name}": own for name, own in zip(self.model.encoder.names, explanation.effects.T)}
        return super()._columns(forecast, values) | {"baseline": explanation.baseline} | effects


def _as_a_table(data: Patients) -> Data:
    if isinstance(data, pd.Series):
        data = data.to_dict()
    if not isinstance(data, Mapping):
        check_data(data)
        return data
    has_lists = any(pd.api.types.is_list_like(value) for value in data.values())
    try:
        return pd.DataFrame(dict(data) if has_lists else [data])
    except ValueError as error:
        raise InputError(f"A dict holds one patient's values, or equally long lists of values. {error}.") from None


class Predictor:
    """Several threads may share one. Its pickle holds the whole model, and needs no folder."""

    def __init__(self, path: Path, *, trust_code: bool = False, files: dict[str, bytes] | None = None) -> None:
        self._source: dict[str, Any] = {"path": path, "trust_code": trust_code, "files": files or {}}
        self.model = open_model(path, trust_code=trust_code, files=self._source["files"])

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(Predictor, **self._source), ()

    def _table_of(self, kind: type[FilePredictions], data: Patients, reading: Mapping[str, Any]) -> pd.DataFrame:
        table = _as_a_table(data)
        predictions = kind(self.model, table, reading)
        result = pd.concat(iter(predictions), ignore_index=True)
        for note in predictions.notes():
            warnings.warn(note, stacklevel=3)
        if isinstance(table, pd.DataFrame) and not predictions.table.joins_rows:
            result.index = table.index
        return result

    def predict(self, data: Patients, **reading: Any) -> pd.DataFrame:
        """A row for each patient, in order, as `caretune predict` writes it. Keywords say how to read the file."""
        return self._table_of(FilePredictions, data, reading)

    def explain(self, data: Patients, **reading: Any) -> pd.DataFrame:
        """The same rows, with a `baseline` and each predictor's `effect_<column>`, which add up to the prediction."""
        return self._table_of(FileExplanations, data, reading)

    def validate(
        self, data: Patients, *, out: str | os.PathLike[str] | None = None, recalibrate: bool = False, **settings: Any
    ) -> Validation:
        """Score the model on new patients whose outcomes are known. With `out`, it writes a report there."""
        from .validation import validate

        folder = None if out is None else Path(out).expanduser()
        return validate(self.model, _as_a_table(data), folder, settings, recalibrating=recalibrate)


def load(run: str | os.PathLike[str], *, trust_code: bool = False) -> Predictor:
    """Open a run folder's model, or a copy of its `model/` alone. Only `trust_code` lets a user's module run."""
    folder = existing(run)
    for path in (folder / MODEL_FOLDER, folder):
        if (path / MODEL_FILE).is_file():
            return Predictor(path, trust_code=trust_code)
    unfinished = " It has not finished: repeat its `caretune run`." if (folder / RUN_FILE).exists() else ""
    raise InputError(f"There is no model in {str(run)!r}.{unfinished}")
