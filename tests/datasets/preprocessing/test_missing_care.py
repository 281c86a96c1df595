import numpy as np
import pandas as pd
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import dataset_of

from caretune.datasets import MissingCare
from caretune.datasets.preprocessing.policies import compare_policies
from caretune.datasets.preprocessing.preparation import prepare
from caretune.datasets.settings import TableSettings


@parametrize_with_checks([MissingCare(), MissingCare("importance", top=2)])
def test_scikit_learns_estimator_checks(estimator, check):
    check(estimator)


def rare_signal(rows=900):
    """Only a test that 70% of patients lack says anything."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(rows, 8)), columns=[*"abcdefg", "troponin"])
    y = (frame.troponin + 0.3 * random.normal(size=rows) > 0.5).to_numpy(int)
    return frame.assign(troponin=frame.troponin.mask(random.random(rows) < 0.7)), y


def test_threshold_keeps_columns_and_marks_rows():
    frame = pd.DataFrame({"a": [1, 2, 3, None], "b": ["x", None, "y", None], "c": [None, None, None, 1]})
    care = MissingCare().fit(frame)
    pd.testing.assert_frame_equal(care.transform(frame), frame[["a", "b"]])
    assert care.get_feature_names_out().tolist() == ["a", "b"]
    assert care.complete_rows(frame).tolist() == [True] * 3 + [False]


def test_importance_keeps_the_rare_test_that_the_threshold_drops():
    frame, y = rare_signal()
    assert "troponin" not in MissingCare().fit_transform(frame, y)
    pipeline = make_pipeline(MissingCare("importance", top=1), SimpleImputer(), LogisticRegression()).fit(frame, y)
    assert pipeline[0].get_feature_names_out().tolist() == ["troponin"]
    assert pipeline[0].complete_rows(frame).tolist() == frame.troponin.notna().tolist()


def test_importance_lowers_its_completeness_when_too_few_rows_meet_it():
    frame, y = rare_signal()
    sparse = frame.mask(np.random.default_rng(1).random(frame.shape) < 0.75)
    assert "completeness was lowered" in MissingCare("importance", top=3).fit(sparse, y).selection_.note


def test_auto_keeps_the_rare_test():
    frame, y = rare_signal()
    care, table = compare_policies(frame, y, np.arange(len(y)), list(frame), 0)
    aucs = {row.policy: row.auc for row in table}
    assert care.max_column_missing > 0.7
    assert aucs["keep everything"] > aucs["columns up to 50% empty"] + 0.1


def test_columns_chosen_from_noise_earn_little_trust_and_true_ones_keep_it():
    random = np.random.default_rng(0)
    x = pd.DataFrame(random.normal(size=(300, 150))).add_prefix("x")

    def share(strength, care):
        table = x.assign(outcome=(strength * x.iloc[:, :4].sum(axis=1) + random.logistic(size=300) > 0) * 1)
        dataset = dataset_of(table, validation="holdout")
        settings = TableSettings(missing_care=care)
        return prepare(dataset.rows, dataset.splits[0], dataset.cohort.predictors, settings).honest_share

    assert share(0, {"method": "importance", "top": 10}) < 0.4
    assert share(2, {"method": "importance", "top": 4}) > 0.9
    assert share(0, {"method": "threshold"}) == 1
