"""Lays out the report's figures for the SVG templates.

A plotting library would add a tenth to a short run, keep a font cache in HOME, and lack the glyphs of many
column names. The browser draws this text, and the template escapes it.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

Points = Sequence[Sequence[float | None]]
COLOURS = ("#0b62a4", "#d9730d", "#1b8a5a", "#b8336a", "#6b4fa1", "#8c6d1f", "#1793a5", "#555555")
LEFT, TOP, WIDTH, HEIGHT = 56, 34, 270, 220


def _ticks(low: float, high: float) -> list[float]:
    """About five round values that cover the range."""
    span = (high - low) or abs(high) or 1.0
    power = 10 ** math.floor(math.log10(span / 5))
    step = next(power * factor for factor in (1, 2, 2.5, 5, 10) if span / (power * factor) <= 5.001)
    first = math.floor(low / step + 1e-9)
    return [round(step * i, 10) for i in range(first, max(math.ceil(high / step - 1e-9), first + 1) + 1)]


def lines(
    title: str, x_label: str, y_label: str, series: Mapping[str, Points], guides: Mapping[str, Points] | None = None, *,
    y_range: tuple[float, float] | None = None, dots: bool = False,
) -> dict[str, Any]:  # fmt: skip
    """`guides` are dashed, and the figure is not stretched to hold them."""
    known = {
        name: [(x, y) for x, y in points if x is not None and y is not None]
        for name, points in {**series, **(guides or {})}.items()
    }
    xs, ys = zip(*([point for name in series for point in known[name]] or [(0, 0)]))
    x_ticks, y_ticks = _ticks(min(0, *xs), max(xs)), _ticks(*(y_range or (min(ys), max(ys))))

    def place(x: float, y: float) -> tuple[float, float]:
        across, up = ((value - ticks[0]) / (ticks[-1] - ticks[0]) for value, ticks in ((x, x_ticks), (y, y_ticks)))
        return round(WIDTH * across, 1), round(HEIGHT * (1 - up), 1)

    return {
        "form": "lines",
        "title": title,
        "x_label": x_label,
        "y_label": y_label,
        "box": (LEFT, TOP, WIDTH, HEIGHT),
        "width": LEFT + WIDTH + 18,
        "height": TOP + HEIGHT + 52 + 16 * math.ceil(len(known) / 2),
        "x_ticks": [(place(tick, 0)[0], f"{tick:g}") for tick in x_ticks],
        "y_ticks": [(place(0, tick)[1], f"{tick:g}") for tick in y_ticks],
        "series": [
            {
                "name": name,
                "points": [place(*point) for point in points],
                "dots": name in series and (dots or len(points) < 2),
                "colour": COLOURS[i % len(COLOURS)] if name in series else "#888888",
                "dashes": "none" if name in series and i < len(COLOURS) else ("5 4", "1 3")[i % 2],
            }
            for i, (name, points) in enumerate(known.items())
        ],
    }


def bars(title: str, values: Mapping[str, float], form: str) -> dict[str, Any]:
    longest = max([*values.values(), 1e-12])
    rows = [(name, round(230 * max(value, 0) / longest, 1), format(value, form)) for name, value in values.items()]
    return {"form": "bars", "title": title, "rows": rows, "width": 560, "height": TOP + 20 * len(rows) + 8}


def gaps(title: str, columns: Sequence[str], shares: Sequence[Sequence[float]]) -> dict[str, Any]:
    """`shares` is (columns, bands of rows)."""
    cell = 680 / len(columns), 200 / len(shares[0])
    return {
        "form": "gaps",
        "title": title,
        "columns": list(zip(columns, shares)),
        "cell": cell,
        "width": 720,
        "height": 268,
    }
