"""What a run's summary says of its search."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator

from ...datasets.cohort.splits import SHIPPED
from ...models.trials import STATUSES
from ..search.history import History, Stage
from ..search.ledger import Ledger
from ..search.loop import SearchEnd
from ..storage.records import SearchCounts
from ..study.plan import SearchPlan
from .split_models import failure_causes


def _epochs_trained(history: History, plan: SearchPlan) -> int:
    """The networks' epochs over all rungs. Configurations that shared a training count once."""
    longest: dict[tuple[Stage, str], int] = defaultdict(int)
    for stage, results in history.stages.items():
        for result in results.values():
            if plan.families[result.config.family].trains_by_epoch:
                training = (stage, result.config.training_id)
                longest[training] = max(longest[training], result.epochs_trained)
    return sum(longest.values())


def search_counts(plan: SearchPlan, ledger: Ledger, end: SearchEnd) -> SearchCounts:
    history = ledger.history(SHIPPED)
    results = history.latest()
    statuses = Counter(result.status for result in results)
    networks = [result.config for result in results if plan.families[result.config.family].trains_by_epoch]
    jobs = ledger.trained_jobs()
    return SearchCounts(
        configurations=len(results),
        **{status: statuses[status] for status in STATUSES},
        not_tried=end.not_tried,
        epochs_trained=_epochs_trained(history, plan),
        epochs_in_grid=sum(config.epochs for config in networks),
        packs_by_worker=Counter(job.worker for job in jobs),
        training_seconds=round(sum(job.seconds for job in jobs), 2),
    )


def search_warnings(plan: SearchPlan, ledger: Ledger, end: SearchEnd) -> Iterator[str]:
    if not end.complete:
        not_tried = ", ".join(f"{count:,} {family}" for family, count in end.not_tried.items())
        what_is_left = f"Configurations not tried: {not_tried}." if not_tried else "Some configurations did not finish."
        yield f"The time limit ended the search early. {what_is_left} The same command goes on with it."
    results = [result for split in range(plan.splits) for result in ledger.history(split).latest()]
    if failed := sum(result.status == "failed" for result in results):
        yield f"{failed:,} of {len(results):,} configurations failed:\n{failure_causes(results)}"
