"""A saved model, opened to predict new patients. It needs no Ray."""

from __future__ import annotations

import os
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..datasets.arrays import Array
from ..datasets.errors import InputError
from ..datasets.files.locate import existing
from ..datasets.files.source import Data
from ..datasets.preprocessing.drift import Drift
from ..datasets.preprocessing.encoding import missing_share
from ..datasets.wording import counted
from .storage.folder import RUN_FILE
from .storage.model_folder import MODEL_FILE, MODEL_FOLDER, ShippedModel, open_model

FLAG_MEANINGS = {
    "too_empty": "emptier than the model can be trusted on",
    "ineligible": "outside the study's `include:`",
}


class FilePredictions:
    """The predictions for one file, a block of rows at a time."""

    def __init__(self, model: ShippedModel, data: Data, reading: Mapping[str, Any]) -> None:
        self.model = model
        self.table = model.reader.open(data, reading)
        self.drift = Drift(model.encoder)
        self.flagged: Counter[str] = Counter()

    def _flags(self, frame: pd.DataFrame) -> dict[str, Array]:
        model = self.model
        flags = {"too_empty": missing_share(frame, model.encoder.names) > model.trusted_share}
        if model.reader.rules:
            columns = {column.name: column for column in self.table.columns}
            flags["ineligible"] = ~np.all([rule.holds(frame, columns) for rule in model.reader.rules], axis=0)
        return flags

    def __iter__(self) -> Iterator[pd.DataFrame]:
        fitted = self.model.fitted
        for frame in self.table.frames():
            p = fitted.predict(self.model.encoder.encode(frame), threads=os.cpu_count() or 1)
            flags = self._flags(frame)
            self.drift.add(frame)
            self.flagged.update({name: int(rows.sum()) for name, rows in flags.items()})
            predicted = fitted.task.prediction_columns(p, fitted.calibration.decide(p))
            yield pd.DataFrame(self.table.identifiers_as_written(frame) | predicted | flags)

    def notes(self) -> list[str]:
        """What the user should know of the file, once all of it has been predicted."""
        notes = [*self.table.notes, *self.drift.notes()]
        for name, rows in self.flagged.items():
            if rows:
                notes.append(f"{counted(rows, 'row')} {FLAG_MEANINGS[name]}: see the column {name}.")
        return notes


class Predictor:
    def __init__(self, path: Path, *, trust_code: bool = False) -> None:
        self.model = open_model(path, trust_code=trust_code)

    def predict(self, data: Data, **reading: Any) -> pd.DataFrame:
        """A row for each patient, in order, as `caretune predict` writes it. Keywords say how to read the file."""
        predictions = FilePredictions(self.model, data, reading)
        result = pd.concat(iter(predictions), ignore_index=True)
        for note in predictions.notes():
            warnings.warn(note, stacklevel=2)
        if isinstance(data, pd.DataFrame) and not predictions.table.joins_rows:
            result.index = data.index
        return result


def load(run: str | os.PathLike[str], *, trust_code: bool = False) -> Predictor:
    """Open a run folder's model, or a copy of its `model/` alone. Only `trust_code` lets a user's module run."""
    folder = existing(run)
    for path in (folder / MODEL_FOLDER, folder):
        if (path / MODEL_FILE).is_file():
            return Predictor(path, trust_code=trust_code)
    unfinished = " It has not finished: repeat its `caretune run`." if (folder / RUN_FILE).exists() else ""
    raise InputError(f"There is no model in {str(run)!r}.{unfinished}")
