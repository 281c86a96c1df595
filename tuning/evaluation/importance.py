"""How much the shipped model relies on each predictor: the rise in its held-out error when that one is shuffled."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...datasets.arrays import Array
from ...datasets.preprocessing.population import Population
from ...datasets.wording import listed
from ..storage.records import Importance
from .bootstrap import widening_for
from .split_models import SplitModels

# Each shuffle costs a prediction of every drawn row, so these bound the time. A first look at many predictors needs
# few draws, because it asks only how far the predictions move. The few that move them most are then measured.
MOST_LOOKED_AT = 60
DRAWS_FOR_A_LOOK = 100
MOST_MEASURED = 12
DRAWS_TO_MEASURE = 2500
MOST_DRAWS_OF_A_ROW = 4
STANDARD_ERRORS_IN_A_MARGIN = 1.96


@dataclass(frozen=True)
class _Shuffled:
    """A predictor, or a panel of them that are empty together."""

    title: str
    names: list[str]
    keeps_its_gaps: bool = False
    """One test of a panel is shuffled among those who had it. The gap is the panel's, and is credited there."""


def _candidates(population: Population, strongest: Sequence[str]) -> list[_Shuffled]:
    encoder = population.encoder
    often_empty = [members for members in encoder.panels if not population.seldom_empty[members[0]]]
    panels = [[encoder.names[member] for member in members] for members in often_empty]
    panel_of = {name: panel for panel in panels for name in panel}
    candidates = {}
    for name in dict.fromkeys([*strongest, *encoder.names]):
        candidates[name] = _Shuffled(name, [name], keeps_its_gaps=name in panel_of)
        if panel := panel_of.get(name):
            title = f"The panel of {listed(panel, 2)}"
            candidates.setdefault(title, _Shuffled(title, panel))
    return list(candidates.values())[:MOST_LOOKED_AT]


def _predictions(
    split: SplitModels, rows: Array, candidates: Sequence[_Shuffled], random: np.random.Generator
) -> Iterator[Array]:
    """Those of these held-out rows as they are, and then with each candidate taken from other patients."""
    data = split.data
    x = data.held_out_x[rows]
    p = split.predict(x)
    yield p
    for candidate in candidates:
        can_move = np.ones(len(data.held_out), bool)
        if candidate.keeps_its_gaps:
            can_move = data.held_out.frame[candidate.names[0]].notna().to_numpy()
        moving = np.flatnonzero(can_move[rows])
        donors = np.resize(random.permutation(np.flatnonzero(can_move)), len(moving))
        columns = np.flatnonzero(data.preparation.encoder.columns_of(candidate.names))
        shuffled = x.copy()
        shuffled[moving[:, None], columns] = data.held_out_x[random.permutation(donors)[:, None], columns]
        changed = (shuffled != x).any(1)
        own = p.copy()
        if changed.any():
            own[changed] = split.predict(shuffled[changed])
        yield own


def _drawn_rows(split: SplitModels, draws: float, random: np.random.Generator) -> Array:
    rows = len(split.data.held_out)
    return np.resize(random.permutation(rows), min(math.ceil(draws), MOST_DRAWS_OF_A_ROW * rows))


def _worth_measuring(split: SplitModels, candidates: list[_Shuffled], random: np.random.Generator) -> list[_Shuffled]:
    if len(candidates) <= MOST_MEASURED:
        return candidates
    p, *shuffled = _predictions(split, _drawn_rows(split, DRAWS_FOR_A_LOOK, random), candidates, random)
    moves = np.array([np.square(each - p).sum() for each in shuffled])
    return [candidates[index] for index in np.argsort(-moves, kind="stable")[:MOST_MEASURED]]


def permutation_importance(
    tested: Sequence[SplitModels], population: Population, strongest: Sequence[str], seed: int
) -> list[Importance]:
    """The largest rise comes first. `population` is the shipped model's, and `strongest` are looked at first."""
    random = np.random.default_rng(seed)
    candidates = _worth_measuring(tested[0], _candidates(population, strongest), random)
    held_out_rows = sum(len(split.data.held_out) for split in tested)
    by_draw = []
    for split in tested:
        held_out = split.data.held_out
        rows = _drawn_rows(split, DRAWS_TO_MEASURE * len(held_out) / held_out_rows, random)
        # An error may be weighted by the other rows, as for censoring, so these stay together.
        y = held_out.target.values[rows]
        errors = np.column_stack(
            [split.shipped.task.errors(y, p) for p in _predictions(split, rows, candidates, random)]
        )
        by_draw.append(pd.DataFrame(errors[:, 1:] - errors[:, :1], held_out.patients[rows]))
    rises = pd.concat(by_draw)
    means = rises.mean()
    standard_errors = np.sqrt(np.square((rises - means).groupby(level=0).sum()).sum()) / len(rises)
    margins = STANDARD_ERRORS_IN_A_MARGIN * widening_for(tested) * standard_errors
    found = [
        Importance(column=each.title, rise=mean, interval=(mean - margin, mean + margin))
        for each, mean, margin in zip(candidates, means, margins)
    ]
    return sorted(found, key=lambda each: -each.rise)
