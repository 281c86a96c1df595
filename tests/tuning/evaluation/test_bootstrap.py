from dataclasses import replace

import numpy as np
import pytest
from support import task_of, tied_predictions

from caretune.models.tasks.results import Predictions
from caretune.tuning.evaluation.bootstrap import POOLED_WIDENING, HeldOut, interval


def test_intervals_resample_patients_so_repeated_rows_do_not_narrow_them():
    y, p, _ = tied_predictions(0)
    once = HeldOut(task_of(), Predictions(y, p, p.argmax(1)), np.arange(len(y)))
    repeated = once.take(np.tile(np.arange(len(y)), 10))
    widened = replace(once, widening=POOLED_WIDENING)
    widths = [np.diff(interval(each.resampled(0)["auc"])) for each in (once, widened)]
    assert widths[1] == pytest.approx(2**0.5 * widths[0])
    assert interval(repeated.resampled(0)["auc"]) == pytest.approx(interval(once.resampled(0)["auc"]), abs=0.01)


def test_the_interval_of_recall_covers_the_shipped_threshold_and_the_estimate_ignores_it():
    y, p, _ = tied_predictions(0)
    by_fold = HeldOut(task_of(), Predictions(y, p, (p[:, 1] > 0.7) * 1), np.arange(len(y)))
    both = replace(by_fold, final_answers=(p[:, 1] > 0.3) * 1)
    shipped_recall = both.final_answers[y == 1].mean()
    low, high = interval(both.resampled(0)["recall"])
    assert low < by_fold.scores()["recall"] < interval(by_fold.resampled(0)["recall"])[1] < shipped_recall <= high
    assert both.scores() == by_fold.scores()
    np.testing.assert_allclose(both.resampled(0)["auc"], by_fold.resampled(0)["auc"])
