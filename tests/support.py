"""Tables, studies and commands that many tests share."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

from caretune.datasets.cohort import build_cohort
from caretune.models.families import trainer_for
from caretune.models.problem import Config, Problem, Shape
from caretune.tuning.hyperparameters import FAMILIES
from caretune.tuning.plan import open_source
from caretune.tuning.schedule import trainings_of
from caretune.tuning.study import make_study

ROOT = Path(__file__).resolve().parents[1]
CARETUNE = str(Path(sys.executable).with_name("caretune"))
ONE_ANN = {"ann": {"layers": "8", "epochs": 8}}
SMALL = {"target": "outcome", "validation": "holdout", "folds": 3, "models": ONE_ANN}
# Costly enough for two rungs, and for several packs in each.
HALVED = SMALL | {
    "models": {
        "ann": {"layers": ["16", "32-16"], "activation": ["relu", "tanh"], "learning_rate": [0.001, 0.003, 0.01, 0.03],
                "momentum": [0, 0.5], "batch_size": 4, "epochs": [350, 700]},
        "logistic": {"c": [0.1, 1]},
    }
}  # fmt: skip


def real(name):
    path = ROOT.parent / "shared/data" / name
    if not path.exists():
        pytest.skip("the real tables are not beside this checkout")
    return path


def patients(rows=300, seed=0, classes=2):
    """A made-up cohort with gaps, whose outcome follows from age, crp and ward."""
    random = np.random.default_rng(seed)
    age, crp, ward = (
        random.normal(60, 12, rows).round(),
        random.lognormal(3, 1, rows).round(2),
        random.choice(list("ABC"), rows),
    )
    risk = (age - 60) / 12 + np.log(crp) - 3 + (ward == "C") + 1.2 * random.logistic(size=rows)
    names = ["no", "yes"] if classes == 2 else [f"stage {k}" for k in (1, 2, 10)]
    table = pd.DataFrame({
        "patient_id": [f"P{seed}{i:05}" for i in range(rows)],
        "age": age,
        "crp": np.where(random.random(rows) < 0.3, np.nan, crp),
        "ward": np.where(random.random(rows) < 0.1, None, ward),
        "smoker": random.choice(["Yes", "No"], rows),
        "rare_test": np.where(random.random(rows) < 0.8, np.nan, random.normal(1500, 300, rows).round(1)),
    })  # fmt: skip
    return table.assign(outcome=np.array(names)[np.digitize(risk, [1.0] if classes == 2 else [-0.5, 1.5])])


def cohort_of(data, **settings):
    study, source = open_source(make_study(data, settings), data if isinstance(data, pd.DataFrame) else None)
    return build_cohort(source, study)


def write_study(folder, table, settings):
    table.to_csv(folder / "cohort.csv", index=False)
    (folder / "study.yaml").write_text(yaml.safe_dump({"data": "cohort.csv", **settings}))
    return folder / "study.yaml"


def caretune(*words, status=0, prefix=(), **options):
    done = subprocess.run([*prefix, CARETUNE, *map(str, words)], capture_output=True, text=True, timeout=400, **options)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def toy_problem(rows=90, width=7, classes=2, steps=4, folds=3, **more):
    random = np.random.default_rng(1)
    x = random.normal(size=(rows, width)).astype(np.float32)
    y = (x[:, :classes] + 0.7 * random.normal(size=(rows, classes))).argmax(1)
    return Problem(
        x, y, np.arange(rows) % folds, np.ones(rows, bool), Shape(rows, width, classes, folds, steps), **more
    )


def config(model, **params):
    defaults = {key: default for key, (_, default) in FAMILIES[model].items()}
    return Config.of(model, defaults | ({"layers": "6-5", "epochs": 4} if "layers" in defaults else {}) | params)


def train(problem, *configs, device="cpu"):
    trainer = trainer_for(problem, trainings_of(configs), device)
    while not trainer.finished:
        trainer.advance()
    by_id = {outcome.config.id: outcome for outcome in trainer.outcomes()}
    return [by_id[each.id] for each in configs]
