"""What a search is to do, as a pure function of the study and the size of its table. It holds no patient's row."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import pandas as pd

from ...datasets.cohort.splits import SHIPPED
from ...datasets.dataset import Dataset
from ...datasets.errors import InputError
from ...datasets.parsing.kinds import ONE_HOT_LEVELS
from ...datasets.preprocessing.missing_care import select
from ...datasets.wording import listed
from ...models.families import Family
from ...models.families.own import OwnFamily
from ...models.own_code import is_reference
from ...models.problem import Shape
from ...models.tasks import TASKS
from ...models.tasks.base import Ranking, Task
from ...models.tasks.classes.task import Classes
from .grid import configurations
from .own_code.reading import OwnCode
from .presets import with_whole_grids
from .study import Study

MOST_STEPS = 8  # Under `robust`, the CNN and the RNN read a row in at most so many steps, which bounds their cost.
ROWS_TO_ESTIMATE_WIDTH = 20_000
POINTS_TO_TRY = 12
BLENDED_LEADERS = 2  # A blend draws on so many of each family's best configurations.


@dataclass(frozen=True)
class SearchPlan:
    study: Study
    """With all that was left open resolved: the grids, the metric, the validation and the event."""
    task: Task
    """Each split has a copy that is fitted to its own development rows."""
    families: Mapping[str, Family]
    """Those that the study uses, and the task's reference."""
    shape: Shape
    """That of the shipped model's matrix, as it is estimated before Missing Care has run."""
    splits: int
    own_code: OwnCode = field(default_factory=OwnCode)
    remarks: Sequence[str] = ()
    """What the user should know of their own modules and estimators."""

    @property
    def ranking(self) -> Ranking:
        return self.task.ranking(self.study.metric or self.task.selection_metrics[0], self.study.lower_is_better)

    @property
    def leaders(self) -> int:
        """How many of each family's best configurations keep their weights."""
        return BLENDED_LEADERS if self.study.blend else 1


def shape_of(rows: int, width: int, task: Task, study: Study) -> Shape:
    """Under `paper` the CNN and the RNN read one column a step. Under `robust` they read several."""
    channels = 1 if study.preprocessing == "paper" else math.ceil(width / MOST_STEPS)
    steps = math.ceil(width / channels)
    return Shape(rows, width, task.outputs, study.folds, steps, task.name, task.estimators_a_fold)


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


def _check_for_task(study: Study, task: Task, families: Mapping[str, Family]) -> None:
    """Refuse the keys of a study that belong to another kind of outcome."""
    if study.preset == "paper" and task.name != Classes.name:
        raise InputError(f"preset: the paper's recipe is for classes, and this outcome is of the kind {task.name!r}.")
    if study.sensitivity and not (isinstance(task, Classes) and task.positive is not None):
        raise InputError("sensitivity: a threshold needs two classes.")
    if study.threshold and not (task.predicts_risks and len(task.curve_columns) == 1):
        raise InputError("threshold: it needs two classes, or a time to an event.")
    if study.metric is not None and not is_reference(study.metric) and study.metric not in task.selection_metrics:
        raise InputError(
            f"metric: an outcome of the kind {task.name!r} is ranked by {listed(task.selection_metrics)}, "
            f"not {study.metric!r}."
        )
    for grid in study.grids:
        for name, axes in grid.items():
            families[name].check_for(axes, task)


def plan_search(study: Study, task: Task, families: Mapping[str, Family], shape: Shape, splits: int) -> SearchPlan:
    _check_for_task(study, task, families)
    study = with_whole_grids(study, task, families, shape, splits)
    study = study.changed(metric=study.metric or task.selection_metrics[0])
    used = {task.reference_family}.union(*study.grids)
    return SearchPlan(study, task, {name: families[name] for name in families if name in used}, shape, splits)


def _try_own_families(plan: SearchPlan) -> Iterator[str]:
    """Each module and estimator is tried at some points of each grid that has it."""
    for name, family in plan.families.items():
        if isinstance(family, OwnFamily):
            configs = []
            axes = family.with_defaults({}, plan.task)
            for grid in (each for each in plan.study.grids if name in each):
                axes |= grid[name]
                for code in axes[family.key]:
                    configs += configurations({name: axes | {family.key: [code]}}, plan.families, POINTS_TO_TRY)
            yield from family.try_out(configs, plan.shape, plan.task)


def plan_for(study: Study, dataset: Dataset) -> SearchPlan:
    """The plan for a loaded table. This reads the user's own code, and tries it out."""
    target = dataset.rows.target
    task = TASKS[target.kind].for_target(target, dict(study))
    rows = len(dataset.splits[SHIPPED].development)
    shape = shape_of(rows, _estimated_width(dataset, study), task, study)
    validation = "holdout" if dataset.external else dataset.validation
    study = study.changed(validation=validation, **target.resolved_settings())
    own_code = OwnCode.of(study)
    plan = plan_search(study, task, own_code.families(study), shape, len(dataset.splits))
    own_code.check_functions()
    return replace(plan, own_code=own_code, remarks=list(_try_own_families(plan)))
