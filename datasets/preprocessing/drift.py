"""How a later file's columns differ from development's, in ways that would mislead the model."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

import numpy as np
import pandas as pd

from ..wording import counted
from .encoding import Encoder

FEWEST_CELLS = 5  # Fewer unusual or empty cells than this could well be chance.
NOTABLE_SHARE = 0.02


class Drift:
    """Takes the file a block at a time, and counts cells by column."""

    def __init__(self, encoder: Encoder) -> None:
        self.features = encoder.features
        self.rows = 0
        self.present: Counter[str] = Counter()
        self.unknown: Counter[str] = Counter()
        self.unusual: Counter[str] = Counter()
        self.out_of_range: Counter[str] = Counter()

    def add(self, frame: pd.DataFrame) -> Drift:
        self.rows += len(frame)
        for feature in self.features:
            name = feature.name
            values = feature.values(frame[name])
            present = int(frame[name].count())
            self.present[name] += present
            self.unknown[name] += present - int((~np.isnan(values)).sum())
            if feature.usual:
                low, high = feature.usual
                self.unusual[name] += int(((values < low) | (values > high)).sum())
                self.out_of_range[name] += int(feature.out_of_range(frame[name], values).sum())
        return self

    def notes(self) -> Iterator[str]:
        for feature in self.features:
            name = feature.name
            present = self.present[name]
            if unknown := self.unknown[name]:
                yield f"{name!r}: {counted(unknown, 'cell')} with a value not seen in training, read as empty."
            if feature.usual and self.unusual[name] >= max(FEWEST_CELLS, present / 2):
                low, high = feature.usual
                yield (
                    f"{name!r}: {self.unusual[name]:,} of {counted(present, 'value')} are outside training's usual "
                    f"range, {low:.3g} to {high:.3g}. Check its unit."
                )
            elif feature.limits and self.out_of_range[name] >= max(FEWEST_CELLS, NOTABLE_SHARE * present):
                yield f"{name!r}: {counted(self.out_of_range[name], 'value')} lie beyond all that training had."
            if not present and self.rows * feature.present >= FEWEST_CELLS:
                yield f"{name!r} is empty throughout, where {feature.present:.0%} of the training rows had it."
