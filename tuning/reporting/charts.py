"""Has charts drawn by `drawing.py`, in processes of their own.

There, matplotlib loads while this process still computes, keeps no cache in HOME, and leaves a notebook's own plots as
they were.
"""

from __future__ import annotations

import os
import subprocess
import sys
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from markupsafe import Markup

from ...models.tasks.results import LineChart, Points
from ..errors import RunError
from ..storage.writing import as_json

MOST_PROCESSES = 4


@dataclass(frozen=True)
class BarChart:
    title: str
    x_label: str
    names: Sequence[str]
    values: Points
    """For each bar, its length, and perhaps the two ends of an interval."""


@dataclass(frozen=True)
class GapChart:
    title: str
    x_label: str
    y_label: str
    shares: Points


Chart = LineChart | BarChart | GapChart
_FORMS = {LineChart: "lines", BarChart: "bars", GapChart: "gaps"}


def _for_a_page(svg: str, title: str) -> Markup:
    """matplotlib has escaped the text."""
    return Markup('<svg role="img" aria-label="{}"').format(title) + Markup(svg.partition("<svg")[2])


class Studio:
    """Enter it well before the charts are ready, and its processes will be waiting. It draws once."""

    def __init__(self, cores: int | None = None) -> None:
        self.cores = cores or os.process_cpu_count() or 1

    def __enter__(self) -> Self:
        with ExitStack() as undo:
            self.processes = []
            for _ in range(min(MOST_PROCESSES, self.cores)):
                process = subprocess.Popen(
                    [sys.executable, "-P", Path(__file__).with_name("drawing.py")],
                    stdin=subprocess.PIPE,
                    stderr=subprocess.PIPE,
                    env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
                )
                self.processes.append(undo.enter_context(process))  # It ends when its input is closed.
            self._undo = undo.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._undo.close()

    def draw(self, charts: Mapping[str, Chart], folder: Path, as_pdf: Collection[str]) -> dict[str, Markup]:
        """Save each chart as SVG, and those that are named `as_pdf` too. It returns them as a page takes them."""
        folder.mkdir(parents=True, exist_ok=True)
        for number, (name, chart) in enumerate(charts.items()):
            formats = ["svg", "pdf"] if name in as_pdf else ["svg"]
            order = asdict(chart) | {"form": _FORMS[type(chart)], "path": str(folder / name), "formats": formats}
            pipe = self.processes[number % len(self.processes)].stdin
            assert pipe is not None
            with suppress(BrokenPipeError):  # The process has failed, and says why below.
                pipe.write(as_json(order, indent=None).encode(errors="surrogatepass"))
                pipe.flush()
        for process in self.processes:
            complaint = process.communicate()[1].decode(errors="replace").strip()
            if process.returncode:
                raise RunError(f"The figures in {folder} could not be drawn: {complaint.rpartition('\n')[2]}")
        return {
            name: _for_a_page((folder / f"{name}.svg").read_text(encoding="utf-8"), chart.title)
            for name, chart in charts.items()
        }
