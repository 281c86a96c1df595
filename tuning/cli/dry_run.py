"""`caretune run --dry-run`: what a run would do and how long it would take, with nothing trained."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from ...datasets.cohort.splits import SHIPPED
from ...datasets.wording import counted, listed, printable
from ...models.packs import Pack, grouped
from ..cluster.session import Session
from ..search.history import Stage
from ..search.memory import check_memory, peak_bytes
from ..search.searchers import searcher_for
from ..study.loading import load_study
from ..study.matrices import prepare_splits
from ..study.plan import plan_for
from ..study.study import Study
from .terminal import print_table

# These were fitted to timings.
START_SECONDS = 9.5
SECONDS_TO_START_A_RUNG = 0.15


def _schedule(rounds: Mapping[Stage, list[Pack]]) -> Iterator[list[object]]:
    for stage, every_pack in rounds.items():
        for packs in grouped(every_pack, lambda pack: pack.family.name):
            configs = sum(len(pack.configs) for pack in packs)
            epochs = max(training.epochs for pack in packs for training in pack.trainings)
            seconds = f"{sum(pack.seconds for pack in packs):,.1f}"
            yield [stage.phase + 1, stage.rung + 1, packs[0].family.name, configs, len(packs), epochs or "", seconds]


def _round_seconds(packs: list[Pack], splits: int, cores: int) -> float:
    """A round lasts as long as its work takes on all cores, or as its longest pack takes on one."""
    seconds = [pack.seconds for pack in packs]
    return SECONDS_TO_START_A_RUNG + max(splits * sum(seconds) / cores, *seconds)


def print_dry_run(study: Study, cpus: int | None = None) -> None:
    with Session(cpus=cpus) as session:
        study, dataset = load_study(study, distribute=session.distribute)
    dataset.require_answers()
    plan = plan_for(study, dataset)
    forecast = searcher_for(plan).forecast()
    check_memory(plan, forecast)
    rounds = {each.stage: each.packs(plan.shape, watched=study.watched) for each in forecast}
    kept = prepare_splits(dataset, study, to_train=False)[SHIPPED].encoder.names
    print(
        f"{counted(len(dataset.rows), 'row')}; {dataset.validation} validation, with {counted(plan.splits, 'split')}."
    )
    print(f"Columns kept: {len(kept)} of {len(dataset.cohort.table.columns) - 1}: {listed(kept, 200)}.\n")
    print_table(["Phase", "Rung", "Family", "Configurations", "Packs", "Epochs", "Core seconds"], _schedule(rounds))

    cores = session.cores
    seconds = START_SECONDS + sum(_round_seconds(packs, plan.splits, cores) for packs in rounds.values())
    configs = len({config.id for each in forecast for config in each.configs})
    packs = sum(len(packs) for packs in rounds.values())
    assumption = ", if each phase is won by its costliest configuration" if plan.study.phases else ""
    print(
        f"{counted(configs, 'configuration')} a split, in {counted(packs, 'pack')} and {counted(len(rounds), 'rung')}. "
        f"Estimated time on {counted(cores, 'core')}: {seconds:,.0f} s{assumption}."
    )
    memory = max(peak_bytes(plan, each, cores) for each in rounds.values())
    print(f"Estimated memory: {memory / 1e9:,.1f} GB.")
    for warning in (*dataset.notes, *dataset.screen.warnings, *plan.remarks):
        print(printable(f"- {warning}"))
