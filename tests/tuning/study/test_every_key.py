"""No key of a study is ignored."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from followed import followed_patients
from support import SMALL, config, patients, problem_for, toy_problem, train

from caretune.datasets import InputError
from caretune.datasets.preprocessing.preparation import prepare
from caretune.datasets.settings import FirstValues, MissingCareSettings
from caretune.models.families import FAMILIES
from caretune.models.tasks.continuous.task import Continuous
from caretune.models.tasks.survival.task import Survival
from caretune.tuning.cli.inspection import inspect
from caretune.tuning.search.searchers import searcher_for
from caretune.tuning.study.loading import load_study
from caretune.tuning.study.plan import plan_for
from caretune.tuning.study.study import Study, make_study

HYPERPARAMETERS = {
    "layers": "6-4",
    "activation": "sigmoid",
    "optimizer": "adamw",
    "learning_rate": 0.02,
    "schedule": "cosine",
    "momentum": 0.5,
    "batch_size": 9,
    "epochs": 2,
    "loss": "focal",
    "weight_decay": 0.1,
    "patience": 1,
    "dropout": 0.3,
    "input_dropout": 0.3,
    "sparsity": 0.1,
    "kernel_size": 5,
    "cell": "gru",
    "trees": 7,
    "max_features": 0.9,
    "min_samples_leaf": 20,
    "c": 5.0,
    "alpha": 0.1,
    "max_depth": 1,
}

FOLLOWED = followed_patients(90)
PROBLEMS = {
    "cox": problem_for(Survival([365.0], "1", [], "days"), FOLLOWED, FOLLOWED[["days", "outcome"]].to_numpy()),
    "linear": problem_for(Continuous(), FOLLOWED, FOLLOWED.days.to_numpy()),
}


@pytest.mark.parametrize(
    ("family", "key"), [(family, key) for family in FAMILIES for key in FAMILIES[family].hyperparameters]
)
def test_each_hyperparameter_changes_the_training(family, key):
    """With the same random numbers, so that only the setting can be the cause."""
    base = config(
        family,
        **(
            {"learning_rate": 0.9, "epochs": 25, "patience": None}
            if "epochs" in FAMILIES[family].hyperparameters
            else {}
        ),
    )
    changed = config(family, **base.params | {key: HYPERPARAMETERS[key]})._replace(training_id=base.training_id)
    problem = PROBLEMS.get(family) or toy_problem()
    (one,), (other,) = train(problem, base), train(problem, changed)
    assert one.status == other.status == "complete"
    assert one.epochs_trained != other.epochs_trained or not np.allclose(one.out_of_fold, other.out_of_fold)


WIDE = {"ann": {"layers": "256-256", "epochs": 4000, "learning_rate": [0.01, 0.02, 0.03], "batch_size": 4}}


VISITS = {"group": "visit", "time": {"column": "day"}}


# By key: what both studies say, and the key's new value.
PLANNED = {
    "data": ({}, "other.csv"),
    "test": ({}, "other.csv"),
    "sheet": ({"data": "book.xlsx", "sheet": "a"}, "b"),
    "encoding": ({}, "cp1252"),
    "delimiter": ({"data": "two-ways.csv", "columns": ["age", "outcome"], "delimiter": ","}, ";"),
    "header": ({"data": "two-headers.csv", "header": 1}, 2),
    "decimal": ({}, ","),
    "day_first": ({"features": ["seen", "age"], "day_first": False}, True),
    "columns": ({}, [*"abcdef", "outcome", *"ghij"]),
    "missing": ({}, [60]),
    "target": ({}, "smoker"),
    "outcome": ({"target": "day"}, "continuous"),
    "duration": ({"duration": "day", "horizon": 60}, "age"),
    "horizon": ({"duration": "day", "horizon": 6}, 4),
    "censored": ({"duration": "day", "horizon": 6}, "yes"),
    "positive": ({}, "no"),
    "labels": ({}, {"died": "yes"}),
    "unlabelled": ({"target": "ward"}, "A"),
    "kinds": ({}, {"day": "category"}),
    "drop": ({}, "age"),
    "features": ({}, "age"),
    "include": ({}, "age > 50"),
    "group": ({}, "day"),
    "time": ({"group": "visit", "rows": None}, "day"),
    "time.column": (VISITS, "age"),
    "time.window": (VISITS, 0),
    "rows": ({"group": "visit"}, "all"),
    "outcome_event": ({"data": "events.csv", "outcome_event": "day_30"}, "day_90"),
    "validation": ({}, "nested"),
    "site": ({"validation": "auto"}, "ward"),
    "date": ({"validation": "auto"}, "day"),
    "test_size": ({}, 0.2),
    "outer_folds": ({"validation": "nested"}, 3),
    "folds": ({}, 4),
    "preprocessing": ({}, "paper"),
    "missing_care": ({}, "threshold"),
    "missing_care.method": ({"missing_care": {"top": 2}}, "threshold"),
    "missing_care.max_column_missing": ({"missing_care": {"method": "threshold"}}, 0.2),
    "missing_care.max_row_missing": ({"missing_care": {"method": "threshold"}}, 0.0),
    "missing_care.top": ({"missing_care": {"method": "importance"}}, 2),
    "seed": ({}, 1),
    "preset": ({"models": None}, "quick"),
    "scheduler": ({"models": WIDE}, "none"),
    "models": ({}, {"logistic": {}}),
    "phases": ({}, [{"ann": {"momentum": [0, 0.5]}}]),
    "always": ({}, {"cnn": {"epochs": 2}}),
    "sample": ({"models": WIDE}, 1),
    "search": ({"models": WIDE, "sample": 2}, "bayes"),
}


RUN = {"metric", "blend", "sensitivity", "threshold", "subgroups", "not_leaks", "lower_is_better", "code"}


def test_no_key_is_left_untested():
    nested = {
        f"{name}.{key}"
        for name, part in (("time", FirstValues), ("missing_care", MissingCareSettings))
        for key in part.model_fields
    }
    assert {*PLANNED, *RUN} == {*Study.model_fields, *nested}


def planned(settings):
    """All that the settings decide before training, and none of the settings themselves."""
    try:
        study, dataset = load_study(make_study(None, settings))
        questions = [question.asks for question in dataset.cohort.questions]
    except InputError:
        return "refused"
    preparation = prepare(dataset.rows, dataset.splits[0], dataset.cohort.predictors, study)
    forecast = searcher_for(plan_for(study, dataset)).forecast()
    return repr(
        (
            questions,
            dataset.rows.target.stratum_names,
            dataset.rows.target.values.tolist(),
            [(split.test.tolist(), split.fold.tolist()) for split in dataset.splits],
            preparation.encoder,
            preparation.selection.complete(dataset.rows.frame).tolist(),
            [(each.stage, [(training.configs, training.epochs) for training in each.trainings]) for each in forecast],
        )
    )


@pytest.mark.parametrize("key", PLANNED)
def test_each_key_changes_the_plan(key, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (common, value), tables = PLANNED[key], []
    for seed, name in enumerate(["cohort.csv", "other.csv"]):
        table, random = patients(200, seed), np.random.default_rng(seed)
        table = table.assign(
            day=random.integers(9, size=200),
            seen=random.choice(["01/02/2024", "03/04/2024", "05/01/2024"], 200),
            dose=random.choice(["1.250", "2.500"], 200),
            city=random.choice(["Zürich", "Bern"], 200),
        )
        if "group" in common:
            table["visit"] = table.outcome + (table.index // 6).astype(str)
        table.to_csv(name, index=False)
        tables.append(table)
    with pd.ExcelWriter("book.xlsx") as book:
        for sheet, table in zip("ab", tables if key == "sheet" else [pd.DataFrame()]):
            table.to_excel(book, sheet_name=sheet, index=False)
    events = [table.assign(redcap_event_name=f"day_{day}_arm_1") for day, table in zip((30, 90), tables)]
    pd.concat(events).assign(patient_id=np.tile(range(200), 2)).to_csv("events.csv", index=False)
    Path("two-ways.csv").write_text("age,outcome;x\n" + "".join(f"{i},{i % 2};{i % 3 // 2}\n" for i in range(200)))
    names, *lines = Path("cohort.csv").read_text().splitlines(keepends=True)
    Path("two-headers.csv").write_text("".join([names, names.replace("age", "years"), *lines]))
    base, (outer, _, inner) = SMALL | {"data": "cohort.csv"} | common, key.partition(".")
    before, after = planned(base), planned(base | {outer: base[outer] | {inner: value} if inner else value})
    assert before != after
    assert after != "refused"


@pytest.mark.slow
def test_the_keys_that_act_after_training(run):
    models = {"logistic": {"c": [0.01, 30]}, "extra_trees": {"trees": 2, "min_samples_leaf": 8}}
    plain = run(patients(), models=models)
    changed = run(patients(), models=models, metric="auc", blend=True, sensitivity=0.99, subgroups="smoker")
    assert plain.trials.cv_log_loss.is_monotonic_increasing
    assert changed.trials.cv_auc.is_monotonic_decreasing
    assert list(plain.trials.id) != list(changed.trials.id)
    assert list(plain.summary["members"]) == [plain.trials.id[0]]
    assert len(changed.summary["members"]) > 1
    assert changed.summary["test"]["recall"] > max(0.9, plain.summary["test"]["recall"])
    assert ["By smoker" in (each.path / "report.html").read_text() for each in (plain, changed)] == [False, True]


def test_not_leaks(tmp_path):
    table = patients()
    table.assign(copy=table.outcome).to_csv(tmp_path / "t.csv", index=False)
    found = [
        inspect(make_study(tmp_path / "t.csv", {"target": "outcome", "not_leaks": names})) for names in ([], ["copy"])
    ]
    assert [any(leak.column == "copy" for leak in each.leaks) for each in found] == [True, False]
