"""Turns parsed columns into a finite float32 matrix, with what was learned from development rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from .cells import NO, YES

ONE_HOT_LEVELS = 50
CLIP = 3.0


@dataclass
class Feature:
    """One original column. It gives its value or its one-hot levels, then perhaps an indicator of being empty."""

    name: str
    fill: float = 0.0
    offset: float = 0.0
    scale: float = 0.0
    """0 if the column gives no value."""
    levels: list[str] | None = None
    """A category's levels in development, the commonest first under `robust`."""
    one_hot: int = 0
    indicator: bool = False
    tick: float | None = None
    """The one number that development had, as a tick box has 1 or nothing."""
    present: float = 0.0
    usual: tuple[float, float] | None = None
    """The share of development rows that had it, and a number's 1st and 99th percentiles there."""

    @property
    def width(self) -> int:
        return (self.scale != 0) + self.one_hot + self.indicator

    def values(self, cells: pd.Series) -> Any:
        """Numbers, or positions in `levels`. An empty cell, or a level or tick not seen in development, is NaN."""
        if self.levels is None:
            values = cells.to_numpy(np.float32)
            return values if self.tick is None else np.where(values == np.float32(self.tick), values, np.nan)
        answers = cells.cat.categories
        if len(self.levels) == 2 and all({*self.levels} & {*words} for words in (YES, NO)):  # Yes is True is 1.
            ours = {word: level for level in self.levels for word in (YES if level in YES else NO)}
            answers = [ours.get(answer, answer) for answer in answers]
        positions = pd.Index(self.levels).get_indexer(answers)
        return np.append(np.where(positions < 0, np.nan, positions), np.nan).astype(np.float32)[cells.cat.codes]


def _paper(feature: Feature, values: Any) -> None:
    if (span := float(values.max()) - float(values.min())) > 0:
        feature.fill, feature.offset, feature.scale = float(values.mean(dtype=float)), float(values.min()), 1 / span


def _robust(feature: Feature, values: Any) -> None:
    if feature.levels is not None:
        counts = np.bincount(values.astype(int))
        feature.one_hot = 0 if len(counts) < 2 else min(int((counts >= 2).sum()), ONE_HOT_LEVELS)
        return
    low, lower, median, upper, high = np.quantile(values.astype(float), [0, 0.25, 0.5, 0.75, 1]).tolist()
    if spread := (upper - lower) or (high - low) / 2:
        feature.fill, feature.offset, feature.scale = median, median, 1 / max(spread, 1e-20)
    else:
        feature.tick = median


@dataclass
class Encoder:
    style: str
    features: list[Feature] = field(default_factory=list)
    centres: list[float] = field(default_factory=list)
    spreads: list[float] = field(default_factory=list)
    """Under `robust`, each column of the matrix is lastly standardised, but stretched twofold at most."""

    @classmethod
    def fit(cls, frame: pd.DataFrame, names: Sequence[str], style: str) -> Encoder:
        """A column that would give nothing, being empty or constant here, gets no feature."""
        features, gaps = [], {}
        for name in names:
            cells, feature = frame[name], Feature(name)
            if isinstance(cells.dtype, pd.CategoricalDtype):
                counts = dict(zip(cells.cat.categories, np.bincount(cells.cat.codes + 1)[1:].tolist()))
                feature.levels = sorted(level for level, count in counts.items() if count)
                if style == "robust":
                    feature.levels.sort(key=lambda level: -counts[level])
            values = feature.values(cells)
            empty = np.isnan(values)
            if not empty.all():
                (_paper if style == "paper" else _robust)(feature, values[~empty])
                feature.present = float(1 - empty.mean())
                if feature.levels is None and feature.scale:
                    feature.usual = tuple(np.quantile(values[~empty], [0.01, 0.99]).tolist())
                features.append(feature)
                if style == "robust" and empty.any():
                    gaps[name] = np.packbits(empty).tobytes()
        seen = set()  # The tests of one panel are missing together, and need one indicator between them.
        for feature in sorted(features, key=lambda feature: feature.width == 0):
            if feature.name in gaps and gaps[feature.name] not in seen:
                feature.indicator = True
                seen.add(gaps[feature.name])
        encoder = cls(style, [feature for feature in features if feature.width])
        if style == "robust":
            x = encoder.encode(frame.iloc[:: 1 + len(frame) // 20_000])
            encoder.centres, encoder.spreads = x.mean(0, float).tolist(), np.maximum(x.std(0, float), 0.5).tolist()
        return encoder

    @property
    def names(self) -> list[str]:
        return [feature.name for feature in self.features]

    @property
    def owners(self) -> Any:
        """For each column of the matrix, the position of its feature."""
        return np.repeat(np.arange(len(self.features)), [feature.width for feature in self.features])

    def encode(self, frame: pd.DataFrame) -> Any:
        matrix, at = np.zeros((len(self.owners), len(frame)), np.float32), 0
        for feature in self.features:
            values = feature.values(frame[feature.name])
            if feature.scale:
                scaled = (
                    np.where(np.isnan(values), feature.fill, values).astype(float) - feature.offset
                ) * feature.scale
                smooth = self.style == "robust"
                matrix[at] = scaled / np.sqrt(1 + (scaled / CLIP) ** 2) if smooth else np.clip(scaled, -1e4, 1e4)
            elif feature.one_hot:
                matrix[at : at + feature.one_hot] = values == np.arange(feature.one_hot)[:, None]
            at += feature.width
            if feature.indicator:
                matrix[at - 1] = np.isnan(values)
        if self.centres:
            matrix -= np.array(self.centres, np.float32)[:, None]
            matrix /= np.array(self.spreads, np.float32)[:, None]
        return np.ascontiguousarray(matrix.T)


def missing_share(frame: pd.DataFrame, names: Sequence[str]) -> Any:
    """For each row, the share of these columns that is empty."""
    return sum((frame[name].isna().to_numpy() for name in names), np.zeros(len(frame))) / max(len(names), 1)
