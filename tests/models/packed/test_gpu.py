"""A GPU trains what a CPU does. Without one, a stand-in for CUDA graphs still shows whether a step can be replayed."""

from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest
import torch
from followed import followed_patients, measured_patients
from support import config, problem_for, toy_problem
from test_networks import NETWORKS
from test_own_module import Attending, Quirky, convolutional, family_of, smoothed
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from caretune.models.families import FAMILIES
from caretune.models.packs import trainings_of
from caretune.models.tasks.continuous.task import Continuous
from caretune.models.tasks.survival.task import Survival
from caretune.tuning.search.states import as_bytes, state_from

needs_a_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
ROUNDING = 1e-4


class StandInGraph(TorchDispatchMode):
    """Like a CUDA graph, it repeats the recorded operations on the recorded memory, and none of the Python."""

    def __init__(self):
        super().__init__()
        self.operations = []
        self.overwritten = []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        assert operation != torch.ops.aten._local_scalar_dense.default, "a graph cannot wait for a value"
        if operation._schema.is_mutable:
            given = [each for each in tree_leaves((args, kwargs)) if isinstance(each, torch.Tensor)]
            self.overwritten += [(each.untyped_storage(), each.untyped_storage().clone()) for each in given]
        result = operation(*args, **kwargs)
        if not operation.is_view:
            self.operations.append((operation, args, kwargs, result))
        return result

    def replay(self):
        for operation, args, kwargs, result in self.operations:
            for recorded, fresh in zip(tree_leaves(result), tree_leaves(operation(*args, **kwargs))):
                if recorded is not None and recorded is not fresh:
                    recorded.copy_(fresh)

    def pool(self):
        return None


@contextmanager
def recording(graph, pool, **options):
    """A real recording runs nothing, so this one is undone."""
    with graph:
        yield
    for memory, before in reversed(graph.overwritten):
        memory.copy_(before)


@pytest.fixture(params=["stand-in", pytest.param("cuda", marks=needs_a_gpu)])
def device(request, monkeypatch):
    if request.param == "stand-in":
        monkeypatch.setattr(torch.cuda, "CUDAGraph", StandInGraph)
        monkeypatch.setattr(torch.cuda, "graph", recording)
        monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)
    return request.param


def started(problem, trainings, device):
    trainer = trainings[0].family.trainer(problem, trainings, "cuda" if device == "cuda" else "cpu", watched=False)
    trainer.graphs.enabled |= device == "stand-in"
    return trainer


def finished(trainer):
    while not trainer.finished:
        trainer.advance()
    return trainer.results()


def assert_agree(results, expected, within=ROUNDING):
    assert [each.status for each in results] == [each.status for each in expected]
    for ours, theirs in zip(results, expected):
        if ours.status != "diverged":
            np.testing.assert_allclose(ours.out_of_fold, theirs.out_of_fold, atol=within, rtol=0)
            np.testing.assert_allclose(ours.curve[:, :2], theirs.curve[:, :2], atol=within, rtol=0)


def changing_pack(model, **params):
    """Its rates and dropped units change all the time, its last batch is short, and a training leaves it early."""
    shared = {"schedule": "cosine", "batch_size": 16, "learning_rate": 0.01, "momentum": 0.5, "weight_decay": 0.01}
    points = [{"epochs": 3, "dropout": 0.1}, {"epochs": 7, "dropout": 0.3, "input_dropout": 0.2}]
    return trainings_of([config(model, **shared | point | params) for point in points], FAMILIES)


def assert_replays_as_the_cpu_trains(problem, trainings, device):
    trainer = started(problem, trainings, device)
    assert_agree(finished(trainer), finished(started(problem, trainings, "cpu")))
    assert len(trainer.graphs.recordings) == 3  # A whole batch, the last one, and validation.


@pytest.mark.parametrize(("model", "params"), [*NETWORKS, ("ann", {"sparsity": 0.5})])
@pytest.mark.parametrize("optimizer", ["sgd", "adamw"])
def test_each_network_replays_as_the_cpu_trains(model, params, optimizer, device):
    assert_replays_as_the_cpu_trains(toy_problem(), changing_pack(model, optimizer=optimizer, **params), device)


