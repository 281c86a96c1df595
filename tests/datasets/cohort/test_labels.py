import numpy as np
import pandas as pd
import pytest
from support import cohort_of, dataset_of, patients

from caretune.datasets import InputError


def labelled(cells, **settings):
    return cohort_of(pd.DataFrame({"x": np.arange(len(cells)) % 3, "y": cells}), target="y", **settings)


@pytest.mark.parametrize(
    ("cells", "settings", "classes", "y"),
    [
        ([1.0, 0.0, np.nan, 1.0], {}, ["0", "1"], [1, 0, 1]),
        (["Yes", " yes", "Yes", "No", "NA", "?"], {}, ["No", "Yes"], [1, 1, 1, 0]),
        (["died", "lived", "lived"], {}, ["lived", "died"], [1, 0, 0]),
        (["died", "lived", "lived"], {"positive": "Lived"}, ["died", "lived"], [0, 1, 1]),
        (["None", "-", "mild", "10", "9"], {}, ["9", "10", "-", "mild", "None"], [4, 2, 3, 1, 0]),
        (["NA", "EU", "EU"], {}, ["EU", "NA"], [1, 0, 0]),
        ([0, -1, 0], {"missing": [-1]}, ["0", "-1"], [0, 1, 0]),
        (["a", "b", "not done"], {"unlabelled": "not done"}, ["a", "b"], [0, 1]),
        (["yes", "no", "unknown"], {"unlabelled": "unknown"}, ["no", "yes"], [1, 0]),
        (["yes", "no", "unknown"], {"labels": {"unknown": "unknown"}}, ["no", "unknown", "yes"], [2, 0, 1]),
        (["+", "-", "-"], {}, ["-", "+"], [1, 0, 0]),
        (["0", "1", "2/14/2020"], {"labels": {"died": [1, "<date>"]}, "positive": "died"}, ["0", "died"], [0, 1, 1]),
        ([1, 2, 3, 1, 1], {"labels": {"well": 1, "ill": "<other>"}}, ["well", "ill"], [0, 1, 1, 0, 0]),
    ],
)
def test_labels(cells, settings, classes, y):
    cohort = labelled(cells, **settings)
    assert (cohort.labels.classes, cohort.rows.target.values.tolist()) == (classes, y)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (np.linspace(0, 1, 40), "continuous.*`labels:`"),
        (["a"] * 9, "a single class, 'a'"),
        (["a", "b", "not done"], "may be a class.*unlabelled"),
        (["Yes", "No", "Unknown"], "'unknown' may be a class.*unlabelled"),
        (["positive", "negative", "pending"], "'pending' may be a class.*unlabelled"),
        (["1", "0", "-"], "'-' may be a class.*unlabelled"),
        (["0", "1", "2/14/2020"], "dates.*<date>"),
    ],
)
def test_a_target_that_cannot_serve_is_refused(cells, message):
    with pytest.raises(InputError, match=message):
        labelled(cells)


def test_a_class_too_small_for_the_folds_is_named():
    frame = patients()
    frame.loc[:1, "outcome"] = "rare"
    with pytest.raises(InputError, match="Class 'rare' has 2 patients.*`labels:`"):
        dataset_of(frame)
    assert len(dataset_of(frame, unlabelled="rare").rows.target.values) == 298
