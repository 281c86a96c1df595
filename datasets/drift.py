"""How a later file's columns differ from development's, in ways that would mislead the model."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

import numpy as np
import pandas as pd

from .encoding import Encoder
from .errors import counted

FEWEST_CELLS = 5


class Drift:
    """Takes the file a block at a time."""

    def __init__(self, encoder: Encoder) -> None:
        self.features, self.rows = encoder.features, 0
        self.present, self.unknown, self.unusual = Counter[str](), Counter[str](), Counter[str]()

    def add(self, frame: pd.DataFrame) -> Drift:
        self.rows += len(frame)
        for feature in self.features:
            name, values = feature.name, feature.values(frame[feature.name])
            self.present[name] += (present := int(frame[name].count()))
            self.unknown[name] += present - int((~np.isnan(values)).sum())
            if feature.usual:
                self.unusual[name] += int(((values < feature.usual[0]) | (values > feature.usual[1])).sum())
        return self

    def notes(self) -> Iterator[str]:
        for feature in self.features:
            name, present = feature.name, self.present[feature.name]
            if unknown := self.unknown[name]:
                yield f"{name!r}: {counted(unknown, 'cell')} with a value not seen in training, read as empty."
            if feature.usual and self.unusual[name] >= max(FEWEST_CELLS, present / 2):
                yield (
                    f"{name!r}: {self.unusual[name]:,} of {counted(present, 'value')} are outside training's usual "
                    f"range, {feature.usual[0]:.3g} to {feature.usual[1]:.3g}. Check its unit."
                )
            if not present and self.rows * feature.present >= FEWEST_CELLS:
                yield f"{name!r} is empty throughout, where {feature.present:.0%} of the training rows had it."