@pytest.mark.parametrize("loss", ["weighted_cross_entropy", "focal", "mse"])
def test_each_loss_replays_as_the_cpu_trains(loss, device):
    assert_replays_as_the_cpu_trains(toy_problem(classes=3), changing_pack("ann", loss=loss), device)


@pytest.mark.parametrize("outcome", ["continuous", "survival", "competing"])
def test_each_outcome_replays_as_the_cpu_trains(outcome, device):
    if outcome == "continuous":
        table = measured_patients(150)
        problem = problem_for(Continuous(), table, table.outcome.to_numpy())
    else:
        table = followed_patients(150, competing=outcome == "competing")
        task = Survival([730], "1", ["2"] if outcome == "competing" else [], "days")
        problem = problem_for(task, table, table[["days", "outcome"]].to_numpy(float))
    assert_replays_as_the_cpu_trains(problem, changing_pack("ann", loss=problem.task.losses[0]), device)


@needs_a_gpu
@pytest.mark.parametrize("model", ["ann", "cnn", "rnn"])
def test_a_gpu_gives_the_same_results_twice_and_a_diverging_mate_changes_none(model):
    pack = changing_pack(model)
    wild = trainings_of([config(model, **pack[0].config.params | {"learning_rate": 1e30})], FAMILIES)
    first, second = (finished(started(toy_problem(), pack + wild, "cuda")) for _ in range(2))
    assert_agree(first, second, within=0)
    assert first[2].status == "diverged"
    assert_agree(first[:2], finished(started(toy_problem(), pack, "cpu")))


@needs_a_gpu
@pytest.mark.parametrize(("first", "second"), [("cpu", "cuda"), ("cuda", "cpu"), ("cuda", "cuda")])
@pytest.mark.parametrize("optimizer", ["sgd", "adamw"])
def test_a_training_goes_on_from_one_device_on_another(first, second, optimizer):
    whole = changing_pack("rnn", optimizer=optimizer, cell="gru")
    first_rung = started(toy_problem(), [training._replace(epochs=2) for training in whole], first)
    finished(first_rung)
    second_rung = started(toy_problem(), [training._replace(done=2) for training in whole], second)
    second_rung.restore([state_from(as_bytes(first_rung.states()[training.id])) for training in whole])
    assert_agree(finished(second_rung), finished(started(toy_problem(), whole, "cpu")))


class Flattening(nn.Module):
    def __init__(self, features, outputs):
        super().__init__()
        self.cell = nn.LSTM(1, 8, batch_first=True)
        self.head = nn.Linear(8, outputs)

    def forward(self, x):
        self.cell.flatten_parameters()  # With cuDNN, this moves the weights to new memory.
        return self.head(self.cell(x.unsqueeze(2))[0][:, -1])


def test_a_module_that_flattens_its_weights_still_trains_them(monkeypatch):
    def move_weights(layer):
        for parameter in layer.parameters():
            parameter.data = parameter.data.clone()

    family, configs, _ = family_of(Flattening, epochs=3)
    trainings = trainings_of(configs, {"own": family})
    expected = finished(started(toy_problem(), trainings, "cpu"))
    monkeypatch.setattr(nn.RNNBase, "flatten_parameters", move_weights)
    assert_agree(finished(started(toy_problem(), trainings, "cpu")), expected, within=0)


def batch_normed(features, outputs):
    return nn.Sequential(nn.Linear(features, 6, bias=False), nn.BatchNorm1d(6), nn.ReLU(), nn.Linear(6, outputs))


@needs_a_gpu
@pytest.mark.parametrize(
    ("module", "axes"),
    [
        (batch_normed, {}),
        (batch_normed, {"loss": smoothed}),
        (convolutional, {}),
        (Attending, {}),
        (Quirky, {"quirk": "branches"}),
        (Quirky, {"quirk": "recurs"}),
        (Flattening, {}),
    ],
)
def test_a_users_module_trains_on_a_gpu_as_on_a_cpu(module, axes):
    family, configs, code = family_of(module, learning_rate=[0.05, 0.2], epochs=[3, 6], **axes)
    problem = replace(toy_problem(), own_losses={each.reference: each for each in code.losses.values()})
    trainings = trainings_of(configs, {"own": family})
    assert_agree(*(finished(started(problem, trainings, device)) for device in ("cuda", "cpu")))
