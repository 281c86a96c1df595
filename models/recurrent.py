"""Packed recurrent cells, with torch.nn's order of gates.

Each takes the projected inputs of all steps, (T, B, M, gates * units), and returns the states (T, B, M, units).
Only the product with the previous state is left inside the loop over steps.
"""

from __future__ import annotations

import itertools

import torch
from torch import Tensor

from .activations import ACTIVATIONS, tanh_
from .layers import Layer, convolve_backward
from .store import Store

_chain_sigmoid, _chain_tanh = ACTIVATIONS["sigmoid"].chain, ACTIVATIONS["tanh"].chain


def _by_step(sequence: Tensor) -> tuple[Tensor, ...]:
    """(T, B, M, C) -> T views of (M, B, C)"""
    return sequence.transpose(1, 2).unbind()


class Cell(Layer):
    gates = 1

    def __init__(self, store: Store, name: str, units: int, activation: str) -> None:
        self.units = units
        self.activation = ACTIVATIONS[activation]
        self.weight = store.add(f"{name}.recurrent", (self.gates * units, 1, units), units)

    def _matrix(self) -> Tensor:
        """(M, gates * units, units)"""
        return self.weight.value.squeeze(2)

    def _store_gradient(self, by_product: Tensor, states: Tensor) -> None:
        """`by_product` (T, B, M, gates * units) is the gradient of each step's product with the state before."""
        if len(states) == 1:
            self.weight.grad.zero_()
        else:
            convolve_backward(by_product[1:], states[:-1], self.weight.value, self.weight.grad, None, to_input=False)


class Elman(Cell):
    def forward(self, x: Tensor, training: bool) -> Tensor:
        self.states = x
        matrix, steps, activate = self._matrix().mT.contiguous(), _by_step(x), self.activation.apply
        product = x.new_empty(steps[0].shape)
        activate(steps[0])
        for before, state in itertools.pairwise(steps):
            activate(state.add_(torch.bmm(before, matrix, out=product)))
        self.steps = steps
        return x

    def backward(self, grad: Tensor) -> Tensor:
        matrix, grads, chain = self._matrix(), _by_step(grad), self.activation.chain
        product = grad.new_empty(grads[0].shape)
        chain(grads[-1], self.steps[-1])
        for t in range(len(grads) - 2, -1, -1):
            chain(grads[t].add_(torch.bmm(grads[t + 1], matrix, out=product)), self.steps[t])
        self._store_gradient(grad, self.states)
        return grad


class GRU(Cell):
    gates = 3

    def __init__(self, store: Store, name: str, units: int, activation: str) -> None:
        super().__init__(store, name, units, activation)
        self.bias = store.add(f"{name}.candidate_bias", (1, units), units)

    def forward(self, x: Tensor, training: bool) -> Tensor:
        units, matrix = self.units, self._matrix().mT.contiguous()
        self.states = x.new_empty(*x.shape[:3], units)
        before = torch.zeros_like(self.states[0]).transpose(0, 1)
        self.saved = []
        for gates, state in zip(_by_step(x), _by_step(self.states)):
            product = torch.bmm(before, matrix)
            reset, update = gates[..., : 2 * units].add_(product[..., : 2 * units]).sigmoid_().chunk(2, 2)
            recalled = product[..., 2 * units :].add_(self.bias.value)
            candidate = tanh_(gates[..., 2 * units :].addcmul_(reset, recalled))
            self.saved.append((before, reset, update, candidate, recalled))
            before = torch.lerp(candidate, before, update, out=state)
        return self.states

    def backward(self, grad: Tensor) -> Tensor:
        units, matrix, grads = self.units, self._matrix(), _by_step(grad)
        by_input, by_product = (grad.new_empty(*grad.shape[:3], 3 * units) for _ in range(2))
        for t, inputs, products in reversed(list(zip(range(len(grads)), _by_step(by_input), _by_step(by_product)))):
            before, reset, update, candidate, recalled = self.saved[t]
            by_reset, by_update, by_candidate = inputs.chunk(3, 2)
            _chain_tanh(torch.addcmul(grads[t], grads[t], update, value=-1, out=by_candidate), candidate)
            _chain_sigmoid(torch.mul(grads[t], before - candidate, out=by_update), update)
            _chain_sigmoid(torch.mul(by_candidate, recalled, out=by_reset), reset)
            products.copy_(inputs)[..., 2 * units :].mul_(reset)
            if t:
                grads[t - 1].addcmul_(grads[t], update).add_(torch.bmm(products, matrix))
        self.bias.grad.copy_(by_product[..., 2 * units :].sum((0, 1)).unsqueeze(1))
        self._store_gradient(by_product, self.states)
        return by_input


class LSTM(Cell):
    gates = 4

    def forward(self, x: Tensor, training: bool) -> Tensor:
        matrix = self._matrix().mT.contiguous()
        self.states = x.new_empty(*x.shape[:3], self.units)
        before = memory = torch.zeros_like(self.states[0]).transpose(0, 1)
        self.saved = []
        for gates, state in zip(_by_step(x), _by_step(self.states)):
            admit, forget, candidate, emit = gates.add_(torch.bmm(before, matrix)).chunk(4, 2)
            earlier, memory = memory, (memory * forget.sigmoid_()).addcmul_(admit.sigmoid_(), tanh_(candidate))
            shown = tanh_(memory.clone())
            before = torch.mul(emit.sigmoid_(), shown, out=state)
            self.saved.append((admit, forget, candidate, emit, earlier, shown))
        return self.states

    def backward(self, grad: Tensor) -> Tensor:
        matrix, grads = self._matrix(), _by_step(grad)
        by_gates = grad.new_empty(*grad.shape[:3], 4 * self.units)
        by_memory = torch.zeros_like(grads[0])
        for t, gates in reversed(list(enumerate(_by_step(by_gates)))):
            admit, forget, candidate, emit, earlier, shown = self.saved[t]
            by_admit, by_forget, by_candidate, by_emit = gates.chunk(4, 2)
            _chain_sigmoid(torch.mul(grads[t], shown, out=by_emit), emit)
            _chain_tanh(grads[t].mul_(emit), shown)
            by_memory.add_(grads[t])
            _chain_sigmoid(torch.mul(by_memory, candidate, out=by_admit), admit)
            _chain_sigmoid(torch.mul(by_memory, earlier, out=by_forget), forget)
            _chain_tanh(torch.mul(by_memory, admit, out=by_candidate), candidate)
            by_memory.mul_(forget)
            if t:
                grads[t - 1].add_(torch.bmm(gates, matrix))
        self._store_gradient(by_gates, self.states)
        return by_gates


CELLS: dict[str, type[Cell]] = {"elman": Elman, "gru": GRU, "lstm": LSTM}
