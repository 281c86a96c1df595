"""Presets supply what a study leaves out. Three are compute budgets; the fourth is the paper's recipe."""

from __future__ import annotations

import math
from typing import Any

from ..datasets.settings import Care
from ..models.cost import pack_seconds
from ..models.problem import Shape
from .grid import configurations
from .hyperparameters import FAMILIES, Axes, Grid, checked_grid, with_defaults
from .schedule import make_packs, trainings_of
from .study import Study

BUDGETS = {"quick": 10, "default": 50, "thorough": 500}  # Estimated seconds of one core, over all splits.
SHARES = {"ann": 0.25, "cnn": 0.1, "rnn": 0.1, "extra_trees": 0.25, "logistic": 0.05, "boosting": 0.25}

PAPER_SETTINGS = {"preprocessing": "paper", "missing_care": Care(method="threshold"), "metric": "f1", "blend": False}
PAPER_CHOICES = {
    "ann": {"layers": "32-16-8", "learning_rate": 0.1, "momentum": 0.0, "batch_size": 45, "epochs": 50},
    "cnn": {"layers": "128-64-32", "learning_rate": 0.4, "momentum": 0.3, "batch_size": 30, "epochs": 40},
    "rnn": {"layers": "128-64-32", "learning_rate": 0.01, "momentum": 0.4, "batch_size": 30, "epochs": 60},
}
PAPER_STRUCTURE = {"layers": ["32-16", "32-16-8", "128-64-32"], "activation": ["relu", "softplus", "sigmoid"]}
PAPER_TRAINING = {"learning_rate": [0.01, 0.1, 0.4], "momentum": [0.0, 0.3, 0.4], "loss": ["cross_entropy", "mse"],
                  "batch_size": [30, 45, 100], "epochs": [40, 50, 60]}  # fmt: skip
PAPER_PATIENCE = {"patience": 20}


def with_preset_settings(study: Study) -> Study:
    """The settings that do not depend on the table."""
    if study.preset != "paper":
        return study
    supplied = PAPER_SETTINGS | ({} if study.site or study.date else {"validation": "holdout"})
    return study.model_copy(update={key: value for key, value in supplied.items() if key not in study.model_fields_set})


def _ladder(family: str, shape: Shape) -> list[dict[str, Any]]:
    """A family's first configuration, then what each further share of the budget changes, most useful first."""
    rows = shape.rows
    epochs = 80 if rows < 2000 else 40 if rows < 20_000 else 16
    network = {
        "optimizer": "adamw", "learning_rate": 0.01, "weight_decay": 0.1, "dropout": 0.2,
        "input_dropout": 0.3 if rows < 2000 else 0.1 if rows < 20_000 else 0.0,
        "batch_size": min(1024, max(64, 2 ** round(math.log2(rows / 20)))), "epochs": epochs,
        "patience": math.ceil(epochs * 0.15),
    }  # fmt: skip
    # More rows need less restraint.
    light, medium, heavy = (round(sparsity * min(1, math.sqrt(1000 / rows)), 3) for sparsity in (0.1, 0.3, 0.6))
    masked = [0.1, 0.3] if rows < 2000 else [0.0, 0.2]
    leaf = 1 + round(math.sqrt(rows) / 15)
    ladders: dict[str, list[dict[str, Any]]] = {
        "ann": [
            network | {"layers": "128", "learning_rate": 0.005, "sparsity": medium},
            {"sparsity": [medium, heavy]},
            {"input_dropout": masked},
            {"sparsity": [light, medium, heavy]},
            {"layers": ["128", "64-32"]},
            {"activation": ["relu", "softplus"]},
            {"learning_rate": [0.003, 0.01], "sparsity": [0.0, light, medium, heavy]},
            {"layers": ["128", "64-32", "256-128"], "dropout": [0.1, 0.4]},
        ],
        "cnn": [
            network | {"layers": "16"},
            {"input_dropout": masked},
            {"layers": ["16", "32-16"]},
            {"learning_rate": [0.003, 0.01], "activation": ["relu", "softplus"]},
            {"kernel_size": [1, 3], "dropout": [0.1, 0.4]},
        ],
        "rnn": [
            network | {"layers": "32", "activation": "tanh"},
            {"input_dropout": masked},
            {"cell": ["elman", "gru"]},
            {"learning_rate": [0.003, 0.01], "layers": ["32", "64"]},
        ],
        "extra_trees": [
            {"trees": 30, "max_features": 0.4, "min_samples_leaf": leaf},
            {"trees": 60},
            {"max_features": [0.3, 0.7]},
            {"min_samples_leaf": [leaf, 2 * leaf]},
            {"trees": 120},
            {"trees": 200, "max_features": [0.1, 0.3, 0.7], "min_samples_leaf": [1, leaf, 2 * leaf]},
        ],
        "logistic": [{"c": 0.1}, {"c": [0.02, 0.1, 0.5]}, {"c": [0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0]}],
        "boosting": [
            {"max_depth": 5, "max_features": 0.15, "min_samples_leaf": 5, "learning_rate": 0.15, "epochs": 60},
            {"learning_rate": 0.08, "epochs": 150},
            {"max_depth": [2, 6]},
            {"learning_rate": 0.05, "epochs": 300},
            {"min_samples_leaf": [5, 20]},
            {"max_depth": [1, 3, 6], "max_features": [0.1, 0.4]},
        ],
    }
    return ladders[family]


