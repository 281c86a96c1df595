"""Draws charts with matplotlib. It runs as a script of its own, and imports nothing of caretune.

Each line of its input is one chart as JSON, with the path to save it under. Sizes are in inches, and the margins are
fixed, as fitting them would double the time.
"""

from __future__ import annotations

import json
import os
import sys
import tempfile
import warnings
from pathlib import Path
from typing import Any

import numpy as np

# As it loads, matplotlib writes a list of fonts. It needs only its own, and the list is not kept.
with tempfile.TemporaryDirectory() as scratch:
    os.environ.update(MPLCONFIGDIR=scratch, MPL_IGNORE_SYSTEM_FONTS="1", MPLBACKEND="agg")
    import matplotlib as mpl
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.backends import backend_pdf, backend_svg  # noqa: F401  They load before the charts are ready.
    from matplotlib.figure import Figure

Chart = dict[str, Any]

COLOURS = ("#0b62a4", "#d9730d", "#1b8a5a", "#b8336a", "#6b4fa1", "#8c6d1f", "#1793a5", "#555555")
GUIDE_COLOUR = "#777777"
GUIDE_DASHES = ("--", ":")
LONGEST_TITLE = 44
LONGEST_NAME = 40
LONGEST_NAME_IN_A_LEGEND = 22
MOST_NAMES_IN_A_LEGEND = 10
HEIGHT_OF_A_SPREAD = 0.14  # As a share of the plot's.
BOTTOM = 0.48
STYLE = {
    "font.family": "sans-serif",
    "font.size": 8,
    "axes.titlesize": 10,  # It is not bold, as each further font in a PDF takes a tenth of a second.
    "axes.titlelocation": "left",
    "axes.titley": 1.01,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "text.parse_math": False,  # A column's name may have dollar signs.
    "svg.fonttype": "none",  # Text stays text, in any script.
    "pdf.fonttype": 42,  # Journals refuse the default, Type 3.
}
# Without a date, the same chart gives the same file.
METADATA = {
    "svg": dict.fromkeys(["Creator", "Date", "Format", "Type"]),
    "pdf": dict.fromkeys(["Creator", "CreationDate"]),
}


def _short(text: str, most: int) -> str:
    printable = "".join(letter if letter.isprintable() else " " for letter in text)
    return printable if len(printable) <= most else printable[: most - 1] + "…"


def _axes(width: float, height: float, left: float, chart: Chart, bottom: float = BOTTOM) -> Axes:
    right, top = 0.15, 0.3
    figure = Figure((left + width + right, bottom + height + top))
    across, up = figure.get_size_inches()
    axes = figure.add_axes((left / across, bottom / up, width / across, height / up))
    axes.set_title(_short(chart["title"], LONGEST_TITLE))
    # Labels that have a place need not be measured against every tick.
    axes.set_xlabel(_short(chart["x_label"], 2 * LONGEST_NAME))
    axes.xaxis.set_label_coords(0.5, -0.27 / height)
    axes.set_ylabel(_short(chart.get("y_label", ""), LONGEST_NAME))
    axes.yaxis.set_label_coords(-0.48 / width, 0.5)
    return axes


def _columns(points: list[list[float | None]]) -> Any:
    return np.array(points or [[None, None]], float).T


def lines(chart: Chart) -> Axes:
    levels = [_short(level, LONGEST_NAME_IN_A_LEGEND) for level in chart["levels"]]
    axes = _axes(2.7, 2.4, 0.68, chart, bottom=max([BOTTOM, *(0.25 + 0.045 * len(level) for level in levels)]))
    drawn: list[Artist] = []
    for index, points in enumerate(chart["series"].values()):
        x, y, *band = _columns(points)
        colour = COLOURS[index % len(COLOURS)]
        if band:
            axes.fill_between(x, band[0], band[1], color=colour, alpha=0.15, linewidth=0)
        dashes = "" if levels else "-" if index < len(COLOURS) else "--"
        marker = "o" if chart["dots"] or len(x) < 2 else ""
        drawn += axes.plot(
            x, y, color=colour, linewidth=1.3, linestyle=dashes, marker=marker, markersize=5 if levels else 3
        )
    if chart["marks"]:
        axes.plot(*_columns(chart["marks"]), color=COLOURS[0], linestyle="", marker="o", markersize=3)
    low, high = chart["x_range"] or axes.get_xlim()
    axes.set_xlim(0 if chart["from_zero"] else low, high)
    axes.set_ylim(chart["y_range"] or axes.get_ylim())
    for dashes, points in zip(GUIDE_DASHES, chart["guides"].values()):
        drawn += axes.plot(*_columns(points), color=GUIDE_COLOUR, linewidth=0.9, linestyle=dashes)
    names = [*chart["series"], *chart["guides"]]
    if chart["spread"]:
        middles, shares = _columns(chart["spread"])
        heights = HEIGHT_OF_A_SPREAD * axes.get_ylim()[1] * shares / shares.max()
        drawn.append(axes.stairs(heights, np.append(0, middles + middles[0]), fill=True, color="#cccccc", zorder=0))
        names.append("spread of the risks")
    if 1 < len(names) <= MOST_NAMES_IN_A_LEGEND:
        axes.legend(drawn, [_short(name, LONGEST_NAME_IN_A_LEGEND) for name in names], loc=chart["legend"], fontsize=7)
    axes.locator_params(nbins=5)
    if levels:
        axes.set_xticks(range(len(levels)), levels, rotation=40, horizontalalignment="right", rotation_mode="anchor")
        axes.set_xlim(-0.5, len(levels) - 0.5)
    return axes


def bars(chart: Chart) -> Axes:
    names = [_short(name, LONGEST_NAME) for name in chart["names"]]
    axes = _axes(3.2, 0.2 * max(len(names), 3), 0.3 + 0.068 * max(map(len, names)), chart)
    values, *ends = _columns(chart["values"])
    places = np.arange(len(names))
    axes.barh(places, values, 0.65, color=COLOURS[0])
    if ends:
        axes.hlines(places, ends[0], ends[1], color="black", linewidth=1)
    axes.set_yticks(places, names)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.locator_params(axis="x", nbins=5)
    return axes


def gaps(chart: Chart) -> Axes:
    axes = _axes(6.8, 2.0, 0.68, chart)
    shades = mpl.colors.LinearSegmentedColormap.from_list("gaps", ["#eef3f7", "#12395b"])
    axes.imshow(np.array(chart["shares"]).T, shades, vmin=0, vmax=1, aspect="auto", interpolation="none")
    axes.set(xticks=[], yticks=[])
    return axes


def save(chart: Chart) -> None:
    figure = {"lines": lines, "bars": bars, "gaps": gaps}[chart["form"]](chart).get_figure(root=True)
    assert figure is not None
    mpl.rcParams["svg.hashsalt"] = Path(chart["path"]).name  # The ids of figures on one page must differ.
    for suffix in chart["formats"]:
        figure.savefig(f"{chart['path']}.{suffix}", metadata=METADATA[suffix])


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # One is about a letter that the font lacks. The SVG keeps that letter.
    mpl.rcdefaults()
    mpl.rcParams.update(STYLE)  # type: ignore[arg-type]
    for line in sys.stdin.buffer:
        save(json.loads(line))
