"""What the rest of caretune asks of a kind of model.

A family is a small object that travels to the workers with its trainings. It imports its library only inside
the methods that train or predict, so that planning a search loads neither torch nor scikit-learn.
"""

from __future__ import annotations

import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from typing import Any

from ...datasets.arrays import Array
from ...datasets.errors import InputError
from ..problem import Problem, Shape
from ..tasks.base import Task
from ..trials import Config, Params, Trainer, Training, Weights
from .hyperparameters import Axes, Hyperparameter

PredictByFold = Callable[[Array], Array]
"""Encoded rows (rows, width) -> each fold model's predictions (folds, rows, outputs)."""
Ladder = list[dict[str, Any]]
"""A family's first configuration, and then what each further step of a preset's budget changes in the grid."""


class Family(ABC):
    name: str
    """Its key under `models:` in a study."""
    hyperparameters: Mapping[str, Hyperparameter]
    outcomes: Collection[str] = ("classes",)
    """The names of the tasks that it serves."""
    takes_other_keys = False
    """Whether a study may give it keys that are not among its `hyperparameters`."""
    grid_rule = "no point of its grid can be built"
    """What the user is told if `canonical` refuses every point."""
    constrained_keys: tuple[str, ...] = ()
    """The keys whose values `canonical` may refuse to combine."""
    free_in_a_pack: frozenset[str] = frozenset()
    """If its trainings run in step, those of one pack may differ in these keys and in no other."""
    trains_by_epoch = False
    """Whether a scheduler can stop a training after any epoch, and save time by it."""
    uses_gpu = False
    library = ""
    """The slow import that predicting needs, if any. A run loads it while it waits for the workers."""
    preset_share = 0.0
    """Its share of a preset's budget. A family with none is searched only when a study names it."""
    usual_blend_share = 3.0
    """Its weight in a blend, relative to other families', when there are too few events to choose one."""

    # The grid

    def with_defaults(self, axes: Axes, task: Task) -> Axes:
        """These axes, with one value for each hyperparameter that they leave out."""
        return {key: [each.default] for key, each in self.hyperparameters.items()} | axes

    def check_for(self, axes: Axes, task: Task) -> None:
        """Refuse a study that asks of it what this kind of outcome does not allow."""
        if task.name not in self.outcomes:
            raise InputError(
                f"The family {self.name!r} cannot predict an outcome of the kind {task.name!r}. "
                f"The plain model for that kind is {task.reference_family!r}."
            )

    def spelled(self, key: str, value: Any) -> Any:
        """A value of an axis as a configuration has it, which is the same on every machine."""
        return value

    def canonical(self, params: Params) -> Params | None:
        """One spelling for points that train alike, or None for a point that cannot be built. It may edit `params`."""
        return params

    def suits(self, shape: Shape) -> bool:
        """Whether a preset should search it on a table of this size."""
        return True

    def ladder(self, shape: Shape) -> Ladder:
        """The grids that a preset climbs through, as far as its budget goes. The most useful step comes first."""
        return [{}]

    def cheapened(self, axes: Axes, share: float) -> Axes:
        """The foot of the ladder, cut down to about this share of its cost."""
        return axes

    # Cost and packing. These are pure functions of the settings and the shape, so no result depends on a clock.

    @abstractmethod
    def pack_seconds(self, trainings: Sequence[Training], shape: Shape) -> float:
        """The estimated time to train one pack on all folds, on one core of the processor in docs/performance.md."""

    @abstractmethod
    def pack_key(self, config: Config) -> Hashable:
        """Two of the family's trainings may share a pack if this is the same for both."""

    @abstractmethod
    def pack_size(self, config: Config, shape: Shape, *, on_gpu: bool = False) -> int:
        """The most trainings like this one that a pack should hold."""

    def memory_bytes(self, config: Config, shape: Shape) -> int:
        """About how much memory one training takes, on all its folds, beside the table."""
        return 0

    def state_bytes(self, config: Config, shape: Shape) -> int:
        """About how large a training's state is, in a family that `trains_by_epoch`."""
        return 0

    # Training and predicting

    @abstractmethod
    def prepare_worker(self) -> None:
        """Load the family's library and hold it to one core, so that results do not depend on the number of cores."""

    @abstractmethod
    def trainer(self, problem: Problem, trainings: Sequence[Training], device: str, *, watched: bool) -> Trainer:
        """`watched` says that a scheduler will ask for results after every epoch."""

    @abstractmethod
    def predictor(self, config: Config, weights: Weights, shape: Shape, task: Task) -> PredictByFold:
        """Rebuild a trained configuration on the CPU. Several threads may call the result at once."""

    def describe_failure(self, error: Exception) -> str:
        """What the user is told of an error in training."""
        return traceback.format_exception_only(error)[-1].strip()


def likely_epochs(training: Training) -> float:
    """How many more epochs a training is likely to take. Under `patience`, the best comes a third of the way in."""
    patience = training.config.params["patience"]
    if not patience:
        return training.epochs - training.done
    return float(
        min(training.epochs - training.done, max(patience, training.configs[-1].epochs / 3 + patience - training.done))
    )
