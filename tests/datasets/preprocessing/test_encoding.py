import numpy as np
import pandas as pd
import pytest
from support import cohort_of, patients

from caretune.datasets.preprocessing.drift import Drift
from caretune.datasets.preprocessing.encoding import Encoder


def test_the_papers_encoding():
    frame = cohort_of(pd.DataFrame({"a": [1, 5, None, 3], "b": ["y", "x", "z", None], "c": 1})).table.frame
    np.testing.assert_allclose(
        Encoder.fit(frame, list(frame), "paper").encode(frame), [[0, 0.5], [1, 0], [0.5, 1], [0.5, 0.5]]
    )


@pytest.mark.parametrize("style", ["robust", "paper"])
def test_any_new_value_encodes_to_a_finite_number(style):
    frame = patients().assign(tick=np.where(np.arange(300) % 4, None, "x"))
    cohort = cohort_of(frame, target="outcome")
    encoder = Encoder.fit(cohort.table.frame, cohort.predictors, style)
    odd = cohort_of(
        frame.assign(age=[1e29, -1e29, np.inf] * 100, ward=["new", "A", None] * 100, crp=np.nan)
    ).table.frame
    assert np.abs(encoder.encode(odd)).max() <= (10 if style == "robust" else 1e4)
    assert "'ward': 100 cells with a value not seen" in " ".join(Drift.of(encoder, odd).notes())
    assert ("tick" in encoder.names) == (style == "robust")


def test_a_tick_box_reads_0_as_not_ticked():
    encoder = Encoder.fit(pd.DataFrame({"diabetes": [1, np.nan] * 10}), ["diabetes"], "robust")
    later = pd.DataFrame({"diabetes": [np.nan, 0, 1]})
    assert encoder.encode(later).ravel().tolist() == [1, 1, -1]
    assert "'diabetes': 1 cell with a value not seen" in " ".join(Drift.of(encoder, later).notes())


def test_a_later_file_in_another_unit_or_without_a_column_is_named():
    table = cohort_of(patients(400)).table.frame
    encoder = Encoder.fit(table[:300], ["age", "crp"], "robust")
    assert not list(Drift.of(encoder, table[300:]).notes())
    empty, unit = Drift.of(encoder, table[300:].assign(age=np.nan, crp=table.crp * 88)).notes()
    assert "'age' is empty throughout" in empty
    assert "'crp'" in unit
    assert "Check its unit" in unit


def test_yes_is_true_is_1():
    encoder = Encoder.fit(pd.DataFrame({"smoker": ["true", "false"] * 5}, dtype="category"), ["smoker"], "robust")
    x = encoder.encode(pd.DataFrame({"smoker": ["true", "false", "yes", "no", "1", "0"]}, dtype="category"))
    assert (x.reshape(3, -1) == x[:2].ravel()).all()
    assert (x[0] != x[1]).any()


@pytest.mark.parametrize("rows", [6, 13, 39, 40, 120])
def test_a_small_table_raises_no_doubt_about_the_unit_of_patients_like_its_own(rows):
    table = patients(400)
    encoder = Encoder.fit(table[:rows], ["age"], "robust")
    assert not [note for note in Drift.of(encoder, table[rows:]).notes() if "unit" in note]
