"""Packed recurrent cells, with torch.nn's order of gates.

Each takes the projected inputs of all steps, (T, B, M, gates * units), and returns the states (T, B, M, units).
Only the product with the previous state is left inside the loop over steps.
"""

from __future__ import annotations

import itertools
from typing import NamedTuple

import torch
from torch import Tensor

from .activations import ACTIVATIONS, sigmoid_backward, tanh_, tanh_backward
from .convolutions import convolve_backward
from .layers import Layer
from .store import Store


def _by_step(sequence: Tensor) -> tuple[Tensor, ...]:
    """(T, B, M, C) -> T views of (M, B, C)"""
    return sequence.transpose(1, 2).unbind()


class Cell(Layer):
    gates = 1
    states: Tensor
    """Those of the last forward pass in training."""

    def __init__(self, store: Store, name: str, units: int, activation: str) -> None:
        self.units = units
        self.activation = ACTIVATIONS[activation]
        self.weight = store.add(f"{name}.recurrent", (self.gates * units, 1, units), units)

    def _matrix(self) -> Tensor:
        """(M, gates * units, units)"""
        return self.weight.value.squeeze(2)

    def _store_gradient(self, grad_products: Tensor) -> None:
        """`grad_products` (T, B, M, gates * units) is the gradient of each step's product with the state before."""
        if len(self.states) == 1:
            self.weight.grad.zero_()
            return
        weight = self.weight
        convolve_backward(grad_products[1:], self.states[:-1], weight.value, weight.grad, None, to_input=False)


class Elman(Cell):
    def forward(self, x: Tensor, training: bool) -> Tensor:
        """Each step's input becomes its state, in place."""
        matrix = self._matrix().mT.contiguous()
        activate = self.activation.apply_to
        steps = _by_step(x)
        product = x.new_empty(steps[0].shape)
        needed = [activate(steps[0])]
        for previous, state in itertools.pairwise(steps):
            needed.append(activate(state.add_(torch.bmm(previous, matrix, out=product))))
        if training:
            self.states = x
            self.needed = needed
        return x

    def backward(self, grad: Tensor) -> Tensor:
        matrix = self._matrix()
        through_activation = self.activation.backward
        grads = _by_step(grad)
        from_next_step = grad.new_empty(grads[0].shape)
        through_activation(grads[-1], self.needed[-1])
        for step in reversed(range(len(grads) - 1)):
            torch.bmm(grads[step + 1], matrix, out=from_next_step)
            through_activation(grads[step].add_(from_next_step), self.needed[step])
        self._store_gradient(grad)
        return grad


class _GRUStep(NamedTuple):
    previous: Tensor
    reset_gate: Tensor
    update_gate: Tensor
    candidate: Tensor
    recalled: Tensor
    """What the previous state offers the candidate, before the reset gate."""


