"""Trains a pack: M independent members of one shape, in step. They are ordered by training, and then by fold."""

from __future__ import annotations

import functools
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.utils.dlpack import from_dlpack

from ...datasets.arrays import Array
from ..own_code import is_reference
from ..problem import Problem, Shape
from ..stopping import Monitor
from ..tasks.base import Objective
from ..trials import Config, CurvePoint, State, Training, TrialResult, Weights
from .graphs import Graphs
from .network import Network
from .optimizers import OPTIMIZERS, learning_rate
from .own_loss import OwnLoss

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


@dataclass
class _Epoch:
    """One that has begun."""

    order: Tensor  # (M, rows): the order in which each member sees its rows
    totals: Tensor  # (2, M): each member's summed loss and score
    rows_seen: int = 0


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
        self.shown = self.monitors
        """Those that give the results. After half an epoch they are copies, which have been told of that half."""
        self.paused: dict[Monitor, State] = {}
        """The members of each training that has reached the end of its rung, as they were then."""
        self.epochs_done = 0
        self.epoch: _Epoch | None = None

        shared = trainings[0].config.params
        configs = [training.config for training in trainings for _ in range(self.folds)]
        self.streams = [problem.random_stream(config, member % self.folds) for member, config in enumerate(configs)]
        self.network = build_network(configs, self.streams, problem.shape, self.device)
        self.optimizer = OPTIMIZERS[shared["optimizer"]](self.network.store, configs)
        loss = shared["loss"]
        self.own_loss = OwnLoss(problem.own_losses[loss], problem, self.device) if is_reference(loss) else None
        self.objective = problem.task.objective(problem, problem.task.losses[0] if self.own_loss else loss, self.device)
        self.batch_size: int = shared["batch_size"]
        self.rates: list[float] = []
        is_sparse = any(config.params.get("sparsity") for config in configs)
        self.shrinkage = torch.zeros(len(configs), 1, device=self.device) if is_sparse else None
        """How far each step moves each member's first weights toward 0."""
        self.graphs = Graphs(enabled=self.device.type == "cuda" and self.network.can_be_replayed and not self.own_loss)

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
        if self.epoch is None:
            self._drop_finished()
            self.epoch = _Epoch(self._shuffled_rows(), torch.zeros(2, len(self.streams), device=self.device))
        epoch = self.epoch
        self._set_rates()
        self._train(epoch, deadline)
        cut_short = epoch.rows_seen < self.rows_per_epoch
        if not cut_short:
            self.epoch = None
            self.epochs_done += 1

        trainings = len(self.active)
        p = self.graphs.call(self._predict_validation_rows)
        validation_totals = self.objective.totals(p, self.validation.truth.repeat(trainings, 1, 1))
        training_loss, training_score = epoch.totals.view(2, trainings, self.folds).mean(2) / epoch.rows_seen
        validation_loss, validation_score = validation_totals.view(2, trainings, self.folds).sum(2) / len(self.x)
        points = torch.stack([training_loss, validation_loss, training_score, validation_score], 1).tolist()

        told = {monitor: monitor.copy() if cut_short else monitor for monitor in self.monitors}
        self.shown = list(told.values())
        for index, (monitor, point) in enumerate(zip(self.active, points)):
            if monitor.finished:
                continue
            told[monitor].record(
                CurvePoint(*point),
                functools.partial(self._snapshot, p, index),
                may_be_asked=self.watched or deadline < math.inf,
                cut_short=cut_short,
            )
            if monitor.is_paused:
                self.paused[monitor] = self._state_of_members(index)

    def _predict_validation_rows(self) -> Tensor:
        return self.network.predict(self.x, self.validation.rows.repeat(len(self.active), 1), self.problem.task.link)

    def _set_rates(self) -> None:
        configs = [monitor.training.config for monitor in self.active for _ in range(self.folds)]
        rates = [learning_rate(config, self.epochs_done) for config in configs]
        if rates != self.rates:
            self.rates = rates
            self.optimizer.set_learning_rates(rates)
            if self.shrinkage is not None:
                shrinkages = [config.params["sparsity"] * rate for config, rate in zip(configs, rates)]
                self.shrinkage[:, 0] = torch.tensor(shrinkages)

    def _shuffled_rows(self) -> Tensor:
        """The order (M, rows_per_epoch) in which each member sees its rows in this epoch."""
        order = np.empty((len(self.streams), self.rows_per_epoch), np.int64)
        for member, stream in enumerate(self.streams):
            rows = stream.permutation(self.rows_by_fold[member % self.folds])
            order[member] = rows if len(rows) == self.rows_per_epoch else np.resize(rows, self.rows_per_epoch)
        return torch.from_numpy(order).to(self.device)

    def _train(self, epoch: _Epoch, deadline: float) -> None:
        """Go on to the end of the epoch, or until the deadline."""
        for rows in epoch.order[:, epoch.rows_seen :].split(BATCHES_AT_ONCE * self.batch_size, 1):
            truth = self.objective.truth(rows)
            predictions = []
            for batch in zip(rows.split(self.batch_size, 1), truth.split(self.batch_size, 2)):
                self.network.begin_step(in_place=self.graphs.enabled)
                predictions.append(self.graphs.call(self._step, *batch))
            epoch.totals += self.objective.totals(torch.cat(predictions, 2), truth)
            epoch.rows_seen += rows.shape[1]
            if time.time() > deadline:
                break

    def _step(self, rows: Tensor, truth: Tensor) -> Tensor:
        """Learn from one batch of `rows` (M, B), and return what was predicted for it."""
        outputs = self.network.forward(torch.embedding(self.x, rows), True)
        p = self.problem.task.link(outputs)
        gradient = self.own_loss.gradient(outputs, rows) if self.own_loss else self.objective.gradient(p, truth)
        self.network.backward(gradient)
        self.optimizer.step()
        if self.shrinkage is not None:  # This is the proximal step of an L1 penalty.
            first_weights = self.network.store.first_weights
            first_weights.sub_(torch.minimum(torch.maximum(first_weights, -self.shrinkage), self.shrinkage))
        return p

    def _members_of(self, index: int) -> slice:
        return slice(index * self.folds, (index + 1) * self.folds)

    def _snapshot(self, p: Tensor, index: int) -> tuple[Array, Weights]:
        members = self._members_of(index)
        return self.validation.out_of_fold(p[members]), self.network.weights(members)

    def _is_running(self, monitor: Monitor) -> bool:
        """A diverged training counts as running until its last epoch.

        A smaller pack rounds differently, and what happens to one member must not change another.
        """
        if monitor.diverged:
            return self.epochs_done < monitor.training.epochs
        return not monitor.finished

    def _drop_finished(self) -> None:
        running = [self._is_running(monitor) for monitor in self.active]
        if sum(running) <= RUNNING_SHARE_TO_SHRINK * len(running):
            self._keep(running)

    def _keep(self, running: Sequence[bool]) -> None:
        if all(running):
            return
        members = torch.tensor(running, device=self.device).repeat_interleave(self.folds)
        self.active = [monitor for monitor, kept in zip(self.active, running) if kept]
        self.streams = [stream for stream, kept in zip(self.streams, members.tolist()) if kept]
        self.graphs.forget()
        self.optimizer.keep(self.network.keep(members))
        if self.shrinkage is not None:
            self.shrinkage = self.shrinkage[members]

    def curves(self) -> dict[str, Array]:
        return {config_id: curve for monitor in self.shown for config_id, curve in monitor.curves().items()}

    def results(self) -> list[TrialResult]:
        return [result for monitor in self.shown for result in monitor.results()]

    def _state_of_members(self, index: int) -> State:
        members = self._members_of(index)
        state: State = {
            "weights": self.network.weights(members),
            "optimizer": self.optimizer.state(members),
            "streams": [stream.bit_generator.state for stream in self.streams[members]],
            "epochs_done": self.epochs_done,
            "rows_seen": self.epoch.rows_seen if self.epoch else 0,
        }
        if self.epoch:
            state["order"] = self.epoch.order[members].int().cpu().numpy()
            state["totals"] = self.epoch.totals[:, members].cpu().numpy()
        return state

    def states(self) -> dict[str, State]:
        if self.finished:
            return {
                monitor.training.id: {"monitor": monitor.state(with_results=False), "members": members, "in_pack": True}
                for monitor, members in self.paused.items()
            }
        running = {each: self._state_of_members(index) for index, each in enumerate(self.active) if not each.finished}
        return {
            monitor.training.id: {
                "monitor": monitor.state(with_results=True),
                "members": running.get(monitor) or self.paused.get(monitor),
                "in_pack": monitor in self.active,
            }
            for monitor in self.monitors
        }

    @torch.no_grad()
    def restore(self, states: Sequence[State]) -> None:
        for monitor, state in zip(self.monitors, states):
            monitor.restore(state["monitor"])
            if monitor.is_paused:
                self.paused[monitor] = state["members"]
        self._keep([state["in_pack"] for state in states])
        members_of = {monitor: state["members"] for monitor, state in zip(self.monitors, states)}
        running = {index: members_of[monitor] for index, monitor in enumerate(self.active) if not monitor.finished}
        ((self.epochs_done, rows_seen),) = {(each["epochs_done"], each["rows_seen"]) for each in running.values()}
        if rows_seen:
            # A member that has finished only fills its place in the pack, so any rows will do for it.
            order = torch.zeros(len(self.streams), self.rows_per_epoch, dtype=torch.int64, device=self.device)
            self.epoch = _Epoch(order, torch.zeros(2, len(self.streams), device=self.device), rows_seen)

        steps = self.epochs_done * math.ceil(self.rows_per_epoch / self.batch_size) + rows_seen // self.batch_size
        self.network.skip_to(steps)
        self.optimizer.skip_to(steps)
        for index, state in running.items():
            members = self._members_of(index)
            self.network.load(state["weights"], members)
            self.optimizer.restore(members, state["optimizer"])
            for stream, position in zip(self.streams[members], state["streams"]):
                stream.bit_generator.state = position
            if self.epoch:
                self.epoch.order[members] = torch.tensor(state["order"])
                self.epoch.totals[:, members] = torch.tensor(state["totals"])
