"""SGD and AdamW over a pack's flat store, with each member's own settings. Both step as torch.optim's do."""

from __future__ import annotations

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from ..trials import Config, Weights
from .store import Store


def learning_rate(config: Config, epochs_done: int) -> float:
    """A cosine schedule lowers it after each epoch, as torch's `CosineAnnealingLR` does."""
    rate = float(config.params["learning_rate"])
    if config.params.get("schedule") == "cosine":
        return rate * (1 + math.cos(math.pi * min(1, epochs_done / config.epochs))) / 2
    return rate


class Optimizer:
    remembers: tuple[str, ...]
    """The keys of `flat` that are state, and not settings."""

    def __init__(self, store: Store, configs: Sequence[Config]) -> None:
        self.store = store
        self.flat: dict[str, Tensor] = {"learning_rate": torch.zeros_like(store.value)}
        """Settings and state, each with a value for every element of the store. A setting of 0 is left out."""
        for key in ("momentum", "weight_decay"):
            values = [float(config.params[key]) for config in configs]
            if any(values):
                self.flat[key] = store.spread(values)

    def set_learning_rates(self, by_member: Sequence[float]) -> None:
        self.flat["learning_rate"].copy_(self.store.spread(by_member))

    def step(self) -> None:
        raise NotImplementedError

    def state(self, members: slice) -> Weights:
        kept = (key for key in self.remembers if key in self.flat)
        return {key: self.store.part_of(self.flat[key], members).cpu().numpy() for key in kept}

    def restore(self, members: slice, state: Weights) -> None:
        """A member without momentum may come from a pack that had it, or join one, and needs no velocity in either."""
        for key in state.keys() & self.flat.keys():
            self.store.fill(self.flat[key], members, torch.tensor(state[key]))

    def skip_to(self, steps: int) -> None:
        """Behave as after so many steps."""

    def keep(self, elements: Tensor) -> None:
        self.flat = {key: value[elements] for key, value in self.flat.items()}


class SGD(Optimizer):
    remembers = ("velocity",)

    def __init__(self, store: Store, configs: Sequence[Config]) -> None:
        super().__init__(store, configs)
        if "momentum" in self.flat:
            self.flat["velocity"] = torch.zeros_like(store.value)

    def step(self) -> None:
        flat = self.flat
        value = self.store.value
        change = self.store.grad
        if "weight_decay" in flat:
            change.addcmul_(value, flat["weight_decay"])
        if "momentum" in flat:
            change = torch.addcmul(change, flat["velocity"], flat["momentum"], out=flat["velocity"])
        value.addcmul_(change, flat["learning_rate"], value=-1)


class AdamW(Optimizer):
    remembers = ("mean", "square")

    def __init__(self, store: Store, configs: Sequence[Config]) -> None:
        super().__init__(store, configs)
        self.flat |= {key: torch.zeros_like(store.value) for key in ("mean", "square", "change")}
        self.count = torch.zeros((), device=store.device)

    def skip_to(self, steps: int) -> None:
        self.count.fill_(steps)

    def step(self) -> None:
        """torch's fused kernel takes one learning rate, and each member has its own.

        So the kernel adds a step of rate 1 to `change`, which starts as the weight decay. Each member's own rate
        then scales the sum.
        """
        flat = self.flat
        value = self.store.value
        change = flat["change"]
        if "weight_decay" in flat:
            torch.mul(value, flat["weight_decay"], out=change)
        else:
            change.zero_()
        torch._fused_adam_(
            [change],
            [self.store.grad],
            [flat["mean"]],
            [flat["square"]],
            [],
            [self.count.add_(1)],
            lr=1.0,
            beta1=0.9,
            beta2=0.999,
            weight_decay=0.0,
            eps=1e-8,
            amsgrad=False,
            maximize=True,
        )
        value.addcmul_(change, flat["learning_rate"], value=-1)


OPTIMIZERS: dict[str, type[Optimizer]] = {"sgd": SGD, "adamw": AdamW}
