import pandas as pd
import pytest
from support import cohort_of, patients

from caretune.datasets import InputError


@pytest.mark.parametrize(
    ("rules", "query"),
    [
        (["age >= 60"], "age >= 60"),
        (["crp is present", "ward != a"], "crp == crp and ward in ['B', 'C']"),
        (["crp>20.5 or Smoker = YES"], "crp > 20.5 or smoker == 'Yes'"),
        (["rare_test is missing"], "rare_test != rare_test"),
        (["at least 5 values"], "crp == crp and rare_test == rare_test and ward in ['A', 'B', 'C']"),
    ],
)
def test_include(rules, query):
    frame = patients()
    rows = cohort_of(frame, target="outcome", include=rules).rows
    assert list(rows.frame.index - 1) == list(frame.query(query).index)
    assert rows.flow[-1].rows == len(rows.target.values)
    assert rules[-1] in rows.flow[-2].title


@pytest.mark.parametrize(
    "rule", ["open('made', 'w')", "age > open('made', 'w')", "ward > A", "agee > 3", "ward != A and age > 3"]
)
def test_a_rule_is_never_code(rule, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="include"):
        cohort_of(patients(), target="outcome", include=rule)
    assert not list(tmp_path.iterdir())


def test_include_tells_alleles_apart():
    frame = pd.DataFrame({"gene": ["AA", "Aa", "aa"] * 10, "y": [0, 1] * 15})
    assert len(cohort_of(frame, target="y", include="gene = Aa").rows.target.values) == 10


def test_a_rules_date_does_not_depend_on_the_file():
    table = patients(60).assign(seen=["13/02/2024", "20/06/2024"] * 30)
    assert len(cohort_of(table, target="outcome", include="seen >= 10.03.2024").rows.target.values) == 30
    with pytest.raises(InputError, match="both ways"):
        cohort_of(table, target="outcome", include="seen >= 10/03/2024")
