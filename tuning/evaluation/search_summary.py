"""What a run's summary says of its search."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator

from ...datasets.cohort.splits import SHIPPED
from ...datasets.wording import counted
from ...models.trials import STATUSES
from ..search.history import REUSED, History
from ..search.ledger import Ledger
from ..search.loop import SearchEnd
from ..storage.records import SearchCounts
from ..study.plan import SearchPlan
from .edges import edges
from .split_models import failure_causes


def _epochs_trained(history: History, plan: SearchPlan) -> int:
    """The networks' epochs. Configurations that shared a training count once, and so do a training's rungs."""
    longest: dict[str, int] = defaultdict(int)
    for result in history.latest():
        config = result.config
        if plan.families[config.family].trains_by_epoch and config.id not in history.at(REUSED):
            training = config.id if plan.study.watched else config.training_id
            longest[training] = max(longest[training], result.epochs_trained)
    return sum(longest.values())


def search_counts(plan: SearchPlan, ledger: Ledger, end: SearchEnd) -> SearchCounts:
    history = ledger.history(SHIPPED)
    results = history.latest()
    statuses = Counter(result.status for result in results)
    networks = [result.config for result in results if plan.families[result.config.family].trains_by_epoch]
    packs = ledger.trained_packs()
    return SearchCounts(
        configurations=len(results),
        **{status: statuses[status] for status in STATUSES},
        not_tried=end.not_tried,
        epochs_trained=_epochs_trained(history, plan),
        epochs_in_grid=sum(config.epochs for config in networks),
        packs_by_worker=Counter(pack.worker for pack in packs),
        training_seconds=round(sum(pack.seconds for pack in packs), 2),
        reused=len(history.at(REUSED)),
        edges=edges(results, plan),
    )


def search_warnings(plan: SearchPlan, ledger: Ledger, end: SearchEnd) -> Iterator[str]:
    if not end.complete:
        not_tried = ", ".join(f"{count:,} {family}" for family, count in end.not_tried.items())
        what_is_left = f"Configurations not tried: {not_tried}." if not_tried else "Some configurations did not finish."
        yield f"The time limit ended the search early. {what_is_left} The same command goes on with it."
    if times := ledger.times_scored():
        yield (
            f"The held-out rows had been scored {counted(times, 'time')} before, by the search that this run reuses. "
            "If those scores led you to widen it, these ones flatter the model a little."
        )
    results = [result for split in range(plan.splits) for result in ledger.history(split).latest()]
    if failed := sum(result.status == "failed" for result in results):
        yield f"{failed:,} of {len(results):,} configurations failed:\n{failure_causes(results)}"
