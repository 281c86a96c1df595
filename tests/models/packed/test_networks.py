import copy
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from support import config, fold_models, toy_problem, train, trainer_of
from twins import Elman, Twin

from caretune.models.families import FAMILIES
from caretune.models.packed.layers import Dropout
from caretune.models.packs import trainings_of

NETWORKS = [
    ("ann", {"activation": "relu-softplus"}),
    ("ann", {"activation": "gelu"}),
    ("cnn", {"activation": "gelu"}),
    ("rnn", {"activation": "gelu"}),
    ("ann", {"activation": "sigmoid-tanh"}),
    ("cnn", {"activation": "softplus-relu"}),
    ("cnn", {"activation": "sigmoid", "kernel_size": 5}),
    ("cnn", {"kernel_size": 1}),
    ("rnn", {"activation": "relu-tanh"}),
    ("rnn", {"activation": "softplus-sigmoid"}),
    ("rnn", {"cell": "gru"}),
    ("rnn", {"cell": "lstm"}),
]


def twin_of(each, weights, member, shape):
    keys = {key: each.params[key] for key in ("layers", "activation", "kernel_size", "cell") if key in each.params}
    twin = Twin(each.family, shape.width, shape.outputs, steps=shape.steps, **keys)
    own = {name: torch.tensor(value[member]) for name, value in weights.items()}
    if each.family == "cnn":  # A pack flattens by step and then channel, and the twin the other way.
        own["head.weight"] = own["head.weight"].unflatten(1, (shape.steps, -1)).mT.flatten(1)
    pairs = [(twin.head.weight, own["head.weight"]), (twin.head.bias, own["head.bias"].flatten())]
    for index, layer in enumerate(twin.hidden):
        weight, bias = own[f"layer{index}.weight"], own[f"layer{index}.bias"].flatten()
        if each.family != "rnn":
            pairs += [(layer[0].weight, weight.mT), (layer[0].bias, bias)]
            continue
        names = (
            ("project.weight", "project.bias", "recur.weight")
            if isinstance(layer, Elman)
            else ("weight_ih_l0", "bias_ih_l0", "weight_hh_l0")
        )
        pairs += zip(
            map(layer.get_parameter, names), (weight.squeeze(1), bias, own[f"layer{index}.recurrent"].squeeze(1))
        )
        if each.params["cell"] == "gru":  # Only the candidate's second bias is distinct from the first.
            distinct = torch.arange(len(bias)) >= len(bias) * 2 // 3
            pairs.append((layer.bias_hh_l0, own[f"layer{index}.candidate_bias"].flatten().repeat(3) * distinct))
            layer.bias_hh_l0.register_hook(distinct.mul)
    for parameter, value in pairs:
        assert parameter.shape == value.shape
        parameter.data = value.clone()
    return twin


def torch_loss(name, logits, y, counts):
    if name == "mse":
        return F.mse_loss(logits.softmax(1), F.one_hot(y, logits.shape[1]).float())
    if name == "focal":
        losses = F.cross_entropy(logits, y, reduction="none")
        return ((1 - (-losses).exp()) ** 2 * losses).mean()
    return F.cross_entropy(logits, y, weight=1 / counts if name == "weighted_cross_entropy" else None)


