import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from support import toy_problem
from torch import nn

from caretune.datasets import InputError
from caretune.models.packed.own_module import SeparateModules, StackedModules
from caretune.models.packs import make_packs, trainings_of
from caretune.tuning.study.grid import configurations
from caretune.tuning.study.own_code.reading import OwnCode
from caretune.tuning.study.study import make_study

PROBLEM = toy_problem()


def normed(features, outputs, hidden=6):
    layers = [nn.Linear(features, hidden, bias=False), nn.BatchNorm1d(hidden), nn.ReLU(), nn.Dropout(0.3)]
    return nn.Sequential(*layers, nn.Linear(hidden, outputs))


def convolutional(features, outputs):
    layers = [nn.Unflatten(1, (1, features)), nn.Conv1d(1, 4, 3, padding=1), nn.GELU(), nn.Flatten()]
    return nn.Sequential(*layers, nn.LazyLinear(outputs))


class Attending(nn.Module):
    def __init__(self, features, outputs):
        super().__init__()
        self.tokens = nn.Parameter(torch.randn(features, 4))
        self.block = nn.TransformerEncoderLayer(4, 2, 8, dropout=0.0, batch_first=True)
        self.head = nn.Linear(4, outputs)

    def forward(self, x):
        return self.head(self.block(x.unsqueeze(2) * self.tokens).mean(1))


class Tied(nn.Module):
    def __init__(self, features, outputs):
        super().__init__()
        self.frozen = nn.Linear(features, 5).requires_grad_(False)
        self.first, self.second, self.head = nn.Linear(5, 5), nn.Linear(5, 5), nn.Linear(5, outputs)
        self.second.weight = self.first.weight
        self.unused = nn.Linear(2, 2)

    def forward(self, x):
        return self.head(self.second(self.first(self.first(self.frozen(x)).tanh()).tanh()))


class Quirky(nn.Module):
    def __init__(self, features, outputs, quirk):
        super().__init__()
        self.quirk = quirk
        self.layer = nn.Linear(features, outputs)
        self.captured = [self.layer.weight]
        self.register_buffer("mean", torch.zeros(features))
        self.noise = torch.randn(features)
        self.cell = nn.GRU(1, features, batch_first=True)

    def forward(self, x):
        if self.quirk == "branches" and x.sum() > 0:
            x = -x
        if self.quirk == "captures":
            return x @ self.captured[0].T
        if self.quirk == "replaces" and self.training:
            self.mean = 0.9 * self.mean + 0.1 * x.mean(0)
        if self.quirk == "recurs":
            x = self.cell(x.unsqueeze(2))[0][:, -1]
        return self.layer(x - (self.noise if self.quirk == "forgets" else self.mean))


def one_logit(features, hidden=5, sigmoid=False):
    layers = [nn.Linear(features, hidden), nn.Tanh(), nn.Linear(hidden, 1), nn.Flatten(0)]
    return nn.Sequential(*layers, *[nn.Sigmoid()] * sigmoid)


def smoothed(outputs, y):
    return nn.functional.cross_entropy(outputs, y, label_smoothing=0.2)


def family_of(module, **axes):
    study = make_study(None, {"models": {"own": {"module": module, **axes}}})
    code = OwnCode.of(study)
    family = code.families(study)["own"]
    configs = configurations({"own": family.with_defaults(study.models["own"], PROBLEM.task)}, {"own": family})
    return family, configs, code


def remarks_on(module, **axes):
    family, configs, _ = family_of(module, **axes)
    return family.remarks_on(configs[0], PROBLEM.shape, PROBLEM.task)


