"""The ANN, the CNN and the RNN: their hyperparameters, their preset ladders and their sizes."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..packed.sizes import NetworkSize, hidden_layers
from ..problem import Shape
from ..trials import Config, Params
from .base import Ladder
from .hyperparameters import Axes, Hyperparameter, non_negative, one_of, rate
from .packed import TRAINER_HYPERPARAMETERS, PackedFamily

if TYPE_CHECKING:
    import torch

    from ..packed.network import Network
    from ..packed.networks import LayeredNetwork

# Presets train longer, and hold the network back more, on a table with fewer rows than these.
SMALL_TABLE = 2000
MEDIUM_TABLE = 20_000
FEWEST_PRESET_EPOCHS = 4
MOST_SEQUENCE_EPOCHS = 20
GATES = {"elman": 1, "gru": 3, "lstm": 4}
# Fitted to timings.
BASE_CALLS = 20  # Those of the head, the loss and the optimizer.
NARROWEST_INPUT = 8  # A product with fewer inputs than this is no faster, as it cannot fill a vector register.
HEAD_SLOWNESS = 4  # The head's product has few outputs, so it runs at a quarter of the usual rate.

_ACTIVATION = "(relu|softplus|sigmoid|tanh|gelu)"
_LAYER_SIZE = r"[1-9]\d{0,3}"


def _dashed(value: Any) -> str:
    """`[64, 32]`, `64 - 32` and `64-32` are one spelling."""
    parts = [value] if np.ndim(value) == 0 else value
    return "-".join(map(str, parts)).lower().replace(" ", "")


_HYPERPARAMETERS = {
    "layers": Hyperparameter(
        str, "32-16-8", pattern=rf"^{_LAYER_SIZE}(-{_LAYER_SIZE}){{0,15}}$", form="sizes such as 64-32", prepare=_dashed
    ),
    "activation": Hyperparameter(
        str,
        "relu",
        pattern=rf"^{_ACTIVATION}(-{_ACTIVATION})*$",
        form="relu, softplus, sigmoid, tanh or gelu, or one a layer: relu-tanh",
        prepare=_dashed,
    ),
    **TRAINER_HYPERPARAMETERS,
    "dropout": rate(0.0),
    "input_dropout": rate(0.0),
}


def _preset_training(rows: int) -> Params:
    """How every preset network is trained on a table of so many rows.

    A rate that falls to 0 leaves far less to the seed than stopping at the best epoch of a constant one does.
    """
    if rows < SMALL_TABLE:
        epochs = 40
        input_dropout = 0.3
    elif rows < MEDIUM_TABLE:
        epochs = 16
        input_dropout = 0.1
    else:
        epochs = 10
        input_dropout = 0.0
    batch_size = 2 ** round(math.log2(rows / 20))  # About twenty steps an epoch.
    return {
        "optimizer": "adamw",
        "learning_rate": 0.01,
        "schedule": "cosine",
        "weight_decay": 0.1,
        "dropout": 0.2,
        "input_dropout": input_dropout,
        "batch_size": min(1024, max(64, batch_size)),
        "epochs": epochs,
    }


def _preset_sequence_training(rows: int) -> Params:
    """The CNN and the RNN have no sparsity to hold them back, so they overfit sooner."""
    training = _preset_training(rows)
    return training | {"epochs": min(training["epochs"], MOST_SEQUENCE_EPOCHS)}


def _preset_input_dropouts(rows: int) -> list[float]:
    return [0.1, 0.3] if rows < SMALL_TABLE else [0.0, 0.2]


class BuiltInNetwork(PackedFamily):
    """Hidden layers and a head. The three kinds differ in what a hidden layer is."""

    free_in_a_pack = PackedFamily.free_in_a_pack | {"dropout", "input_dropout", "sparsity"}
    grid_rule = "give one activation, or as many as there are layers"
    constrained_keys = ("layers", "activation")

    @abstractmethod
    def network_class(self) -> type[LayeredNetwork]: ...

    def network(
        self, configs: Sequence[Config], streams: Sequence[np.random.Generator], shape: Shape, device: torch.device
    ) -> Network:
        return self.network_class()(configs, streams, shape, device, self.size(configs[0], shape))

    def canonical(self, params: Params) -> Params | None:
        activations = params["activation"].split("-")
        if len(activations) not in (1, params["layers"].count("-") + 1):
            return None
        if len(set(activations)) == 1:
            params["activation"] = activations[0]
        return super().canonical(params)

    def cheapened(self, axes: Axes, share: float) -> Axes:
        return axes | {"epochs": [max(FEWEST_PRESET_EPOCHS, math.ceil(axes["epochs"][0] * share))]}


def _layer_widths(config: Config, first_inputs: int) -> list[tuple[int, int]]:
    """The inputs and the units of each hidden layer."""
    units = [layer.units for layer in hidden_layers(config)]
    return list(zip([first_inputs, *units], units))


def _size(shape: Shape, *, weights: int, units: int, steps: int, head_inputs: int, calls: int) -> NetworkSize:
    """The size of a network whose hidden layers use so many `weights` and `units` in each of so many `steps`."""
    head = head_inputs * shape.outputs
    return NetworkSize(
        parameters=weights + head,
        products=weights * steps + HEAD_SLOWNESS * head,
        units=shape.width + units * steps,
        calls=BASE_CALLS + calls,
    )


class ANN(BuiltInNetwork):
    name = "ann"
    hyperparameters = _HYPERPARAMETERS | {"sparsity": non_negative(0.0)}
    preset_share = 0.2

    def network_class(self) -> type[LayeredNetwork]:
        from ..packed.networks import DenseNetwork

        return DenseNetwork

    def ladder(self, shape: Shape) -> Ladder:
        restraint = min(1, math.sqrt(1000 / shape.rows))  # More rows need less of it.
        light, medium, heavy = (round(sparsity * restraint, 3) for sparsity in (0.1, 0.3, 0.6))
        training = _preset_training(shape.rows)
        return [
            training | {"layers": "128", "learning_rate": 0.005, "sparsity": medium},
            {"sparsity": [medium, heavy]},
            {"sparsity": [light, medium, heavy]},
            {"input_dropout": _preset_input_dropouts(shape.rows)},
            {"epochs": [training["epochs"], 2 * training["epochs"]]},
            {"layers": ["128", "64-32"]},
            {"activation": ["relu", "softplus"]},
            {"learning_rate": [0.003, 0.01], "sparsity": [0.0, light, medium, heavy]},
            {"layers": ["128", "64-32", "256-128"], "dropout": [0.1, 0.4]},
        ]

    def size(self, config: Config, shape: Shape) -> NetworkSize:
        layers = _layer_widths(config, shape.width)
        return _size(
            shape,
            weights=sum(units * max(inputs, NARROWEST_INPUT) for inputs, units in layers),
            units=sum(units for _, units in layers),
            steps=1,
            head_inputs=layers[-1][1],
            calls=10 * len(layers),
        )


class CNN(BuiltInNetwork):
    name = "cnn"
    hyperparameters = _HYPERPARAMETERS | {
        "kernel_size": Hyperparameter(int, 3, choices=(1, 3, 5, 7, 9, 11, 13, 15), prepare=int)
    }
    preset_share = 0.1
    usual_blend_share = 0.5
    operations_a_second = 170e9

    def network_class(self) -> type[LayeredNetwork]:
        from ..packed.networks import ConvolutionalNetwork

        return ConvolutionalNetwork

    def ladder(self, shape: Shape) -> Ladder:
        return [
            _preset_sequence_training(shape.rows) | {"layers": "16"},
            {"input_dropout": _preset_input_dropouts(shape.rows)},
            {"layers": ["16", "32-16"]},
            {"learning_rate": [0.003, 0.01]},
            {"kernel_size": [1, 3]},
            {"activation": ["relu", "softplus"], "dropout": [0.1, 0.4]},
        ]

    def size(self, config: Config, shape: Shape) -> NetworkSize:
        layers = _layer_widths(config, shape.channels)
        kernel = config.params["kernel_size"]
        return _size(
            shape,
            weights=sum(units * max(inputs * kernel, NARROWEST_INPUT) for inputs, units in layers),
            units=sum(units for _, units in layers),
            steps=shape.steps,
            head_inputs=layers[-1][1] * shape.steps,
            calls=70 * len(layers),  # Setting up a convolution takes as long as dozens of plain calls.
        )


class RNN(BuiltInNetwork):
    name = "rnn"
    hyperparameters = _HYPERPARAMETERS | {"cell": one_of(*GATES)}
    preset_share = 0.1
    usual_blend_share = 0.5
    operations_a_second = 110e9

    def network_class(self) -> type[LayeredNetwork]:
        from ..packed.networks import RecurrentNetwork

        return RecurrentNetwork

    def canonical(self, params: Params) -> Params | None:
        if params["cell"] != "elman":
            params["activation"] = "tanh"  # The gated cells have no other.
        return super().canonical(params)

    def ladder(self, shape: Shape) -> Ladder:
        return [
            _preset_sequence_training(shape.rows) | {"layers": "32", "activation": "tanh"},
            {"input_dropout": _preset_input_dropouts(shape.rows)},
            {"cell": ["elman", "gru"]},
            {"learning_rate": [0.003, 0.01]},
            {"dropout": [0.2, 0.4]},
            {"layers": ["32", "64"]},
        ]

    def size(self, config: Config, shape: Shape) -> NetworkSize:
        layers = _layer_widths(config, shape.channels)
        cell = config.params["cell"]
        calls_a_step = {"elman": 6, "gru": 27, "lstm": 48}[cell]
        return _size(
            shape,
            weights=GATES[cell] * sum(units * max(inputs + units, NARROWEST_INPUT) for inputs, units in layers),
            units=GATES[cell] * sum(units for _, units in layers),
            steps=shape.steps,
            head_inputs=layers[-1][1],
            calls=(90 + shape.steps * calls_a_step) * len(layers),  # The 90 are for the convolutions of its input.
        )
