"""How large a network is, and how much a pack may hold. Planning reads this, so it loads no torch."""

from __future__ import annotations

from typing import NamedTuple

from ..trials import Config

FLOAT_BYTES = 4
CACHE_BYTES = 6 * 2**20  # What a pack may touch in one step on a CPU. A larger pack waits for memory.
GPU_BYTES = 2**28  # The same on a GPU. Several packs share a card, and the activations of validation come on top.


class NetworkSize(NamedTuple):
    """The size of one member."""

    parameters: int
    products: int
    """The multiply-adds in one row's forward pass."""
    units: int
    """The activations in one row's forward pass."""
    calls: int
    """The calls into torch in one step, for the whole pack."""
    calls_a_member: int = 0
    """The further calls that each member makes, if the members' passes run one after another."""


class HiddenLayer(NamedTuple):
    units: int
    activation: str


def hidden_layers(config: Config) -> list[HiddenLayer]:
    sizes = [int(size) for size in config.params["layers"].split("-")]
    activations = config.params["activation"].split("-")
    if len(activations) == 1:
        activations *= len(sizes)
    return [HiddenLayer(size, activation) for size, activation in zip(sizes, activations)]
