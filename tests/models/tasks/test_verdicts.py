import numpy as np
import pytest
from sklearn import metrics
from support import task_of

from caretune.datasets.outcomes.classes import ClassTarget
from caretune.models.tasks.results import Predictions
from caretune.tuning.evaluation.bootstrap import HeldOut
from caretune.tuning.evaluation.scoring import held_out_scores


def held_out(rows, *, signal=1.0, shift=0.0, stretch=1.0, seed=0):
    """The true log odds are `signal` times a score. The model takes the score as it is, stretched and shifted."""
    random = np.random.default_rng(seed)
    score = random.normal(size=rows)
    y = (random.random(rows) < 1 / (1 + np.exp(2 - signal * score))).astype(int)
    risk = 1 / (1 + np.exp(2 - shift - stretch * score))
    return HeldOut(task_of(), Predictions(y, np.column_stack([1 - risk, risk]), (risk > 0.3) * 1), np.arange(rows))


def scores_of(held):
    y = held.predictions.y
    return held_out_scores(held, ClassTarget(y, held.task.classes), None, y, 0)


@pytest.mark.parametrize(
    ("case", "said", "unsaid"),
    [
        ({"rows": 3000}, ["is better than chance", "agrees with what was seen", "about as widely"], "too "),
        ({"rows": 1500, "shift": 0.7}, ["risks are too high", "--recalibrate"], "agrees"),
        ({"rows": 1500, "shift": -0.7}, ["risks are too low", "--recalibrate"], "agrees"),
        ({"rows": 1500, "stretch": 1.8}, ["too extreme"], "about as widely"),
        ({"rows": 1500, "signal": 0}, ["little or no better than chance"], "too few"),
        ({"rows": 1500, "signal": -1}, ["here does worse", "the other way round"], "--recalibrate"),
        ({"rows": 8, "signal": 9}, ["too few to show", "too few patients for an interval"], "nan"),
        ({"rows": 40, "seed": 2}, ["too few to show", "not shown to be wrong"], "no better"),
    ],
)
def test_the_verdict_speaks_of_calibration_and_tells_no_evidence_from_no_effect(case, said, unsaid):
    held = held_out(**case)
    y = held.predictions.y
    scores = scores_of(held)
    text = " ".join([held.task.verdict(scores), *held.task.warnings(scores, y)])
    assert all(words in text for words in said), text
    assert unsaid not in text


def test_a_class_whose_risk_is_off_is_named():
    random = np.random.default_rng(0)
    p = random.dirichlet([1, 1, 1], 1500)
    y = (random.random((1500, 1)) > p.cumsum(1)).sum(1)
    p = p * [1, 1, 2] / (p @ [1, 1, 2])[:, None]
    held = HeldOut(task_of(3), Predictions(y, p, p.argmax(1)), np.arange(1500))
    assert "Its risks of '2' are too high" in held.task.verdict(scores_of(held))


def test_a_rare_class_that_did_not_occur_is_not_called_miscalibrated():
    held = held_out(60, shift=1)
    p = np.column_stack([0.995 * held.predictions.p, np.full(60, 0.005)])
    held = HeldOut(task_of(3), Predictions(held.predictions.y, p, p.argmax(1)), np.arange(60))
    assert scores_of(held).intervals["observed_expected_2"] == pytest.approx((0, 3.689 / 0.3), rel=1e-3)
    assert "'2'" not in held.task.verdict(scores_of(held))


def test_the_measures_at_each_threshold_are_scikit_learns():
    held = held_out(400)
    y, p = held.predictions.y, held.predictions.p
    rows = held.task.diagnose(held.predictions, p, 0.25, held.for_bands(0)).curves["1"].thresholds
    assert [row.threshold for row in rows if row.is_the_models] == [0.25]
    for row in rows:
        called = p[:, 1] >= row.threshold
        (negative_value, positive_value), (specificity, sensitivity), *_ = metrics.precision_recall_fscore_support(
            y, called, average=None, zero_division=np.nan
        )
        expected = [called.mean(), sensitivity, specificity, positive_value, negative_value]
        np.testing.assert_allclose([value for value, _, _ in row.measures.values()], expected)
        assert row.measures["sensitivity"][1] <= sensitivity <= row.measures["sensitivity"][2]
