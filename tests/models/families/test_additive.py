from dataclasses import replace

import numpy as np
import pytest
from support import config, fold_models, toy_problem, train

from caretune.models.problem import Problem, Shape
from caretune.models.tasks.classes.task import Classes
from caretune.models.tasks.continuous.task import Continuous
from caretune.models.tasks.survival.task import Survival


def u_shaped(task):
    """The risk is high at both ends of the first column, which no straight line can show."""
    random = np.random.default_rng(0)
    x = np.column_stack([random.normal(size=900), random.integers(2, size=900)]).astype(np.float32)
    harm = 1.5 * np.abs(x[:, 0]) - 1.2
    ends = random.exponential(np.exp(-harm))
    y = {
        "classes": (harm + random.logistic(size=900) > 0).astype(int),
        "continuous": harm + random.normal(size=900),
        "survival": np.column_stack([np.minimum(ends, 2), ends < 2]),
    }[task.name]
    shape = Shape(900, 2, task.outputs, 3, 2, task.name, task.estimators_a_fold)
    return Problem(task.fitted_to(y), x, y, np.arange(900) % 3, np.ones(900, bool), shape)


@pytest.mark.parametrize("task", [Classes(["0", "1"]), Continuous(), Survival([1.0], "1", [], "days")])
def test_it_finds_a_curve_that_the_plain_regression_misses_and_predicts_as_it_trained(task):
    problem = u_shaped(task)
    (curved,) = train(problem, config("additive", alpha=3.0))
    (plain,) = train(problem, config(task.reference_family))
    loss = task.selection_metrics[0]
    assert curved.scores[loss] < 0.95 * plain.scores[loss]
    assert curved.config.params == {"alpha": 3.0}
    assert set(curved.weights["bent_columns"]) == {0}
    by_fold = fold_models(curved, problem).predict_by_fold(problem.x)
    np.testing.assert_allclose(by_fold[problem.fold, np.arange(900)], curved.out_of_fold, atol=1e-4)


def test_with_no_measure_it_is_the_plain_regression():
    problem = toy_problem()
    problem = replace(problem, x=np.sign(problem.x))
    (additive,), (plain,) = train(problem, config("additive", alpha=4.0)), train(problem, config("logistic", c=0.25))
    np.testing.assert_allclose(
        fold_models(additive, problem).predict_by_fold(problem.x),
        fold_models(plain, problem).predict_by_fold(problem.x),
    )
