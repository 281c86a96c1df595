import numpy as np
import pandas as pd
import pytest
from support import cohort_of, patients, reader_of, written

from caretune.datasets import InputError


def test_thousands_stay_thousands_in_a_later_file(tmp_path):
    path = written(tmp_path, "wbc;crp\n17.100;66.9\n4.200;3.5\n9.050;12.5\n")
    assert reader_of(path, decimal=",").open(path).whole().wbc.tolist() == [17100, 4200, 9050]
    reader = reader_of(written(tmp_path, 'ddimer,k\n"4,200",3.5\n"1,765",4.1\n850,3.9\n'))
    later = written(tmp_path, 'ddimer,k\n"4,200","3,5"\n850,4\n', "new.csv")
    assert reader.open(later).whole().to_numpy().tolist() == [[4200, 3.5], [850, 4]]


def test_percentages_and_fractions_are_not_confused():
    shares = np.resize(range(30, 70, 2), 30)
    fractions, percentages = pd.DataFrame({"ef": shares / 100}), pd.DataFrame({"ef": [f"{n}%" for n in shares]})
    for trained, later in ((fractions, percentages), (percentages, fractions)):
        with pytest.raises(InputError, match="percentages"):
            reader_of(trained).open(later)
    assert reader_of(pd.DataFrame({"ef": shares})).open(percentages).whole().ef.tolist() == shares.tolist()


def test_a_mistyped_comparison_and_a_doubled_column_are_refused():
    with pytest.raises(InputError, match="Write `>=`"):
        cohort_of(patients(), target="outcome", include="age => 60")
    with pytest.raises(InputError, match="two columns called 'crp'"):
        reader_of(patients(), target="outcome").open(pd.concat([patients(), patients().crp], axis=1))