def assert_matches_torch(problem, model, params):
    """The last member of a pack whose mates have other settings, against torch.nn under torch.optim."""
    each = config(model, batch_size=16, weight_decay=0.01, **params)
    mate = config(model, **each.params | {"learning_rate": 0.02, "momentum": 0.0, "weight_decay": 0.0})
    trainer, fold = trainer_of(problem, mate, each), problem.shape.folds - 1
    twin = twin_of(each, trainer.network.weights(slice(None)), -1, problem.shape)
    stream, rate = copy.deepcopy(trainer.streams[-1]), each.params["learning_rate"]
    if each.params["optimizer"] == "sgd":
        optimizer = torch.optim.SGD(twin.parameters(), rate, each.params["momentum"], weight_decay=0.01)
    else:
        optimizer = torch.optim.AdamW(twin.parameters(), rate, weight_decay=0.01)
    cosine = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, each.epochs)
    x, y, rows = torch.tensor(problem.x), torch.tensor(problem.y), problem.training_rows(fold)
    for _ in range(each.epochs):
        trainer.advance()
        for batch in torch.tensor(stream.permutation(rows)).split(16):
            optimizer.zero_grad()
            torch_loss(each.params["loss"], twin(x[batch]), y[batch], y[rows].bincount()).backward()
            optimizer.step()
        if each.params["schedule"] == "cosine":
            cosine.step()
        ours = twin_of(each, trainer.network.weights(slice(None)), -1, problem.shape)
        torch.testing.assert_close(ours.state_dict(), twin.state_dict(), atol=3e-5, rtol=1e-3)
    held = problem.validation_rows(fold)
    np.testing.assert_allclose(trainer.results()[1].out_of_fold[held], twin(x[held]).softmax(1).detach(), atol=1e-4)


@pytest.mark.parametrize(("model", "params"), NETWORKS)
@pytest.mark.parametrize("optimizer", [{"momentum": 0.6}, {"optimizer": "adamw", "learning_rate": 0.01}])
@pytest.mark.parametrize(("classes", "steps"), [(2, 7), (3, 4)])
def test_a_member_matches_torch(model, params, optimizer, classes, steps):
    assert_matches_torch(toy_problem(classes=classes, steps=steps), model, params | optimizer)


@pytest.mark.parametrize(("model", "params"), [each for each in NETWORKS if each[0] != "ann"])
def test_a_member_matches_torch_without_onednn(model, params, monkeypatch):
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)
    assert_matches_torch(toy_problem(), model, params)


@pytest.mark.parametrize("loss", ["weighted_cross_entropy", "focal", "mse"])
def test_each_loss_matches_torch(loss):
    assert_matches_torch(toy_problem(classes=3), "ann", {"loss": loss})


@pytest.mark.parametrize("optimizer", [{"momentum": 0.6}, {"optimizer": "adamw", "learning_rate": 0.01}])
def test_the_cosine_schedule_matches_torch(optimizer):
    assert_matches_torch(toy_problem(), "ann", optimizer | {"schedule": "cosine"})


def test_cosines_of_different_lengths_share_a_pack_but_no_training():
    short, long = (config("ann", schedule="cosine", epochs=epochs) for epochs in (3, 7))
    assert len(trainings_of([short, long], FAMILIES)) == 2
    for together, each in zip(train(toy_problem(), short, long), (short, long)):
        np.testing.assert_allclose(together.out_of_fold, train(toy_problem(), each)[0].out_of_fold, atol=1e-5)


@pytest.mark.parametrize("steps", [1, 20])
@pytest.mark.parametrize("model", ["cnn", "rnn"])
def test_one_step_and_more_steps_than_rows(model, steps):
    assert_matches_torch(toy_problem(width=20, steps=steps), model, {})


@pytest.mark.parametrize("model", ["ann", "cnn", "rnn"])
def test_a_diverging_mate_changes_no_other_member(model):
    kept = config(model, dropout=0.2)
    beside_sane, _ = train(toy_problem(), kept, config(model, learning_rate=0.05))
    beside_wild, wild = train(toy_problem(), kept, config(model, learning_rate=1e30))
    assert wild.status == "diverged"
    assert not wild.scores
    for name, weights in beside_sane.weights.items():
        np.testing.assert_array_equal(beside_wild.weights[name], weights)


@pytest.mark.parametrize("model", ["ann", "cnn", "rnn"])
def test_a_member_is_the_same_in_any_pack_and_after_mates_leave(model):
    kept = config(model, dropout=0.3, input_dropout=0.1, momentum=0.5, epochs=6)
    mates = [config(model, learning_rate=0.01, epochs=2), config(model, dropout=0.1, epochs=3)]
    (alone,), (*_, packed) = train(toy_problem(), kept), train(toy_problem(), *mates, kept)
    np.testing.assert_allclose(packed.out_of_fold, alone.out_of_fold, atol=1e-5)


