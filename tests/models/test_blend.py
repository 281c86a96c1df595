import numpy as np
import pytest
from support import task_of

from caretune.models.blend import blend_shares
from caretune.models.families import FAMILIES
from caretune.models.tasks.classes.calibration import softmax


def risks(rows, seed=0):
    random = np.random.default_rng(seed)
    logits = np.stack([np.zeros(rows), random.normal(-1, 1.5, rows)], 1)
    return logits, (random.random(rows) < softmax(logits)[:, 1]).astype(int)


def test_calibration_undoes_overconfidence_and_a_wrong_prevalence():
    logits, y = risks(20_000)
    distorted = softmax(2 * logits + [0, 1.5])
    assert np.abs(task_of().calibrate(y, distorted).apply(distorted) - softmax(logits)).mean() < 0.01


def test_the_blend_trusts_its_selection_only_with_many_events():
    def weight_of_the_informed(rows):
        logits, y = risks(rows)
        predictions = [softmax(logits), np.full((rows, 2), 0.5)]
        return blend_shares(predictions, [FAMILIES["ann"], FAMILIES["extra_trees"]], task_of(), y, 0)[0]

    assert 0.5 < weight_of_the_informed(40) < 0.7
    assert weight_of_the_informed(5000) > 0.9


def test_a_calibration_believes_only_the_honest_share():
    logits, y = risks(20_000)
    calibration = task_of().calibrate(y, softmax(logits), honest_share=0.5)
    assert calibration.slope == pytest.approx(0.5, abs=0.02)
    assert calibration.apply(softmax(logits))[:, 1].mean() == pytest.approx(y.mean(), abs=0.001)


@pytest.mark.parametrize("risk", [0.05, 0.3, 0.8])
def test_the_bias_of_a_training_loss_is_undone(risk):
    y = np.array([0, 0, 0, 1])
    p = np.linspace(0.001, 0.999, 9999)
    expected_losses = {
        "weighted_cross_entropy": -3 * risk * np.log(p) - (1 - risk) * np.log(1 - p),
        "focal": -risk * (1 - p) ** 2 * np.log(p) - (1 - risk) * p**2 * np.log(1 - p),
    }
    for loss, expected in expected_losses.items():
        best = p[expected.argmin()]
        assert task_of().without_bias_of(loss, y, np.array([[1 - best, best]]))[0, 1] == pytest.approx(risk, abs=0.001)
