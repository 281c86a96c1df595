import pytest
from support import grid_of, patients, plan_for_shape, plan_of

from caretune.datasets import InputError
from caretune.models.families import FAMILIES
from caretune.models.packs import make_packs, trainings_of
from caretune.models.problem import Shape
from caretune.tuning.study.grid import configurations


def test_ranges_and_samples():
    axes = {
        "learning_rate": {"min": 0.001, "max": 0.1, "count": 3, "log": True},
        "batch_size": {"min": 10, "max": 20, "count": 3},
    }
    points = {(c.params["learning_rate"], c.params["batch_size"]) for c in grid_of({"ann": axes})}
    assert points == {(rate, size) for rate in (0.001, 0.01, 0.1) for size in (10, 15, 20)}
    vast = {"ann": {key: {"min": 0.01, "max": 0.9, "count": 1000} for key in ("learning_rate", "momentum", "dropout")}}
    first, again, other = (grid_of(vast, sample=50, seed=seed) for seed in (0, 0, 1))
    assert len(first) == 50
    assert first == again != other
    with pytest.raises(InputError, match="1,000,000,000 configurations"):
        plan_of(patients(), models=vast)


def test_points_that_train_alike_are_one_configuration():
    axes = {"layers": ["8-4", "8-4-2"], "activation": ["relu", "relu-relu", "relu-tanh"], "cell": ["elman", "gru"]}
    assert len(grid_of({"rnn": axes})) == 5
    assert len(grid_of({"ann": {"optimizer": ["sgd", "adamw"], "momentum": [0, 0.9]}})) == 3


@pytest.mark.parametrize("shape", [Shape(2000, 20, 2, 5, 7), Shape(450, 280, 10, 5, 8), Shape(140_000, 200, 2, 5, 8)])
def test_presets_search_every_family_and_grow_with_their_budget(shape):
    costs = []
    for preset in ("quick", "default", "thorough"):
        grid = plan_for_shape(shape, preset=preset).study.models
        assert list(grid)[:6] == ["ann", "cnn", "rnn", "extra_trees", "logistic", "boosting"]
        assert ("additive" in grid) == (shape.rows < 100_000)
        packs = make_packs(trainings_of(configurations(grid, FAMILIES), FAMILIES), shape)
        costs.append(sum(pack.seconds for pack in packs))
    quick, default, thorough = costs
    assert default > 1.2 * quick
    assert thorough > 2 * default


@pytest.mark.parametrize(("care", "width"), [("auto", 5), ("threshold", 4), ({"method": "importance", "top": 2}, 2)])
def test_the_estimate_is_for_the_columns_that_missing_care_will_keep(care, width):
    assert plan_of(patients(), preprocessing="paper", missing_care=care).shape.width == width
