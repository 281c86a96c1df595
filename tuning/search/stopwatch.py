"""Notes when the shipped split's best complete score improves, in seconds of searching."""

from __future__ import annotations

import time
from collections.abc import Iterable

from ...datasets.cohort.splits import SHIPPED
from ...models.trials import TrialResult
from .ledger import Ledger


class Stopwatch:
    def __init__(self, ledger: Ledger) -> None:
        """A resumed search counts on from where the one before it stopped."""
        self.ledger = ledger
        earlier = ledger.progress()
        self.zero = time.time() - (earlier[-1][0] if earlier else 0)
        self.best: TrialResult | None = None
        self.note(ledger.history(SHIPPED).latest())

    def note(self, results: Iterable[TrialResult]) -> None:
        contenders = [result for result in (self.best, *results) if result and result.status == "complete"]
        best = min(contenders, key=self.ledger.ranking, default=None)
        if best is not None and best is not self.best:
            self.best = best.without_arrays()
            self.stop()

    def stop(self) -> None:
        if self.best is not None:
            self.ledger.note_progress(time.time() - self.zero, self.best.scores[self.ledger.ranking.metric.name])
