"""The rows that a study is about, and the steps that led to them."""

from __future__ import annotations

import itertools
from dataclasses import dataclass, replace

import pandas as pd

from ..arrays import Array
from ..outcomes.target import Target
from ..wording import counted


@dataclass(frozen=True)
class FlowStep:
    """The rows that are left after one step."""

    title: str
    rows: int
    counts: list[int]
    """By label of the outcome."""

    @classmethod
    def of(cls, title: str, target: Target) -> FlowStep:
        return cls(title, len(target.values), list(target.counts().values()))


@dataclass(frozen=True)
class Rows:
    """Eligible rows that have an outcome. The frame's index is each row's number in its file, counting from 1."""

    frame: pd.DataFrame
    target: Target
    patients: Array
    """For each row, a number that it shares with the rows that must stay on its side of a split."""
    flow: list[FlowStep]

    def __len__(self) -> int:
        return len(self.frame)

    def take(self, positions: Array) -> Rows:
        frame = self.frame.iloc[positions]
        return replace(self, frame=frame, target=self.target.take(positions), patients=self.patients[positions])

    def exclusion_notes(self) -> list[str]:
        return [
            f"The step {after.title!r} leaves {after.rows:,} of {counted(before.rows, 'row')}."
            for before, after in itertools.pairwise(self.flow)
            if after.rows < before.rows
        ]
