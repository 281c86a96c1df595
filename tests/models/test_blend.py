import numpy as np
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