def test_configurations_that_differ_in_epochs_share_one_training():
    short, long = config("ann", epochs=3), config("ann", epochs=7)
    assert len(trainings_of([short, long], FAMILIES)) == 1
    together = train(toy_problem(), short, long)
    assert [len(outcome.curve) for outcome in together] == [3, 7]
    np.testing.assert_array_equal(together[0].out_of_fold, train(toy_problem(), short)[0].out_of_fold)


def test_patience_keeps_the_best_epoch_of_the_mean_curve():
    problem = toy_problem()
    (outcome,) = train(problem, config("ann", layers="64", learning_rate=0.5, epochs=200, patience=5))
    assert outcome.best_epoch == outcome.curve[:, 1].argmin() + 1 == outcome.epochs_trained - 5 < 100
    assert outcome.scores["log_loss"] == pytest.approx(outcome.curve[:, 1].min(), rel=1e-4)
    twins = [twin_of(outcome.config, outcome.weights, fold, problem.shape) for fold in range(3)]
    by_fold = np.array([twin(torch.tensor(problem.x)).softmax(1).detach() for twin in twins])
    np.testing.assert_allclose(outcome.out_of_fold, by_fold[problem.fold, np.arange(90)], atol=1e-5)
    np.testing.assert_allclose(fold_models(outcome, problem).predict_by_fold(problem.x), by_fold, atol=1e-5)


@pytest.mark.parametrize(("rows", "batch"), [(92, 30), (91, 1000), (20, 1)])
@pytest.mark.parametrize("model", ["ann", "cnn", "rnn"])
def test_uneven_folds_and_odd_batches_train(model, rows, batch):
    (outcome,) = train(toy_problem(rows), config(model, batch_size=batch, dropout=0.1, learning_rate=0.01))
    assert outcome.status == "complete"
    np.testing.assert_allclose(outcome.out_of_fold.sum(1), 1, atol=1e-5)


def test_dropout_drops_at_each_members_rate_and_differently_each_step():
    layer = Dropout([0.0, 0.25, 0.6], [np.random.default_rng(i) for i in range(3)], 40, torch.device("cpu"))
    seen = torch.empty(2000, 3, 4, 10)
    for step in range(2000):
        layer.begin_step(in_place=False)
        seen[step] = layer.forward(torch.ones(3, 4, 10), True)
    np.testing.assert_allclose((seen == 0).float().mean((0, 2, 3)), [0, 0.25, 0.6], atol=0.02)
    np.testing.assert_allclose(seen.mean(0), 1, atol=0.15)
    assert layer.forward(torch.ones(3, 4, 10), False).all()


def test_sparsity_zeroes_input_weights():
    dense, sparse = train(toy_problem(), config("ann", epochs=30), config("ann", epochs=30, sparsity=0.05))
    assert (dense.weights["layer0.weight"] == 0).mean() == 0
    assert (sparse.weights["layer0.weight"] == 0).mean() > 0.3


@pytest.mark.parametrize("cell", ["elman", "gru", "lstm"])
def test_threads_that_share_a_model_each_get_their_own_rows(cell):
    problem = toy_problem(400, width=20, steps=20)
    (result,) = train(problem, config("rnn", cell=cell, epochs=1))
    predict = fold_models(result, problem).predict_by_fold
    batches = np.split(problem.x, 20) * 5
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_allclose(list(pool.map(predict, batches)), list(map(predict, batches)), atol=1e-6)


def test_an_epoch_cut_by_a_deadline_is_usable_and_not_complete():
    trainer = trainer_of(toy_problem(300), config("ann", epochs=1, batch_size=2))
    trainer.advance(time.time() - 1)
    (outcome,) = trainer.results()
    assert (outcome.status, outcome.epochs_trained) == ("pruned", 1)
    assert outcome.weights
    assert not trainer.finished
