import pickle
import random
import time

import pytest
from support import HALVED, config, patients, toy_problem

from caretune.datasets import InputError
from caretune.models.problem import Outcome, Shape
from caretune.tuning import training
from caretune.tuning.grid import configurations
from caretune.tuning.ledger import Ledger
from caretune.tuning.placement import Workers, assign
from caretune.tuning.plan import Plan
from caretune.tuning.presets import resolve_grids
from caretune.tuning.schedule import Pack, make_packs, shortened, survivors, trainings_of
from caretune.tuning.study import make_study

SHAPE = Shape(600, 30, 2, 5, 30)


def grid_of(models, **settings):
    study = resolve_grids(make_study(None, {"models": models, **settings}), SHAPE, 1)
    return configurations(study.models, study.sample, study.seed)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("targte: y", "Unknown key 'targte'. Did you mean 'target'"),
        ("missing_care: {max_colum_missing: 1}", "Did you mean 'max_column_missing'"),
        ("models: {nn: {}}", "no family 'nn'. Did you mean"),
        ("models: {ann: {learningrate: 1}}", "Did you mean 'learning_rate'"),
        ("models: {ann: {dropout: [0, 1]}}", "models.ann.dropout: .*less than 1"),
        ("models: {ann: {layers: wide}}", "sizes such as 64-32"),
        ("models: {ann: {epochs: []}}", "no values"),
        ("models: {ann: {learning_rate: {min: 0, max: 1, count: 3, log: true}}}", "above 0"),
        ("models: {cnn: {kernel_size: 4}}", "kernel_size"),
        ("scheduler: hyperband", "'halving', 'asha', 'median' or 'none'"),
        ("seed: 1\nseed: 2", "'seed' is given twice"),
        ("drop: [a\nseed: 2", "line 2"),
        ("- a", "key: value"),
    ],
)
def test_a_wrong_study_is_explained(text, message, tmp_path):
    (tmp_path / "s.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        make_study(tmp_path / "s.yaml", {})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_study_means_what_was_typed(encoding, tmp_path):
    text = "data: my data.csv\npositive: yes\ndrop: [no, 007]\nseed: 1\n"
    text += "models: {ann: {learning_rate: 1e-3, layers: 64, patience: null}}"
    (tmp_path / "s.yaml").write_text(text, encoding)
    study = make_study(tmp_path / "s.yaml", {"seed": 2})
    assert (study.data, study.positive, study.drop, study.seed) == (
        str(tmp_path / "my data.csv"),
        "yes",
        ["no", "007"],
        2,
    )
    assert study.models == {"ann": {"learning_rate": [0.001], "layers": ["64"], "patience": [None]}}


def test_ranges_and_samples():
    axes = {
        "learning_rate": {"min": 0.001, "max": 0.1, "count": 3, "log": True},
        "batch_size": {"min": 10, "max": 20, "count": 3},
    }
    points = {(c.params["learning_rate"], c.params["batch_size"]) for c in grid_of({"ann": axes})}
    assert points == {(rate, size) for rate in (0.001, 0.01, 0.1) for size in (10, 15, 20)}
    vast = {"ann": {key: {"min": 0.01, "max": 0.9, "count": 1000} for key in ("learning_rate", "momentum", "dropout")}}
    first, again, other = (grid_of(vast, sample=50, seed=seed) for seed in (0, 0, 1))
    assert len(first) == 50 and first == again != other
    with pytest.raises(InputError, match="1,000,000,000 configurations"):
        Plan(make_study(None, {"target": "outcome", "models": vast}), patients())


def test_points_that_train_alike_are_one_configuration():
    axes = {"layers": ["8-4", "8-4-2"], "activation": ["relu", "relu-relu", "relu-tanh"], "cell": ["elman", "gru"]}
    assert len(grid_of({"rnn": axes})) == 5
    assert len(grid_of({"ann": {"optimizer": ["sgd", "adamw"], "momentum": [0, 0.9]}})) == 3


@pytest.mark.parametrize("shape", [Shape(100, 20, 2, 5, 7), Shape(450, 280, 10, 5, 8), Shape(140_000, 200, 2, 5, 8)])
def test_presets_search_every_family_and_grow_with_their_budget(shape):
    grids = [
        resolve_grids(make_study(None, {"preset": name}), shape, 1).models for name in ("quick", "default", "thorough")
    ]
    costs = [sum(pack.seconds for pack in make_packs(0, trainings_of(configurations(grid)), shape)) for grid in grids]
    assert all(len(grid) == 6 for grid in grids) and costs == sorted(costs)


def test_the_paper_preset_never_prunes_the_papers_choices():
    plan = Plan(make_study(None, {"target": "outcome", "preset": "paper"}), patients())
    rung = shortened(trainings_of(plan.phases[0].configs), 1 / 9, plan.exempt)
    whole = {(t.config.model, t.config.params["layers"], t.epochs) for t in rung if t.epochs > 10}
    assert whole == {("ann", "32-16-8", 50), ("cnn", "128-64-32", 40), ("rnn", "128-64-32", 60)}
    assert len(plan.phases) == 2 and plan.study.preprocessing == "paper"


def test_a_later_phase_is_planned_for_the_winner_and_foreseen_for_the_costliest():
    rates = {"learning_rate": {"min": 0.01, "max": 0.4, "count": 30}}
    phases = [{"rnn": {"layers": ["4", "256-256"], "epochs": 60}}, {"rnn": rates}]
    plan = Plan(make_study(None, {"target": "outcome", "phases": phases}), patients())
    small, large = (plan.phase(1, [Outcome(winner, "complete")]) for winner in plan.phases[0].configs)
    assert (len(small.fractions), len(large.fractions)) == (1, 3)
    assert {config.params["layers"] for config in plan.phases[1].configs} == {"256-256"}


@pytest.mark.parametrize(("care", "width"), [("auto", 5), ("threshold", 4), ({"method": "importance", "top": 2}, 2)])
def test_the_estimate_is_for_the_columns_that_missing_care_will_keep(care, width):
    study = make_study(None, {"target": "outcome", "preprocessing": "paper", "missing_care": care})
    assert Plan(study, patients()).shape.width == width


def test_a_hundred_thousand_configurations_are_each_packed_once():
    axes = {
        "learning_rate": {"min": 0.001, "max": 1, "count": 1000},
        "momentum": {"min": 0, "max": 0.9, "count": 50},
        "epochs": [20, 40],
    }
    (phase,) = Plan(make_study(None, {"target": "outcome", "models": {"ann": axes}}), patients()).phases
    packed = [each.id for pack in phase.rungs[0] for each in pack.configs]
    assert len(packed) == len(set(packed)) == 100_000 and len(phase.rungs) == 3


def test_each_family_keeps_its_most_promising_fifth_and_no_diverged_one():
    configs = [config(model, learning_rate=rate / 100) for model in ("ann", "rnn") for rate in range(1, 10)]
    scores = [{"log_loss": i, "auc": -i} for i in range(18)]
    scores[10]["auc"], scores[11]["auc"] = -99, 0  # The RNN third by loss is first by AUC.
    outcomes = {each.id: Outcome(each, "pruned", scores=own) for each, own in zip(configs, scores)}
    outcomes[configs[0].id] = Outcome(configs[0], "diverged")
    kept = survivors(trainings_of(configs), outcomes, "log_loss")
    assert [configs.index(each.config) for each in kept] == [1, 2, 9, 11]


def test_the_ledger_keeps_the_same_few_leaders_in_any_order_and_grows_by_scores(tmp_path):
    problem, kept = toy_problem(), set()
    weights = {"w": problem.x.repeat(40)}
    outcomes = [
        Outcome(
            config("ann", learning_rate=i + 1.0),
            "complete",
            scores={"log_loss": i % 50},
            out_of_fold=problem.x,
            weights=weights,
        )
        for i in range(200)
    ]
    for seed in range(3):
        ledger = Ledger(tmp_path / f"{seed}.sqlite", "log_loss", 2)
        for outcome in random.Random(seed).sample(outcomes, 200):
            ledger.record(0, 0, training.Parcel(outcomes=[outcome]))
        kept.add(tuple(leader.config.id for leader in Ledger(tmp_path / f"{seed}.sqlite", "log_loss").leaders(0)))
        assert (tmp_path / f"{seed}.sqlite").stat().st_size < 5 * weights["w"].nbytes + 200 * 1000
        assert len(pickle.dumps(dict(ledger.stages))) < 200 * 1000
    assert len(kept) == 1 and len(kept.pop()) == 2


def test_gpus_get_the_costly_packs_and_cpus_the_rest():
    configs = grid_of(
        {"cnn": {"layers": "128-64", "learning_rate": {"min": 0.1, "max": 1, "count": 20}}, **HALVED["models"]}
    )
    packs = make_packs(0, trainings_of(configs), SHAPE)
    jobs = assign(packs, Workers(8, 1, 2), [SHAPE], merge=True)
    assert sorted(each.id for job in jobs for each in job.pack.configs) == sorted(each.id for each in configs)
    work = {kind: sum(job.pack.seconds for job in jobs if job.on_gpu == kind) for kind in (True, False)}
    assert work[True] > work[False] > 0 and len(jobs) < len(packs)
    assert not any(job.on_gpu for job in jobs if job.pack.configs[0].model == "logistic")


def test_many_workers_get_the_same_packs_in_fewer_trials():
    rates = {"min": 0.01, "max": 1, "count": 20_000}
    packs = make_packs(0, trainings_of(grid_of({"cnn": {"learning_rate": rates, "epochs": 3}})), SHAPE)
    jobs = assign(packs, Workers(64), [SHAPE], merge=True)
    assert len(jobs) < len(packs) / 2
    bundled = [[each.config.id for each in part] for job in jobs for part in job.pack.parts]
    assert sorted(bundled) == sorted([each.id for each in pack.configs] for pack in packs)


@pytest.mark.parametrize("sharing", range(1, 65))
def test_a_gpu_share_fits_n_and_never_one_more(sharing):
    share = round(Workers(64, 1, sharing).resources(True)["GPU"] * 10_000)
    assert sharing * share <= 10_000 < (sharing + 1) * share


def run_pack(monkeypatch, fault, deadline=float("inf")):
    sizes, trainer_for = [], training.trainer_for

    def faulty(problem, trainings, *args, **options):
        sizes.append(len(trainings))
        fault(sizes)
        return trainer_for(problem, trainings, *args, **options)

    monkeypatch.setattr(training, "trainer_for", faulty)
    pack = Pack(0, tuple(trainings_of(config("ann", learning_rate=rate / 10) for rate in range(1, 5))), 1.0)
    parcel = training.PackRun(toy_problem(), pack, training.Terms("log_loss", 1, deadline, interval=60), "cpu").step()
    return sizes, parcel


def test_out_of_memory_splits_the_pack(monkeypatch):
    import torch

    def fault(sizes):
        if sizes[-1] > 1:
            raise torch.OutOfMemoryError("CUDA out of memory")

    sizes, parcel = run_pack(monkeypatch, fault)
    assert sizes == [4, 2, 1, 1, 2, 1, 1] and [outcome.status for outcome in parcel.outcomes] == ["complete"] * 4
    assert [outcome.weights is not None for outcome in parcel.outcomes] == [True, False, False, False]


@pytest.mark.parametrize(("faults", "status"), [(1, "complete"), (2, "failed")])
def test_a_fault_is_retried_then_recorded(monkeypatch, faults, status):
    _, parcel = run_pack(monkeypatch, lambda sizes: 1 / (len(sizes) > faults))
    assert {(o.status, "ZeroDivisionError" in o.note) for o in parcel.outcomes} == {(status, status == "failed")}


def test_a_pack_past_the_deadline_sends_what_it_has(monkeypatch):
    _, parcel = run_pack(monkeypatch, len, time.time() - 1)
    assert parcel.finished and parcel.cut_short and parcel.outcomes[0].weights
