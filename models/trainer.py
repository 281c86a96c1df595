"""Trains a pack: many independent members (training x fold) of one shape, in step."""

from __future__ import annotations

import functools
import math
import time
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.utils.dlpack import from_dlpack

from .custom import ModuleNetwork
from .losses import LOSSES
from .networks import Network, PackedNetwork
from .optimizers import OPTIMIZERS
from .problem import Array, Outcome, Problem, Training, Weights
from .scores import EPSILON
from .stopping import Monitor

STRETCH = 64  # Batches whose labels are prepared, and whose training scores are summed, at once.


def _totals(p: Tensor, truth: Tensor) -> Tensor:
    """Summed log loss and correct answers (2, M) of (M, classes, R). A row with no truth counts for nothing."""
    right, counted = (p * truth).sum(1), truth.sum(1)
    loss = torch.xlogy(counted, right.clamp_min(EPSILON)).sum(1).neg_()
    return torch.stack([loss, ((right >= p.amax(1)) * counted).sum(1)])


class PackTrainer:
    def __init__(
        self, problem: Problem, trainings: Sequence[Training], device: str = "cpu", *, watched: bool = False
    ) -> None:
        """With `watched`, `outcomes` may be asked for after any epoch, as they may under a deadline."""
        self.problem, self.device, self.watched = problem, torch.device(device), watched
        self.monitors = [Monitor(training, problem.y) for training in trainings]
        self.active = list(self.monitors)
        shape, self.folds = problem.shape, problem.shape.folds
        first = trainings[0].config
        configs = [training.config for training in trainings for _ in range(self.folds)]
        self.streams = [problem.stream(config, member % self.folds) for member, config in enumerate(configs)]
        self.network: Network = (
            ModuleNetwork(first, self.streams, shape, self.device, problem.sources[first.model])
            if "module" in first.params
            else PackedNetwork(configs, self.streams, shape, self.device)
        )
        self.optimizer = OPTIMIZERS[first.params["optimizer"]](self.network.store, configs)
        self.loss, self.batch = LOSSES[first.params["loss"]], first.params["batch_size"]
        self.sparsity = self._column([c.params.get("sparsity", 0.0) * c.params["learning_rate"] for c in configs])
        self.epoch = 0

        self.x = from_dlpack(problem.x).to(self.device)
        self.y = torch.tensor(problem.y, device=self.device)
        self.rows = [problem.training_rows(fold) for fold in range(self.folds)]
        # Every member takes as many steps as the largest fold, and no batch is a lone row; a few rows repeat.
        self.length = max(map(len, self.rows))
        self.length += self.length % self.batch == 1
        counts = np.stack([np.bincount(problem.y[rows], minlength=shape.classes) for rows in self.rows])
        self.class_weights = torch.tensor(1 / np.maximum(counts, 1), dtype=torch.float32, device=self.device)
        self._prepare_validation()

    def _column(self, values: list[float]) -> Tensor | None:
        return torch.tensor(values, device=self.device).unsqueeze(1) if any(values) else None

    def _one_hot(self, rows: Tensor) -> Tensor:
        """(M, R) -> (M, classes, R)"""
        classes = torch.arange(self.problem.shape.classes, device=self.device)
        return (self.y[rows].unsqueeze(1) == classes.unsqueeze(1)).float()

    def _prepare_validation(self) -> None:
        """Pad the folds' validation rows to one length, and note where each row's prediction will be."""
        held = [self.problem.validation_rows(fold) for fold in range(self.folds)]
        longest = max(map(len, held))
        self.held = torch.tensor(np.stack([np.resize(rows, longest) for rows in held]), device=self.device)
        real = np.arange(longest) < np.array([[len(rows)] for rows in held])
        self.held_truth = self._one_hot(self.held) * torch.tensor(real, device=self.device).unsqueeze(1)
        self.position = np.flatnonzero(real)[np.argsort(np.concatenate(held))]

    @property
    def finished(self) -> bool:
        return all(monitor.finished for monitor in self.active)

    @torch.no_grad()
    def advance(self, deadline: float = math.inf) -> None:
        self._drop_finished()
        self.epoch += 1
        totals, seen = self._train(deadline)
        trained = totals.view(2, -1, self.folds).mean(2) / seen
        p = self.network.probabilities(self.x, self.held.repeat(len(self.active), 1))
        totals = _totals(p, self.held_truth.repeat(len(self.active), 1, 1))
        validated = totals.view(2, -1, self.folds).sum(2) / len(self.problem.y)
        points = torch.stack([trained, validated], 1).flatten(0, 1).T.tolist()
        needed = self.watched or deadline < math.inf
        for index, (monitor, point) in enumerate(zip(self.active, points)):
            if not monitor.finished:
                monitor.record(
                    point, functools.partial(self._snapshot, p, index), needed=needed, whole=seen == self.length
                )

    def _train(self, deadline: float) -> tuple[Tensor, int]:
        """One epoch. Returns each member's summed log loss and correct answers (2, M), and the rows it saw."""
        network, optimizer, batch = self.network, self.optimizer, self.batch
        order = np.empty((len(self.streams), self.length), np.int64)
        for member, stream in enumerate(self.streams):
            rows = stream.permutation(self.rows[member % self.folds])
            order[member] = rows if len(rows) == self.length else np.resize(rows, self.length)
        weights = self.class_weights.repeat(len(self.active), 1).unsqueeze(2)
        inputs = next(iter(network.store.parameters.values())).value.flatten(1) if self.sparsity is not None else None
        totals, seen = torch.zeros(2, len(order), device=self.device), 0
        for stretch in torch.from_numpy(order).to(self.device).split(STRETCH * batch, 1):
            truths, predicted = self._one_hot(stretch), []
            for rows, truth in zip(stretch.split(batch, 1), truths.split(batch, 2)):
                p = network.forward(torch.embedding(self.x, rows), True).softmax(1)
                network.backward(self.loss(p, truth, weights))
                optimizer.step()
                if inputs is not None and self.sparsity is not None:  # The proximal step of an L1 penalty.
                    inputs.sub_(torch.minimum(torch.maximum(inputs, -self.sparsity), self.sparsity))
                predicted.append(p)
            totals += _totals(torch.cat(predicted, 2), truths)
            seen += stretch.shape[1]
            if time.time() > deadline:
                break
        return totals, seen

    def _snapshot(self, p: Tensor, index: int) -> tuple[Array, Weights]:
        members = slice(index * self.folds, (index + 1) * self.folds)
        return p[members].mT.flatten(0, 1).cpu().numpy()[self.position], self.network.weights(members)

    def _drop_finished(self) -> None:
        """Stop paying for finished members once they are a fifth of the pack.

        A diverged training counts as running to its last epoch. A smaller pack rounds differently, and what
        befalls one member must not change another.
        """
        running = [
            not monitor.finished or (monitor.diverged and self.epoch < monitor.training.epochs)
            for monitor in self.active
        ]
        if sum(running) > 0.8 * len(running):
            return
        members = torch.tensor(running, device=self.device).repeat_interleave(self.folds)
        self.active = [monitor for monitor, kept in zip(self.active, running) if kept]
        self.streams = [stream for stream, kept in zip(self.streams, members.tolist()) if kept]
        self.sparsity = None if self.sparsity is None else self.sparsity[members]
        self.optimizer.keep(self.network.keep(members))

    def curves(self) -> dict[str, Array]:
        return {key: curve for monitor in self.monitors for key, curve in monitor.curves().items()}

    def outcomes(self) -> list[Outcome]:
        return [outcome for monitor in self.monitors for outcome in monitor.outcomes()]
