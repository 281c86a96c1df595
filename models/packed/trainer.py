"""Trains a pack: M independent members of one shape, in step. They are ordered by training, and then by fold."""

from __future__ import annotations

import functools
import math
import time
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.utils.dlpack import from_dlpack

from ...datasets.arrays import Array
from ..problem import Problem, Shape
from ..stopping import Monitor
from ..tasks.base import Objective
from ..trials import Config, CurvePoint, Training, TrialResult, Weights
from .network import Network
from .optimizers import OPTIMIZERS

BATCHES_AT_ONCE = 64  # So many batches have their truth prepared, and their training scores summed, together.
# Dropping members copies the whole store, so it waits until no more than this share of the pack is running.
RUNNING_SHARE_TO_SHRINK = 0.8

BuildNetwork = Callable[[Sequence[Config], Sequence[np.random.Generator], Shape, torch.device], Network]


class _Validation:
    """The folds' validation rows, padded to one length so that the whole pack can score them at once."""

    def __init__(self, problem: Problem, objective: Objective, device: torch.device) -> None:
        by_fold = [problem.validation_rows(fold) for fold in range(problem.shape.folds)]
        longest = max(len(rows) for rows in by_fold)
        is_real = np.stack([np.arange(longest) < len(rows) for rows in by_fold])
        self.rows = torch.tensor(np.stack([np.resize(rows, longest) for rows in by_fold]), device=device)
        self.truth = objective.truth(self.rows) * torch.tensor(is_real, device=device).unsqueeze(1)
        self.place_of_row = np.flatnonzero(is_real)[np.argsort(np.concatenate(by_fold))]

    def out_of_fold(self, p: Tensor) -> Array:
        """One training's predictions (folds, outputs, padded rows) -> (rows, outputs), in the order of the rows."""
        in_order: Array = p.mT.flatten(0, 1).cpu().numpy()[self.place_of_row]
        return in_order


