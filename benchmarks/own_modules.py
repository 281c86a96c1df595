"""Modules as a user would write them, for modules.py."""

from torch import nn


def Plain(features, outputs):
    """The same network as the built-in ANN 32-16-8."""
    hidden = [nn.Linear(features, 32), nn.ReLU(), nn.Linear(32, 16), nn.ReLU(), nn.Linear(16, 8), nn.ReLU()]
    return nn.Sequential(*hidden, nn.Linear(8, outputs))


class Residual(nn.Module):
    def __init__(self, features, outputs):
        super().__init__()
        self.first, self.head = nn.Linear(features, 16), nn.Linear(16, outputs)
        self.block = nn.Sequential(nn.BatchNorm1d(16), nn.Linear(16, 32), nn.GLU(), nn.Dropout(0.2))

    def forward(self, x):
        x = self.first(x)
        return self.head(x + self.block(x))


def Convolutional(features, outputs):
    layers = [nn.Unflatten(1, (1, features)), nn.Conv1d(1, 8, 3, padding=1), nn.ReLU(), nn.Flatten()]
    return nn.Sequential(*layers, nn.Linear(8 * features, outputs))
