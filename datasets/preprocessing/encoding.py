"""Turns parsed columns into a finite float32 matrix, with what was learned from development rows."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ..arrays import Array
from ..cells import NO, YES
from ..parsing.kinds import ONE_HOT_LEVELS

SMOOTH_CLIP = 3.0  # Under `robust`, no value ends further from the median than so many interquartile ranges.
HARD_CLIP = 1e4  # Under `paper`, this only keeps a wild value of a new patient from overflowing.
SMALLEST_SPREAD = 0.5  # Standardising may stretch a column twofold at most, or a rare level would become huge.
STANDARDISING_ROWS = 20_000
FEWEST_PATIENTS = 5  # A summary that is saved or shown rests on at least so many.
FEWEST_VALUES_FOR_PERCENTILES = 40
# In spans of a number's usual range: how far past development's extremes a value may lie before it is flagged, and
# how far past the usual range at most, since an extreme may itself be a slip.
MARGIN_PAST_THE_EXTREMES = 0.1
FURTHEST_PAST_THE_USUAL = 3


@dataclass
class Feature:
    """One original column. It gives its value or its one-hot levels, and then perhaps an indicator of being empty."""

    name: str
    fill: float = 0.0
    offset: float = 0.0
    scale: float = 0.0
    """This is 0 if the column gives no value."""
    levels: list[str] | None = None
    """A category's levels in development. Under `robust` the commonest comes first."""
    one_hot: int = 0
    """How many of the levels have a column of their own."""
    indicator: bool = False
    tick: float | None = None
    """The only number that the column had in development, as a tick box has 1 or nothing."""
    present: float = 0.0
    """The share of development rows that had it."""
    usual: tuple[float, float] | None = None
    """The range that held nearly all of a number's values in development."""
    limits: tuple[float, float] | None = None
    """A number beyond these is out of range. They are rounded outward, so that they are no patient's values."""
    marked_by: str | None = None
    """The feature whose indicator says that this one is empty. The tests of a panel share one."""

    @property
    def is_a_tick_box(self) -> bool:
        """Whether it has one value or nothing. Then an empty cell is an answer, and no gap."""
        return not self.scale and not self.one_hot

    @property
    def width(self) -> int:
        """How many columns of the matrix it gives."""
        return int(self.scale != 0) + self.one_hot + int(self.indicator)

    def values(self, cells: pd.Series) -> Array:
        """Numbers, or positions in `levels`. An empty cell is NaN, and so is a level or a tick that is new."""
        if self.levels is None:
            numbers: Array = cells.to_numpy(np.float32)
            return numbers if self.tick is None else np.where(numbers == np.float32(self.tick), numbers, np.nan)
        answers = _in_our_words(cells.array.categories.tolist(), self.levels)
        position_of = dict(zip(self.levels, range(len(self.levels))))
        # An empty cell has the code -1, and so reads the NaN that is put last.
        by_code = np.array([*(position_of.get(answer, np.nan) for answer in answers), np.nan], np.float32)
        values: Array = by_code[cells.array.codes]
        return values


def _usual_range(values: Array) -> tuple[float, float]:
    """From the 1st to the 99th percentile, as far as that gives away no extreme patient's value."""
    if len(values) < FEWEST_VALUES_FOR_PERCENTILES:
        mean, margin = float(values.mean(dtype=float)), 2.5 * float(values.std(dtype=float))
        return mean - margin, mean + margin
    tail = max(0.01, (FEWEST_PATIENTS - 1) / len(values))
    low, high = np.quantile(values, [tail, 1 - tail]).tolist()
    return low, high


