"""Tables, studies and commands that many tests share."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

from caretune.datasets.cohort.build import build_cohort, read_columns
from caretune.datasets.dataset import questions_of
from caretune.datasets.new_data import Reader
from caretune.datasets.preprocessing.encoding import Encoder
from caretune.datasets.settings import TableSettings
from caretune.models.blend import Candidate
from caretune.models.families import FAMILIES
from caretune.models.packs import trainings_of
from caretune.models.problem import Problem, Shape
from caretune.models.tasks.classes.task import Classes
from caretune.models.trials import Config
from caretune.tuning.study.grid import configurations
from caretune.tuning.study.loading import load_study, open_source
from caretune.tuning.study.plan import plan_for, plan_search
from caretune.tuning.study.study import make_study

ROOT = Path(__file__).resolve().parents[1]
CARETUNE = str(Path(sys.executable).with_name("caretune"))
SHAPE = Shape(rows=600, width=30, outputs=2, folds=5, steps=30)
ONE_ANN = {"ann": {"layers": "8", "epochs": 8}}
SMALL = {"target": "outcome", "validation": "holdout", "folds": 3, "models": ONE_ANN}
# Costly enough for rungs, and for several packs in each.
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


def visits(count=80):
    """Three rows a patient, out of order, whose last gives the outcome away. Also the patients, one row each."""
    once = patients(count).drop(columns="rare_test")
    late = once.assign(day=9, lactate=(once.outcome == "yes") * 5.0)
    first = once.assign(day=0, age=np.nan)
    second = once.assign(day=1, crp=-1.0)
    return pd.concat([late, first, second]).sort_values("patient_id", kind="stable").reset_index(drop=True), once


def written(folder, table, name="t.csv"):
    (folder / name).write_text(table if isinstance(table, str) else table.to_csv(index=False), encoding="utf-8")
    return folder / name


def cohort_of(data, **settings):
    """The cohort or, without a target, only the columns."""
    study, source = open_source(make_study(data, settings), data if isinstance(data, pd.DataFrame) else None)
    return build_cohort(source, study) if study.target else read_columns(source, study)


def read(data, **settings):
    return cohort_of(data, **settings).table


def reader_of(data, **settings):
    cohort = cohort_of(data, **settings)
    return Reader.of(cohort, TableSettings(**settings), cohort.predictors)


def _loaded(data, test, settings):
    frame = data if isinstance(data, pd.DataFrame) else None
    return load_study(make_study(data, {"target": "outcome", **settings}), frame, test)


def dataset_of(data, test=None, **settings):
    return _loaded(data, test, settings)[1]


def questions_about(data, **settings):
    dataset = dataset_of(data, **settings)
    return questions_of(dataset.cohort, dataset.screen)


def answered(data, settings, test=None):
    """The dataset of a study that must leave no question open."""
    dataset = dataset_of(data, test, **settings)
    dataset.require_answers()
    return dataset


def straddles(dataset, people):
    """Whether anybody is on both sides of a split, or in two folds. `people` says whose each row truly is."""
    people = np.asarray(people)
    for split in dataset.splits:
        developed = people[split.development]
        if np.isin(people[split.test], developed).any() or pd.Series(split.fold).groupby(developed).nunique().max() > 1:
            return True
    return False


def plan_of(data, **settings):
    return plan_for(*_loaded(data, None, settings))


def plan_for_shape(shape=SHAPE, **settings):
    return plan_search(make_study(None, settings), task_of(shape.outputs), FAMILIES, shape, 1)


def grid_of(models, **settings):
    study = plan_for_shape(models=models, **settings).study
    return configurations(study.models, FAMILIES, study.sample, study.seed)


def write_study(folder, table, settings):
    table.to_csv(folder / "cohort.csv", index=False)
    (folder / "study.yaml").write_text(yaml.safe_dump({"data": "cohort.csv", **settings}))
    return folder / "study.yaml"


def caretune(*words, status=0, prefix=(), **options):
    done = subprocess.run([*prefix, CARETUNE, *map(str, words)], capture_output=True, text=True, timeout=400, **options)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def task_of(classes=2):
    return Classes([str(label) for label in range(classes)])


def toy_problem(rows=90, width=7, classes=2, steps=4, folds=3):
    random = np.random.default_rng(1)
    x = random.normal(size=(rows, width)).astype(np.float32)
    y = (x[:, :classes] + 0.7 * random.normal(size=(rows, classes))).argmax(1)
    shape = Shape(rows, width, classes, folds, steps)
    return Problem(task_of(classes), x, y, np.arange(rows) % folds, np.ones(rows, bool), shape)


def problem_for(task, table, y, folds=3):
    """For one of the tables of followed.py."""
    frame = table.astype({"ward": "category"})
    x = Encoder.fit(frame, ["age", "crp", "ward", "weight"], "robust").encode(frame)
    shape = Shape(*x.shape, task.outputs, folds, 4, task.name, task.estimators_a_fold)
    return Problem(task.fitted_to(y), x, y, np.arange(len(y)) % folds, np.ones(len(y), bool), shape)


def tied_predictions(seed, classes=2, rows=120):
    """Outcomes, probabilities with many ties, and the generator that drew them."""
    random = np.random.default_rng(seed)
    y = random.permutation(np.arange(rows) % (classes + 1) % classes)
    raw = random.integers(1, 6, (rows, classes)) + 2 * np.eye(classes)[y]
    return y, raw / raw.sum(1, keepdims=True), random


def config(family, **params):
    defaults = {key: each.default for key, each in FAMILIES[family].hyperparameters.items()}
    small = {"layers": "6-5", "epochs": 4} if "layers" in defaults else {}
    return Config.of(family, defaults | small | params)


def trainer_of(problem, *configs, device="cpu"):
    return FAMILIES[configs[0].family].trainer(problem, trainings_of(configs, FAMILIES), device, watched=False)


def train(problem, *configs, device="cpu"):
    trainer = trainer_of(problem, *configs, device=device)
    while not trainer.finished:
        trainer.advance()
    by_id = {result.config.id: result for result in trainer.results()}
    return [by_id[each.id] for each in configs]


def fold_models(result, problem):
    return Candidate.of(result, FAMILIES[result.config.family], problem).models
