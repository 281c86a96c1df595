import itertools
import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from support import task_of

from caretune.datasets.preprocessing.encoding import Encoder
from caretune.datasets.preprocessing.population import Population
from caretune.models import shapley
from caretune.models.forecast import Forecaster


@dataclass
class Formula:
    """Stands for a blend."""

    of_x: object
    task = task_of()

    def predict(self, x, threads=1):
        return self.of_x(x.astype(float))[:, None]


def explained(table, of_x, rows=20):
    encoder = Encoder.fit(table, list(table), "robust")
    values = encoder.values(table)
    population = Population.fit(encoder, values, np.arange(len(table)) % 2, len(table))
    explainer = shapley.Explainer(Forecaster(population, Formula(of_x), None, None))
    x = encoder.encode(table[:rows])
    found = explainer.explain(values[:, :rows], of_x(x.astype(float))[:, None], np.zeros(rows, int))
    np.testing.assert_allclose(found.baseline + found.effects.sum(1), of_x(x.astype(float)), atol=1e-9)
    return found.effects, x, explainer.starts


def numbers(columns, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(300, columns))).add_prefix("x")


def test_effects_are_close_to_exact_shapley_values_and_an_unused_column_has_none():
    def of_x(x):
        return 1 / (1 + np.exp(-x[:, 0] - 0.5 * x[:, 1] * x[:, 2] + 0.7 * np.abs(x[:, 3])))

    effects, x, starts = explained(numbers(5), of_x)
    exact = np.zeros_like(effects)
    for known in map(np.array, itertools.product([False, True], repeat=5)):
        worth = of_x(np.where(known, x[:, None], starts).reshape(-1, 5)).reshape(len(x), -1).mean(1)
        size = known.sum()
        exact[:, known] += worth[:, None] / (5 * math.comb(4, max(size - 1, 0)))
        exact[:, ~known] -= worth[:, None] / (5 * math.comb(4, min(size, 4)))
    assert np.abs(effects - exact).mean() < 0.1 * np.abs(exact).mean()
    assert not effects[:, 4].any()


def test_a_panels_gap_is_shared_by_its_tests():
    table = numbers(3)
    table.loc[::2, ["x1", "x2"]] = np.nan
    effects, _, _ = explained(table, lambda x: x[:, 2])  # The column after the value of x1 marks the gap.
    np.testing.assert_allclose(effects[:, 1], effects[:, 2])
    assert np.abs(effects[:, 1]).min() > 0.4


def test_a_wide_table_still_adds_up_and_finds_the_column_that_matters(monkeypatch):
    monkeypatch.setattr(shapley, "MOST_STEPS_A_WALK", 10)
    effects, _, _ = explained(numbers(30), lambda x: x[:, 7])
    assert np.abs(effects).mean(0).argmax() == 7


@pytest.mark.parametrize("seed", range(5))
def test_a_patients_effects_do_not_depend_on_the_other_rows(seed):
    table = numbers(4, seed).round()
    few, many = (explained(table, lambda x: x[:, 0] * x[:, 1], rows)[0] for rows in (1, 30))
    np.testing.assert_allclose(few[0], many[0])
