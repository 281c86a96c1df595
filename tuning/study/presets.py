"""Presets supply what a study leaves out. Three are budgets of computing time, and the fourth is the paper's recipe."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from ...datasets.settings import MissingCareSettings
from ...models.families import Family
from ...models.families.hyperparameters import Axes
from ...models.packs import make_packs, trainings_of
from ...models.problem import Shape
from ...models.tasks.base import Task
from .axes import Grid, checked_grid
from .grid import configurations
from .own_code.references import naming_their_code
from .study import Study

# The estimated seconds of one core, over all splits. The paper's is for a family that its recipe lacks.
BUDGETS = {"quick": 10, "default": 50, "thorough": 500, "paper": 50}
# A small table could afford the whole ladder, but has too few rows to tell so many configurations apart.
MOST_STEPS = {"quick": 3, "default": 5, "paper": 5}

PAPER_SETTINGS = {
    "preprocessing": "paper",
    "missing_care": MissingCareSettings(method="threshold"),
    "metric": "f1",
    "blend": False,
}
PAPER_CHOICES: dict[str, dict[str, Any]] = {
    "ann": {"layers": "32-16-8", "learning_rate": 0.1, "momentum": 0.0, "batch_size": 45, "epochs": 50},
    "cnn": {"layers": "128-64-32", "learning_rate": 0.4, "momentum": 0.3, "batch_size": 30, "epochs": 40},
    "rnn": {"layers": "128-64-32", "learning_rate": 0.01, "momentum": 0.4, "batch_size": 30, "epochs": 60},
}
PAPER_FIRST_PHASE = {
    "patience": 20,
    "layers": ["32-16", "32-16-8", "128-64-32"],
    "activation": ["relu", "softplus", "sigmoid"],
}
PAPER_SECOND_PHASE = {
    "learning_rate": [0.01, 0.1, 0.4],
    "momentum": [0.0, 0.3, 0.4],
    "loss": ["cross_entropy", "mse"],
    "batch_size": [30, 45, 100],
    "epochs": [40, 50, 60],
}
PAPER_TREES = {"extra_trees": {"min_samples_leaf": [1, 3]}}


def with_preset_settings(study: Study) -> Study:
    """The study with those of its preset's settings that do not depend on the table."""
    if study.preset != "paper":
        return study
    supplied = dict(PAPER_SETTINGS)
    if not study.site and not study.date:
        supplied["validation"] = "holdout"
    return study.changed(**{key: value for key, value in supplied.items() if key not in study.model_fields_set})


def _seconds(family: Family, axes: Axes, shape: Shape) -> float:
    families = {family.name: family}
    trainings = trainings_of(configurations({family.name: axes}, families), families)
    return sum(family.pack_seconds(pack.trainings, shape) for pack in make_packs(trainings, shape))


def _grid_within(budget: float, family: Family, task: Task, shape: Shape, most_steps: int | None = None) -> Axes:
    """As far up the family's ladder as the budget goes. If even its foot costs too much, that is cut down."""
    axes: Axes = {}
    for step in family.ladder(shape)[:most_steps]:
        wider = family.with_defaults(axes | checked_grid({family.name: step}, "preset")[family.name], task)
        if axes and _seconds(family, wider, shape) > budget:
            break
        axes = wider
    affordable_share = budget / _seconds(family, axes, shape)
    return family.cheapened(axes, affordable_share) if affordable_share < 1 else axes


def _space_around_the_ladder(family: Family, task: Task, shape: Shape) -> Axes:
    """For a search that draws its points: the top of the ladder, with a range in place of each list of fractions."""
    axes = _grid_within(math.inf, family, task, shape)
    for key, values in axes.items():
        if len(values) > 1 and family.hyperparameters[key].kind is float:
            axes[key] = [{"min": min(values), "max": max(values), "log": min(values) > 0}]
    return axes


def _paper_grids(study: Study) -> tuple[list[Grid], Grid]:
    """The paper's two phases, and the settings that it chose, for the families that the study names or else for all."""
    first = {name: chosen | PAPER_FIRST_PHASE for name, chosen in PAPER_CHOICES.items()} | PAPER_TREES
    names = list(study.models or first)

    def for_named_families(grid: Mapping[str, Mapping[str, Any]]) -> Grid:
        return checked_grid({name: grid[name] for name in names if name in grid}, "preset")

    phases = [study.models | for_named_families(first)]
    if second := for_named_families(dict.fromkeys(PAPER_CHOICES, PAPER_SECOND_PHASE)):
        phases.append(second)
    return phases, for_named_families(PAPER_CHOICES) | study.always


def with_whole_grids(study: Study, task: Task, families: Mapping[str, Family], shape: Shape, splits: int) -> Study:
    """The study with every hyperparameter of its first phase stated. A family named with no keys gets the preset's."""
    phases = [grid for grid in (study.models, *study.phases) if grid]
    always = study.always
    blend = not phases if study.blend is None else study.blend
    if study.preset == "paper" and not study.phases and not any(study.models.values()):
        phases, always = _paper_grids(study)
    if not phases:
        serving = [family for family in families.values() if task.name in family.outcomes]
        phases = [{family.name: {} for family in serving if family.preset_share and family.suits(shape)}]
    first, *later = (naming_their_code(grid, study.grids) for grid in phases)
    always = naming_their_code(always, study.grids)

    def whole(family: Family, axes: Axes) -> Axes:
        if axes or not family.preset_share:
            return family.with_defaults(axes, task)
        if study.search != "grid":
            return _space_around_the_ladder(family, task, shape)
        budget = BUDGETS[study.preset] / splits * family.preset_share
        return _grid_within(budget, family, task, shape, MOST_STEPS.get(study.preset))

    return study.changed(
        models={name: whole(families[name], axes) for name, axes in first.items()},
        phases=later,
        always={name: families[name].with_defaults(axes, task) for name, axes in always.items()},
        blend=blend,
    )
