"""A run from end to end: load, plan, Missing Care, encode, search, blend, evaluate, report."""

from __future__ import annotations

import importlib
import math
import os
import shlex
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
from threadpoolctl import threadpool_limits

from ..datasets.cohort.splits import SHIPPED
from ..datasets.dataset import Dataset
from ..datasets.errors import InputError
from ..datasets.files.source import Data, check_data
from ..datasets.new_data import Reader
from ..datasets.wording import counted
from .cluster.private_api import in_a_jobs_upload
from .cluster.process_state import restoring_the_process
from .cluster.remote import JOB_HOME
from .cluster.resources import check_trials_per_gpu, find_workers
from .cluster.session import Session
from .evaluation.split_models import SplitModels, fit_split_models
from .evaluation.summary import evaluate
from .evaluation.table_details import describe_table
from .progress import Progress
from .reporting.charts import Studio
from .reporting.page import write_report
from .reporting.run_files import RunFiles
from .search.ledger import Ledger
from .search.loop import Search, SearchEnd
from .search.memory import check_memory
from .search.resuming import discard_stale_results
from .search.reuse import EarlierRun
from .search.searchers import searcher_for
from .search.searchers.base import Searcher
from .storage.folder import (
    LEDGER,
    PREDICTIONS,
    RUNS,
    STUDY_FILE,
    Run,
    claimed,
    default_folder,
    is_complete_in_format_1,
    run_folder,
)
from .storage.model_folder import MODEL_FOLDER, ShippedModel, save_model
from .storage.records import SUMMARY, Details, Development, Summary
from .storage.sheets import write_table
from .storage.tensorboard import TensorBoardWriter
from .storage.trials_table import TRIALS
from .storage.writing import write_text
from .study.identity import run_record
from .study.loading import load_study
from .study.matrices import SplitData, encode_splits, prepare_splits
from .study.plan import plan_for
from .study.study import make_study

# What a time limit must leave for the blend, the evaluation and the report. These were fitted to timings.
FINISHING_SECONDS = 5
FINISHING_SECONDS_A_SPLIT = 0.6
FINISHING_SECONDS_A_PREDICTION = 4e-5
_ONE_AT_A_TIME = threading.RLock()  # A process can have only one Ray, so a second call waits for its turn.
# The model keeps these of its study.
KEYS_FOR_VALIDATION = {
    *("target", "duration", "time", "outcome_event", "unlabelled", "missing", "kinds"),
    *("subgroups", "sensitivity", "threshold", "seed"),
}


@dataclass(frozen=True)
class RunOptions:
    """Where and for how long a run works. Unlike the keys of a study, these do not make it another run."""

    out: str | os.PathLike[str] | None = None
    time_limit: float | None = None
    address: str | None = None
    trials_per_gpu: int | None = None
    quiet: bool = False
    reuse: str | os.PathLike[str] | None = None
    cpus: int | None = None
    begun: float = field(default_factory=time.time)
    """When the time limit started."""

    def __post_init__(self) -> None:
        if self.time_limit is not None and not self.time_limit > 0:
            raise InputError(f"The time limit is a number of seconds above 0, not {self.time_limit}.")
        check_trials_per_gpu(self.trials_per_gpu)


def tune(
    data: Data,
    *,
    out: str | os.PathLike[str] | None = None,
    time_limit: float | None = None,
    address: str | None = None,
    trials_per_gpu: int | None = None,
    quiet: bool = False,
    reuse: str | os.PathLike[str] | None = None,
    cpus: int | None = None,
    **settings: Any,
) -> Run:
    """Search, ship a model and report on it. `data` is a data frame, a table's path or a study file.

    Other keywords are the keys of a study, and `test` may be a data frame too. Repeating a call resumes it.
    A mistake raises `InputError`, and a run that fails `RunError`.
    """
    with _ONE_AT_A_TIME, restoring_the_process():
        return run_study(data, settings, RunOptions(out, time_limit, address, trials_per_gpu, quiet, reuse, cpus))


def run_study(data: Data, settings: dict[str, Any], options: RunOptions) -> Run:
    check_data(data)
    frame = data if isinstance(data, pd.DataFrame) else None
    test = settings.pop("test") if isinstance(settings.get("test"), pd.DataFrame) else None
    study = make_study(data, settings if frame is None else settings | {"data": None})
    if test is not None:
        study = study.changed(test="(a data frame)")  # Or the saved study could run as one that had no test.
    with Session(options.address, options.cpus) as session, closing(Progress(quiet=options.quiet)) as progress:
        study, dataset = load_study(study, frame, test, session.distribute)
        plan = plan_for(study, dataset)
        searcher = searcher_for(plan)
        if session.address is None:  # The workers of a cluster may have more memory than this machine.
            check_memory(plan, searcher.forecast())
        record = run_record(study, plan, dataset)
        home = Path(JOB_HOME).expanduser() if in_a_jobs_upload() else Path()
        if options.out:
            folder = home / Path(options.out).expanduser()
        else:
            folder = default_folder(home / RUNS, dataset.cohort.source.name, record)
        if not is_complete_in_format_1(folder, record):  # Such a run was never asked, and has nothing left to train.
            dataset.require_answers()
        earlier = None if options.reuse is None else EarlierRun.open(run_folder(options.reuse), record)
        with claimed(folder, record):
            summary = Summary.read(folder)
            if summary and summary.complete:
                progress.say(f"{folder} is complete, and nothing was trained.")
            else:
                record.write(folder)  # The folder may have been begun by an earlier release.
                _Runner(dataset, searcher, folder, options, session, progress).run(earlier)
            return Run.open(folder)


