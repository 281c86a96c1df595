"""A training that goes on from its state gives what an unbroken one gives."""

import math

import numpy as np
import pytest
from support import config, toy_problem

from caretune.models.families import FAMILIES
from caretune.models.families.own_module import OwnModule
from caretune.models.own_code import Code
from caretune.models.packed import trainer as packed
from caretune.models.packs import trainings_of
from caretune.models.trials import Config
from caretune.tuning.search.states import as_bytes, state_from

MODULE = """
from torch import nn

def Net(features, outputs):
    return nn.Sequential(nn.Linear(features, 6), nn.BatchNorm1d(6), nn.Dropout(0.3), nn.Linear(6, outputs))
"""
KNOWN = FAMILIES | {"own": OwnModule("own", {"net.py:Net": Code("net.py:Net", {"net.py": MODULE})})}
KINDS = {
    "momentum": ("ann", {"momentum": 0.5, "dropout": 0.3}),
    "adamw": ("cnn", {"optimizer": "adamw", "input_dropout": 0.2}),
    "cosine": ("ann", {"optimizer": "adamw", "schedule": "cosine", "sparsity": 0.1}),
    "patience": ("rnn", {"optimizer": "adamw", "cell": "gru", "patience": 2}),
    "module": ("own", {"momentum": 0.5, "module": "net.py:Net"}),
}


def trainings(kind, rates=(0.003, 0.01, 0.05, 0.3, 1e30), epochs=(3, 9)):
    family, params = KINDS[kind]
    keys = KNOWN[family].hyperparameters
    base = {key: value for key, value in config("ann" if family == "own" else family).params.items() if key in keys}
    points = (
        base | params | {"learning_rate": rate, "epochs": each, "batch_size": 8} for rate in rates for each in epochs
    )
    return trainings_of([Config.of(family, point) for point in points], KNOWN)


def started(pack, states=None):
    trainer = pack[0].family.trainer(toy_problem(), pack, "cpu", watched=False)
    if states:
        trainer.restore([state_from(as_bytes(states[training.id])) for training in pack])
    return trainer


def finished(trainer):
    while not trainer.finished:
        trainer.advance()
    return {result.config.id: result for result in trainer.results()}


@pytest.mark.parametrize("kind", KINDS)
def test_survivors_go_on_in_a_new_pack(kind):
    whole = trainings(kind)
    unbroken = finished(started(whole))
    first_rung = started([training._replace(epochs=2) for training in whole])
    finished(first_rung)
    survivors = [training._replace(done=2) for training in (whole[2], whole[0])]
    second_rung = started(survivors, first_rung.states())
    assert second_rung.epochs_done == 2
    for config_id, result in finished(second_rung).items():
        expected = unbroken[config_id]
        assert (result.status, result.best_epoch) == (expected.status, expected.best_epoch)
        np.testing.assert_allclose(result.curve[:, :2], expected.curve[:, :2], atol=2e-5)
        np.testing.assert_allclose(result.out_of_fold, expected.out_of_fold, atol=2e-5)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("rung_end", [9, 5])
def test_a_pack_that_is_cut_short_again_and_again_ends_exactly_as_an_unbroken_one(kind, rung_end, monkeypatch):
    monkeypatch.setattr(packed, "BATCHES_AT_ONCE", 3)  # So the cuts fall within epochs too.
    pack = [training._replace(epochs=rung_end - position % 2) for position, training in enumerate(trainings(kind))]
    unbroken = started(pack)
    expected = finished(unbroken)

    trainer = started(pack)
    stops = 0
    while not trainer.finished:
        trainer = started(pack, trainer.states())
        trainer.advance(deadline=-math.inf)
        assert any(result.weights for result in trainer.results())
        stops += 1
    assert stops > 2 * trainer.epochs_done
    for config_id, result in finished(trainer).items():
        np.testing.assert_equal(result.as_state(), expected[config_id].as_state())
    assert trainer.states().keys() == unbroken.states().keys()
    for key, state in trainer.states().items():
        np.testing.assert_equal(state["members"], unbroken.states()[key]["members"])