def _limits(values: Array, usual: tuple[float, float]) -> tuple[float, float]:
    lowest, highest = float(values.min()), float(values.max())
    span = (usual[1] - usual[0]) or (highest - lowest)
    margin = MARGIN_PAST_THE_EXTREMES * span
    step = 10.0 ** math.floor(math.log10(margin))
    low = math.floor(max(lowest - margin, usual[0] - FURTHEST_PAST_THE_USUAL * span) / step) * step
    high = math.ceil(min(highest + margin, usual[1] + FURTHEST_PAST_THE_USUAL * span) / step) * step
    return max(low, 0.0) if lowest >= 0 else low, high


def _in_our_words(answers: Sequence[str], levels: list[str]) -> Sequence[str]:
    """Where the levels are a yes and a no, every other spelling of yes and no is put as they are."""
    yes = [level for level in levels if level in YES]
    no = [level for level in levels if level in NO]
    if len(levels) != 2 or not yes or not no:
        return answers
    ours = dict.fromkeys(YES, yes[0]) | dict.fromkeys(NO, no[0])
    return [ours.get(answer, answer) for answer in answers]


def _levels_of(cells: pd.Series, style: str) -> list[str]:
    counts = dict(zip(cells.cat.categories, np.bincount(cells.cat.codes + 1)[1:].tolist()))
    levels = sorted(level for level, count in counts.items() if count)
    if style == "robust":
        levels.sort(key=lambda level: -counts[level])
    return levels


def _fit_paper(feature: Feature, values: Array) -> None:
    """Fill with the mean, and scale by the range."""
    span = float(values.max()) - float(values.min())
    if span > 0:
        feature.fill = float(values.mean(dtype=float))
        feature.offset = float(values.min())
        feature.scale = 1 / span


def _fit_robust(feature: Feature, values: Array) -> None:
    """A level that occurs twice gets a column. A number is filled with its median, and scaled by its quartiles."""
    if feature.levels is not None:
        counts = np.bincount(values.astype(int))
        if len(counts) > 1:
            feature.one_hot = min(int((counts >= 2).sum()), ONE_HOT_LEVELS)
        return
    lowest, lower, median, upper, highest = np.quantile(values.astype(float), [0, 0.25, 0.5, 0.75, 1]).tolist()
    spread = (upper - lower) or (highest - lowest) / 2
    if not spread:
        feature.tick = median
        return
    feature.fill = median
    feature.offset = median
    feature.scale = 1 / max(spread, 1e-20)


def _add_indicators(features: Sequence[Feature], gaps: dict[str, bytes]) -> None:
    """The tests of one panel are missing together, and need one indicator between them.

    It goes to a feature that has a value too, if the panel has one.
    """
    markers: dict[bytes, str] = {}
    for feature in sorted(features, key=lambda feature: feature.width == 0):
        if feature.name in gaps:
            feature.marked_by = markers.setdefault(gaps[feature.name], feature.name)
            feature.indicator = feature.marked_by == feature.name


