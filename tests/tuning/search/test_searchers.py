import math
import random
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support import SHAPE, config, grid_of, patients, plan_for_shape, plan_of

from caretune.datasets import InputError
from caretune.models.families import FAMILIES
from caretune.models.packs import make_packs, trainings_of
from caretune.models.stopping import outlook
from caretune.models.trials import TrialResult
from caretune.tuning.search.halving import RUNGS, Rung, survivors
from caretune.tuning.search.history import History
from caretune.tuning.search.searchers import searcher_for
from caretune.tuning.study.study import make_study


def first_round(searcher):
    return searcher.ask(History({}, searcher.plan.ranking))


def test_the_paper_preset_never_prunes_the_papers_choices():
    plan = plan_of(patients(), preset="paper")
    searcher = searcher_for(plan)
    rung = first_round(searcher).trainings
    whole = {(each.config.family, each.config.params["layers"], each.epochs) for each in rung if each.epochs > 10}
    assert whole == {("ann", "32-16-8", 50), ("cnn", "128-64-32", 40), ("rnn", "128-64-32", 60)}
    assert {each.stage.phase for each in searcher.forecast()} == {0, 1}
    assert plan.study.preprocessing == "paper"


def test_a_later_phase_is_planned_for_the_winner_and_foreseen_for_the_costliest():
    rates = {"learning_rate": {"min": 0.01, "max": 0.4, "count": 30}}
    phases = [{"rnn": {"layers": ["4", "256-256"], "epochs": 60}}, {"rnn": rates}]
    searcher = searcher_for(plan_of(patients(), phases=phases))
    for winner in first_round(searcher).configs:
        assert searcher.grid_of(1, [winner])["rnn"]["layers"] == [winner.params["layers"]]
    assert {config.params["layers"] for config in searcher.forecast()[-1].configs} == {"256-256"}


def test_a_hundred_thousand_configurations_are_each_packed_once():
    axes = {
        "learning_rate": {"min": 0.001, "max": 1, "count": 1000},
        "momentum": {"min": 0, "max": 0.9, "count": 50},
        "epochs": [20, 40],
    }
    searcher = searcher_for(plan_of(patients(), models={"ann": axes}))
    packed = [
        each.id for pack in first_round(searcher).packs(searcher.plan.shape, watched=False) for each in pack.configs
    ]
    assert len(packed) == len(set(packed)) == 100_000
    assert len(searcher.forecast()) == len(RUNGS)


def test_each_family_keeps_its_most_promising_and_no_diverged_one():
    configs = [config(family, learning_rate=rate / 100) for family in ("ann", "rnn") for rate in range(1, 10)]
    results = {
        each.id: TrialResult(each, "pruned", scores={"log_loss": -place, "auc": -place}, outlook=place)
        for place, each in enumerate(configs)
    }
    results[configs[0].id] = TrialResult(configs[0], "diverged")
    trainings = trainings_of(configs, FAMILIES)

    def kept(rivals=(), **settings):
        return [
            configs.index(each.config)
            for each in survivors(trainings, results, Rung(0.5, 0.2), plan_for_shape(**settings), rivals)
        ]

    assert kept() == [1, 2, 9, 10]
    assert kept([TrialResult(config("ann", learning_rate=5.0), "pruned", outlook=0)]) == [1, 9, 10]
    results[configs[9].id] = replace(results[configs[9].id], scores={"log_loss": 0, "auc": -99})
    assert kept(metric="auc") == [1, 2, 10, 11]


def test_a_slow_and_steady_curve_has_a_better_outlook_than_one_that_overfits():
    epochs = np.arange(1, 9)
    steady, overfitting = 0.7 - 0.08 * np.log(epochs), 0.4 + 0.05 * np.log(epochs)
    assert steady[-1] > overfitting[-1]
    assert outlook(steady, 60) == pytest.approx(0.7 - 0.08 * np.log(60), abs=0.01)
    assert outlook(overfitting, 60) > outlook(steady, 60)


def test_states_too_large_for_the_disk_are_not_kept():
    rates = {"learning_rate": {"min": 0.001, "max": 1, "count": 60}, "layers": "512-512", "epochs": 60}
    rounds = searcher_for(plan_for_shape(models={"ann": rates})).forecast()
    assert [each.keeps_states for each in rounds] == [False, False, True, True, True]
    assert [each.trainings[0].done for each in rounds] == [
        0,
        0,
        0,
        rounds[2].trainings[0].epochs,
        rounds[3].trainings[0].epochs,
    ]


def test_a_later_phase_that_could_come_out_empty_is_refused():
    first = {"ann": {"layers": "8-4", "activation": ["relu", "relu-tanh"]}}
    with pytest.raises(InputError, match=r"phases\[1\].ann has nothing to train if .* `activation: relu-tanh`"):
        searcher_for(plan_for_shape(phases=[first, {"ann": {"layers": "8-4-2"}}]))
    assert searcher_for(plan_for_shape(phases=[first, {"ann": {"layers": ["8-4-2", "6-3"]}}])).forecast()


def made_up_result(config, epochs):
    """The best has a learning rate of 0.02, a momentum of 0.3 and tanh."""
    params = config.params
    loss = (
        math.log10(params["learning_rate"] / 0.02) ** 2
        + abs(params["momentum"] - 0.3)
        + (params["activation"] != "tanh")
    )
    status = "complete" if config.epochs <= epochs else "pruned"
    return TrialResult(config, status, epochs, scores={"log_loss": loss + 1 / epochs, "auc": -loss}, outlook=loss)


