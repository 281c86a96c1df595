"""How a later file's columns differ from development's, in ways that would mislead the model."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..arrays import Array
from ..wording import counted
from .encoding import Encoder

FEWEST_CELLS = 5  # Fewer unusual or empty cells than this could well be chance.
NOTABLE_SHARE = 0.02


@dataclass(frozen=True)
class Cells:
    """Some rows as an encoder sees them. Each array is (features, rows)."""

    values: Array
    empty: Array
    """Which cells had nothing in them. A value is also NaN for an answer that development never had."""
    out_of_range: Array
    """Those answers, and the numbers beyond their limits."""

    @classmethod
    def of(cls, encoder: Encoder, frame: pd.DataFrame) -> Cells:
        values = encoder.values(frame)
        empty = frame.isna().to_numpy()[:, frame.columns.get_indexer(encoder.names)].T
        beyond = _outside(values, [feature.limits for feature in encoder.features])
        return cls(values, empty, beyond | (np.isnan(values) & ~empty))


def _outside(values: Array, ranges: Sequence[tuple[float, float] | None]) -> Array:
    low, high = np.array([ends or (-np.inf, np.inf) for ends in ranges], np.float32).T
    outside: Array = (values < low[:, None]) | (values > high[:, None])
    return outside


class Drift:
    """Takes the file a block at a time, and counts each feature's cells."""

    def __init__(self, encoder: Encoder) -> None:
        self.features = encoder.features
        self.rows = 0
        self.counts = np.zeros((4, len(self.features)), int)

    @classmethod
    def of(cls, encoder: Encoder, frame: pd.DataFrame) -> Drift:
        return cls(encoder).add(Cells.of(encoder, frame))

    def add(self, cells: Cells) -> Drift:
        self.rows += cells.values.shape[1]
        unknown = np.isnan(cells.values) & ~cells.empty
        unusual = _outside(cells.values, [feature.usual for feature in self.features])
        self.counts += [marked.sum(1) for marked in (~cells.empty, unknown, unusual, cells.out_of_range)]
        return self

    def notes(self) -> Iterator[str]:
        for feature, (present, unknown, unusual, beyond) in zip(self.features, self.counts.T.tolist()):
            name = feature.name
            if unknown:
                yield f"{name!r}: {counted(unknown, 'cell')} with a value not seen in training, read as empty."
            if feature.usual and unusual >= max(FEWEST_CELLS, present / 2):
                low, high = feature.usual
                yield (
                    f"{name!r}: {unusual:,} of {counted(present, 'value')} are outside training's usual "
                    f"range, {low:.3g} to {high:.3g}. Check its unit."
                )
            elif feature.limits and beyond >= max(FEWEST_CELLS, NOTABLE_SHARE * present):
                yield f"{name!r}: {counted(beyond, 'value')} lie beyond all that training had."
            if not present and self.rows * feature.present >= FEWEST_CELLS:
                yield f"{name!r} is empty throughout, where {feature.present:.0%} of the training rows had it."
