import numpy as np
import pytest
from support import config, toy_problem, train

from caretune.models import classical
from caretune.models.ensemble import blend_weights, fit_ensemble, softmax
from caretune.models.families import predictor_for
from caretune.models.problem import Outcome, Training


@pytest.mark.parametrize("model", ["extra_trees", "logistic", "boosting"])
@pytest.mark.parametrize("classes", [2, 3])
def test_saved_arrays_predict_as_scikit_learn_does(model, classes):
    problem = toy_problem(150, classes=classes)
    (outcome,) = train(problem, config(model))
    expected = []
    for fold in range(3):
        rows, seed = problem.training_rows(fold), int(problem.stream(outcome.config, fold).integers(2**31))
        estimator = classical._estimator(Training((outcome.config,), outcome.best_epoch), len(rows), seed)
        expected.append(estimator.fit(problem.x[rows], problem.y[rows]).predict_proba(problem.x))
    np.testing.assert_allclose(outcome.out_of_fold, np.array(expected)[problem.fold, np.arange(150)], atol=1e-6)
    predict = predictor_for(outcome.config, outcome.weights, problem.shape)
    np.testing.assert_allclose(predict(problem.x), np.mean(expected, 0), atol=1e-5)


def test_a_tree_is_capped_in_size():
    (outcome,) = train(toy_problem(9000), config("extra_trees", trees=2, min_samples_leaf=1))
    assert outcome.weights["sizes"].max() == 2 * classical.MAX_LEAVES - 1


@pytest.mark.parametrize(("name", "value"), [("left", 10**6), ("right", 0), ("feature", 99)])
def test_a_damaged_tree_is_refused(name, value):
    problem = toy_problem()
    (outcome,) = train(problem, config("extra_trees", trees=2))
    outcome.weights[name][0] = value
    with pytest.raises(ValueError, match="outside itself"):
        predictor_for(outcome.config, outcome.weights, problem.shape)


def risks(rows, seed=0):
    random = np.random.default_rng(seed)
    logits = np.stack([np.zeros(rows), random.normal(-1, 1.5, rows)], 1)
    return logits, (random.random(rows) < softmax(logits)[:, 1]).astype(int)


def test_calibration_undoes_overconfidence_and_a_wrong_prevalence():
    logits, y = risks(20_000)
    distorted = softmax(2 * logits + [0, 1.5])
    ensemble = fit_ensemble([Outcome(config("ann"), "complete", out_of_fold=distorted)], y, None, 0)
    assert np.abs(ensemble.combine([distorted]) - softmax(logits)).mean() < 0.01


def test_the_blend_trusts_its_selection_only_with_many_events():
    def weight_of_the_informed(rows):
        logits, y = risks(rows)
        return blend_weights([softmax(logits), np.full((rows, 2), 0.5)], ["ann", "extra_trees"], y, 0)[0]

    assert 0.5 < weight_of_the_informed(40) < 0.7 < 0.9 < weight_of_the_informed(5000)