def searched(plan, *, with_kills=False):
    """With kills, a new searcher that is shown each round half done must ask for that very round again."""
    searcher = searcher_for(plan)
    history = History({}, plan.ranking)
    while asked := searcher.ask(history):
        results = [made_up_result(config, each.epochs) for each in asked.trainings for config in each.configs]
        random.Random(0).shuffle(results)
        if with_kills:
            history.stages[asked.stage] = {result.config.id: result for result in results[: len(results) // 2]}
            assert searcher_for(plan).ask(history) == asked
        history.stages[asked.stage] = {result.config.id: result for result in results}
    return history


SPACE = {
    "learning_rate": {"min": 1e-4, "max": 1, "log": True},
    "momentum": {"min": 0, "max": 0.9},
    "activation": ["relu", "tanh", "sigmoid"],
    "batch_size": [16, 32, 64],
}


@pytest.mark.parametrize(("search", "seed"), [("grid", 0), ("random", 1), ("bayes", 2)])
def test_what_is_asked_for_depends_on_the_history_alone(search, seed):
    rates = {"min": 0.001, "max": 0.4} | ({"count": 40} if search == "grid" else {})
    first = {"learning_rate": rates, "layers": "256-256", "epochs": [40, 60]}
    plan = plan_for_shape(
        phases=[{"rnn": first}, {"rnn": {"momentum": [0.3, 0.6]}}], sample=24, seed=seed, search=search
    )
    history = searched(plan, with_kills=True)
    assert list(history.stages)[: len(RUNGS) + 1] == [*((0, rung) for rung in range(len(RUNGS))), (1, 0)]
    best = history.latest()[0]
    assert (len(history.latest()), best.status, best.config.params["momentum"]) == (26, "complete", 0.3)


def test_bayesian_search_beats_random_search_and_fills_packs():
    def history(search, seed):
        return searched(plan_for_shape(models={"ann": SPACE}, search=search, sample=64, seed=seed))

    best = {search: [history(search, seed).latest()[0].outlook for seed in range(4)] for search in ("random", "bayes")}
    assert np.mean(best["bayes"]) < 0.6 * np.mean(best["random"])
    found = history("bayes", 0)
    assert len(found.latest()) == 64
    first_set = [result.config for result in found.at((0, 0)).values()]
    assert len(make_packs(trainings_of(first_set, FAMILIES), SHAPE)) <= 4


@pytest.mark.parametrize("search", ["random", "bayes"])
def test_a_small_space_is_tried_whole_and_no_point_twice(search):
    axes = {
        "layers": ["8", "8-4"],
        "activation": ["relu", "relu-tanh"],
        "optimizer": ["sgd", "adamw"],
        "momentum": [0, 0.5],
    }
    history = searched(plan_for_shape(models={"ann": axes}, search=search, scheduler="none"))
    assert sum(map(len, history.stages.values())) == len(history.latest()) == 9


def test_a_range_is_drawn_from_on_its_own_scale_and_a_larger_sample_holds_a_smaller():
    axes = SPACE | {"epochs": {"min": 1, "max": 3}}
    few, many = (grid_of({"ann": axes}, sample=sample) for sample in (10, 900))
    assert many[:10] == few
    drawn = pd.DataFrame([each.params for each in many])
    assert drawn.learning_rate.between(1e-4, 1).all()
    assert (drawn.learning_rate < 0.01).mean() == pytest.approx(0.5, abs=0.05)
    assert drawn.momentum.mean() == pytest.approx(0.45, abs=0.03)
    assert drawn.epochs.value_counts(normalize=True).to_dict() == pytest.approx(
        {1: 1 / 3, 2: 1 / 3, 3: 1 / 3}, abs=0.05
    )


def test_the_spaces_of_ray_tune_are_lists_and_ranges(tmp_path):
    from ray import tune

    theirs = {
        "learning_rate": tune.loguniform(1e-4, 1),
        "momentum": tune.uniform(0, 0.9),
        "activation": tune.choice(["relu", "tanh", "sigmoid"]),
        "batch_size": tune.grid_search([16, 32, 64]),
        "epochs": tune.randint(5, 11),
        "dropout": tune.quniform(0.1, 0.3, 0.1),
    }
    ours = SPACE | {"epochs": {"min": 5, "max": 10}, "dropout": [0.1, 0.2, 0.3]}
    study = make_study(None, {"models": {"ann": theirs}})
    assert study == make_study(None, {"models": {"ann": ours}, "search": "random"})
    (tmp_path / "study.yaml").write_text(study.as_yaml())
    assert make_study(tmp_path / "study.yaml", {}).models == study.models
    with pytest.raises(InputError, match="models.ann.momentum: of the spaces in ray.tune"):
        make_study(None, {"models": {"ann": {"momentum": tune.randn()}}})


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"models": {"ann": SPACE}, "search": "grid"}, "ann.learning_rate: a grid cannot try every value of a range"),
        ({"always": {"ann": SPACE}}, "always.ann.learning_rate: give a list"),
        ({"models": {"cnn": {"kernel_size": {"min": 1, "max": 5}}}}, "give a list of its values"),
        ({"models": {"ann": {"momentum": {"min": 0, "max": 1}}}}, "momentum: Input should be less than 1"),
    ],
)
def test_a_range_that_cannot_be_searched_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        make_study(None, settings)
