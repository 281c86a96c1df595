"""Draws the report's figures as SVG.

A plotting library would add a tenth to a short run, keep a font cache in HOME, and lack the glyphs of many
column names. Here the browser draws the text, and the template escapes it. All sizes are in pixels.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from markupsafe import Markup

from ...models.tasks.results import LineChart, Points
from ..storage.records import GapPicture
from .rendering import render

COLOURS = ("#0b62a4", "#d9730d", "#1b8a5a", "#b8336a", "#6b4fa1", "#8c6d1f", "#1793a5", "#555555")
GUIDE_COLOUR = "#888888"
DASHES = ("5 4", "1 3")
TITLE_HEIGHT = 34
PLOT_LEFT = 56
PLOT_WIDTH = 270
PLOT_HEIGHT = 220
RIGHT_MARGIN = 18
AXIS_HEIGHT = 52
LEGEND_ROW_HEIGHT = 16
LONGEST_BAR = 230
BAR_ROW_HEIGHT = 20
PICTURE_WIDTH = 680
PICTURE_HEIGHT = 200
INTERVALS_ON_AN_AXIS = 5


@dataclass(frozen=True)
class _Axis:
    ticks: list[float]

    @classmethod
    def covering(cls, low: float, high: float) -> _Axis:
        """An axis whose ticks are round values."""
        span = (high - low) or abs(high) or 1.0
        power = 10 ** math.floor(math.log10(span / INTERVALS_ON_AN_AXIS))
        steps = (power * factor for factor in (1, 2, 2.5, 5, 10))
        step = next(step for step in steps if span / step <= INTERVALS_ON_AN_AXIS + 1e-3)
        first = math.floor(low / step + 1e-9)
        last = max(math.ceil(high / step - 1e-9), first + 1)
        return cls([round(step * index, 10) for index in range(first, last + 1)])

    def share(self, value: float) -> float:
        """How far along the axis a value lies."""
        return (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])


@dataclass(frozen=True)
class _Line:
    name: str
    points: list[tuple[float, float]]
    colour: str
    dashes: str
    dots: bool
    band: Sequence[tuple[float, float]] = ()
    """The outline of the band around it, if it has one."""


def _defined(points: Points) -> list[tuple[float, float]]:
    return [(x, y) for x, y, *_ in points if math.isfinite(x) and math.isfinite(y)]


def _band(points: Points) -> list[tuple[float, float]]:
    """Along the lower edge, and back along the upper one."""
    banded = [point for point in points if len(point) == 4 and all(map(math.isfinite, point))]
    return [(x, low) for x, _, low, _ in banded] + [(x, high) for x, _, _, high in reversed(banded)]


def line_chart(chart: LineChart) -> Markup:
    every_point = [point for points in chart.series.values() for point in _defined(points) + _band(points)]
    xs, ys = zip(*(every_point or [(0, 0)]))
    x_axis = _Axis.covering(min(0, *xs) if chart.from_zero else min(xs), max(xs))
    y_axis = _Axis.covering(*(chart.y_range or (min(ys), max(ys))))

    def across(x: float) -> float:
        return round(PLOT_WIDTH * x_axis.share(x), 1)

    def down(y: float) -> float:
        return round(PLOT_HEIGHT * (1 - y_axis.share(y)), 1)

    lines = []
    for index, (name, points) in enumerate([*chart.series.items(), *chart.guides.items()]):
        placed = [(across(x), down(y)) for x, y in _defined(points)]
        dashes = DASHES[index % len(DASHES)]
        if index >= len(chart.series):
            lines.append(_Line(name, placed, GUIDE_COLOUR, dashes, dots=False))
        else:  # A series is dashed only once the colours have run out.
            dashes = "none" if index < len(COLOURS) else dashes
            band = [(across(x), down(y)) for x, y in _band(points)]
            colour = COLOURS[index % len(COLOURS)]
            lines.append(_Line(name, placed, colour, dashes, chart.dots or len(placed) < 2, band))
    return render(
        "figure.svg",
        form="lines",
        title=chart.title,
        x_label=chart.x_label,
        y_label=chart.y_label,
        box=(PLOT_LEFT, TITLE_HEIGHT, PLOT_WIDTH, PLOT_HEIGHT),
        width=PLOT_LEFT + PLOT_WIDTH + RIGHT_MARGIN,
        height=TITLE_HEIGHT + PLOT_HEIGHT + AXIS_HEIGHT + LEGEND_ROW_HEIGHT * math.ceil(len(lines) / 2),
        x_ticks=[(across(tick), f"{tick:g}") for tick in x_axis.ticks],
        y_ticks=[(down(tick), f"{tick:g}") for tick in y_axis.ticks],
        series=lines,
    )


def bar_chart(title: str, bars: Sequence[tuple[str, float]], number_format: str) -> Markup:
    """A negative value gets its number, and no bar."""
    largest = max([1e-12, *(value for _, value in bars)])
    rows = [
        (name, round(LONGEST_BAR * max(value, 0) / largest, 1), format(value, number_format)) for name, value in bars
    ]
    height = TITLE_HEIGHT + BAR_ROW_HEIGHT * len(rows) + 8
    return render("figure.svg", form="bars", title=title, rows=rows, width=560, height=height)


def gap_chart(title: str, picture: GapPicture) -> Markup:
    return render(
        "figure.svg",
        form="gaps",
        title=title,
        columns=list(zip(picture.columns, picture.shares)),
        cell=(PICTURE_WIDTH / len(picture.columns), PICTURE_HEIGHT / len(picture.shares[0])),
        width=PICTURE_WIDTH + 40,
        height=PICTURE_HEIGHT + 2 * TITLE_HEIGHT,
    )
