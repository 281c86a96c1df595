"""A run from end to end: read, split, Missing Care, encode, search, blend, evaluate, report."""

from __future__ import annotations

import importlib
import math
import os
import shlex
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any

import pandas as pd
from threadpoolctl import threadpool_limits

from ..datasets.errors import InputError, counted
from ..datasets.preparation import trusted_share
from ..datasets.reader import Reader
from ..datasets.source import Data, check_data
from ..models.problem import CLASSICAL
from .development import BLENDED_LEADERS, Developed, develop
from .folder import LEDGER, Run, claimed, default_folder
from .ledger import Ledger
from .matrices import encode_splits, prepare_splits
from .plan import Plan
from .predictor import Model, save_model
from .progress import Narrator
from .remote import JOB_HOME
from .reporting.data import describe_data
from .reporting.page import write_report
from .reporting.summary import write_results
from .resources import find_workers
from .session import Session, in_ray_job
from .storage import read_json, write_json, write_text
from .study import make_study


def tune(
    data: Data,
    *,
    out: str | os.PathLike[str] | None = None,
    time_limit: float | None = None,
    address: str | None = None,
    trials_per_gpu: int | None = None,
    quiet: bool = False,
    **settings: Any,
) -> Run:
    """Search, ship a model and report on it. `data` is a data frame, a table's path or a study file.

    Other keywords are the keys of a study, and `test` may be a data frame too. Repeating a call resumes it.
    A mistake raises `InputError`, and a run that fails `RunError`.
    """
    return start_run(
        data, settings, begun=time.time(), out=out, time_limit=time_limit, address=address,
        trials_per_gpu=trials_per_gpu, quiet=quiet,
    )  # fmt: skip


def start_run(
    data: Data, settings: dict[str, Any], *, begun: float, out: str | os.PathLike[str] | None = None,
    time_limit: float | None = None, address: str | None = None, trials_per_gpu: int | None = None,
    quiet: bool = False,
) -> Run:  # fmt: skip
    """`begun` is when the time limit started."""
    check_data(data)
    if time_limit is not None and not time_limit > 0:
        raise InputError(f"The time limit is a number of seconds above 0, not {time_limit}.")
    frame = data if isinstance(data, pd.DataFrame) else None
    test = settings.pop("test") if isinstance(settings.get("test"), pd.DataFrame) else None
    study = make_study(data, settings | ({} if frame is None else {"data": None}))
    if test is not None:  # So that the saved study cannot run as one that had no test.
        study = study.model_copy(update={"test": "(a data frame)"})
    with Session(address, trials_per_gpu) as session, closing(Narrator(quiet=quiet)) as narrator:
        plan = Plan(study, frame, test, session.start)
        identity = plan.identity()
        folder = Path(out or default_folder(plan.source.name, identity)).expanduser()
        if in_ray_job() and "runtime_resources" in Path.cwd().parts:
            folder = Path(JOB_HOME).expanduser() / folder
        with claimed(folder, identity):
            if (folder / "summary.json").exists() and read_json(folder / "summary.json")["complete"]:
                narrator.say(f"{folder} is complete, and nothing was trained.")
            else:
                _carry_out(plan, folder, session, narrator, begun + (time_limit or math.inf))
            return Run.open(folder)


def _announce(plan: Plan, folder: Path, narrator: Narrator) -> None:
    positive = f" (the positive class is {plan.classes[1]!r})" if len(plan.classes) == 2 else ""
    narrator.say(
        f"{plan.source.name}: {counted(len(plan.rows.y), 'row')}, {counted(len(plan.cohort.predictors), 'predictor')}, "
        f"{len(plan.classes)} classes of {plan.study.target!r}{positive}; {plan.validation} validation."
    )
    for note in plan.cohort.notes:
        narrator.say(f"  {note}")
    narrator.say(f"Watch it with: tensorboard --logdir {shlex.quote(str(folder / 'tensorboard'))}")


def _report_seconds(plan: Plan) -> float:
    """What a time limit must leave for the blend, the evaluation and the report."""
    return 3 + 0.6 * len(plan.splits) + 4e-5 * len(plan.rows.y) * len(plan.classes)


def _carry_out(plan: Plan, folder: Path, session: Session, narrator: Narrator, end: float) -> None:
    study = plan.study
    _announce(plan, folder, narrator)
    write_text(folder / "study.yaml", study.as_yaml())
    preparations, screened = session.start_during(lambda: prepare_splits(plan))
    find_workers(session)  # Refuses what can never be had, before the table is encoded.
    from .board import Board
    from .search import Search

    for warning in screened.warnings:
        narrator.say(f"Warning: {warning}")
    encoded = encode_splits(plan, preparations)
    session.dismiss_ray_data()
    write_json(folder / "details.json", details := describe_data(plan, encoded, screened), None)
    with closing(Ledger(folder / LEDGER, study.metric, BLENDED_LEADERS if study.blend else 1)) as ledger:
        board = Board(folder / "tensorboard", study.metric, ledger.latest(0))
        search = Search(
            plan, [e.problem for e in encoded], session, ledger, board, narrator, end - _report_seconds(plan)
        )
        with ThreadPoolExecutor(1) as background:  # The evaluation will need torch, and the driver mostly waits.
            if any(family not in CLASSICAL for grid in study.grids for family in grid):
                background.submit(importlib.import_module, "torch")
            finished = search.run()
        narrator.close()
        session.close()
        with threadpool_limits(1):  # Small products gain nothing from threads, and would round differently.
            developed = develop(plan, encoded, ledger)
            (folder / "summary.json").unlink(missing_ok=True)
            _ship(plan, developed, folder / "model")
            summary = write_results(folder, plan, developed, ledger, details, search.untried if not finished else None)
        write_report(folder, folder, summary)
        write_json(folder / "summary.json", summary)  # Last: it is what marks the run as done.
    if finished:
        (folder / LEDGER).unlink()


def _ship(plan: Plan, developed: Sequence[Developed], path: Path) -> None:
    encoded, ensemble = developed[0].encoded, developed[0].shipped
    encoder = encoded.preparation.encoder
    trusted = trusted_share(plan.rows.frame[encoder.names].iloc[plan.splits[0].development], encoded.preparation)
    reader = Reader.of(plan.cohort, plan.study, encoder.names)
    model = Model(plan.classes, reader, encoder, trusted, encoded.problem.shape, ensemble)
    weights = {member.id: developed[0].leaders[member.id].weights or {} for member in ensemble.members}
    save_model(path, model, weights, plan.sources)