class _Runner:
    """The steps of a run that has a folder of its own and work to do."""

    def __init__(
        self,
        dataset: Dataset,
        searcher: Searcher,
        folder: Path,
        options: RunOptions,
        session: Session,
        progress: Progress,
    ) -> None:
        self.dataset = dataset
        self.searcher = searcher
        self.plan = searcher.plan
        self.folder = folder
        self.options = options
        self.session = session
        self.progress = progress

    def run(self, earlier: EarlierRun | None) -> None:
        self._announce()
        write_text(self.folder / STUDY_FILE, self.plan.study.as_yaml())
        splits = self._encode()
        details = describe_table(self.dataset, splits)
        details.write(self.folder)
        with (
            closing(Ledger(self.folder / LEDGER, self.plan.ranking, self.plan.leaders)) as ledger,
            Studio(self.session.cores) as studio,
        ):
            end = self._search(splits, ledger, earlier)
            self.progress.close()
            self.session.close()
            # Small products gain nothing from threads, and would round differently.
            with threadpool_limits(1):
                self._finish(splits, ledger, end, details, studio)
            if end.complete:
                ledger.compact()

    def _announce(self) -> None:
        dataset = self.dataset
        size = f"{counted(len(dataset.rows), 'row')}, {counted(len(dataset.cohort.predictors), 'predictor')}"
        outcome = dataset.rows.target.describe(str(self.plan.study.target))
        self.progress.say(f"{dataset.cohort.source.name}: {size}, {outcome}; {dataset.validation} validation.")
        for note in dataset.notes:
            self.progress.say(f"  {note}")
        for warning in (*dataset.screen.warnings, *self.plan.remarks):
            self.progress.say(f"Warning: {warning}")
        self.progress.say(f"Watch it with: tensorboard --logdir {shlex.quote(str(self.folder / 'tensorboard'))}")

    def _encode(self) -> list[SplitData]:
        preparations = self.session.start_during(lambda: prepare_splits(self.dataset, self.plan.study))
        find_workers(self.session, self.options.trials_per_gpu)  # It refuses what can never be had, before more work.
        splits = encode_splits(self.dataset, self.plan, preparations, self.session.distribute)
        self.session.dismiss_ray_data()
        return splits

    def _deadline(self) -> float:
        if self.options.time_limit is None:
            return math.inf
        predictions = len(self.dataset.rows) * self.plan.task.outputs
        finishing = FINISHING_SECONDS + FINISHING_SECONDS_A_SPLIT * self.plan.splits
        finishing += FINISHING_SECONDS_A_PREDICTION * predictions
        return self.options.begun + self.options.time_limit - finishing

    def _search(self, splits: Sequence[SplitData], ledger: Ledger, earlier: EarlierRun | None) -> SearchEnd:
        from .cluster.executor import RayExecutor

        plan = self.plan
        problems = [split.problem for split in splits]
        if discard_stale_results(ledger, plan, problems):
            self.progress.say(
                "This run was begun by a caretune that prepared the table or the search differently. "
                "The results that no longer fit are trained again."
            )
        if earlier and earlier.folder.resolve() != self.folder.resolve():
            reused = earlier.hand_over(ledger, plan, problems)
            self.progress.say(f"Reusing {counted(reused, 'result')} from {earlier.folder}.")
        so_far = ledger.history(SHIPPED).latest()
        search = Search(
            searcher=self.searcher,
            shapes=[problem.shape for problem in problems],
            ledger=ledger,
            executor=RayExecutor(
                self.session, problems, plan.study.scheduler, self.options.trials_per_gpu, self.progress.say
            ),
            tensorboard=TensorBoardWriter(
                self.folder / "tensorboard", plan.task, plan.ranking, so_far, plan.study.grids
            ),
            show=self.progress.show,
            deadline=self._deadline(),
        )
        with ThreadPoolExecutor(1) as background:  # The driver mostly waits, and will soon need these to predict.
            for library in {family.library for family in plan.families.values() if family.library}:
                background.submit(importlib.import_module, library)
            return search.run()

    def _shipped_model(self, models: SplitModels, details: Details) -> ShippedModel:
        cohort = self.dataset.cohort
        preparation = models.data.preparation
        names = preparation.encoder.names
        rows = self.dataset.splits[SHIPPED].development
        case_mix = details.split_mix
        development = Development(
            study=self.plan.study.model_dump(mode="json", include=KEYS_FOR_VALIDATION),
            usual_measure=cohort.rows.target.take(rows).usual_measure,
            case_mix=case_mix and case_mix.model_copy(update={"groups": case_mix.groups[:1]}),
            equation=models.equation,
        )
        return ShippedModel(
            reader=Reader.of(cohort, self.plan.study, names),
            forecaster=models.forecaster(),
            trusted_share=preparation.trusted_share(cohort.rows.frame[names].iloc[rows]),
            outcome=cohort.outcome,
            outcome_columns=[cohort.table.columns[name] for name in cohort.outcome.names],
            development=development,
        )

    def _finish(
        self, splits: Sequence[SplitData], ledger: Ledger, end: SearchEnd, details: Details, studio: Studio
    ) -> None:
        folder = self.folder
        models = fit_split_models(self.plan, splits, ledger, self.session.cores)
        findings = evaluate(self.plan, models, ledger, end, details, self.dataset.validation)
        # The summary is what marks the other files as belonging together, so it goes first and comes back last.
        (folder / SUMMARY).unlink(missing_ok=True)
        save_model(folder / MODEL_FOLDER, self._shipped_model(models[SHIPPED], details))
        findings.details.write(folder)
        write_table(folder / TRIALS, [findings.trials])
        write_table(folder / PREDICTIONS, [findings.predictions])
        write_report(RunFiles.read(folder, findings.summary), folder, studio)
        findings.summary.write(folder)