class PackTrainer:
    def __init__(
        self,
        problem: Problem,
        trainings: Sequence[Training],
        build_network: BuildNetwork,
        device: str = "cpu",
        *,
        watched: bool = False,
    ) -> None:
        """With `watched`, results may be asked for after any epoch, as they may be under a deadline."""
        self.problem = problem
        self.device = torch.device(device)
        self.watched = watched
        self.folds = problem.shape.folds
        self.monitors = [Monitor(training, problem) for training in trainings]
        self.active = list(self.monitors)
        """The monitors of the trainings that are still in the network."""
        self.epoch = 0

        shared = trainings[0].config.params
        configs = [training.config for training in trainings for _ in range(self.folds)]
        self.streams = [problem.random_stream(config, member % self.folds) for member, config in enumerate(configs)]
        self.network = build_network(configs, self.streams, problem.shape, self.device)
        self.optimizer = OPTIMIZERS[shared["optimizer"]](self.network.store, configs)
        self.objective = problem.task.objective(problem, shared["loss"], self.device)
        self.batch_size: int = shared["batch_size"]
        shrinkages = [config.params.get("sparsity", 0.0) * config.params["learning_rate"] for config in configs]
        self.shrinkage = torch.tensor(shrinkages, device=self.device).unsqueeze(1) if any(shrinkages) else None
        """How far each step moves each member's first weights toward 0, as (M, 1)."""

        self.x = from_dlpack(problem.x).to(self.device)
        self.validation = _Validation(problem, self.objective, self.device)
        self.rows_by_fold = [problem.training_rows(fold) for fold in range(self.folds)]
        # Every member takes as many steps as the largest fold, so a smaller fold repeats a few rows.
        self.rows_per_epoch = max(len(rows) for rows in self.rows_by_fold)
        if self.rows_per_epoch % self.batch_size == 1:
            self.rows_per_epoch += 1  # A batch of one row breaks batch normalisation.

    @property
    def finished(self) -> bool:
        return all(monitor.finished for monitor in self.active)

    @torch.no_grad()
    def advance(self, deadline: float = math.inf) -> None:
        """Train for an epoch, validate, and give each training's monitor its point of the curve."""
        self._drop_finished()
        self.epoch += 1
        trainings = len(self.active)
        training_totals, rows_seen = self._train_epoch(deadline)
        p = self.network.predict(self.x, self.validation.rows.repeat(trainings, 1), self.problem.task.link)
        validation_totals = self.objective.totals(p, self.validation.truth.repeat(trainings, 1, 1))

        training_loss, training_score = training_totals.view(2, trainings, self.folds).mean(2) / rows_seen
        validation_loss, validation_score = validation_totals.view(2, trainings, self.folds).sum(2) / len(self.x)
        points = torch.stack([training_loss, validation_loss, training_score, validation_score], 1).tolist()
        for index, (monitor, point) in enumerate(zip(self.active, points)):
            if not monitor.finished:
                monitor.record(
                    CurvePoint(*point),
                    functools.partial(self._snapshot, p, index),
                    may_be_asked=self.watched or deadline < math.inf,
                    cut_short=rows_seen < self.rows_per_epoch,
                )

    def _shuffled_rows(self) -> Tensor:
        """The order (M, rows_per_epoch) in which each member sees its rows in this epoch."""
        order = np.empty((len(self.streams), self.rows_per_epoch), np.int64)
        for member, stream in enumerate(self.streams):
            rows = stream.permutation(self.rows_by_fold[member % self.folds])
            order[member] = rows if len(rows) == self.rows_per_epoch else np.resize(rows, self.rows_per_epoch)
        return torch.from_numpy(order).to(self.device)

    def _train_epoch(self, deadline: float) -> tuple[Tensor, int]:
        """Returns each member's summed loss and score (2, M), and how many rows each saw before the deadline."""
        totals = torch.zeros(2, len(self.streams), device=self.device)
        rows_seen = 0
        for rows in self._shuffled_rows().split(BATCHES_AT_ONCE * self.batch_size, 1):
            truth = self.objective.truth(rows)
            batches = zip(rows.split(self.batch_size, 1), truth.split(self.batch_size, 2))
            predictions = [self._step(batch_rows, batch_truth) for batch_rows, batch_truth in batches]
            totals += self.objective.totals(torch.cat(predictions, 2), truth)
            rows_seen += rows.shape[1]
            if time.time() > deadline:
                break
        return totals, rows_seen

    def _step(self, rows: Tensor, truth: Tensor) -> Tensor:
        """Learn from one batch of `rows` (M, B), and return what was predicted for it."""
        p = self.problem.task.link(self.network.forward(torch.embedding(self.x, rows), True))
        self.network.backward(self.objective.gradient(p, truth))
        self.optimizer.step()
        if self.shrinkage is not None:  # This is the proximal step of an L1 penalty.
            first_weights = self.network.store.first_weights
            first_weights.sub_(torch.minimum(torch.maximum(first_weights, -self.shrinkage), self.shrinkage))
        return p

    def _snapshot(self, p: Tensor, index: int) -> tuple[Array, Weights]:
        members = slice(index * self.folds, (index + 1) * self.folds)
        return self.validation.out_of_fold(p[members]), self.network.weights(members)

    def _is_running(self, monitor: Monitor) -> bool:
        """A diverged training counts as running until its last epoch.

        A smaller pack rounds differently, and what happens to one member must not change another.
        """
        if monitor.diverged:
            return self.epoch < monitor.training.epochs
        return not monitor.finished

    def _drop_finished(self) -> None:
        running = [self._is_running(monitor) for monitor in self.active]
        if sum(running) > RUNNING_SHARE_TO_SHRINK * len(running):
            return
        members = torch.tensor(running, device=self.device).repeat_interleave(self.folds)
        self.active = [monitor for monitor, kept in zip(self.active, running) if kept]
        self.streams = [stream for stream, kept in zip(self.streams, members.tolist()) if kept]
        if self.shrinkage is not None:
            self.shrinkage = self.shrinkage[members]
        self.optimizer.keep(self.network.keep(members))

    def curves(self) -> dict[str, Array]:
        return {config_id: curve for monitor in self.monitors for config_id, curve in monitor.curves().items()}

    def results(self) -> list[TrialResult]:
        return [result for monitor in self.monitors for result in monitor.results()]