def check_against_torch(module, kind, their_loss=nn.functional.cross_entropy, **axes):
    """Every member of a pack, after every step, is the module that `torch.optim` trains alone."""
    family, configs, code = family_of(module, learning_rate=[0.01, 0.05], weight_decay=0.01, **axes)
    problem = replace(PROBLEM, own_losses={each.reference: each for each in code.losses.values()})
    trainer = family.trainer(problem, trainings_of(configs, {"own": family}), "cpu", watched=False)
    assert type(trainer.network) is kind
    trainer._set_rates()
    twins = [copy.deepcopy(each).train() for each in trainer.network.modules]
    optimizers = []
    for member, twin in enumerate(twins):
        params = configs[member // 3].params
        extra = {"momentum": params["momentum"]} if params["optimizer"] == "sgd" else {}
        optimizer = torch.optim.SGD if extra else torch.optim.AdamW
        optimizers.append(optimizer(twin.parameters(), params["learning_rate"], weight_decay=0.01, **extra))
    x, y = torch.tensor(problem.x), torch.tensor(problem.y)
    every_row = x.expand(len(twins), -1, -1)
    for step in range(1, 9):
        rows = torch.tensor(np.random.default_rng(step).integers(len(y), size=(len(twins), 16)))
        with torch.no_grad():
            trainer._step(rows, trainer.objective.truth(rows))
        ours = trainer.network.forward(every_row, False).mT
        for twin, optimizer, own_rows, outputs in zip(twins, optimizers, rows, ours):
            torch.manual_seed(step)
            optimizer.zero_grad()
            their_loss(twin.train()(x[own_rows]), y[own_rows]).backward()
            optimizer.step()
            theirs = twin.eval()(x).detach()
            torch.testing.assert_close(outputs[:, 1] if theirs.dim() == 1 else outputs, theirs, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("module", [normed, convolutional, Attending, Tied])
@pytest.mark.parametrize("training", [{"momentum": 0.5}, {"optimizer": "adamw"}])
def test_a_vectorised_module_matches_itself_alone_step_for_step(module, training):
    check_against_torch(module, StackedModules, **training)


@pytest.mark.parametrize("quirk", ["branches", "captures", "replaces", "recurs"])
def test_a_module_that_cannot_be_vectorised_trains_a_member_at_a_time_and_says_so(quirk):
    assert "one member at a time" in remarks_on(Quirky, quirk=quirk)[0]
    if quirk != "captures":  # A copy of that one would keep the original's weights.
        check_against_torch(Quirky, SeparateModules, quirk=quirk)


def test_one_logit_is_trained_by_the_binary_cross_entropy():
    def binary(logits, y):
        return nn.functional.binary_cross_entropy_with_logits(logits, y.float())

    check_against_torch(one_logit, StackedModules, binary, hidden=5)


def test_a_final_sigmoid_gives_the_same_model_as_the_logit():
    predictions = []
    for sigmoid in (False, True):
        family, configs, _ = family_of(one_logit, hidden=5, sigmoid=sigmoid)
        network = family.network(configs, [np.random.default_rng(0)], PROBLEM.shape, torch.device("cpu"))
        predictions.append(network.forward(torch.tensor(PROBLEM.x)[None], False))
    torch.testing.assert_close(*predictions, atol=1e-4, rtol=0)


def test_an_own_loss_steps_as_it_does_in_torch():
    check_against_torch(normed, StackedModules, smoothed, loss=smoothed)


def test_a_module_that_would_not_survive_saving_is_refused():
    with pytest.raises(InputError, match="register_buffer"):
        remarks_on(Quirky, quirk="forgets")


def test_a_width_is_never_taken_for_the_number_of_outputs():
    with pytest.raises(InputError, match="`hidden: 5`"):
        remarks_on(one_logit)


def test_packs_are_sized_from_the_real_parameters():
    family, configs, _ = family_of(normed, hidden=[6, 3000], learning_rate={"min": 0.01, "max": 1, "count": 12})
    assert family.size(configs[0], PROBLEM.shape).parameters == sum(each.numel() for each in normed(7, 2).parameters())
    packs = make_packs(trainings_of(configs, {"own": family}), PROBLEM.shape)
    sizes = {pack.configs[0].params["hidden"]: len(pack.trainings) for pack in packs}
    assert sizes[6] == 12 > sizes[3000]
