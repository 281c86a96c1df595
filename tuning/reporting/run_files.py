"""What a report is built from, which is a run folder's files alone."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from ...datasets.cohort.splits import SHIPPED
from ...datasets.errors import InputError
from ...models.tasks.base import Metric, Ranking, Task
from ..search.ledger import Ledger
from ..storage.folder import LEDGER, RunRecord
from ..storage.records import DETAILS, Details, HeldOutDetails, Summary
from ..storage.trials_table import read_trials, trials_table


def _ranking(task: Task, study: Mapping[str, Any]) -> Ranking:
    return task.ranking(study["metric"], study.get("lower_is_better"))


@dataclass(frozen=True)
class RunFiles:
    """A run folder, finished or not."""

    folder: Path
    study: Mapping[str, Any]
    """The resolved study, by its keys."""
    task: Task
    details: Details
    summary: Summary | None
    """There is none until the held-out rows have been scored."""
    trials: pd.DataFrame

    @property
    def metric(self) -> Metric:
        """The one that ranks the configurations."""
        return _ranking(self.task, self.study).metric

    @property
    def results(self) -> HeldOutDetails | None:
        return self.details.results if self.summary else None

    @classmethod
    def read(cls, folder: Path, summary: Summary | None = None) -> RunFiles:
        """`summary` is that of a run that has yet to write its own."""
        study = RunRecord.read(folder).study
        if not (folder / DETAILS).exists():
            raise InputError(f"{folder} has nothing to report yet: its search has not begun.")
        details = Details.read(folder)
        task = details.make_task()
        if summary is None and details.results is not None:  # A resumed run has an old summary, and no results yet.
            summary = Summary.read(folder)
        if summary is not None:
            return cls(folder, study, task, details, summary, read_trials(folder))
        ranking = _ranking(task, study)
        with closing(Ledger(folder / LEDGER, ranking)) as ledger:
            trials = trials_table(ledger.history(SHIPPED).latest(), task.recorded_metrics(ranking))
        return cls(folder, study, task, details, None, trials)
