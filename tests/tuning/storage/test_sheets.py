import pandas as pd

from caretune.tuning.storage.sheets import write_table


def test_only_formulas_are_escaped(tmp_path):
    write_table(tmp_path / "t.csv", [pd.DataFrame({"=a": ["-1", "+", "-2+3", " =A1", "a=b", None], "n": -1.5})])
    assert pd.read_csv(tmp_path / "t.csv")["'=a"].fillna("").tolist() == ["-1", "+", "'-2+3", "' =A1", "a=b", ""]
