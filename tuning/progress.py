"""What a run says while it works, on standard error."""

from __future__ import annotations

import sys
import time
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from ..datasets.errors import printable

LINE_EVERY = 10  # Seconds between lines, where there is no terminal to redraw.


class Narrator:
    def __init__(self, *, quiet: bool = False) -> None:
        self.console = Console(file=sys.stderr, quiet=quiet, markup=False, highlight=False, emoji=False, soft_wrap=True)
        self.bar: Progress | None = None
        self.first: tuple[float, float] | None = None
        self.last_line = 0.0

    def say(self, text: str) -> None:
        self.console.print(printable(text))

    def show(self, share: float, done: int, total: int, best: str) -> None:
        """`share` is of the estimated work, so that the time left follows the pace so far."""
        now = time.time()
        self.first = self.first or (now, share)
        began, begun = self.first
        text = f"{done:,}/{total:,} configurations" + (f", best {best}" if best else "")
        if share > begun and now - began > 1:
            text += f", {timedelta(seconds=round((now - began) * (1 - share) / (share - begun)))} left"
        if not self.console.is_terminal:
            if now - self.last_line > LINE_EVERY:
                self.last_line = now
                self.say(f"[{share:4.0%}] {text}")
            return
        if self.bar is None:
            columns = BarColumn(24), TextColumn("{task.description}", markup=False)
            self.bar = Progress(*columns, console=self.console, transient=True, refresh_per_second=4)
            self.bar.add_task("", total=1)
            self.bar.start()
        self.bar.update(self.bar.task_ids[0], completed=share, description=text)

    def close(self) -> None:
        if self.bar is not None:
            self.bar.stop()
            self.bar = None
