"""What a run says while it works, on standard error."""

from __future__ import annotations

import sys
import time
from datetime import timedelta

import rich.progress
from rich.console import Console

from ..datasets.wording import printable
from .search.meter import Standing

SECONDS_BETWEEN_LINES = 10  # This applies where there is no terminal to redraw.


class Progress:
    def __init__(self, *, quiet: bool = False) -> None:
        self.console = Console(file=sys.stderr, quiet=quiet, markup=False, highlight=False, emoji=False, soft_wrap=True)
        self.bar: rich.progress.Progress | None = None
        self.start: tuple[float, float] | None = None
        """The time at which the search began, and the share of it that an earlier run had done."""
        self.last_line = 0.0

    def say(self, text: str) -> None:
        self.console.print(printable(text))

    def _time_left(self, share: float) -> timedelta | None:
        """By the pace so far."""
        self.start = self.start or (time.time(), share)
        started, share_at_start = self.start
        elapsed = time.time() - started
        if share <= share_at_start or elapsed <= 1:
            return None
        return timedelta(seconds=round(elapsed * (1 - share) / (share - share_at_start)))

    def show(self, standing: Standing) -> None:
        text = f"{standing.settled:,}/{standing.configurations:,} configurations"
        if standing.best:
            text += f", best {standing.best}"
        if (left := self._time_left(standing.share)) is not None:
            text += f", {left} left"
        if self.console.is_terminal:
            self._redraw(standing.share, text)
        elif time.time() - self.last_line > SECONDS_BETWEEN_LINES:
            self.last_line = time.time()
            self.say(f"[{standing.share:4.0%}] {text}")

    def _redraw(self, share: float, text: str) -> None:
        if self.bar is None:
            columns = rich.progress.BarColumn(24), rich.progress.TextColumn("{task.description}", markup=False)
            self.bar = rich.progress.Progress(*columns, console=self.console, transient=True, refresh_per_second=4)
            self.bar.add_task("", total=1)
            self.bar.start()
        self.bar.update(self.bar.task_ids[0], completed=share, description=text)

    def close(self) -> None:
        if self.bar is not None:
            self.bar.stop()
            self.bar = None
