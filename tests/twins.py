"""The three networks in plain torch.nn: what the peers train, and what the tests hold the packs to."""

import torch
from torch import nn

ACTIVATIONS = {"relu": nn.ReLU, "softplus": nn.Softplus, "sigmoid": nn.Sigmoid, "tanh": nn.Tanh, "gelu": nn.GELU}


class Elman(nn.Module):
    """nn.RNN with any activation."""

    def __init__(self, inputs, units, activation):
        super().__init__()
        self.project, self.recur = nn.Linear(inputs, units), nn.Linear(units, units, bias=False)
        for parameter in self.parameters():
            nn.init.uniform_(parameter, -(units**-0.5), units**-0.5)
        self.activation = ACTIVATIONS[activation]().forward

    def forward(self, x):
        first, *rest = self.project(x).unbind()
        states, matrix = [self.activation(first)], self.recur.weight.T
        for step in rest:
            states.append(self.activation(torch.addmm(step, states[-1], matrix)))
        return torch.stack(states), None


def recurrent(cell, inputs, units, activation):
    if cell == "elman" and activation not in ("relu", "tanh"):
        return Elman(inputs, units, activation)
    layer = (
        nn.RNN(inputs, units, nonlinearity=activation) if cell == "elman" else getattr(nn, cell.upper())(inputs, units)
    )
    if cell != "gru":  # Its second bias would only add to the first.
        layer.bias_hh_l0.requires_grad_(False).zero_()
    return layer


class Twin(nn.Module):
    def __init__(self, model, width, classes, layers, activation, steps=None, kernel_size=3, cell="elman"):
        super().__init__()
        self.model, self.steps = model, steps or width
        inputs = width if model == "ann" else -(-width // self.steps)
        self.padding = inputs * self.steps - width
        sizes, names = [int(size) for size in layers.split("-")], activation.split("-")
        self.hidden = nn.ModuleList()
        for units, name in zip(sizes, names * len(sizes)):
            if model == "rnn":
                self.hidden.append(recurrent(cell, inputs, units, name))
            else:
                layer = (
                    nn.Linear(inputs, units)
                    if model == "ann"
                    else nn.Conv1d(inputs, units, kernel_size, padding="same")
                )
                self.hidden.append(nn.Sequential(layer, ACTIVATIONS[name]()))
            inputs = units
        self.head = nn.Linear(inputs * (self.steps if model == "cnn" else 1), classes)

    def forward(self, x):
        if self.model != "ann":
            x = nn.functional.pad(x, (0, self.padding)).unflatten(1, (self.steps, -1))
            x = x.transpose(0, 1) if self.model == "rnn" else x.mT
        for layer in self.hidden:
            x = layer(x)[0] if self.model == "rnn" else layer(x)
        return self.head(x[-1] if self.model == "rnn" else x.flatten(1))
