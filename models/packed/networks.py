"""The ANN, the CNN and the RNN, each a list of packed layers. A single model is a pack of one."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ..problem import Shape
from ..trials import Config
from .layers import Activate, Affine, Convolution, Dense, Dropout, Flatten, Head, LastStep, Layer, ToSequence
from .network import Network
from .recurrent import CELLS
from .sizes import NetworkSize, hidden_layers


class LayeredNetwork(Network):
    can_be_replayed = True

    def __init__(
        self,
        configs: Sequence[Config],
        streams: Sequence[np.random.Generator],
        shape: Shape,
        device: torch.device,
        size: NetworkSize,
    ) -> None:
        """There is one member for each of `configs`, which must agree in all that shapes a network."""
        super().__init__(len(configs), device, size)
        self._configs = configs
        self._streams = streams
        self.layers = self._dropout("input_dropout", shape.width) + self._layers(configs[0], shape)
        # No layer below the first with weights has anything to learn, so the backward pass ends there.
        first = next(index for index, layer in enumerate(self.layers) if isinstance(layer, Affine))
        self._backward_passes = [layer.backward for layer in reversed(self.layers[first:])]
        self._dropouts = [layer for layer in self.layers if isinstance(layer, Dropout)]
        self.store.allocate()
        self.store.initialise(streams)

    @abstractmethod
    def _layers(self, config: Config, shape: Shape) -> list[Layer]:
        """From the rows to the outputs. The names given to the layers are part of the saved format."""

    def _dropout(self, key: str, units: int) -> list[Layer]:
        """A layer that drops among so many units a row, or none if no member drops any."""
        rates = [config.params[key] for config in self._configs]
        if not any(rates):
            return []
        largest_batch = self._configs[0].params["batch_size"] + 1
        return [Dropout(rates, self._streams, largest_batch * units, self.store.device)]

    def begin_step(self, *, in_place: bool) -> None:
        for layer in self._dropouts:
            layer.begin_step(in_place=in_place)

    def forward(self, x: Tensor, training: bool) -> Tensor:
        for layer in self.layers:
            x = layer.forward(x, training)
        return x

    def backward(self, grad: Tensor) -> None:
        for backward in self._backward_passes:
            grad = backward(grad)

    def skip_to(self, steps: int) -> None:
        for layer in self._dropouts:
            layer.offset = steps * layer.STRIDE % layer.OFFSETS

    def keep(self, members: Tensor) -> Tensor:
        for layer in self.layers:
            layer.keep(members)
        return self.store.keep(members)


class DenseNetwork(LayeredNetwork):
    def _layers(self, config: Config, shape: Shape) -> list[Layer]:
        layers: list[Layer] = []
        inputs = shape.width
        for index, (units, activation) in enumerate(hidden_layers(config)):
            layers.append(Dense(self.store, f"layer{index}", inputs, units))
            layers.append(Activate(activation))
            layers += self._dropout("dropout", units)
            inputs = units
        return [*layers, Head(self.store, inputs, shape.outputs)]


class ConvolutionalNetwork(LayeredNetwork):
    def _layers(self, config: Config, shape: Shape) -> list[Layer]:
        layers: list[Layer] = [ToSequence(shape, time_first=False)]
        inputs = shape.channels
        kernel = config.params["kernel_size"]
        for index, (units, activation) in enumerate(hidden_layers(config)):
            layers.append(Convolution(self.store, f"layer{index}", inputs, units, kernel, fan_in=inputs * kernel))
            layers.append(Activate(activation))
            layers += self._dropout("dropout", shape.steps * units)
            inputs = units
        return [*layers, Flatten(), Head(self.store, inputs * shape.steps, shape.outputs)]


class RecurrentNetwork(LayeredNetwork):
    def _layers(self, config: Config, shape: Shape) -> list[Layer]:
        layers: list[Layer] = [ToSequence(shape, time_first=True)]
        inputs = shape.channels
        cell = CELLS[config.params["cell"]]
        for index, (units, activation) in enumerate(hidden_layers(config)):
            # A convolution of width 1 projects the inputs of every step at once.
            layers.append(Convolution(self.store, f"layer{index}", inputs, cell.gates * units, kernel=1, fan_in=units))
            layers.append(cell(self.store, f"layer{index}", units, activation))
            layers += self._dropout("dropout", shape.steps * units)
            inputs = units
        return [*layers, LastStep(), Head(self.store, inputs, shape.outputs)]
