"""Shares each patient's prediction among the original predictors, by Shapley values of the whole blend.

A walk starts from a made-up patient, and takes on the real patient's values one predictor at a time, in a random
order. What each step changes is that predictor's effect, and the effects are averaged over many walks. So they add up
exactly, from the made-up patients' mean prediction to the real patient's own.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..datasets.arrays import Array
from ..datasets.preprocessing.encoding import Encoder
from ..datasets.preprocessing.population import DRAWS
from .forecast import CELLS_AT_ONCE, Forecaster

STEPS_A_PATIENT = 480  # Each step costs a prediction, so this sets the time.
FEWEST_STARTS = 4
MOST_STARTS = 2 * DRAWS
MOST_STEPS_A_WALK = 300  # In a wider table a step takes on several predictors, which share its effect equally.
SETS_OF_STARTS_TRIED = 50


@dataclass(frozen=True)
class Explanation:
    baseline: Array  # (rows,)
    effects: Array  # (rows, features)


def _parts_of(encoder: Encoder) -> tuple[Array, list[Array]]:
    """The part that each column of the matrix belongs to, and the panels.

    Each feature is a part. So, after those, is each panel's indicator, as it speaks for all the panel's features.
    """
    parts = encoder.owners
    for number, members in enumerate(encoder.panels):
        (marker,) = (member for member in members if encoder.features[member].indicator)
        parts[np.flatnonzero(parts == marker)[-1]] = len(encoder.features) + number
    return parts, encoder.panels


class Explainer:
    """Every patient gets the same walks, so an explanation does not depend on the other rows of a file."""

    def __init__(self, forecaster: Forecaster, *, threads: int = 1, steps_a_patient: int = STEPS_A_PATIENT) -> None:
        self.forecaster = forecaster
        self.threads = threads
        self.part_of_column, self.panels = _parts_of(forecaster.population.encoder)
        parts = len(forecaster.population.marginals) + len(self.panels)
        self.steps = min(parts, MOST_STEPS_A_WALK)
        random = np.random.default_rng(0)
        walks = int(np.clip(steps_a_patient // self.steps, FEWEST_STARTS, MOST_STARTS)) // 2 * 2
        self.starts, self.start_p = self._starts(walks, random)
        # Half of the orders are the reverse of the others, which cancels much of their noise.
        orders = np.stack([random.permutation(parts) * self.steps // parts for _ in range(walks // 2)])
        self.step_of_part = np.concatenate([orders, self.steps - 1 - orders])  # (walks, parts)

    def _predict(self, x: Array) -> Array:
        return self.forecaster.fitted.predict(x, threads=self.threads)

    def _starts(self, count: int, random: np.random.Generator) -> tuple[Array, Array]:
        """The made-up patients and their predictions. Of several sets, it is the one with the most typical mean."""
        population = self.forecaster.population
        sets = [population.made_up_patients(count, random) for _ in range(SETS_OF_STARTS_TRIED)]
        x = population.encoder.encode_values(np.hstack(sets))
        p = self._predict(x).reshape(len(sets), count, -1)
        typical = p.mean((0, 1)) if self.forecaster.mean is None else self.forecaster.mean
        best = np.square(p.mean(1) - typical).sum(1).argmin()
        return x.reshape(len(sets), count, -1)[best], p[best]

    def _walk(self, walk: int, x: Array, columns: Array) -> Array:
        """The effects (rows, parts) on one walk to each row of `x`. A step that changes no cell costs nothing."""
        step_of_part = self.step_of_part[walk]
        step_of_column = step_of_part[self.part_of_column]
        rows, differing = np.nonzero(x != self.starts[walk])
        part_differs = np.zeros((len(x), len(step_of_part)), bool)
        part_differs[rows, self.part_of_column[differing]] = True
        parts_moved = part_differs @ np.eye(self.steps, dtype=np.float32)[step_of_part]  # (rows, steps)

        rows, steps = np.nonzero(parts_moved)
        reached = np.empty(0)
        if len(rows):
            on_the_way = np.where(step_of_column <= steps[:, None], x[rows], self.starts[walk])
            reached = self._predict(on_the_way)[np.arange(len(rows)), columns[rows]]
        is_a_first_step = np.diff(rows, prepend=-1) > 0
        before = np.where(is_a_first_step, self.start_p[walk, columns[rows]], np.roll(reached, 1))
        shares = np.zeros(parts_moved.shape)
        shares[rows, steps] = (reached - before) / parts_moved[rows, steps]
        effects: Array = shares[:, step_of_part] * part_differs
        return effects

    def _explain_some(self, values: Array, p: Array, columns: Array) -> Array:
        population = self.forecaster.population
        encoder = population.encoder
        unfamiliar = population.unfamiliar_gaps(values)
        drawn = np.flatnonzero(unfamiliar.any(0))
        versions = population.completed(values[:, drawn])
        walks = len(self.starts)
        by_part = np.zeros((len(p), self.step_of_part.shape[1]))
        for walk in range(walks):
            own = values.copy()
            own[:, drawn] = versions[:, :, walk * DRAWS // walks]
            by_part += self._walk(walk, encoder.encode_values(own), columns) / walks

        effects = by_part[:, : len(values)]
        for members, shared in zip(self.panels, by_part[:, len(values) :].T):
            effects[:, members] += shared[:, None] / len(members)
        # The walks took only some of a row's plausible versions. What the others add belongs to its gaps.
        left = p[np.arange(len(p)), columns] - self.start_p.mean(0)[columns] - effects.sum(1)
        effects[drawn] += (left[drawn] * unfamiliar[:, drawn] / unfamiliar[:, drawn].sum(0)).T
        return effects

    def explain(self, values: Array, p: Array, columns: Array) -> Explanation:
        """For each row of `values` (features, rows), the effects on one column of its predictions `p`."""
        at_once = max(1, CELLS_AT_ONCE // (max(self.steps, DRAWS) * len(self.part_of_column)))
        chunks = (slice(start, start + at_once) for start in range(0, len(p), at_once))
        effects = [self._explain_some(values[:, rows], p[rows], columns[rows]) for rows in chunks]
        return Explanation(self.start_p.mean(0)[columns], np.concatenate([np.empty((0, len(values))), *effects]))