def _seconds(family: str, axes: Axes, shape: Shape) -> float:
    trainings = trainings_of(configurations({family: axes}))
    return sum(pack_seconds(pack.trainings, shape) for pack in make_packs(0, trainings, shape))


def _sized(family: str, shape: Shape, budget: float) -> Axes:
    """As far up the ladder as the budget goes or, if even its foot costs too much, with less of that."""
    axes: Axes = {}
    for step in _ladder(family, shape):
        wider = with_defaults(family, axes | checked_grid({family: step}, "preset", {})[family], {})
        if axes and _seconds(family, wider, shape) > budget:
            break
        axes = wider
    share = budget / _seconds(family, axes, shape)
    for key, least in (("epochs", 20 if family == "boosting" else 4), ("trees", 10)):
        if share < 1 and key in axes:
            whole = axes[key][0]
            axes[key] = [max(least, math.ceil(whole * share))]
            if family == "boosting":  # Fewer rounds must go further.
                axes["learning_rate"] = [round(min(0.3, axes["learning_rate"][0] * whole / axes[key][0]), 2)]
    return axes


def _paper_grids() -> tuple[list[Grid], Grid]:
    """Its two phases, structure and then training, and its chosen settings."""
    structure = {name: chosen | PAPER_PATIENCE | PAPER_STRUCTURE for name, chosen in PAPER_CHOICES.items()}
    trees = {"extra_trees": {"min_samples_leaf": [1, 3]}}
    grids = structure | trees, dict.fromkeys(PAPER_CHOICES, PAPER_TRAINING), PAPER_CHOICES
    first, second, chosen = (checked_grid(grid, "preset", {}) for grid in grids)
    return [first, second], chosen


def resolve_grids(study: Study, shape: Shape, splits: int) -> Study:
    """The study with every hyperparameter of its first phase stated. A family named with no keys gets the preset's."""
    stages, always = [grid for grid in (study.models, *study.phases) if grid], study.always
    own = bool(stages)
    if study.preset == "paper" and not study.phases and not any(study.models.values()):
        phases, chosen = _paper_grids()
        families = study.models.keys() or phases[0].keys()
        first, second, chosen = ({name: grid[name] for name in families if name in grid} for grid in (*phases, chosen))
        stages, always = [study.models | first, *filter(None, [second])], chosen | always
    first, *later = stages or [{family: {} for family in FAMILIES}]
    budget = BUDGETS.get(study.preset, BUDGETS["default"]) / splits
    models = {
        family: with_defaults(family, axes, study.modules) if axes else _sized(family, shape, budget * SHARES[family])
        for family, axes in first.items()
    }

    def whole(family: str, axes: Axes) -> Axes:
        return {"module": [study.modules[family]]} | axes if family in study.modules else axes

    return study.model_copy(
        update={
            "models": models,
            "phases": [{family: whole(family, axes) for family, axes in grid.items()} for grid in later],
            "always": {
                family: with_defaults(family, whole(family, axes), study.modules) for family, axes in always.items()
            },
            "blend": not own if study.blend is None else study.blend,
        }
    )
