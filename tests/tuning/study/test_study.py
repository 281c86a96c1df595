import pytest

from caretune.datasets import InputError
from caretune.tuning.study.study import make_study


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("targte: y", "Unknown key 'targte'. Did you mean 'target'"),
        ("missing_care: {max_colum_missing: 1}", "Did you mean 'max_column_missing'"),
        ("models: {nn: {}}", "no family 'nn'. Did you mean"),
        ("models: {ann: {learningrate: 1}}", "Did you mean 'learning_rate'"),
        ("models: {ann: {dropout: [0, 1]}}", "models.ann.dropout: .*less than 1"),
        ("models: {ann: {layers: wide}}", "sizes such as 64-32"),
        ("models: {ann: {epochs: []}}", "no values"),
        ("models: {ann: {learning_rate: {min: 0, max: 1, count: 3, log: true}}}", "above 0"),
        ("models: {cnn: {kernel_size: 4}}", "kernel_size"),
        ("scheduler: hyperband", "'halving', 'asha', 'median' or 'none'"),
        ("seed: 1\nseed: 2", "'seed' is given twice"),
        ("drop: [a\nseed: 2", "line 2"),
        ("- a", "key: value"),
    ],
)
def test_a_wrong_study_is_explained(text, message, tmp_path):
    (tmp_path / "s.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        make_study(tmp_path / "s.yaml", {})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_study_means_what_was_typed(encoding, tmp_path):
    text = "data: my data.csv\npositive: yes\ndrop: [no, 007]\nseed: 1\n"
    text += "models: {ann: {learning_rate: 1e-3, layers: 64, patience: null}}"
    (tmp_path / "s.yaml").write_text(text, encoding)
    study = make_study(tmp_path / "s.yaml", {"seed": 2})
    assert (study.data, study.positive, study.drop, study.seed) == (
        str(tmp_path / "my data.csv"),
        "yes",
        ["no", "007"],
        2,
    )
    assert study.models == {"ann": {"learning_rate": [0.001], "layers": ["64"], "patience": [None]}}
