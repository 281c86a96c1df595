"""What a training costs, and so how to pack it. All are pure functions of the settings and the table's shape.

Seconds are those of one Zen 5 core, as in docs/performance.md. They order packs, size presets and
give the dry run its estimate; no result depends on a clock.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from .problem import CLASSICAL, Config, Shape, Training

CACHE_BYTES = 6 * 2**20  # What a pack may touch in a step. Larger packs wait for memory.
GPU_BYTES = 2**28
TREE_ROWS = 10_000  # A tree sees at most this many rows, which caps its size and its cost.
GATES = {"elman": 1, "gru": 3, "lstm": 4}
# Members of one pack may differ in these, and in nothing else.
PER_MEMBER = {"learning_rate", "momentum", "weight_decay", "epochs", "patience"}
PER_MEMBER_BUILT_IN = PER_MEMBER | {"dropout", "input_dropout", "sparsity"}


class Work(NamedTuple):
    """The size of one member."""

    parameters: int
    products: int  # Multiply-adds in one row's forward pass.
    units: int  # Activations in one row's forward pass.
    calls: int  # Calls into torch in one step, for the whole pack.


def hidden_layers(config: Config) -> list[tuple[int, str]]:
    sizes = [int(size) for size in config.params["layers"].split("-")]
    activations = config.params["activation"].split("-")
    return list(zip(sizes, activations * len(sizes) if len(activations) == 1 else activations))


def _work(config: Config, shape: Shape) -> Work:
    if "module" in config.params:  # Unknown: assume a small ANN.
        return Work(64 * shape.width + 4096, 64 * shape.width + 4096, shape.width + 128, 30)
    model = config.model
    steps, inputs = (1, shape.width) if model == "ann" else (shape.steps, shape.channels)
    gates = GATES[config.params["cell"]] if model == "rnn" else 1
    parameters, units, calls = 0, shape.width, 20
    for size, _ in hidden_layers(config):
        fan_in = inputs * config.params.get("kernel_size", 1) + (size if model == "rnn" else 0)
        parameters += gates * size * max(fan_in, 8)
        units += steps * gates * size
        calls += {"ann": 10, "cnn": 70, "rnn": 90 + steps * 6 * gates**2 // min(gates, 2)}[model]
        inputs = size
    head = inputs * shape.classes * (steps if model == "cnn" else 1)
    return Work(parameters + head, parameters * steps + 4 * head, units, calls)


def _classical_seconds(config: Config, shape: Shape) -> float:
    rows, params = shape.rows * (1 - 1 / shape.folds), config.params
    outputs = 1 if shape.classes == 2 else shape.classes
    if config.model == "logistic":
        return float(0.004 + 4e-8 * rows * shape.width * math.sqrt(outputs))
    if config.model == "extra_trees":
        rows = min(rows, TREE_ROWS)
        depth = math.log2(max(2, rows / params["min_samples_leaf"]))
        return float(params["trees"] * (6e-4 + 4e-9 * rows * depth * (4 + params["max_features"] * shape.width)))
    depth = params["max_depth"]
    return float(
        _likely_epochs(Training((config,), config.epochs))
        * outputs
        * (1.5e-4 * depth + shape.width * depth * (3e-6 + 4e-10 * rows))
    )


def _step_seconds(config: Config, shape: Shape) -> tuple[float, float]:
    """What one step costs a pack, and what each member adds."""
    work, batch = _work(config, shape), min(config.params["batch_size"], shape.rows)
    rate = {"cnn": 170e9, "rnn": 110e9}.get(config.model, 75e9)
    arithmetic = 1.1 * batch * (6 * work.products / rate + 0.8e-9 * work.units)
    update = work.parameters * (0.7e-9 if config.params["optimizer"] == "adamw" else 0.3e-9)
    return 2e-6 * work.calls, arithmetic + update + (2e-4 if "module" in config.params else 3e-6)


def _likely_epochs(training: Training) -> float:
    patience = training.config.params["patience"]
    return min(training.epochs, training.configs[-1].epochs / 3 + patience) if patience else training.epochs


def pack_seconds(trainings: Sequence[Training], shape: Shape) -> float:
    config = trainings[0].config
    if config.model in CLASSICAL:
        return shape.folds * sum(_classical_seconds(training.configs[-1], shape) for training in trainings)
    fixed, member = _step_seconds(config, shape)
    steps = math.ceil(shape.rows * (1 - 1 / shape.folds) / config.params["batch_size"])
    epochs = [_likely_epochs(training) for training in trainings]
    return float((steps + 3) * fixed * max(epochs) + steps * member * shape.folds * sum(epochs))


def pack_key(config: Config) -> Hashable:
    """Configurations may share a pack if this is the same for them."""
    if config.model in CLASSICAL:
        return config.model
    free = PER_MEMBER if "module" in config.params else PER_MEMBER_BUILT_IN
    return config.model, *(item for item in config.params.items() if item[0] not in free)


def pack_size(config: Config, shape: Shape, *, on_gpu: bool = False) -> int:
    """The most trainings that a pack of this shape should hold."""
    if config.model in CLASSICAL:
        return max(1, int(0.25 / (shape.folds * _classical_seconds(config, shape))))
    work = _work(config, shape)
    member_bytes = 4 * (5 * work.parameters + 2 * work.units * min(config.params["batch_size"], shape.rows))
    if on_gpu:
        epoch_bytes = shape.rows * (8 + 4 * shape.classes)
        return max(1, GPU_BYTES // ((member_bytes + epoch_bytes) * shape.folds))
    fixed, member = _step_seconds(config, shape)
    amortised = 20 * fixed / member  # Past this a larger pack gains under 5%, and spreads worse over workers.
    return max(1, round(min(CACHE_BYTES / member_bytes, amortised) / shape.folds))


def rows_at_once(config: Config, shape: Shape, members: int, *, on_gpu: bool) -> int:
    """How many rows to score in one forward pass."""
    return max(32, (GPU_BYTES if on_gpu else CACHE_BYTES) // (4 * members * _work(config, shape).units))
