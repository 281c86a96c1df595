"""How much the shipped model relies on each column."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...datasets.arrays import Array
from ..storage.records import Importance
from .split_models import SplitModels

# Each shuffled column costs a prediction of every drawn row, so these two bound the time.
MOST_COLUMNS = 40
DRAWN_ROWS = 500


def _rises(split: SplitModels, names: Sequence[str], draws: int, random: np.random.Generator) -> Array:
    data = split.data
    encoder = data.preparation.encoder
    rows = np.resize(random.permutation(len(data.held_out)), draws)
    copies = np.tile(data.held_out_x[rows], (1 + len(names), 1, 1))  # The first copy stays as it is.
    for copy, name in zip(copies[1:], names):
        if name in encoder.names:
            columns = encoder.owners == encoder.names.index(name)
            copy[:, columns] = copy[:, columns][random.permutation(draws)]
    p = split.shipped.predict(copies.reshape(-1, encoder.width))
    y = data.held_out.target.values[np.tile(rows, len(copies))]
    losses = data.problem.task.errors(y, p).reshape(len(copies), draws).mean(1)
    rises: Array = losses[1:] - losses[0]
    return rises


def permutation_importance(tested: Sequence[SplitModels], strongest: Sequence[str], seed: int) -> list[Importance]:
    """The rise in the held-out error when an original column is shuffled, with its indicator and its levels."""
    names = strongest[:MOST_COLUMNS]
    random = np.random.default_rng(seed)
    rises = np.mean([_rises(split, names, DRAWN_ROWS // len(tested), random) for split in tested], axis=0)
    return [Importance(column=names[index], rise=rises[index]) for index in np.argsort(-rises, kind="stable")]
