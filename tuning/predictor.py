"""The saved model: everything from a new file's cells to a prediction. It needs no Ray and holds no pickle."""

from __future__ import annotations

import itertools
import operator
import os
import re
import shutil
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import safetensors.numpy
from pydantic import TypeAdapter, ValidationError

from ..datasets.cells import natural_order
from ..datasets.drift import Drift
from ..datasets.encoding import Encoder, missing_share
from ..datasets.errors import InputError, counted
from ..datasets.files import existing
from ..datasets.reader import AS_WRITTEN, Reader
from ..datasets.settings import Reading, explain
from ..datasets.source import Data
from ..models.ensemble import Ensemble
from ..models.families import predictor_for
from ..models.problem import Array, Shape, Weights
from ..models.scores import decide
from .storage import FORMAT_VERSION, read_json, write_json


@dataclass(frozen=True)
class Model:
    """The content of model.json."""

    classes: list[str]
    """With two, the positive one is second."""
    reader: Reader
    encoder: Encoder
    trusted_share: float
    """A row with more of its features empty than this is flagged."""
    shape: Shape
    ensemble: Ensemble
    format_version: int = FORMAT_VERSION


def save_model(path: Path, model: Model, weights: Mapping[str, Weights], sources: Mapping[str, str]) -> None:
    """`weights` are by configuration, and `sources` by family."""
    partial = path.with_name(".model.partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir()
    arrays = {f"{m.id}/{name}": array for m in model.ensemble.members for name, array in weights[m.id].items()}
    (partial / "weights.safetensors").write_bytes(safetensors.numpy.save(arrays))
    write_json(partial / "model.json", TypeAdapter(Model).dump_python(model, mode="json"))
    for family in sources.keys() & {member.model for member in model.ensemble.members}:
        (partial / f"{family}.py").write_text(sources[family], encoding="utf-8")
    shutil.rmtree(path, ignore_errors=True)
    partial.rename(path)


def probability_columns(p: Array, classes: list[str]) -> dict[str, Array]:
    return {f"probability_{label}": p[:, classes.index(label)] for label in sorted(classes, key=natural_order)}


def typed_labels(classes: list[str]) -> Array:
    """Whole numbers and booleans as themselves, which is what reading the written file gives."""
    if all(re.fullmatch(r"-?\d{1,15}", label) for label in classes):
        return np.array(classes, dtype=np.int64)
    return np.array(classes) == "True" if set(classes) == {"True", "False"} else np.array(classes, dtype=object)


class Predictor:
    def __init__(self, path: Path, *, trust_code: bool = False) -> None:
        try:
            self.model = model = TypeAdapter(Model).validate_python(read_json(path / "model.json"))
            arrays = safetensors.numpy.load_file(path / "weights.safetensors")
            self.members = []
            for member in model.ensemble.members:
                source = None
                if "module" in member.params:
                    if not trust_code:
                        raise InputError(
                            f"This model runs its own code, {path / f'{member.model}.py'}. If you trust that file, "
                            "pass --trust-code, or trust_code=True."
                        )
                    source = (path / f"{Path(member.model).name}.py").read_text(encoding="utf-8")
                weights = {name.split("/", 1)[1]: a for name, a in arrays.items() if name.startswith(f"{member.id}/")}
                self.members.append(predictor_for(member.config, weights, model.shape, source))
        except InputError:
            raise
        except Exception as error:
            raise InputError(f"The model in {path} is damaged: {str(error).splitlines()[0]}") from error

    def predict(self, data: Data, **reading: Any) -> pd.DataFrame:
        """A row a patient, in order, as `caretune predict` writes it. Keywords say how to read the file."""
        notes: list[str] = []
        result = pd.concat(self.stream(data, reading, notes), ignore_index=True)
        for note in notes:
            warnings.warn(note, stacklevel=2)
        if isinstance(data, pd.DataFrame) and self.model.reader.time is None:
            result.index = data.index
        return result

    def stream(self, data: Data, reading: dict[str, Any], notes: list[str]) -> Iterator[pd.DataFrame]:
        """The predictions, a block at a time. `notes` gains what the user should know of the file."""
        model, drift, flagged = self.model, Drift(self.model.encoder), Counter[str]()
        try:
            opened = model.reader.open(data, reading)
        except ValidationError as error:
            raise explain(error, Reading.model_fields) from None
        for frame in opened.frames():
            x = model.encoder.encode(frame)
            with ThreadPoolExecutor(os.cpu_count()) as pool:  # Trees and networks both release the interpreter.
                p = model.ensemble.combine(list(pool.map(operator.call, self.members, itertools.repeat(x))))
            flags = {"too_empty": missing_share(frame, model.encoder.names) > model.trusted_share}
            if model.reader.rules:
                columns = {column.name: column for column in opened.columns}
                flags["ineligible"] = ~np.all([rule.holds(frame, columns) for rule in model.reader.rules], axis=0)
            drift.add(frame)
            flagged.update({name: int(rows.sum()) for name, rows in flags.items()})
            carried = {opened.identifier: frame[AS_WRITTEN].array} if opened.identifier else {}
            predicted = typed_labels(model.classes)[decide(p, model.ensemble.threshold)]
            yield pd.DataFrame(carried | {"prediction": predicted} | probability_columns(p, model.classes) | flags)
        notes += [*opened.notes, *drift.notes()]
        meanings = {
            "too_empty": "emptier than the model can be trusted on",
            "ineligible": "outside the study's `include:`",
        }
        notes += [f"{counted(n, 'row')} {meanings[name]}: see the column {name}." for name, n in flagged.items() if n]


def load(run: str | os.PathLike[str], *, trust_code: bool = False) -> Predictor:
    """Open a run folder's model, or a copy of its `model/` alone. Only `trust_code` lets a user's module run."""
    folder = existing(run)
    for path in (folder / "model", folder):
        if (path / "model.json").is_file():
            return Predictor(path, trust_code=trust_code)
    unfinished = " It has not finished: repeat its `caretune run`." if (folder / "run.json").exists() else ""
    raise InputError(f"There is no model in {str(run)!r}.{unfinished}")
