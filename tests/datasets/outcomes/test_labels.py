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
        (["Yes", "Yes", "No", "No", "Y", "N"], {}, ["No", "Yes"], [1, 1, 0, 0, 1, 0]),
        (["+", "-", "-"], {}, ["-", "+"], [1, 0, 0]),
        (["0", "1", "2/14/2020"], {"labels": {"died": [1, "<date>"]}, "positive": "died"}, ["0", "died"], [0, 1, 1]),
        ([1, 2, 3, 1, 1], {"labels": {"well": 1, "ill": "<other>"}}, ["well", "ill"], [0, 1, 1, 0, 0]),
    ],
)
def test_labels(cells, settings, classes, y):
    cohort = labelled(cells, **settings)
    assert (cohort.outcome.classes, cohort.rows.target.values.tolist()) == (classes, y)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (np.arange(40), "`labels:`.*`outcome: continuous`"),
        (["a"] * 9, "a single class, 'a'"),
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


@pytest.mark.parametrize(
    "cells",
    [
        ["dead", "alive", "not done"],
        ["dead", "alive", "Lost to follow-up"],
        ["Alive", "Dead", "Unknown"],
        ["0", "1", "9"],
        ["Yes", "No", "Unknown"],
        ["positive", "negative", "pending"],
        ["1", "0", "-"],
    ],
)
def test_a_word_that_may_mean_no_label_is_a_question(cells):
    (question,) = labelled(cells).questions
    without, as_a_class = (labelled(cells, **answer.settings) for answer in question.answers)
    assert (len(without.outcome.classes), without.questions) == (2, [])
    assert (len(as_a_class.outcome.classes), as_a_class.questions) == (3, [])


def test_many_rows_without_a_label_are_a_question():
    cells = ["1"] * 41 + ["0"] * 18 + [None] * 41
    (question,) = labelled(cells).questions
    assert "41 of 100 rows (41%)" in question.asks
    left_out, as_no_event = (labelled(cells, **answer.settings) for answer in question.answers)
    assert (len(left_out.rows), left_out.questions) == (59, [])
    assert "leaves 59 of 100 rows" in " ".join(left_out.notes)
    assert (as_no_event.rows.target.values.mean(), as_no_event.questions) == (0.41, [])
    assert not labelled(cells[:64]).questions


def test_redcaps_codes_for_a_gap_are_gaps():
    table = patients().assign(outcome=lambda t: (t.outcome == "yes") * 1, ecog=np.arange(300) % 4).astype(object)
    table.loc[:8, "outcome"] = "UNK"
    table.loc[20:79, ["age", "ecog"]] = np.tile(["UNK", "NASK", "NI"], 40).reshape(60, 2)
    cohort = cohort_of(table, target="outcome")
    assert (cohort.outcome.classes, len(cohort.rows), cohort.questions) == (["0", "1"], 291, [])
    assert [cohort.table.kinds[name] for name in ("age", "ecog")] == ["number", "number"]
    assert cohort.table.frame[["age", "ecog"]].isna().sum().tolist() == [60, 60]
