"""What a search is to do, as a pure function of the study and the size of its table. It holds no patient's row."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from ...datasets.cohort.splits import SHIPPED
from ...datasets.dataset import Dataset
from ...datasets.parsing.kinds import ONE_HOT_LEVELS
from ...datasets.preprocessing.missing_care import select
from ...models.families import Family
from ...models.problem import Shape
from ...models.tasks import TASKS
from ...models.tasks.base import Ranking, Task
from .own_modules import families_of
from .presets import with_whole_grids
from .study import Study

MOST_STEPS = 8  # Under `robust`, the CNN and the RNN read a row in at most so many steps, which bounds their cost.
ROWS_TO_ESTIMATE_WIDTH = 20_000
BLENDED_LEADERS = 2  # A blend draws on so many of each family's best configurations.


@dataclass(frozen=True)
class SearchPlan:
    study: Study
    """With all that was left open resolved: the grids, the validation and the positive class."""
    task: Task
    families: Mapping[str, Family]
    """Those that the study uses, and the task's reference."""
    shape: Shape
    """That of the shipped model's matrix, as it is estimated before Missing Care has run."""
    splits: int

    @property
    def ranking(self) -> Ranking:
        return self.task.ranking(self.study.metric)

    @property
    def leaders(self) -> int:
        """How many of each family's best configurations keep their weights."""
        return BLENDED_LEADERS if self.study.blend else 1


def shape_of(rows: int, width: int, task: Task, study: Study) -> Shape:
    """Under `paper` the CNN and the RNN read one column a step. Under `robust` they read several."""
    channels = 1 if study.preprocessing == "paper" else math.ceil(width / MOST_STEPS)
    return Shape(rows, width, task.outputs, study.folds, steps=math.ceil(width / channels))


def _estimated_width(dataset: Dataset, study: Study) -> int:
    """The encoded width, closely enough to size a preset. The plan cannot wait for Missing Care, which may be slow."""
    care = study.missing_care
    names = dataset.cohort.predictors
    frame = dataset.rows.frame.iloc[dataset.splits[SHIPPED].development[:ROWS_TO_ESTIMATE_WIDTH]]
    if care.method == "threshold":
        names = select(frame, None, names, care).columns or names
    elif care.method == "importance":
        names = names[: care.top]
    if study.preprocessing == "paper":
        return len(names)
    width = 0
    for name in names:
        is_category = isinstance(frame[name].dtype, pd.CategoricalDtype)
        width += min(frame[name].nunique(), ONE_HOT_LEVELS) if is_category else 1
    indicators = len({frame[name].count() for name in names})  # Columns with as many gaps probably share one.
    return width + indicators


def plan_search(study: Study, task: Task, families: Mapping[str, Family], shape: Shape, splits: int) -> SearchPlan:
    study = with_whole_grids(study, families, shape, splits)
    used = {task.reference_family}.union(*study.grids)
    return SearchPlan(study, task, {name: families[name] for name in families if name in used}, shape, splits)


def plan_for(study: Study, dataset: Dataset) -> SearchPlan:
    """The plan for a loaded table. This reads the files of the users' own modules."""
    target = dataset.rows.target
    task = TASKS[target.kind].for_target(target, dict(study))
    rows = len(dataset.splits[SHIPPED].development)
    shape = shape_of(rows, _estimated_width(dataset, study), task, study)
    validation = "holdout" if dataset.external else dataset.validation
    study = study.changed(validation=validation, **target.resolved_settings())
    return plan_search(study, task, families_of(study.grids), shape, len(dataset.splits))
