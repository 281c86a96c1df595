"""Follows one training's learning curve, and settles the epoch at which each of its configurations stops."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..datasets.arrays import Array
from .problem import Problem
from .trials import Config, CurvePoint, State, Training, TrialResult, Weights

Snapshot = Callable[[], tuple[Array, Weights]]
"""Copies the present epoch's out-of-fold predictions and weights. That is costly, so it is called only when needed."""


def outlook(losses: Array, epochs: int) -> float:
    """The loss after so many epochs, if it goes on changing as it has over the later half of this curve.

    It is taken to change by as much whenever the epochs double. So a network that learns slowly and steadily can come
    out ahead of one that has learned fast and begun to overfit.
    """
    done = len(losses)
    later = np.log(np.arange(done // 2, done) + 1)
    later -= later.mean()
    slope = losses[done // 2 :] @ later / (later @ later) if len(later) > 1 else 0.0
    return float(losses[-max(2, done // 4) :].mean() + slope * math.log(epochs / done))


class Monitor:
    def __init__(self, training: Training, problem: Problem) -> None:
        self.training = training
        self.problem = problem
        self.patience: int | None = training.config.params["patience"]
        self.loss_name: str | None = training.config.params.get("loss")
        self.curve: list[CurvePoint] = []
        self.kept = TrialResult(training.config, "pruned")
        """The epoch whose model is kept: the best one under `patience`, and otherwise the latest that was copied."""
        self.kept_loss = math.inf
        self.settled: dict[str, TrialResult] = {}
        self.finished = False
        self.diverged = False

    def record(self, point: CurvePoint, snapshot: Snapshot, *, may_be_asked: bool, cut_short: bool = False) -> None:
        """Take the next epoch's point of the curve.

        `may_be_asked` says that the caller might want results after this very epoch. An epoch that a deadline
        has `cut_short` can give a model, but completes no configuration.
        """
        epoch = len(self.curve) + 1
        unsettled = [config for config in self.training.configs if config.id not in self.settled]
        if not math.isfinite(point.validation_loss):
            self.settled |= {config.id: TrialResult(config, "diverged", epoch) for config in unsettled}
            self.finished = True
            self.diverged = True
            return

        self.curve.append(point)
        ending = [] if cut_short else [config for config in unsettled if config.epochs == epoch]
        self.finished = epoch >= self.training.epochs and not cut_short
        loss = point.validation_loss
        if self.patience and self.loss_name in self.problem.task.biased_losses:
            loss = float(self.problem.task.row_losses(self.problem.y, self._without_bias(snapshot()[0])).mean())
        is_wanted = bool(ending) or may_be_asked or self.finished
        worth_keeping = loss < self.kept_loss if self.patience else is_wanted
        if worth_keeping:
            out_of_fold, weights = snapshot()
            self.kept = replace(self.kept, best_epoch=epoch, out_of_fold=out_of_fold, weights=weights)
            self.kept_loss = loss

        out_of_patience = self.patience is not None and epoch - self.kept.best_epoch >= self.patience
        if out_of_patience and not cut_short:
            ending = unsettled
            self.finished = True
        for config in ending:
            self.settled[config.id] = replace(self._result_so_far(config), status="complete")

    def _without_bias(self, out_of_fold: Array) -> Array:
        return self.problem.task.without_bias_of(self.loss_name, self.problem.y, out_of_fold)

    def _result_so_far(self, config: Config) -> TrialResult:
        assert self.kept.out_of_fold is not None
        scores = self.problem.selection_scores(self._without_bias(self.kept.out_of_fold))
        curve = self._curve_of(config)
        return replace(self.kept, config=config, epochs_trained=len(self.curve), scores=scores, curve=curve)

    def _with_outlook(self, result: TrialResult) -> TrialResult:
        losses = np.array([point.validation_loss for point in self.curve])
        heading_for = outlook(losses, self.training.configs[-1].epochs)
        if self.loss_name in self.problem.task.biased_losses:
            heading_for += result.scores[self.problem.task.selection_metrics[0]] - losses[result.best_epoch - 1]
        return replace(result, outlook=min(heading_for, self.kept_loss) if self.patience else heading_for)

    def _curve_of(self, config: Config) -> Array:
        return np.array(self.curve[: config.epochs], dtype=np.float32)

    @property
    def is_paused(self) -> bool:
        """Whether it has reached the end of its rung, with configurations that a later rung may complete."""
        return self.finished and any(config.id not in self.settled for config in self.training.configs)

    def copy(self) -> Monitor:
        twin = copy.copy(self)
        twin.curve = list(self.curve)
        twin.settled = dict(self.settled)
        return twin

    def state(self, *, with_results: bool) -> State:
        """A later rung needs no result of this one, and needs the kept model only if that may stay the best."""
        kept = self.kept if with_results or self.patience else self.kept.without_arrays()
        return {
            "curve": np.array(self.curve),
            "kept": kept.as_state(),
            "kept_loss": self.kept_loss,
            "settled": {key: result.as_state() for key, result in self.settled.items() if with_results},
            "diverged": self.diverged,
        }

    def restore(self, state: State) -> None:
        configs = self.training.configs
        self.curve = [CurvePoint(*point) for point in state["curve"].tolist()]
        self.kept = TrialResult(self.training.config, **state["kept"])
        self.kept_loss = state["kept_loss"]
        self.settled = {
            each.id: TrialResult(each, **state["settled"][each.id]) for each in configs if each.id in state["settled"]
        }
        self.diverged = state["diverged"]
        self.finished = len(self.curve) >= self.training.epochs or len(self.settled) == len(configs)

    def curves(self) -> dict[str, Array]:
        return {config.id: self._curve_of(config) for config in self.training.configs}

    def results(self) -> list[TrialResult]:
        return [
            self.settled.get(config.id) or self._with_outlook(self._result_so_far(config))
            for config in self.training.configs
        ]
