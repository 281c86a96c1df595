"""Saves and opens `model/`: everything from a new file's cells to a prediction, with no pickle."""

from __future__ import annotations

import hashlib
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors.numpy

from ...datasets.errors import InputError
from ...datasets.new_data import Reader
from ...datasets.outcomes.target import Outcome
from ...datasets.parsing.column import Column
from ...datasets.preprocessing.encoding import Encoder
from ...datasets.preprocessing.marginals import Marginal
from ...datasets.preprocessing.population import Population
from ...models.families import FAMILIES, OWN_FAMILIES, Family
from ...models.families.own import OwnFamily
from ...models.fitted import Component, FittedModel, FoldModels
from ...models.forecast import Forecaster
from ...models.own_code import Code
from ...models.tasks import TASKS
from ...models.trials import Config, Weights
from .migrations import upgraded_model
from .model_schema import SavedCode, SavedComponent, SavedEncoder, SavedLabelling, SavedModel, SavedReader, SavedShape
from .records import Development
from .writing import PARTIAL, parse_json, write_json

MODEL_FOLDER = "model"
CODE_FOLDER = "code"
MODEL_FILE = "model.json"
WEIGHTS_FILE = "weights.safetensors"
POPULATION = "population"  # In the weights, its arrays stand beside those of the components.

ReadFile = Callable[[str], bytes]
"""Gives a file of a model's folder, by its path in there."""


@dataclass(frozen=True)
class ShippedModel:
    reader: Reader
    forecaster: Forecaster
    trusted_share: float
    """A row with more of its features empty than this is flagged."""
    outcome: Outcome
    outcome_columns: list[Column]
    development: Development
    folder: Path | None = None
    digest: str = ""
    """Where it was opened from, and a hash of the model.json there."""

    @property
    def encoder(self) -> Encoder:
        return self.forecaster.population.encoder

    @property
    def fitted(self) -> FittedModel:
        return self.forecaster.fitted


def _population_arrays(forecaster: Forecaster) -> Weights:
    population = forecaster.population
    if forecaster.mean is None:
        return {}
    arrays = {
        "sizes": np.array([len(marginal.values) for marginal in population.marginals]),
        "values": np.concatenate([marginal.values for marginal in population.marginals]),
        "shares": np.concatenate([marginal.shares for marginal in population.marginals]),
        "related": population.related,
        "correlations": population.correlations,
        "gap_covariances": population.gap_covariances,
        "seldom_empty": population.seldom_empty,
        "slopes": forecaster.slopes,
        "mean": forecaster.mean,
    }
    return {f"{POPULATION}/{name}": np.ascontiguousarray(array) for name, array in arrays.items()}


def _arrays_of(owner: str, arrays: Weights) -> Weights:
    return {name.removeprefix(f"{owner}/"): array for name, array in arrays.items() if name.startswith(f"{owner}/")}


def _forecaster(encoder: Encoder, fitted: FittedModel, saved: Weights) -> Forecaster:
    if not saved:  # Format 1 kept no population.
        return Forecaster(Population.assumed(encoder), fitted, np.empty((0, fitted.shape.outputs)), None)
    values, shares = (np.split(saved[name], np.cumsum(saved["sizes"])[:-1]) for name in ("values", "shares"))
    are_categories = [feature.levels is not None for feature in encoder.features]
    marginals = [Marginal(*own) for own in zip(values, shares, are_categories, strict=True)]
    population = Population(
        encoder, marginals, saved["related"], saved["correlations"], saved["gap_covariances"], saved["seldom_empty"]
    )
    return Forecaster(population, fitted, saved["slopes"], saved["mean"])


def _saved_code(code: Code, family: str, folder: Path) -> SavedCode:
    places = {path: f"{CODE_FOLDER}/{family}-{code.digest}/{path}" for path in code.files}
    for path, place in places.items():
        (folder / place).parent.mkdir(parents=True, exist_ok=True)
        (folder / place).write_bytes(code.files[path].encode())
    return SavedCode(reference=code.reference, files=places)


def _saved_component(component: Component, folder: Path) -> SavedComponent:
    config = component.models.config
    family = component.models.family
    code = family.code_to_save(config, component.models.weights) if isinstance(family, OwnFamily) else None
    return SavedComponent(
        id=config.id,
        family=family.name,
        params=config.params,
        share=component.share,
        own=family.key if isinstance(family, OwnFamily) else None,
        code=code and _saved_code(code, family.name, folder),
    )


