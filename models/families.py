"""From a family's name to its trainer and its predictor. Each loads only the library that it needs."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from .problem import CLASSICAL, Array, Config, Problem, Shape, Trainer, Training, Weights

Predict = Callable[[Array], Array]
"""Encoded rows (rows, width) -> probabilities (rows, classes)."""


def trainer_for(problem: Problem, trainings: Sequence[Training], device: str, *, watched: bool = False) -> Trainer:
    if trainings[0].config.model in CLASSICAL:
        from .classical import ClassicalTrainer

        return ClassicalTrainer(problem, trainings)
    from .trainer import PackTrainer

    return PackTrainer(problem, trainings, device, watched=watched)


def predictor_for(config: Config, weights: Weights, shape: Shape, source: str | None = None) -> Predict:
    """The average of a configuration's fold members, on the CPU."""
    if config.model in CLASSICAL:
        from .classical import classical_predictor

        return classical_predictor(config.model, weights, shape.width)
    import torch
    from torch.utils.dlpack import from_dlpack

    from .custom import ModuleNetwork
    from .networks import Network, PackedNetwork

    streams, cpu = [np.random.default_rng(0)] * shape.folds, torch.device("cpu")
    network: Network = (
        PackedNetwork([config] * shape.folds, streams, shape, cpu)
        if source is None
        else ModuleNetwork(config, streams, shape, cpu, source)
    )
    network.load(weights)

    def predict(x: Array) -> Array:
        rows = torch.arange(len(x)).expand(shape.folds, -1)
        return network.probabilities(from_dlpack(x), rows).mean(0).T.numpy()

    return predict
