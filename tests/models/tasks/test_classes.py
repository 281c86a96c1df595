import numpy as np
import pytest
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from support import task_of, tied_predictions

from caretune.datasets.ranking import macro_auc
from caretune.models.tasks.classes.calibration import choose_threshold, decide
from caretune.models.tasks.classes.diagnostics import net_benefit
from caretune.models.tasks.classes.scores import all_scores
from caretune.models.tasks.results import Predictions, Resamples


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("classes", [2, 4])
def test_every_score_is_scikit_learns(seed, classes):
    y, p, random = tied_predictions(seed, classes)
    weights, predicted = np.vstack([np.ones(len(y)), random.integers(0, 4, len(y))]), p.argmax(1)
    ours, average = all_scores(y, p, predicted, weights), "binary" if classes == 2 else "macro"
    truth, risk = (y, p[:, 1]) if classes == 2 else (np.eye(classes)[y], p)
    for row, weight in enumerate(weights):
        by = {"sample_weight": weight}
        matrices = metrics.multilabel_confusion_matrix(y, predicted, **by)[classes == 2 :]
        theirs = {
            "auc": metrics.roc_auc_score(truth, risk, **by),
            "average_precision": metrics.average_precision_score(truth, risk, **by),
            "log_loss": metrics.log_loss(y, p, **by),
            "brier": metrics.brier_score_loss(y, risk, **by),
            "accuracy": metrics.accuracy_score(y, predicted, **by),
            "specificity": np.mean(matrices[:, 0, 0] / matrices[:, 0].sum(1)),
        }
        for prefix, kind in (("", average), ("weighted_", "weighted")):
            values = metrics.precision_recall_fscore_support(y, predicted, average=kind, **by)
            theirs |= {prefix + name: value for name, value in zip(("precision", "recall", "f1"), values)}
        assert {name: values[row] for name, values in ours.items()} == pytest.approx(theirs)
    assert macro_auc(y, p) == pytest.approx(ours["auc"][0])


@pytest.mark.parametrize("seed", range(5))
def test_the_threshold_has_the_best_f1_or_just_reaches_the_sensitivity(seed):
    y, p, _ = tied_predictions(seed)
    cuts = np.unique(p[:, 1])
    assert metrics.f1_score(y, decide(p, choose_threshold(y, p))) == max(
        metrics.f1_score(y, p[:, 1] >= cut) for cut in cuts
    )
    reached = [recall for cut in cuts if (recall := metrics.recall_score(y, p[:, 1] >= cut)) >= 0.9]
    assert metrics.recall_score(y, decide(p, choose_threshold(y, p, 0.9))) == min(reached)


def test_the_curves_and_the_calibration_slope_are_scikit_learns():
    y, p, _ = tied_predictions(0)
    held = Predictions(y, p, p.argmax(1))
    found = task_of().diagnose(held, None, None, Resamples(np.empty((0, len(y)))))
    scores = {name: values[0] for name, values in task_of().scorer(held)(np.ones((1, len(y)))).items()}
    curves = found.curves["1"]
    np.testing.assert_allclose(
        curves.roc, np.transpose(metrics.roc_curve(y, p[:, 1], drop_intermediate=False)[:2]), atol=1e-4
    )
    precision, recall, _ = metrics.precision_recall_curve(y, p[:, 1])
    np.testing.assert_allclose(curves.precision_recall, np.transpose([recall, precision])[-2::-1], atol=1e-4)
    logit = np.log(p[:, 1:] / p[:, :1])
    assert scores["calibration_slope"] == pytest.approx(
        LogisticRegression(alpha=0, tol=1e-10).fit(logit, y).coef_[0, 0], rel=1e-4
    )
    assert (1 / (1 + np.exp(-logit - scores["calibration_intercept"]))).mean() == pytest.approx(y.mean())
    assert scores["observed_expected"] == pytest.approx(y.mean() / p[:, 1].mean())
    assert found.confusion == metrics.confusion_matrix(y, held.answers).tolist()
    (_, false), (_, true) = metrics.confusion_matrix(y, p[:, 1] >= 0.3)
    assert net_benefit(y == 1, p[:, 1], np.array([0.3]), np.ones((1, len(y))))[0] == pytest.approx(
        (true - false * 3 / 7) / len(y)
    )


def test_a_class_that_is_absent_does_not_lower_the_macro_scores():
    y = np.array([0, 0, 2, 2])
    assert all(all_scores(y, np.eye(3)[y], y)[name] == 1 for name in ("auc", "precision", "recall", "f1"))
