import numpy as np
import pandas as pd
import pytest
from support import cohort_of


def cohort(common, other, rows_of_other=40, **settings):
    cells = [common] * (100 - rows_of_other) + [other] * rows_of_other
    return cohort_of(pd.DataFrame({"x": np.arange(100) % 3, "y": cells}), target="y", **settings)


@pytest.mark.parametrize("rows_without", [10, 40, 90])
@pytest.mark.parametrize(
    ("event", "no_event"),
    [("Checked", "Unchecked"), ("Sim", "Não"), ("1_yes", "0_no"), ("dead", "alive"), ("1", "0"), ("Y", "N"),
     ("1 - relapse", "0 - remission"), ("diabetic", "non-diabetic"), ("relapse", "no relapse")],
)  # fmt: skip
def test_words_and_codes_settle_the_event_however_common_it_is(event, no_event, rows_without):
    found = cohort(event, no_event, rows_without)
    assert (found.outcome.classes, found.questions) == ([no_event, event], [])


@pytest.mark.parametrize("labels", [("A", "B"), ("1", "2"), ("F", "M"), ("vivo", "morto")])
def test_other_labels_are_a_question_unless_one_is_rare(labels):
    (question,) = cohort(*labels).questions
    assert sorted(answer.flags for answer in question.answers) == [f"--positive {label}" for label in sorted(labels)]
    for found, event in ((cohort(*labels, 24), labels[1]), (cohort(*labels, positive=labels[0]), labels[0])):
        assert (found.outcome.classes[1], found.questions) == (event, [])
