import json
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from support import ROOT, SMALL, patients, read, reader_of

from caretune.datasets import InputError
from caretune.datasets.preprocessing.encoding import Encoder
from caretune.tuning import load, tune
from caretune.tuning.reporting.page import write_report
from caretune.tuning.reporting.run_files import RunFiles
from caretune.tuning.storage.folder import Run
from caretune.tuning.storage.model_schema import SavedEncoder, SavedReader


def test_a_damaged_or_later_model_is_refused(binary, tmp_path):
    path = shutil.copytree(binary.path / "model", tmp_path / "model")
    (path / "weights.safetensors").write_bytes(b"cut")
    with pytest.raises(InputError, match="damaged"):
        load(path)
    (path / "model.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(InputError, match="later caretune"):
        load(path)


def test_a_run_saved_in_format_1_opens_whole(tmp_path):
    """The folder is never regenerated: later releases must open it as it is."""
    saved = ROOT / "tests/saved/format-1"
    predicted = load(saved / "run").predict(saved / "new.csv")
    expected = pd.read_csv(saved / "predicted.csv")
    pd.testing.assert_frame_equal(predicted[expected.columns], expected, check_dtype=False, atol=1e-5)
    assert (
        Run.open(saved / "run").summary["verdict"] in write_report(RunFiles.read(saved / "run"), tmp_path).read_text()
    )


def test_weights_that_are_partly_zeroed_are_refused(binary, tmp_path):
    weights = shutil.copytree(binary.path / "model", tmp_path / "model") / "weights.safetensors"
    content = bytearray(weights.read_bytes())
    last_byte = max(position for position, byte in enumerate(content) if byte)
    content[last_byte] = 0
    weights.write_bytes(content)
    with pytest.raises(InputError, match="damaged: weights.safetensors is not the file that was saved"):
        load(tmp_path / "model")


def test_all_that_reads_and_encodes_a_table_survives_saving():
    table = patients().assign(dose="1,200 mg", tick=np.where(np.arange(300) % 3, np.nan, 1), day=np.arange(300) % 4)
    settings = {"target": "outcome", "time": "day", "include": "age > 20 or crp is present", "missing": [-999]}
    reader = reader_of(table, decimal=".", **settings)
    encoder = Encoder.fit(read(table, decimal=".").frame, ["age", "ward", "tick"], "robust")
    for schema, original in ((SavedReader, reader), (SavedEncoder, encoder)):
        assert schema.model_validate_json(schema.of(original).model_dump_json()).restore() == original


@pytest.mark.parametrize(
    "upgrade",
    [
        "import sklearn.tree._tree as private; del private.Tree",
        "import sklearn.tree._tree as private; private.NODE_DTYPE = [('renamed', int)]",
        "import torch; del torch._fused_adam_, torch._C._nn.softplus",
    ],
)
def test_a_model_predicts_the_same_when_a_librarys_private_names_change(upgrade, softplus_and_trees, tmp_path):
    patients(50, seed=4).to_csv(tmp_path / "new.csv", index=False)
    predict = "from caretune.tuning import load; print(load(sys.argv[1]).predict(sys.argv[2]).probability_yes.tolist())"
    command = [sys.executable, "-c", f"import sys; {upgrade}; {predict}", softplus_and_trees, tmp_path / "new.csv"]
    expected = load(softplus_and_trees).predict(tmp_path / "new.csv").probability_yes
    np.testing.assert_allclose(json.loads(subprocess.check_output(command)), expected, atol=1e-7)


@pytest.fixture(scope="module")
def softplus_and_trees(ray_session, tmp_path_factory):
    models = {"ann": {"activation": "softplus", "epochs": 3}, "extra_trees": {"trees": 5}, "boosting": {"epochs": 5}}
    settings = SMALL | {"models": models, "blend": True}
    result = tune(patients(), **settings, out=tmp_path_factory.mktemp("private") / "run", quiet=True)
    assert len(result.summary["members"]) == 3
    return result.path