class GRU(Cell):
    gates = 3

    def __init__(self, store: Store, name: str, units: int, activation: str) -> None:
        super().__init__(store, name, units, activation)
        self.bias = store.add(f"{name}.candidate_bias", (1, units), units)

    def forward(self, x: Tensor, training: bool) -> Tensor:
        matrix = self._matrix().mT.contiguous()
        two_gates = 2 * self.units  # The reset and update gates come first, and the candidate last.
        states = x.new_empty(*x.shape[:3], self.units)
        previous = torch.zeros_like(states[0]).transpose(0, 1)
        steps = []
        for inputs, state in zip(_by_step(x), _by_step(states)):
            product = torch.bmm(previous, matrix)
            reset_gate, update_gate = inputs[..., :two_gates].add_(product[..., :two_gates]).sigmoid_().chunk(2, 2)
            recalled = product[..., two_gates:].add_(self.bias.value)
            candidate = tanh_(inputs[..., two_gates:].addcmul_(reset_gate, recalled))
            steps.append(_GRUStep(previous, reset_gate, update_gate, candidate, recalled))
            previous = torch.lerp(candidate, previous, update_gate, out=state)
        if training:
            self.states = states
            self.steps = steps
        return states

    def backward(self, grad: Tensor) -> Tensor:
        matrix = self._matrix()
        two_gates = 2 * self.units
        grad_inputs = grad.new_empty(*grad.shape[:3], 3 * self.units)
        grad_products = torch.empty_like(grad_inputs)
        grads = _by_step(grad)
        by_step = zip(range(len(grads)), self.steps, grads, _by_step(grad_inputs), _by_step(grad_products))
        for index, step, grad_state, grad_input, grad_product in reversed(list(by_step)):
            grad_reset, grad_update, grad_candidate = grad_input.chunk(3, 2)
            torch.addcmul(grad_state, grad_state, step.update_gate, value=-1, out=grad_candidate)
            tanh_backward(grad_candidate, step.candidate)
            torch.mul(grad_state, step.previous - step.candidate, out=grad_update)
            sigmoid_backward(grad_update, step.update_gate)
            torch.mul(grad_candidate, step.recalled, out=grad_reset)
            sigmoid_backward(grad_reset, step.reset_gate)
            grad_product.copy_(grad_input)
            grad_product[..., two_gates:].mul_(step.reset_gate)
            if index > 0:
                grads[index - 1].addcmul_(grad_state, step.update_gate).add_(torch.bmm(grad_product, matrix))
        self.bias.grad.copy_(grad_products[..., two_gates:].sum((0, 1)).unsqueeze(1))
        self._store_gradient(grad_products)
        return grad_inputs


class _LSTMStep(NamedTuple):
    input_gate: Tensor
    forget_gate: Tensor
    candidate: Tensor
    output_gate: Tensor
    previous_memory: Tensor
    tanh_memory: Tensor


class LSTM(Cell):
    gates = 4

    def forward(self, x: Tensor, training: bool) -> Tensor:
        matrix = self._matrix().mT.contiguous()
        states = x.new_empty(*x.shape[:3], self.units)
        previous = torch.zeros_like(states[0]).transpose(0, 1)
        previous_memory = previous
        steps = []
        for inputs, state in zip(_by_step(x), _by_step(states)):
            input_gate, forget_gate, candidate, output_gate = inputs.add_(torch.bmm(previous, matrix)).chunk(4, 2)
            memory = previous_memory * forget_gate.sigmoid_()
            memory.addcmul_(input_gate.sigmoid_(), tanh_(candidate))
            tanh_memory = tanh_(memory.clone())
            previous = torch.mul(output_gate.sigmoid_(), tanh_memory, out=state)
            steps.append(_LSTMStep(input_gate, forget_gate, candidate, output_gate, previous_memory, tanh_memory))
            previous_memory = memory
        if training:
            self.states = states
            self.steps = steps
        return states

    def backward(self, grad: Tensor) -> Tensor:
        matrix = self._matrix()
        grads = _by_step(grad)
        grad_inputs = grad.new_empty(*grad.shape[:3], 4 * self.units)
        grad_memory = torch.zeros_like(grads[0])
        by_step = zip(range(len(grads)), self.steps, grads, _by_step(grad_inputs))
        for index, step, grad_state, grad_input in reversed(list(by_step)):
            grad_input_gate, grad_forget_gate, grad_candidate, grad_output_gate = grad_input.chunk(4, 2)
            sigmoid_backward(torch.mul(grad_state, step.tanh_memory, out=grad_output_gate), step.output_gate)
            tanh_backward(grad_state.mul_(step.output_gate), step.tanh_memory)
            grad_memory.add_(grad_state)
            sigmoid_backward(torch.mul(grad_memory, step.candidate, out=grad_input_gate), step.input_gate)
            sigmoid_backward(torch.mul(grad_memory, step.previous_memory, out=grad_forget_gate), step.forget_gate)
            tanh_backward(torch.mul(grad_memory, step.input_gate, out=grad_candidate), step.candidate)
            grad_memory.mul_(step.forget_gate)
            if index > 0:
                grads[index - 1].add_(torch.bmm(grad_input, matrix))
        self._store_gradient(grad_inputs)
        return grad_inputs


CELLS: dict[str, type[Cell]] = {"elman": Elman, "gru": GRU, "lstm": LSTM}
