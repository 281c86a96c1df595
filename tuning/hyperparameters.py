"""Each family's hyperparameters, with their defaults, and the checking of a grid's axes."""

from __future__ import annotations

import functools
import json
from contextlib import suppress
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator, Field, TypeAdapter, ValidationError

from ..datasets.errors import InputError, suggestion
from ..datasets.settings import Settings, as_list
from ..models.problem import CLASSICAL, NETWORKS

Axes = dict[str, list[Any]]
Grid = dict[str, Axes]
"""By family, the values of each hyperparameter."""


def _dashed(value: Any) -> str:
    return "-".join(map(str, as_list(value))).lower().replace(" ", "")


_ACTIVATION = "(relu|softplus|sigmoid|tanh)"
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Rate = Annotated[float, Field(ge=0, lt=1)]
Count = Annotated[int, Field(ge=1, le=100_000)]
Fraction = Annotated[float, Field(gt=0, le=1)]
Layers = Annotated[str, BeforeValidator(_dashed), Field(pattern=r"^[1-9]\d{0,3}(-[1-9]\d{0,3}){0,15}$")]
Activations = Annotated[str, BeforeValidator(_dashed), Field(pattern=rf"^{_ACTIVATION}(-{_ACTIVATION})*$")]
Odd = Annotated[Literal[1, 3, 5, 7, 9, 11, 13, 15], BeforeValidator(lambda size: int(size))]
_FORMS = {"layers": "sizes such as 64-32", "activation": "relu, softplus, sigmoid or tanh, or one a layer: relu-tanh"}

# Each is a type and a default.
TRAINING: dict[str, tuple[Any, Any]] = {
    "optimizer": (Literal["sgd", "adamw"], "sgd"),
    "learning_rate": (Positive, 0.1),
    "momentum": (Rate, 0.0),
    "batch_size": (Count, 32),
    "epochs": (Count, 50),
    "loss": (Literal["cross_entropy", "weighted_cross_entropy", "focal", "mse"], "cross_entropy"),
    "weight_decay": (Amount, 0.0),
    "patience": (Count | None, None),
}
NETWORK = {
    "layers": (Layers, "32-16-8"),
    "activation": (Activations, "relu"),
    **TRAINING,
    "dropout": (Rate, 0.0),
    "input_dropout": (Rate, 0.0),
}
FAMILIES: dict[str, dict[str, tuple[Any, Any]]] = {
    "ann": NETWORK | {"sparsity": (Amount, 0.0)},
    "cnn": NETWORK | {"kernel_size": (Odd, 3)},
    "rnn": NETWORK | {"cell": (Literal["elman", "gru", "lstm"], "elman")},
    "extra_trees": {
        "trees": (Annotated[int, Field(ge=1, le=1000)], 100),
        "max_features": (Fraction, 0.3),
        "min_samples_leaf": (Count, 3),
    },
    "logistic": {"c": (Positive, 0.1)},
    "boosting": {
        "learning_rate": (Positive, 0.06),
        "max_depth": (Annotated[int, Field(ge=1, le=16)], 3),
        "min_samples_leaf": (Count, 10),
        "max_features": (Fraction, 0.3),
        "weight_decay": (Amount, 3.0),
        "epochs": (Annotated[int, Field(ge=1, le=5000)], 150),
        "patience": (Count | None, 30),
    },
}
assert set(FAMILIES) == {*NETWORKS, *CLASSICAL}


class Range(Settings):
    """So many values from one bound to the other, evenly or on a log scale."""

    min: float
    max: float
    count: Annotated[int, Field(ge=2, le=1_000_000)]
    log: bool = False

    def values(self, *, whole: bool) -> list[Any]:
        if self.min >= self.max or (self.log and self.min <= 0):
            raise InputError("a range needs min below max and, on a log scale, above 0")
        points = (np.geomspace if self.log else np.linspace)(self.min, self.max, self.count).tolist()
        return [round(point) if whole else float(f"{point:.8g}") for point in points]


@functools.cache
def _adapter(kind: Any) -> TypeAdapter[list[Any]]:
    return TypeAdapter(list[kind])


def _own_value(value: Any) -> Any:
    """A module's own setting, which a study file gives as text."""
    if isinstance(value, list | tuple):
        return [_own_value(item) for item in value]
    if isinstance(value, str):
        with suppress(ValueError):
            return json.loads(value.lower() if value in ("True", "False") else value)
    return value.item() if isinstance(value, np.generic) else value


def _axis(key: str, given: Any, known: dict[str, tuple[Any, Any]]) -> list[Any]:
    if isinstance(given, dict):
        whole = (
            not isinstance(known[key][1], float)
            if key in known
            else all(isinstance(_own_value(given.get(bound)), int) for bound in ("min", "max"))
        )
        given = Range(**given).values(whole=whole)
    values = _adapter(known[key][0]).validate_python(as_list(given)) if key in known else _own_value(as_list(given))
    if not values:
        raise InputError("it has no values")
    return list({repr(value): value for value in values}.values())


def settings_of(family: str, modules: dict[str, str]) -> dict[str, tuple[Any, Any]]:
    return TRAINING if family in modules else FAMILIES[family]


def with_defaults(family: str, axes: Axes, modules: dict[str, str]) -> Axes:
    """Every hyperparameter of the family. AdamW wants a far lower learning rate than SGD."""
    defaults = {key: [default] for key, (_, default) in settings_of(family, modules).items()}
    if "adamw" in axes.get("optimizer", []):
        defaults["learning_rate"] = [0.003]
    if axes.get("optimizer") == ["adamw"] and any(axes.get("momentum", [])):
        raise InputError(f"{family}.momentum applies to `optimizer: sgd` only.")
    return defaults | axes


def checked_grid(given: Any, where: str, modules: dict[str, str]) -> Grid:
    """Every axis as a list of valid values. `modules` gains the families that name a user's module."""
    given = given if isinstance(given, dict) else dict.fromkeys(map(str, as_list(given)))
    grid: Grid = {}
    for family, axes in given.items():
        if not isinstance(axes := axes or {}, dict):
            raise InputError(f"{where}.{family}: give its hyperparameters, as in `{family}: {{epochs: [20, 50]}}`.")
        if "module" in axes:
            if family in FAMILIES or not str(family).isidentifier() or ".py:" not in str(axes["module"]):
                raise InputError(
                    f"{where}.{family}: give a module a name of its own: `my_net: {{module: file.py:Net}}`."
                )
            modules[family] = str(as_list(axes["module"])[0])
        if family not in FAMILIES and family not in modules:
            raise InputError(f"{where}: there is no family {family!r}. {suggestion(str(family), FAMILIES)}")
        known, grid[family] = settings_of(family, modules), {}
        for key, values in axes.items():
            if key not in known and family not in modules:
                raise InputError(f"{where}.{family}: unknown key {key!r}. {suggestion(str(key), known)}")
            try:
                grid[family][key] = _axis(key, values, known)
            except ValidationError as error:
                first = error.errors()[0]
                rule = f"write {_FORMS[key]}" if key in _FORMS and first["type"] != "missing" else first["msg"]
                inner = f" ({first['loc'][0]})" if isinstance(values, dict) and isinstance(first["loc"][0], str) else ""
                raise InputError(f"{where}.{family}.{key}{inner}: {rule}, not {first['input']!r}.") from None
            except InputError as error:
                raise InputError(f"{where}.{family}.{key}: {error}.") from None
    return grid
