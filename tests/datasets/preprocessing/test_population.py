import numpy as np
import pandas as pd
import pytest

from caretune.datasets.preprocessing.encoding import Encoder
from caretune.datasets.preprocessing.population import DRAWS, Population


def cohort(rows=3000, seed=0):
    """`coma` is mostly 0, `ward` follows `age`, and the two gases are a panel."""
    random = np.random.default_rng(seed)
    illness, age, noise = random.normal(size=(3, rows))
    gases = np.where(random.random((rows, 1)) < 0.4, np.nan, illness[:, None] + random.normal(0, 0.5, (rows, 2)))
    return pd.DataFrame({
        "age": 60 + 10 * age,
        "score": np.exp(illness + 0.4 * noise),
        "coma": np.maximum(0, np.round(4 * illness - 3)),
        "ward": pd.Categorical(np.array(list("abc"))[np.digitize(age + random.normal(0, 0.5, rows), [-0.5, 0.8])]),
        "oxygen": gases[:, 0],
        "acid": gases[:, 1],
        "ticked": np.where(random.random(rows) < 0.2, 1.0, np.nan),
    })  # fmt: skip


def population_of(table, style="robust"):
    encoder = Encoder.fit(table, list(table), style)
    return Population.fit(encoder, encoder.values(table), np.arange(len(table)) % 2, len(table))


def drawn(population, table, name):
    """The true values (rows,), and the draws (rows, DRAWS) that stand for them."""
    values = population.encoder.values(table)
    position = population.encoder.names.index(name)
    truth = values[position].copy()
    values[position] = np.nan
    return truth, population.completed(values)[position]


@pytest.mark.parametrize("style", ["robust", "paper"])
@pytest.mark.parametrize("name", ["age", "score", "coma", "ward"])
def test_draws_keep_the_distribution_and_follow_the_rest_of_the_row(name, style):
    truth, draws = drawn(population_of(cohort(), style), cohort(seed=1), name)
    for cut in np.quantile(truth, [0.3, 0.6, 0.9]):
        assert np.mean(draws > cut) == pytest.approx(np.mean(truth > cut), abs=0.06)
    top = np.quantile(truth, 0.85)
    assert np.corrcoef((draws >= top).mean(1), truth >= top)[0, 1] > 0.4


def test_only_gaps_that_development_hardly_saw_are_drawn():
    population = population_of(cohort())
    table = cohort(4).assign(oxygen=[1, np.nan, np.nan, 1], acid=[1, np.nan, 1, 1], ticked=np.nan)
    table.loc[3, "age"] = np.nan
    values = population.encoder.values(table)
    named = [list(np.array(population.encoder.names)[row]) for row in population.unfamiliar_gaps(values).T]
    assert named == [[], [], ["oxygen"], ["age"]]
    versions = population.completed(values)
    untouched = ~population.unfamiliar_gaps(values)
    np.testing.assert_array_equal(versions[untouched], np.tile(values[untouched, None], DRAWS))
    assert np.isfinite(versions[~untouched]).all()


def test_a_panel_that_a_whole_file_lacks_is_drawn_with_its_usual_gaps():
    population = population_of(cohort())
    values = population.encoder.values(cohort(100).assign(oxygen=np.nan, acid=np.nan))
    assert not population.with_these(values[:, :10]).unfamiliar_gaps(values).any()
    oxygen, acid = np.isnan(population.with_these(values).completed(values)[4:6])
    assert (oxygen == acid).all()
    assert oxygen.mean() == pytest.approx(0.4, abs=0.03)


@pytest.mark.parametrize("seed", range(20))
def test_any_small_table_gives_each_row_the_same_draws_alone_as_among_others(seed):
    random = np.random.default_rng(seed)
    table = cohort(int(random.integers(12, 80)), seed)
    table = table.mask(random.random(table.shape) < random.uniform(0, 0.5)).assign(copy=lambda own: own.age)
    population = population_of(table)
    values = population.encoder.values(table.mask(random.random(table.shape) < 0.3))
    together = population.completed(values)
    assert np.isfinite(together[population.unfamiliar_gaps(values)]).all()
    assert np.isfinite(population.hidden_variance(values, np.ones((len(table), len(population.owners))))).all()
    for row in range(3):
        np.testing.assert_array_equal(population.completed(values[:, [row]])[:, 0], together[:, row])


def test_a_wide_table_relates_the_predictors_that_say_most():
    random = np.random.default_rng(0)
    strata = np.arange(200) % 2
    table = pd.DataFrame(random.normal(size=(200, 400))).add_prefix("x").assign(x399=strata + random.normal(size=200))
    encoder = Encoder.fit(table, list(table), "robust")
    population = Population.fit(encoder, encoder.values(table), strata, 200)
    assert len(population.related) == 300
    assert 399 in population.related
    assert np.isfinite(population.completed(np.full((400, 2), np.nan, np.float32))).all()


def test_limits_flag_slips_and_are_no_patients_value():
    table = cohort().assign(score=lambda own: own.score.mask(own.index == 0, 98765.4))
    age, score = Encoder.fit(table, ["age", "score"], "robust").features
    assert age.limits[0] < table.age.min() < table.age.max() < age.limits[1] < 110
    assert score.limits[0] == 0
    assert score.limits[1] < 100


def test_nothing_that_is_saved_changes_with_the_other_values_of_a_patient_who_alone_has_a_level():
    """So the saved numbers cannot tell which of two patients has it."""
    table = cohort(600)[["age", "score", "ward"]].assign(ward=lambda own: own.ward.cat.add_categories("palace"))
    commonest = table.index[table.ward == table.ward.mode()[0]]
    one, other = (
        population_of(table.assign(ward=table.ward.mask(table.index == row, "palace"))) for row in commonest[:2]
    )
    np.testing.assert_allclose(one.correlations, other.correlations, atol=1e-7)


def test_the_values_of_a_test_that_four_patients_had_are_not_kept():
    table = cohort(600).assign(troponin=np.append([1234.5, 4321.75, 8765.25, 9999.5], np.full(596, np.nan)))
    population = population_of(table)
    assert population.encoder.features[-1].usual is None
    assert not np.isin(population.marginals[-1].values, table.troponin).any()
    assert len(table.columns) - 1 not in population.related
