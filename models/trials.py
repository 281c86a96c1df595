"""A configuration, the training that serves it, and its result. Importing this loads no torch."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol, get_args

from ..datasets.arrays import Array

if TYPE_CHECKING:
    from .families.base import Family

Params = dict[str, Any]
"""By hyperparameter, its value."""
Weights = dict[str, Array]
"""All that a configuration's fold models have learned, as named arrays."""
Scores = dict[str, float]
OWN_METRIC = "own_metric"
"""The name among the scores of a metric that the user wrote."""
State = dict[str, Any]
"""All that a training needs to go on from where it stopped. It holds only arrays, plain values and more such dicts."""
Status = Literal["complete", "pruned", "diverged", "failed"]
STATUSES: tuple[Status, ...] = get_args(Status)  # The best comes first.


def digest(value: object) -> str:
    """A short hash. Ids and seeds are made from it, so a change here would change every result."""
    return hashlib.blake2b(repr(value).encode(), digest_size=6).hexdigest()


class Config(NamedTuple):
    """One point of the search: a family, and a value for each of its hyperparameters."""

    family: str
    params: Params
    id: str
    training_id: str
    """Configurations that differ only in `epochs` have the same one, and are trained once.

    Under a cosine schedule they do not, as the epochs then set the pace of the whole training.
    """

    @classmethod
    def of(cls, family: str, params: Params) -> Config:
        shaping = dict(params)
        if params.get("schedule") != "cosine":
            shaping.pop("epochs", None)
        if params.get("schedule") == "constant":
            del shaping["schedule"]  # Format 1 had no such key, and its ids must stay as they are.
        training_id = digest((family, sorted(shaping.items())))
        config_id = f"{family}-{digest((training_id, params.get('epochs')))}"
        return cls(family, params, config_id, training_id)

    @property
    def epochs(self) -> int:
        """This is 0 in a family that has no epochs."""
        return int(self.params.get("epochs", 0))


class Training(NamedTuple):
    """One fit on each fold. It serves all of `configs`, and lasts at most `epochs`."""

    family: Family
    configs: tuple[Config, ...]
    """The one with the fewest epochs comes first."""
    epochs: int
    done: int = 0
    """The epochs that an earlier rung has trained, if its state was kept."""

    @property
    def id(self) -> str:
        """That of its longest configuration, which is the last to be settled."""
        return self.configs[-1].id

    @property
    def config(self) -> Config:
        """The first configuration, which stands for the others in all but `epochs`."""
        return self.configs[0]


class CurvePoint(NamedTuple):
    """One epoch of a learning curve, as means over the folds. The task says what the score is."""

    training_loss: float
    validation_loss: float
    training_score: float
    validation_score: float


@dataclass(frozen=True)
class TrialResult:
    """What became of one configuration. Its model is the average of its fold models."""

    config: Config
    status: Status
    epochs_trained: int = 0
    best_epoch: int = 0
    scores: Scores = field(default_factory=dict)
    """The selection scores, from out-of-fold predictions."""
    note: str = ""
    """Why it failed, if it did."""
    outlook: float = math.inf
    """For one that is pruned, the validation loss that its curve is heading for."""
    curve: Array | None = None  # (epochs, 4): a CurvePoint an epoch
    out_of_fold: Array | None = None  # (rows, outputs)
    weights: Weights | None = None

    def as_state(self) -> State:
        return {key: value for key, value in vars(self).items() if key != "config"}

    def without_model(self) -> TrialResult:
        return replace(self, out_of_fold=None, weights=None)

    def without_arrays(self) -> TrialResult:
        return replace(self, curve=None, out_of_fold=None, weights=None)


class Trainer(Protocol):
    """Trains one pack, a piece at a time."""

    @property
    def finished(self) -> bool: ...

    def advance(self, deadline: float = math.inf) -> None:
        """Do the next piece of work, such as an epoch, and cut it short at `deadline`."""

    def curves(self) -> dict[str, Array]:
        """Each configuration's learning curve so far, by its id."""

    def results(self) -> list[TrialResult]:
        """Each configuration's result, were training to end now."""

    def states(self) -> dict[str, State]:
        """By training id: every training's state or, once the pack is finished, those that a later rung may go on with.

        A trainer that cannot go on from a state gives none.
        """

    def restore(self, states: Sequence[State]) -> None:
        """Go on from these, one for each training, as if there had been no stop. It comes before any `advance`."""
