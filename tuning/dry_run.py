"""`caretune run --dry-run`: what a run would do and how long it would take, with nothing trained."""

from __future__ import annotations

import os
from collections.abc import Iterator

from ..datasets.errors import counted, listed, printable
from .matrices import prepare_splits
from .plan import Plan
from .reporting.terminal import print_table
from .schedule import Pack, grouped
from .session import Session
from .study import Study

START_SECONDS, RUNG_SECONDS = 7, 2.5


def _schedule(plan: Plan) -> Iterator[list[object]]:
    for number, phase in enumerate(plan.phases, 1):
        for rung, packs in enumerate(phase.rungs, 1):
            for own in grouped(packs, lambda pack: pack.config.model):
                configs, seconds = sum(len(pack.configs) for pack in own), sum(pack.seconds for pack in own)
                epochs = max(training.epochs for pack in own for training in pack.trainings)
                yield [number, rung, own[0].config.model, configs, len(own), epochs or "", f"{seconds:,.1f}"]


def _rung_seconds(packs: list[Pack], splits: int, cores: int) -> float:
    seconds = [pack.seconds for pack in packs]
    return RUNG_SECONDS + max(splits * sum(seconds) / cores, *seconds)


def print_dry_run(study: Study) -> None:
    with Session() as session:
        plan = Plan(study, start_ray=session.start)
    preparations, screened = prepare_splits(plan)
    kept, splits, cores = preparations[0].encoder.names, len(plan.splits), os.cpu_count() or 1
    print(f"{counted(len(plan.rows.y), 'row')}; {plan.validation} validation, with {counted(splits, 'split')}.")
    print(f"Columns kept: {len(kept)} of {len(plan.cohort.table.columns) - 1}: {listed(kept, 200)}.\n")
    print_table(["Phase", "Rung", "Family", "Configurations", "Packs", "Epochs", "Core seconds"], _schedule(plan))
    rungs = [rung for phase in plan.phases for rung in phase.rungs if rung]
    seconds = START_SECONDS + sum(_rung_seconds(rung, splits, cores) for rung in rungs)
    configs = sum(len(phase.configs) for phase in plan.phases)
    print(
        f"{counted(configs, 'configuration')} a split, in {counted(sum(map(len, rungs)), 'pack')} and "
        f"{counted(len(rungs), 'rung')}. Estimated time on {counted(cores, 'core')}: {seconds:,.0f} s"
        + (", if each phase is won by its costliest configuration." if plan.study.phases else ".")
    )
    for warning in plan.cohort.notes + screened.warnings:
        print(printable(f"- {warning}"))
