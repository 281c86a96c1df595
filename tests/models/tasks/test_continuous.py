import numpy as np
import pytest
from followed import measured_patients
from sklearn import metrics
from support import config, fold_models, problem_for, train

from caretune.models.blend import Candidate, blend_shares, fit_blend
from caretune.models.families import FAMILIES
from caretune.models.tasks.continuous.calibration import covers
from caretune.models.tasks.continuous.scores import all_scores
from caretune.models.tasks.continuous.task import Continuous

NETWORK = {"optimizer": "adamw", "learning_rate": 0.01, "epochs": 12, "batch_size": 64, "layers": "16", "loss": "mse"}
SETTINGS = {"ann": NETWORK, "cnn": NETWORK, "rnn": NETWORK, "linear": {}}
SETTINGS |= {
    "extra_trees": {"trees": 15, "min_samples_leaf": 10, "max_features": 0.7},
    "boosting": {"epochs": 40, "learning_rate": 0.15},
}


@pytest.mark.parametrize("seed", range(4))
def test_scores_match_scikit_learn(seed):
    random = np.random.default_rng(seed)
    predicted = 1e6 * seed + random.normal(size=80)
    y = predicted + random.normal(size=80).round()
    weights = random.poisson(1, (1, 80)).astype(float)
    ours = all_scores(y, predicted[:, None] + [0, -1.5, 0.5], weights)
    expected = {
        "r2": metrics.r2_score(y, predicted, sample_weight=weights[0]),
        "rmse": metrics.root_mean_squared_error(y, predicted, sample_weight=weights[0]),
        "mae": metrics.mean_absolute_error(y, predicted, sample_weight=weights[0]),
        "mean_residual": np.average(y - predicted, weights=weights[0]),
        "calibration_slope": np.polyfit(predicted - 1e6 * seed, y, 1, w=np.sqrt(weights[0]))[0],
        "coverage": np.average(np.isin((y - predicted).round(), [-1, 0]), weights=weights[0]),
        "interval_width": 2,
    }
    assert {name: values[0] for name, values in ours.items()} == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("family", SETTINGS)
def test_each_family_predicts_on_the_original_scale(family):
    table = measured_patients(1500)
    problem = problem_for(Continuous(), table, 1e9 + table.outcome.to_numpy())
    (result,) = train(problem, config(family, **SETTINGS[family]))
    by_fold = fold_models(result, problem).predict_by_fold(problem.x)
    np.testing.assert_allclose(by_fold[problem.fold, np.arange(len(table))], result.out_of_fold, atol=1e-5)
    assert 0.48 < result.scores["r2"] < 0.62
    p = fit_blend([Candidate.of(result, FAMILIES[family], problem)], problem).predict(problem.x)
    assert abs((problem.y - p[:, 0]).mean()) < 0.5
    assert 0.88 < covers(problem.y, p).mean() < 0.94


@pytest.mark.parametrize("shape", ["even", "skewed", "mostly zero"])
def test_intervals_cover_new_patients_at_low_and_high_predictions(shape):
    random = np.random.default_rng(0)
    mean = np.exp(0.6 * random.normal(size=24_000))
    y = {
        "even": mean + random.normal(size=len(mean)),
        "skewed": mean * random.exponential(size=len(mean)),
        "mostly zero": mean * random.exponential(2.5, len(mean)) * (random.random(len(mean)) < 0.4),
    }[shape]
    task = Continuous().fitted_to(y[:4000])
    outputs = (mean[:, None] - task.mean) / task.spread
    p = task.calibrate(y[:4000], outputs[:4000]).apply(outputs[4000:])
    inside = covers(y[4000:], p)
    is_high = mean[4000:] > 1
    assert 0.885 < inside.mean() < 0.915
    assert min(inside[is_high].mean(), inside[~is_high].mean()) > 0.86
    assert ((p[:, 1] <= p[:, 0]) & (p[:, 0] <= p[:, 2])).all()
    assert (p.min() >= 0) == (shape != "even")


def test_nothing_is_predicted_beyond_the_end_of_a_scale():
    random = np.random.default_rng(0)
    outputs = random.normal(size=(1000, 1))
    y = np.minimum(85 + 15 * outputs[:, 0] + 5 * random.normal(size=1000), 100)
    assert Continuous().fitted_to(y).calibrate(y, outputs).apply(outputs).max() == 100


def test_a_blend_prefers_errors_that_cancel():
    random = np.random.default_rng(0)
    y, error = random.normal(size=(2, 4000))
    predictions = [y + error, y - error, y + 0.9 * random.normal(size=4000)]
    shares = blend_shares([each[:, None] for each in predictions], [FAMILIES["ann"]] * 3, Continuous(), y, seed=0)
    assert min(shares[:2]) > 0.4
