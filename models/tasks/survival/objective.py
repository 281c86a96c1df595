"""The hazards of a pack, and their likelihood. Hazards are (M, C * K, B), for C causes and K intervals."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor

from ....datasets.arrays import Array
from .hazards import LARGEST_LOG_ODDS, SMALLEST_CHANCE, Intervals
from .scores import known_outcomes


class HazardLink:
    """From a network's few outputs to a hazard for each cause and interval."""

    def __init__(self, intervals: Intervals, device: torch.device) -> None:
        self.causes = intervals.causes
        shapes = np.kron(np.eye(self.causes), intervals.shapes)
        self.shapes = torch.tensor(shapes, dtype=torch.float32, device=device).unsqueeze(0)  # (1, C * K, outputs)
        self.usual = torch.tensor(intervals.usual_log_odds, dtype=torch.float32, device=device).view(1, -1, 1)

    def __call__(self, outputs: Tensor) -> Tensor:
        log_odds = torch.baddbmm(self.usual, self.shapes.expand(len(outputs), -1, -1), outputs)
        if self.causes == 1:
            return log_odds.sigmoid_()
        odds = torch.unflatten(log_odds.clamp_(max=LARGEST_LOG_ODDS).exp_(), 1, (self.causes, -1))
        return odds.div_(odds.sum(1, keepdim=True).add_(1)).flatten(1, 2)


class HazardLoss:
    """The log loss of each interval that a patient was at risk in, summed. It is a sum over rows, unlike Cox's."""

    def __init__(self, y: Array, intervals: Intervals, horizon: float, link: HazardLink, device: torch.device) -> None:
        table = intervals.life_table(y)
        had_the_event, weights = known_outcomes(y, horizon)
        parts = [
            table.events.reshape(len(y), -1),
            np.tile(table.at_risk, intervals.causes),
            had_the_event[:, None],
            weights[:, None],
        ]
        self.sizes = [part.shape[1] for part in parts]
        self.by_row = torch.tensor(np.hstack(parts, dtype=np.float32, casting="unsafe"), device=device)
        self.causes = intervals.causes
        self.intervals_to_horizon = intervals.edges.index(horizon) + 1
        self.to_outputs = link.shapes.mT.contiguous()

    def truth(self, rows: Tensor) -> Tensor:
        return torch.embedding(self.by_row, rows).mT.contiguous()

    def gradient(self, p: Tensor, truth: Tensor) -> Tensor:
        events, at_risk, _, _ = truth.split_with_sizes(self.sizes, 1)
        surprise = torch.addcmul(events, p, at_risk, value=-1)
        return torch.bmm(self.to_outputs.expand(len(p), -1, -1), surprise).mul_(-1 / p.shape[2])

    def totals(self, p: Tensor, truth: Tensor) -> Tensor:
        """The log loss, and the Brier score at the first horizon."""
        events, at_risk, had_the_event, weights = truth.split_with_sizes(self.sizes, 1)
        hazards = p.unflatten(1, (self.causes, -1))
        events = events.unflatten(1, (self.causes, -1))
        staying = (1 - hazards.sum(1)).clamp_min_(SMALLEST_CHANCE)
        ended = events.sum(1)
        # In each interval a patient either ended or stayed, so one logarithm serves both.
        chance = torch.addcmul((hazards * events).sum(1), staying, 1 - ended).clamp_min_(SMALLEST_CHANCE)
        loss = chance.log_().mul_(at_risk[:, : chance.shape[1]]).sum((1, 2)).neg_()

        risk = torch.zeros_like(weights[:, 0])
        for interval in reversed(range(self.intervals_to_horizon)):
            risk = torch.addcmul(hazards[:, 0, interval], staying[:, interval], risk)
        brier = risk.sub_(had_the_event[:, 0]).square_().mul_(weights[:, 0]).sum(1)
        return torch.stack([loss, brier])
