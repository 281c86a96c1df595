import numpy as np
import pytest
from support import config, fold_models, toy_problem, train

from caretune.models.families import FAMILIES, trees
from caretune.models.families.extra_trees import MOST_LEAVES
from caretune.models.trials import Training


@pytest.mark.parametrize("model", ["extra_trees", "logistic", "boosting"])
@pytest.mark.parametrize("classes", [2, 3])
def test_saved_arrays_predict_as_scikit_learn_does(model, classes):
    problem = toy_problem(150, classes=classes)
    (outcome,) = train(problem, config(model))
    family = FAMILIES[model]
    expected = []
    for fold in range(3):
        rows, seed = problem.training_rows(fold), int(problem.random_stream(outcome.config, fold).integers(2**31))
        training = Training(family, (outcome.config,), outcome.best_epoch)
        estimator = family.estimator(training, problem.task, len(rows), seed)
        expected.append(estimator.fit(problem.x[rows], problem.y[rows]).predict_proba(problem.x))
    np.testing.assert_allclose(outcome.out_of_fold, np.array(expected)[problem.fold, np.arange(150)], atol=1e-6)
    np.testing.assert_allclose(fold_models(outcome, problem).predict_by_fold(problem.x), expected, atol=1e-5)


def test_a_tree_is_capped_in_size():
    (outcome,) = train(toy_problem(9000), config("extra_trees", trees=2, min_samples_leaf=1))
    assert outcome.weights["sizes"].max() == 2 * MOST_LEAVES - 1


@pytest.mark.parametrize(("name", "value"), [("left", 10**6), ("right", 0), ("feature", 99)])
def test_a_damaged_tree_is_refused(name, value):
    problem = toy_problem()
    (outcome,) = train(problem, config("extra_trees", trees=2))
    outcome.weights[name][0] = value
    with pytest.raises(ValueError, match="outside itself"):
        fold_models(outcome, problem)


def test_the_installed_scikit_learn_walks_the_trees():
    """The plain walk gives the same answers, and takes four times as long."""
    assert trees._compiled_walk_works()
