"""Every family learns hazards whose risks are the true ones, whatever the censoring."""

import numpy as np
import pytest
import torch
from followed import followed_patients, true_risks
from support import config, fold_models, problem_for, train

from caretune.datasets.incidence import risk_by
from caretune.models.blend import Candidate, fit_blend
from caretune.models.families import FAMILIES
from caretune.models.tasks.survival.hazards import risks_of
from caretune.models.tasks.survival.task import Survival

HORIZONS = [730.0, 180.0, 1200.0]
NETWORK = {"optimizer": "adamw", "learning_rate": 0.01, "epochs": 12, "batch_size": 128, "layers": "16"}
SETTINGS = {"ann": NETWORK, "cnn": NETWORK, "rnn": NETWORK, "cox": {}}
SETTINGS |= {
    "extra_trees": {"trees": 15, "min_samples_leaf": 30, "max_features": 0.7},
    "boosting": {"epochs": 30, "learning_rate": 0.15},
}


def survival_problem(table, horizons=HORIZONS):
    task = Survival(horizons, "1", ["2"] if (table.outcome == 2).any() else [], "days")
    return problem_for(task, table, table[["days", "outcome"]].to_numpy(float))


@pytest.mark.parametrize("competing", [False, True])
@pytest.mark.parametrize("family", SETTINGS)
def test_each_family_finds_the_true_risks(family, competing):
    table = followed_patients(3000, competing=competing)
    problem = survival_problem(table)
    (result,) = train(problem, config(family, **SETTINGS[family]))
    by_fold = fold_models(result, problem).predict_by_fold(problem.x)
    np.testing.assert_allclose(by_fold[problem.fold, np.arange(len(table))], result.out_of_fold, atol=1e-5)

    model = fit_blend([Candidate.of(result, FAMILIES[family], problem)], problem)
    risks = model.predict(problem.x).reshape(len(table), -1, len(HORIZONS))
    for position, horizon in enumerate(HORIZONS):
        for ours, truth in zip(risks[:, :, position].T, true_risks(table, horizon, competing=competing)):
            assert abs(ours.mean() - truth.mean()) < 0.025
            assert np.abs(ours - truth).mean() < 0.055

    wild = np.random.default_rng(0).normal(0, 50, (200, problem.shape.width)).astype(np.float32)
    risks = model.predict(wild).reshape(200, -1, len(HORIZONS))[:, :, np.argsort(HORIZONS)]
    assert (np.diff(risks, prepend=0) >= 0).all()
    assert (risks.sum(1) <= 1).all()


@pytest.mark.parametrize("step", [1, 365])
def test_the_mean_risk_is_the_incidence_even_if_times_are_whole_years(step):
    table = followed_patients(3000, competing=True)
    table["days"] = np.where(table.outcome == 0, np.floor(table.days / step), np.ceil(table.days / step)) * step
    problem = survival_problem(table, [730.0])
    (result,) = train(problem, config("cox"))
    risks = fit_blend([Candidate.of(result, FAMILIES["cox"], problem)], problem).predict(problem.x)
    np.testing.assert_allclose(risks.mean(0), [risk_by(problem.y, 730, ending) for ending in (1, 2)], atol=0.005)


@pytest.mark.parametrize("competing", [False, True])
def test_a_packs_loss_and_gradient_are_the_likelihoods(competing):
    problem = survival_problem(followed_patients(200, competing=competing))
    task = problem.task
    objective = task.objective(problem, "cross_entropy", torch.device("cpu"))
    outputs = torch.randn(2, task.outputs, 200, generator=torch.Generator().manual_seed(0))
    truth = objective.truth(torch.arange(200).expand(2, -1))
    p = task.link(outputs)
    loss, brier = objective.totals(p, truth) / 200
    assert loss[1] == pytest.approx(task.row_losses(problem.y, p[1].T.numpy()).mean(), rel=1e-5)
    assert brier[1] == pytest.approx(task.curve_score_of(problem.y, p[1].T.numpy()), rel=1e-5)

    gradient = objective.gradient(p, truth)
    for output in range(task.outputs):
        nudge = torch.zeros_like(outputs)
        nudge[:, output] = 0.02
        above, below = (objective.totals(task.link(outputs + sign * nudge), truth)[0] / 200 for sign in (1, -1))
        np.testing.assert_allclose(gradient[:, output].sum(1), (above - below) / 0.04, atol=1e-3)


def test_risks_are_built_from_hazards():
    hazards = np.array([[[0.1, 0.2], [0.4, 0.0]]])
    np.testing.assert_allclose(risks_of(hazards), [[[0.1, 0.2], [0.4, 0.4]]])


@pytest.mark.parametrize("family", SETTINGS)
def test_events_at_time_zero_and_a_single_competing_event(family):
    table = followed_patients(300)
    table.loc[:39, "days"] = 0
    table.loc[50, "outcome"] = 2
    problem = survival_problem(table)
    (result,) = train(problem, config(family, **SETTINGS[family]))
    risks = fit_blend([Candidate.of(result, FAMILIES[family], problem)], problem).predict(problem.x)
    assert risks[:, 1].mean() == pytest.approx(risk_by(problem.y, 180), abs=0.02)
    assert risks[:, 3:].mean() < 0.02