def save_model(folder: Path, model: ShippedModel) -> None:
    partial = folder.with_name(f".{folder.name}{PARTIAL}")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir()
    arrays = _population_arrays(model.forecaster)
    for models in (component.models for component in model.fitted.components):
        arrays |= {f"{models.config.id}/{name}": array for name, array in models.weights.items()}
    components = [_saved_component(component, partial) for component in model.fitted.components]
    weights = safetensors.numpy.save(arrays)
    saved = SavedModel(
        outcome=model.fitted.task.name,
        task=model.fitted.task.saved(),
        reader=SavedReader.of(model.reader),
        labelling=SavedLabelling.of(model.outcome, model.outcome_columns),
        development=model.development,
        encoder=SavedEncoder.of(model.encoder),
        trusted_share=model.trusted_share,
        shape=SavedShape.of(model.fitted.shape),
        components=components,
        calibration=model.fitted.calibration.saved(),
        weights_sha256=hashlib.sha256(weights).hexdigest(),
    )
    (partial / WEIGHTS_FILE).write_bytes(weights)
    write_json(partial / MODEL_FILE, saved.model_dump())
    shutil.rmtree(folder, ignore_errors=True)
    partial.rename(folder)


def _code_of(component: SavedComponent, folder: Path, read: ReadFile, *, trust_code: bool) -> dict[str, Code]:
    if component.code is None:
        return {}
    reference = component.code.reference
    if not trust_code:
        raise InputError(
            f"This model runs {reference}, which is not part of caretune. If you trust whoever made {folder}, "
            "pass --trust-code, or trust_code=True."
        )
    files = {path: read(place).decode() for path, place in component.code.files.items()}
    code = Code(reference, files)
    code.load_or_refuse()
    return {reference: code}


def _family_of(component: SavedComponent, folder: Path, read: ReadFile, *, trust_code: bool) -> Family:
    if component.own is not None:
        code = _code_of(component, folder, read, trust_code=trust_code)
        return OWN_FAMILIES[component.own](component.family, code)
    if component.family not in FAMILIES:
        raise InputError(
            f"This model uses the family {component.family!r}, which is not part of caretune. "
            "In Python, give that family to `register_family` before calling `load`."
        )
    return FAMILIES[component.family]


def _weights_in(content: bytes, sha256: str | None) -> Weights:
    if sha256 is not None and hashlib.sha256(content).hexdigest() != sha256:
        raise ValueError(f"{WEIGHTS_FILE} is not the file that was saved with it. Copy the folder again.")
    return safetensors.numpy.load(content)


def _open(folder: Path, read: ReadFile, *, trust_code: bool) -> ShippedModel:
    described = read(MODEL_FILE)
    saved = SavedModel.model_validate(upgraded_model(parse_json(described, folder / MODEL_FILE)))
    arrays = _weights_in(read(WEIGHTS_FILE), saved.weights_sha256)
    task = TASKS[saved.outcome].from_saved(saved.task)
    shape = saved.shape.restore(task)
    components = []
    for component in saved.components:
        family = _family_of(component, folder, read, trust_code=trust_code)
        config = Config.of(family.name, component.params)
        models = FoldModels(family, config, _arrays_of(component.id, arrays), shape, task)
        components.append(Component(models, component.share))
    fitted = FittedModel(task, shape, components, task.load_calibration(saved.calibration))
    return ShippedModel(
        reader=saved.reader.restore(),
        forecaster=_forecaster(saved.encoder.restore(), fitted, _arrays_of(POPULATION, arrays)),
        trusted_share=saved.trusted_share,
        outcome=saved.labelling.restore(task),
        outcome_columns=[column.restore() for column in saved.labelling.columns],
        development=saved.development,
        folder=folder.absolute(),
        digest=hashlib.sha256(described).hexdigest(),
    )


def open_model(folder: Path, *, trust_code: bool, files: dict[str, bytes] | None = None) -> ShippedModel:
    """`files` gains each file that is read. Those that it already has are not read again."""
    known = {} if files is None else files

    def read(name: str) -> bytes:
        if name not in known:
            known[name] = (folder / name).read_bytes()
        return known[name]

    try:
        return _open(folder, read, trust_code=trust_code)
    except InputError:
        raise
    except Exception as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"The model in {folder} is damaged: {cause}") from error
