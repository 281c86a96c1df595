"""What the families that train in packs have in common: the trainer's keys, a pack's cost, and its size."""

from __future__ import annotations

import functools
import math
from abc import abstractmethod
from collections.abc import Hashable, Sequence
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

import numpy as np

from ...datasets.arrays import Array
from ...datasets.errors import InputError
from ...datasets.wording import listed
from ..own_code import is_reference
from ..packed.sizes import CACHE_BYTES, FLOAT_BYTES, GPU_BYTES, NetworkSize
from ..problem import Problem, Shape
from ..tasks import TASKS
from ..tasks.base import Task
from ..trials import Config, Params, Trainer, Training, Weights
from .base import Family, PredictByFold, likely_epochs
from .hyperparameters import Axes, Hyperparameter, count, non_negative, one_of, optional_count, positive, rate

if TYPE_CHECKING:
    import torch

    from ..packed.network import Network

_LOSSES = list(dict.fromkeys(loss for task in TASKS.values() for loss in task.losses))
TRAINER_HYPERPARAMETERS = {
    "optimizer": one_of("sgd", "adamw"),
    "learning_rate": positive(0.1),
    "schedule": one_of("constant", "cosine"),
    "momentum": rate(0.0),
    "batch_size": count(32),
    "epochs": count(50),
    "loss": Hyperparameter(
        str,
        _LOSSES[0],
        pattern=rf"^({'|'.join(_LOSSES)}|.+\.py:\w+)$",
        form=f"{', '.join(_LOSSES)} or file.py:function",
    ),
    "weight_decay": non_negative(0.0),
    "patience": optional_count(None),
}
ADAMW_LEARNING_RATE = 0.003  # AdamW wants a far lower default than SGD.

# The cost of a step, fitted to timings.
CALL_SECONDS = 2e-6  # One call into torch, whatever its size.
MEMBER_SECONDS = 3e-6  # What each member adds to a step, beside its arithmetic.
UNIT_SECONDS = 0.8e-9  # One activation, forward and backward.
UPDATE_SECONDS = {"sgd": 0.3e-9, "adamw": 0.7e-9}  # The optimizer's work on one parameter.
OPERATIONS_A_PRODUCT = 6  # A multiply and an add, once going forward and twice going backward.
VALIDATION_FACTOR = 1.1  # Validating after each epoch adds about a tenth to the arithmetic,
VALIDATION_STEPS = 3  # and as many calls as so many steps make.

COPIES_OF_A_PARAMETER = 5  # Its value, its gradient, and the optimizer's settings and state.
COPIES_OF_A_UNIT = 2  # Its value and its gradient.
ROW_NUMBER_BYTES = 8
PREDICTED_FOR_AN_OUTPUT = 3  # At most. For a time to an event, a prediction has more numbers than the network gives.
# Once the members cost so many times the pack's calls, a larger pack gains under 5%, and spreads worse over workers.
AMORTISED = 20


@functools.cache
def _hold_to_one_core() -> None:
    import torch

    torch.set_num_threads(1)
    torch.set_flush_denormal(True)  # Arithmetic on numbers that near zero is many times slower.


