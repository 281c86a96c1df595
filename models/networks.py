"""The ANN, the CNN and the RNN, each a list of packed layers. A single model is a pack of one."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from .cost import hidden_layers, rows_at_once
from .layers import Activate, Affine, Convolution, Dense, Dropout, Flatten, Fold, Head, LastStep, Layer
from .problem import Config, Shape, Weights
from .recurrent import CELLS
from .store import Store


class Network:
    """Members of one shape: rows (M, B, width) -> logits (M, classes, B)."""

    store: Store
    config: Config
    shape: Shape

    def forward(self, x: Tensor, training: bool) -> Tensor:
        raise NotImplementedError

    def backward(self, grad: Tensor) -> None:
        """Fill the store's gradient from that of the last logits."""
        raise NotImplementedError

    def keep(self, members: Tensor) -> Tensor:
        """Drop the members that are False in `members`, and return the same mask for flat buffers."""
        raise NotImplementedError

    def weights(self, members: slice) -> Weights:
        return {name: part.value[members].cpu().numpy().copy() for name, part in self.store.parameters.items()}

    def load(self, weights: Weights) -> None:
        for name, part in self.store.parameters.items():
            part.value.copy_(torch.tensor(weights[name]))

    def probabilities(self, x: Tensor, rows: Tensor) -> Tensor:
        """Score `rows` (M, R) of `x` (N, width), in chunks that fit the cache: (M, classes, R)."""
        chunks = rows.split(rows_at_once(self.config, self.shape, len(rows), on_gpu=x.is_cuda), 1)
        return torch.cat([self.forward(torch.embedding(x, chunk), False).softmax(1) for chunk in chunks], 2)


class PackedNetwork(Network):
    def __init__(
        self, configs: Sequence[Config], streams: Sequence[np.random.Generator], shape: Shape, device: torch.device
    ) -> None:
        """One member for each of `configs`, which must agree in all that shapes a network."""
        self.config, self.shape = configs[0], shape
        self.store = store = Store(len(configs), device)
        model, params = self.config.model, self.config.params
        steps, inputs = (1, shape.width) if model == "ann" else (shape.steps, shape.channels)

        def dropout(key: str, units: int) -> list[Layer]:
            rates = [config.params[key] for config in configs]
            return [Dropout(rates, streams, (params["batch_size"] + 1) * units, device)] if any(rates) else []

        self.layers = dropout("input_dropout", shape.width)
        if model != "ann":
            self.layers.append(Fold(shape, time_first=model == "rnn"))
        for index, (units, activation) in enumerate(hidden_layers(self.config)):
            name = f"layer{index}"
            if model == "ann":
                self.layers += [Dense(store, name, inputs, units), Activate(activation)]
            elif model == "cnn":
                kernel = params["kernel_size"]
                self.layers += [Convolution(store, name, inputs, units, kernel, inputs * kernel), Activate(activation)]
            else:
                cell = CELLS[params["cell"]]
                self.layers.append(Convolution(store, name, inputs, cell.gates * units, 1, units))
                self.layers.append(cell(store, name, units, activation))
            self.layers += dropout("dropout", steps * units)
            inputs = units
        if model == "cnn":
            self.layers.append(Flatten())
            inputs *= steps
        if model == "rnn":
            self.layers.append(LastStep())
        self.layers.append(Head(store, inputs, shape.classes))
        first = next(index for index, layer in enumerate(self.layers) if isinstance(layer, Affine))
        self._backward = [layer.backward for layer in reversed(self.layers[first:])]
        store.allocate()
        store.initialise(streams)

    def forward(self, x: Tensor, training: bool) -> Tensor:
        for layer in self.layers:
            x = layer.forward(x, training)
        return x

    def backward(self, grad: Tensor) -> None:
        for backward in self._backward:
            grad = backward(grad)

    def keep(self, members: Tensor) -> Tensor:
        for layer in self.layers:
            layer.keep(members)
        return self.store.keep(members)
