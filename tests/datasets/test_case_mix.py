import numpy as np
import pandas as pd

from caretune.datasets.case_mix import characteristics_of, describe
from caretune.datasets.preprocessing.encoding import Encoder


def described(development, new):
    features = Encoder.fit(development, list(development), "robust").features
    lines = [line for feature in features for line in characteristics_of(feature, development[feature.name])]
    return describe(lines, features, new)


def test_quartiles_keep_the_digits_in_which_they_differ():
    steps = np.arange(101)
    table = pd.DataFrame({"year": 1967.0 + steps, "gravity": 1 + steps * 0.0004, "platelets": steps * 4001.0})
    printed = [each.printed_quartiles for each in described(table, table)]
    assert printed == [["1992", "2017", "2042"], ["1.01", "1.02", "1.03"], ["100025", "200050", "300075"]]


def test_answers_that_the_model_does_not_know_count_as_empty_and_an_unticked_box_does_not():
    ticks = np.resize([1, np.nan], 40)
    table, new = (pd.DataFrame({"sex": pd.Categorical(each * 20), "box": ticks}) for each in (["f", "m"], ["w", "h"]))
    assert [(each.empty, each.mean) for each in described(table, new)] == [(1, None), (1, None), (0, 0.5)]
