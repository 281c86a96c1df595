"""What a trainer is given and what it returns. Importing this loads no torch."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol, get_args

import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]
Weights = dict[str, Array]
Status = Literal["complete", "pruned", "diverged", "failed"]
STATUSES: tuple[Status, ...] = get_args(Status)  # The best first.

NETWORKS = ("ann", "cnn", "rnn")
CLASSICAL = ("extra_trees", "logistic", "boosting")
# What the trainer reads. A user's own module is given every other hyperparameter.
TRAINER_KEYS = frozenset({
    "module", "optimizer", "learning_rate", "momentum", "weight_decay", "batch_size", "epochs", "loss", "patience",
})  # fmt: skip
CURVE = ("loss/training", "loss/validation", "accuracy/training", "accuracy/validation")


def digest(value: object) -> str:
    return hashlib.blake2b(repr(value).encode(), digest_size=6).hexdigest()


class Config(NamedTuple):
    """One point of the grid. Configurations with one `run` differ only in `epochs`, and share a training."""

    model: str
    params: dict[str, Any]
    id: str
    run: str

    @classmethod
    def of(cls, model: str, params: dict[str, Any]) -> Config:
        run = digest((model, sorted(item for item in params.items() if item[0] != "epochs")))
        return cls(model, params, f"{model}-{digest((run, params.get('epochs')))}", run)

    @property
    def epochs(self) -> int:
        return int(self.params.get("epochs", 0))


class Training(NamedTuple):
    """One training run a fold, which serves all of `configs` and lasts at most `epochs`."""

    configs: tuple[Config, ...]
    epochs: int

    @property
    def config(self) -> Config:
        return self.configs[0]


@dataclass(frozen=True)
class Shape:
    """All that planning and building a network need to know of a table."""

    rows: int
    width: int
    classes: int
    folds: int
    steps: int
    """How many steps the CNN and the RNN read a row in."""

    @property
    def channels(self) -> int:
        return math.ceil(self.width / self.steps)


@dataclass(frozen=True)
class Problem:
    """The development rows of one split. With two classes, class 1 is the positive one."""

    x: Array  # (rows, width), float32, finite
    y: Array  # (rows,)
    fold: Array  # (rows,): the fold that validates on the row
    trainable: Array  # (rows,): False for rows that Missing Care keeps out of training
    shape: Shape
    seed: int = 0
    sources: Mapping[str, str] = field(default_factory=dict)
    """The source text of each family that is a user's own module."""

    def training_rows(self, fold: int) -> Array:
        return np.flatnonzero((self.fold != fold) & self.trainable)

    def validation_rows(self, fold: int) -> Array:
        return np.flatnonzero(self.fold == fold)

    def stream(self, config: Config, fold: int) -> np.random.Generator:
        """A member's own random numbers, which do not depend on its pack."""
        return np.random.default_rng([self.seed, int(config.run, 16), fold])


@dataclass
class Outcome:
    """What became of one configuration. Its model is the average of its fold members."""

    config: Config
    status: Status
    epochs_trained: int = 0
    best_epoch: int = 0
    scores: dict[str, float] = field(default_factory=dict)
    note: str = ""
    curve: Array | None = None  # (epochs, len(CURVE))
    out_of_fold: Array | None = None  # (rows, classes)
    weights: Weights | None = None


class Trainer(Protocol):
    """Trains one pack, a piece at a time."""

    @property
    def finished(self) -> bool: ...

    def advance(self, deadline: float = math.inf) -> None:
        """Do the next piece of work (an epoch, or a fold), cutting it short at `deadline`."""

    def curves(self) -> dict[str, Array]:
        """Each configuration's curve so far, by its id."""

    def outcomes(self) -> list[Outcome]:
        """Each configuration's result, were training to end now."""
