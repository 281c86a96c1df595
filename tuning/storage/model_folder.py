"""Saves and opens `model/`: everything from a new file's cells to a prediction, with no pickle."""

from __future__ import annotations

import hashlib
import shutil
from dataclasses import dataclass
from pathlib import Path

import safetensors.numpy

from ...datasets.errors import InputError
from ...datasets.new_data import Reader
from ...datasets.preprocessing.encoding import Encoder
from ...models.families import FAMILIES, OWN_FAMILIES, Family
from ...models.families.own import OwnFamily
from ...models.fitted import Component, FittedModel, FoldModels
from ...models.own_code import Code
from ...models.tasks import TASKS
from ...models.trials import Config, Weights
from .migrations import upgraded_model
from .model_schema import SavedCode, SavedComponent, SavedEncoder, SavedModel, SavedReader, SavedShape
from .writing import PARTIAL, read_json, write_json

MODEL_FOLDER = "model"
CODE_FOLDER = "code"
MODEL_FILE = "model.json"
WEIGHTS_FILE = "weights.safetensors"


@dataclass(frozen=True)
class ShippedModel:
    reader: Reader
    encoder: Encoder
    trusted_share: float
    """A row with more of its features empty than this is flagged."""
    fitted: FittedModel


def _saved_code(code: Code, family: str, folder: Path) -> SavedCode:
    places = {path: f"{CODE_FOLDER}/{family}-{code.digest}/{path}" for path in code.files}
    for path, place in places.items():
        (folder / place).parent.mkdir(parents=True, exist_ok=True)
        (folder / place).write_text(code.files[path], encoding="utf-8")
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
    arrays: Weights = {}
    for models in (component.models for component in model.fitted.components):
        arrays |= {f"{models.config.id}/{name}": array for name, array in models.weights.items()}
    components = [_saved_component(component, partial) for component in model.fitted.components]
    weights = safetensors.numpy.save(arrays)
    saved = SavedModel(
        outcome=model.fitted.task.name,
        task=model.fitted.task.saved(),
        reader=SavedReader.of(model.reader),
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


def _code_of(component: SavedComponent, folder: Path, *, trust_code: bool) -> dict[str, Code]:
    if component.code is None:
        return {}
    reference = component.code.reference
    if not trust_code:
        raise InputError(
            f"This model runs {reference}, which is not part of caretune. If you trust whoever made {folder}, "
            "pass --trust-code, or trust_code=True."
        )
    files = {path: (folder / place).read_text(encoding="utf-8") for path, place in component.code.files.items()}
    code = Code(reference, files)
    code.load_or_refuse()
    return {reference: code}


def _family_of(component: SavedComponent, folder: Path, *, trust_code: bool) -> Family:
    if component.own is not None:
        return OWN_FAMILIES[component.own](component.family, _code_of(component, folder, trust_code=trust_code))
    if component.family not in FAMILIES:
        raise InputError(
            f"This model uses the family {component.family!r}, which is not part of caretune. "
            "In Python, give that family to `register_family` before calling `load`."
        )
    return FAMILIES[component.family]


def _read_weights(folder: Path, sha256: str | None) -> Weights:
    content = (folder / WEIGHTS_FILE).read_bytes()
    if sha256 is not None and hashlib.sha256(content).hexdigest() != sha256:
        raise ValueError(f"{WEIGHTS_FILE} is not the file that was saved with it. Copy the folder again.")
    return safetensors.numpy.load(content)


def _open(folder: Path, *, trust_code: bool) -> ShippedModel:
    saved = SavedModel.model_validate(upgraded_model(read_json(folder / MODEL_FILE)))
    arrays = _read_weights(folder, saved.weights_sha256)
    task = TASKS[saved.outcome].from_saved(saved.task)
    shape = saved.shape.restore(task)
    components = []
    for component in saved.components:
        family = _family_of(component, folder, trust_code=trust_code)
        prefix = f"{component.id}/"
        weights = {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}
        models = FoldModels(family, Config.of(family.name, component.params), weights, shape, task)
        components.append(Component(models, component.share))
    fitted = FittedModel(task, shape, components, task.load_calibration(saved.calibration))
    return ShippedModel(saved.reader.restore(), saved.encoder.restore(), saved.trusted_share, fitted)


def open_model(folder: Path, *, trust_code: bool) -> ShippedModel:
    try:
        return _open(folder, trust_code=trust_code)
    except InputError:
        raise
    except Exception as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"The model in {folder} is damaged: {cause}") from error
