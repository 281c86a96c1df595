"""Follows one training's mean curve, and settles the epoch at which each of its configurations stops."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from .problem import Array, Config, Outcome, Training, Weights
from .scores import selection_scores


class Monitor:
    def __init__(self, training: Training, y: Array) -> None:
        self.training = training
        self.y = y
        self.patience: int | None = training.config.params["patience"]
        self.curve: list[Sequence[float]] = []
        self.best = Outcome(training.config, "pruned")
        self.best_loss = math.inf
        self.settled: dict[str, Outcome] = {}
        self.finished = self.diverged = False

    def record(
        self, point: Sequence[float], snapshot: Callable[[], tuple[Array, Weights]], *, needed: bool, whole: bool = True
    ) -> None:
        """Take an epoch's point of the curve.

        `snapshot` gives that epoch's out-of-fold predictions and weights. It is called only if a configuration
        may stop there, or if the caller may ask for outcomes now (`needed`). An epoch that a deadline cut
        short is not `whole`, and settles nothing.
        """
        epoch, loss = len(self.curve) + 1, point[1]
        open_configs = [config for config in self.training.configs if config.id not in self.settled]
        if not math.isfinite(loss):
            self.settled |= {config.id: Outcome(config, "diverged", epoch) for config in open_configs}
            self.finished = self.diverged = True
            return
        self.curve.append(point)
        ending = [config for config in open_configs if config.epochs == epoch and whole]
        self.finished = epoch >= self.training.epochs and whole
        if loss < self.best_loss if self.patience else (ending or needed or self.finished):
            out_of_fold, weights = snapshot()
            self.best = replace(self.best, best_epoch=epoch, out_of_fold=out_of_fold, weights=weights)
            self.best_loss = loss
        if whole and self.patience and epoch - self.best.best_epoch >= self.patience:
            ending, self.finished = open_configs, True
        self.settled |= {config.id: replace(self._so_far(config), status="complete") for config in ending}

    def _so_far(self, config: Config) -> Outcome:
        assert self.best.out_of_fold is not None
        scores = selection_scores(self.y, self.best.out_of_fold)
        return replace(
            self.best, config=config, epochs_trained=len(self.curve), scores=scores, curve=self._curve(config)
        )

    def _curve(self, config: Config) -> Array:
        return np.array(self.curve[: config.epochs], dtype=np.float32)

    def curves(self) -> dict[str, Array]:
        return {config.id: self._curve(config) for config in self.training.configs}

    def outcomes(self) -> list[Outcome]:
        return [self.settled.get(config.id) or self._so_far(config) for config in self.training.configs]
