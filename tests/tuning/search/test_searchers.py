import random

import pytest
from support import config, patients, plan_for_shape, plan_of

from caretune.models.families import FAMILIES
from caretune.models.packs import trainings_of
from caretune.models.trials import TrialResult
from caretune.tuning.search.halving import shortened, survivors
from caretune.tuning.search.history import History
from caretune.tuning.search.searchers import searcher_for


def first_round(searcher):
    return searcher.ask(History({}, searcher.plan.ranking))


def test_the_paper_preset_never_prunes_the_papers_choices():
    plan = plan_of(patients(), preset="paper")
    searcher = searcher_for(plan)
    rung = shortened(searcher.first_phase.trainings, 1 / 9, searcher.never_pruned)
    whole = {(each.config.family, each.config.params["layers"], each.epochs) for each in rung if each.epochs > 10}
    assert whole == {("ann", "32-16-8", 50), ("cnn", "128-64-32", 40), ("rnn", "128-64-32", 60)}
    assert {each.stage.phase for each in searcher.forecast()} == {0, 1}
    assert plan.study.preprocessing == "paper"


def test_a_later_phase_is_planned_for_the_winner_and_foreseen_for_the_costliest():
    rates = {"learning_rate": {"min": 0.01, "max": 0.4, "count": 30}}
    phases = [{"rnn": {"layers": ["4", "256-256"], "epochs": 60}}, {"rnn": rates}]
    searcher = searcher_for(plan_of(patients(), phases=phases))
    small, large = (searcher.later_phase(1, [winner]) for winner in first_round(searcher).configs)
    assert (len(small.fractions), len(large.fractions)) == (1, 3)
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
    assert len(searcher.forecast()) == 3


def test_each_family_keeps_its_most_promising_fifth_and_no_diverged_one():
    configs = [config(family, learning_rate=rate / 100) for family in ("ann", "rnn") for rate in range(1, 10)]
    scores = [{"log_loss": place, "auc": -place} for place in range(18)]
    scores[10]["auc"], scores[11]["auc"] = -99, 0  # The RNN that is third by loss is first by AUC.
    results = {each.id: TrialResult(each, "pruned", scores=own) for each, own in zip(configs, scores)}
    results[configs[0].id] = TrialResult(configs[0], "diverged")
    kept = survivors(trainings_of(configs, FAMILIES), results, plan_for_shape())
    assert [configs.index(each.config) for each in kept] == [1, 2, 9, 11]


def made_up_result(config, epochs):
    loss = int(config.training_id, 16) % 1000 / epochs
    status = "complete" if config.epochs <= epochs else "pruned"
    return TrialResult(config, status, epochs, scores={"log_loss": loss, "auc": -loss})


@pytest.mark.parametrize("seed", range(3))
def test_what_is_asked_for_depends_on_the_history_alone(seed):
    """A new searcher that is shown a round half done, as after a kill, asks for that very round again."""
    rates = {"learning_rate": {"min": 0.001, "max": 0.4, "count": 40}, "layers": "256-256", "epochs": [40, 60]}
    plan = plan_for_shape(phases=[{"rnn": rates}, {"rnn": {"momentum": [0.3, 0.6]}}], sample=60, seed=seed)
    searcher = searcher_for(plan)
    history = History({}, plan.ranking)
    while asked := searcher.ask(history):
        results = [made_up_result(config, each.epochs) for each in asked.trainings for config in each.configs]
        random.Random(seed).shuffle(results)
        history.stages[asked.stage] = {result.config.id: result for result in results[: len(results) // 2]}
        assert searcher_for(plan).ask(history) == asked
        history.stages[asked.stage] = {result.config.id: result for result in results}
    assert list(history.stages)[:4] == [(0, 0), (0, 1), (0, 2), (1, 0)]
    assert history.latest()[0].status == "complete"
