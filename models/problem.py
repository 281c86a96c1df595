"""What a trainer is given: the encoded development rows of one split."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from ..datasets.arrays import Array
from .own_code import Code
from .trials import OWN_METRIC, Config, Scores

if TYPE_CHECKING:
    from .tasks.base import Task

ROWS_FOR_A_FOLLOW_UP = 1.8  # A patient has a row for each period that they entered.


@dataclass(frozen=True)
class Shape:
    """All that planning a search and building a network need to know of a table."""

    rows: int
    width: int
    """The columns of the encoded matrix."""
    outputs: int
    """The numbers that a network gives for each row. For classes, there is one a class."""
    folds: int
    steps: int
    """How many steps the CNN and the RNN read a row in."""
    outcome: str = "classes"
    """The name of the task."""
    estimators: int = 1
    """How many of scikit-learn's estimators the task fits for each fold."""

    @property
    def channels(self) -> int:
        """How many columns the CNN and the RNN read in each step."""
        return math.ceil(self.width / self.steps)

    @property
    def training_rows(self) -> float:
        """How many rows each fold trains on, on average."""
        return self.rows * (1 - 1 / self.folds)

    @property
    def estimator_rows(self) -> float:
        """About how many rows one of scikit-learn's estimators is fitted to."""
        return self.training_rows * (ROWS_FOR_A_FOLLOW_UP if self.outcome == "survival" else 1)


@dataclass(frozen=True)
class Problem:
    task: Task
    x: Array  # (rows, width), float32, finite
    y: Array  # For each row, its outcome as the task reads it
    fold: Array  # (rows,): the fold that validates on the row
    trainable: Array  # (rows,): False for rows that Missing Care keeps out of training
    shape: Shape
    seed: int = 0
    honest_share: float = 1.0  # How much of the out-of-fold skill is real, and not owed to the choice of columns.
    own_metric: Code | None = None
    own_losses: Mapping[str, Code] = field(default_factory=dict)
    """By the way that a configuration spells each."""

    def selection_scores(self, out_of_fold: Array) -> Scores:
        scores = self.task.selection_scores(self.y, out_of_fold)
        if self.own_metric:
            # It gets copies, which it is free to change.
            own = self.own_metric.load()(self.y.copy(), self.task.plain_predictions(out_of_fold).astype(float))
            scores[OWN_METRIC] = float(own)
        return scores

    def training_rows(self, fold: int) -> Array:
        return np.flatnonzero((self.fold != fold) & self.trainable)

    def validation_rows(self, fold: int) -> Array:
        return np.flatnonzero(self.fold == fold)

    def out_of_fold(self, by_fold: Sequence[Array]) -> Array:
        """Each fold's predictions for its validation rows -> one array, in the order of the rows."""
        predictions = np.empty((len(self.y), by_fold[0].shape[1]), np.float32)
        for fold, part in enumerate(by_fold):
            predictions[self.validation_rows(fold)] = part
        return predictions

    def random_stream(self, config: Config, fold: int) -> np.random.Generator:
        """The random numbers of one training on one fold. They do not depend on what else is in its pack."""
        return np.random.default_rng([self.seed, int(config.training_id, 16), fold])


def with_every_stratum(complete: Array, strata: Array, fold: Array) -> Array:
    """Which rows to train on, given those that are `complete` enough for Missing Care.

    Every fold must train on every stratum. So a stratum that is complete in a single fold keeps its sparse rows.
    """
    scarce = [stratum for stratum in np.unique(strata) if len(np.unique(fold[complete & (strata == stratum)])) < 2]
    trainable: Array = complete | np.isin(strata, scarce)
    return trainable