class PackedFamily(Family):
    """Its trainings of one shape train in step, on every fold at once. A member is one training on one fold."""

    outcomes = tuple(TASKS)
    trains_by_epoch = True
    uses_gpu = True
    library = "torch"
    free_in_a_pack = frozenset({"learning_rate", "momentum", "weight_decay", "epochs", "patience"})
    operations_a_second = 75e9

    @abstractmethod
    def size(self, config: Config, shape: Shape) -> NetworkSize: ...

    @abstractmethod
    def network(
        self, configs: Sequence[Config], streams: Sequence[np.random.Generator], shape: Shape, device: torch.device
    ) -> Network:
        """A new pack, with one member for each of `configs`. A member draws its weights from its own stream."""

    def check_for(self, axes: Axes, task: Task) -> None:
        super().check_for(axes, task)
        losses = [loss for loss in axes.get("loss", []) if not (is_reference(loss) and task.takes_an_own_loss)]
        if unfit := [loss for loss in losses if loss not in task.losses]:
            raise InputError(
                f"{self.name}.loss: an outcome of the kind {task.name!r} is trained on {listed(task.losses)}, "
                f"not {unfit[0]!r}."
            )

    def with_defaults(self, axes: Axes, task: Task) -> Axes:
        optimizers = axes.get("optimizer", [])
        if optimizers == ["adamw"] and any(axes.get("momentum", [])):
            raise InputError(f"{self.name}.momentum applies to `optimizer: sgd` only.")
        whole = super().with_defaults(axes, task)
        whole["loss"] = axes.get("loss", [task.losses[0]])
        if "adamw" in optimizers and "learning_rate" not in axes:
            whole["learning_rate"] = [ADAMW_LEARNING_RATE]
        return whole

    def spelled(self, key: str, value: Any) -> Any:
        return PurePath(value).name if key == "loss" else value

    def canonical(self, params: Params) -> Params | None:
        if params["optimizer"] == "adamw":
            params["momentum"] = 0.0
        return params

    def _step_seconds(self, config: Config, shape: Shape) -> tuple[float, float]:
        """What one step costs the pack as a whole, and what each member adds."""
        size = self.size(config, shape)
        batch = min(config.params["batch_size"], shape.rows)
        row_seconds = OPERATIONS_A_PRODUCT * size.products / self.operations_a_second + UNIT_SECONDS * size.units
        arithmetic = VALIDATION_FACTOR * batch * row_seconds
        update = size.parameters * UPDATE_SECONDS[config.params["optimizer"]]
        return CALL_SECONDS * size.calls, arithmetic + update + MEMBER_SECONDS + CALL_SECONDS * size.calls_a_member

    def pack_seconds(self, trainings: Sequence[Training], shape: Shape) -> float:
        config = trainings[0].config
        pack_step, member_step = self._step_seconds(config, shape)
        steps = math.ceil(shape.training_rows / config.params["batch_size"])
        epochs = [likely_epochs(training) for training in trainings]
        shared_seconds = (steps + VALIDATION_STEPS) * pack_step * max(epochs)
        return float(shared_seconds + steps * member_step * shape.folds * sum(epochs))

    def pack_key(self, config: Config) -> Hashable:
        return tuple(item for item in config.params.items() if item[0] not in self.free_in_a_pack)

    def _member_bytes(self, config: Config, shape: Shape) -> int:
        """What one member touches in a step."""
        size = self.size(config, shape)
        batch: int = min(config.params["batch_size"], shape.rows)
        return FLOAT_BYTES * (COPIES_OF_A_PARAMETER * size.parameters + COPIES_OF_A_UNIT * size.units * batch)

    def memory_bytes(self, config: Config, shape: Shape) -> int:
        """Its state is copied as it is sent to the driver."""
        return shape.folds * self._member_bytes(config, shape) + self.state_bytes(config, shape)

    def pack_size(self, config: Config, shape: Shape, *, on_gpu: bool = False) -> int:
        member_bytes = self._member_bytes(config, shape)
        if on_gpu:
            epoch_bytes = shape.rows * (ROW_NUMBER_BYTES + FLOAT_BYTES * shape.outputs)
            return max(1, GPU_BYTES // ((member_bytes + epoch_bytes) * shape.folds))
        pack_step, member_step = self._step_seconds(config, shape)
        members = min(CACHE_BYTES / member_bytes, AMORTISED * pack_step / member_step)
        return max(1, round(members / shape.folds))

    def state_bytes(self, config: Config, shape: Shape) -> int:
        params = config.params
        copies = 3 if params["optimizer"] == "adamw" else 2  # The weights, and what the optimizer remembers of each.
        numbers = shape.folds * self.size(config, shape).parameters
        best_so_far = numbers + shape.rows * PREDICTED_FOR_AN_OUTPUT * shape.outputs if params["patience"] else 0
        return FLOAT_BYTES * (copies * numbers + best_so_far)

    def prepare_worker(self) -> None:
        _hold_to_one_core()

    def trainer(self, problem: Problem, trainings: Sequence[Training], device: str, *, watched: bool) -> Trainer:
        from ..packed.trainer import PackTrainer

        return PackTrainer(problem, trainings, self.network, device, watched=watched)

    def network_to_predict_with(self, config: Config, streams: Sequence[np.random.Generator], shape: Shape) -> Network:
        import torch

        return self.network([config] * len(streams), streams, shape, torch.device("cpu"))

    def predictor(self, config: Config, weights: Weights, shape: Shape, task: Task) -> PredictByFold:
        import torch
        from torch.utils.dlpack import from_dlpack

        streams = [np.random.default_rng(0)] * shape.folds  # What they draw is overwritten at once.
        network = self.network_to_predict_with(config, streams, shape)
        network.load(weights)

        def predict(x: Array) -> Array:
            every_row = torch.arange(len(x)).expand(shape.folds, -1)
            return network.predict(from_dlpack(x), every_row, task.link).mT.numpy()

        return predict