@dataclass
class Encoder:
    style: str
    """The study's `preprocessing`."""
    features: list[Feature] = field(default_factory=list)
    centres: list[float] = field(default_factory=list)
    spreads: list[float] = field(default_factory=list)
    """Under `robust`, each column of the matrix is lastly standardised by its centre and its spread."""

    @classmethod
    def fit(cls, frame: pd.DataFrame, names: Sequence[str], style: str) -> Encoder:
        """A column that would give nothing, being empty or constant here, gets no feature."""
        fit_feature = _fit_paper if style == "paper" else _fit_robust
        features = []
        gaps = {}  # By column, which rows are empty.
        for name in names:
            cells = frame[name]
            feature = Feature(name)
            if isinstance(cells.dtype, pd.CategoricalDtype):
                feature.levels = _levels_of(cells, style)
            values = feature.values(cells)
            empty = np.isnan(values)
            if empty.all():
                continue
            fit_feature(feature, values[~empty])
            feature.present = float(1 - empty.mean())
            if feature.levels is None and feature.scale and (~empty).sum() >= FEWEST_PATIENTS:
                feature.usual = _usual_range(values[~empty])
                feature.limits = _limits(values[~empty], feature.usual)
            features.append(feature)
            if style == "robust" and empty.any():
                gaps[name] = np.packbits(empty).tobytes()
        _add_indicators(features, gaps)
        encoder = cls(style, [feature for feature in features if feature.width])
        if style == "robust":
            x = encoder.encode(frame.iloc[:: 1 + len(frame) // STANDARDISING_ROWS])
            encoder.centres = x.mean(0, float).tolist()
            encoder.spreads = np.maximum(x.std(0, float), SMALLEST_SPREAD).tolist()
        return encoder

    @property
    def names(self) -> list[str]:
        return [feature.name for feature in self.features]

    @property
    def width(self) -> int:
        return sum(feature.width for feature in self.features)

    @property
    def owners(self) -> Array:
        """For each column of the matrix, the position of its feature."""
        return np.repeat(np.arange(len(self.features)), [feature.width for feature in self.features])

    @functools.cached_property
    def panels(self) -> list[Array]:
        """The positions of each group of features that were always empty together."""
        members: dict[str, list[int]] = {}
        for position, feature in enumerate(self.features):
            if feature.marked_by:
                members.setdefault(feature.marked_by, []).append(position)
        return [np.array(positions) for positions in members.values() if len(positions) > 1]

    def columns_of(self, names: Sequence[str]) -> Array:
        """Which columns of the matrix come from these columns of the table."""
        columns: Array = np.isin(self.names, names)[self.owners]
        return columns

    def _scaled(self, feature: Feature, values: Array) -> Array:
        filled = np.where(np.isnan(values), feature.fill, values).astype(float)
        scaled: Array = (filled - feature.offset) * feature.scale
        if self.style == "paper":
            return np.clip(scaled, -HARD_CLIP, HARD_CLIP)
        scaled /= np.sqrt(1 + (scaled / SMOOTH_CLIP) ** 2)
        return scaled

    def values(self, frame: pd.DataFrame) -> Array:
        """Each feature's values, as (features, rows)."""
        return np.stack([feature.values(frame[feature.name]) for feature in self.features])

    def gaps(self, values: Array) -> Array:
        """Which of those values are not known."""
        gaps: Array = np.isnan(values) & np.array([[not feature.is_a_tick_box] for feature in self.features])
        return gaps

    def gap_share(self, frame: pd.DataFrame) -> Array:
        """For each row, the share of its features that is empty. Tick boxes do not count."""
        return missing_share(frame, [feature.name for feature in self.features if not feature.is_a_tick_box])

    def encode(self, frame: pd.DataFrame) -> Array:
        """(rows, width), float32."""
        return self._encode((feature.values(frame[feature.name]) for feature in self.features), len(frame))

    def encode_values(self, values: Array) -> Array:
        """The same matrix, from (features, ...). All further axes become rows."""
        by_feature = values.reshape(len(values), -1)
        return self._encode(by_feature, by_feature.shape[1])

    def _encode(self, by_feature: Iterable[Array], rows: int) -> Array:
        columns = np.zeros((self.width, rows), np.float32)
        start = 0
        for feature, values in zip(self.features, by_feature):
            own = columns[start : start + feature.width]
            if feature.scale:
                own[0] = self._scaled(feature, values)
            elif feature.one_hot:
                own[: feature.one_hot] = values == np.arange(feature.one_hot)[:, None]
            if feature.indicator:
                own[-1] = np.isnan(values)
            start += feature.width
        if self.centres:
            columns -= np.array(self.centres, np.float32)[:, None]
            columns /= np.array(self.spreads, np.float32)[:, None]
        return np.ascontiguousarray(columns.T)


def missing_share(frame: pd.DataFrame, names: Sequence[str]) -> Array:
    """For each row, the share of these columns that is empty."""
    empty_cells = np.zeros(len(frame))
    for name in names:
        empty_cells += frame[name].isna().to_numpy()
    return empty_cells / max(len(names), 1)
