import functools
import linecache
import zipfile

import numpy as np
import pytest
from followed import FOLLOWED, followed_patients
from sklearn.linear_model import LogisticRegression
from support import patients, plan_of, written

from caretune.datasets import InputError
from caretune.models.own_code import Code
from caretune.tuning.cluster.submit import _write_archive
from caretune.tuning.search.memory import check_memory
from caretune.tuning.search.searchers import searcher_for
from caretune.tuning.study.own_code.as_text import as_a_file
from caretune.tuning.study.own_code.reading import OwnCode
from caretune.tuning.study.study import make_study
from caretune.tuning.study.yaml_text import parse_assignments

SCALE = np.array([2.0, 3.0])
TABLE = patients()


def scaled(x, shift=0):
    TABLE = 1  # It hides the global of that name, which could not be written.
    return float(SCALE.sum() * x * TABLE + shift)


def peeks(y, p):
    return len(TABLE)


def rebuilt(value):
    name, text = as_a_file(value, "metric")
    return Code(f"file.py:{name}", {"file.py": text}).load()


def test_functions_keep_their_constants_and_closures():
    shift = 4

    def shifted(x):
        return scaled(x, shift)

    assert rebuilt(shifted)(1) == rebuilt(functools.partial(scaled, shift=4))(1) == 9
    assert rebuilt(lambda x: scaled(x) + shift)(2) == 14


def test_a_class_is_found_in_the_cells_of_a_notebook():
    notebook = {"__name__": "__main__"}
    cells = [
        "import math\nclass Base:\n    def size(self):\n        return 1\n",
        "class Base:\n    def size(self):\n        return math.floor(2.5)\n",
        "class Net(Base):\n    def size(self):\n        return 10 * super().size()\n",
    ]
    for number, cell in enumerate(cells):
        linecache.cache[f"<cell {number}>"] = (len(cell), None, cell.splitlines(keepends=True), f"<cell {number}>")
        exec(compile(cell, f"<cell {number}>", "exec"), notebook)
    assert rebuilt(notebook["Net"])().size() == 20


def test_an_estimator_keeps_its_settings_and_nothing_that_it_has_learned():
    fitted = LogisticRegression(alpha=3, class_weight={0: 1, 1: 2}).fit([[0], [1]], [0, 1])
    again = rebuilt(fitted)()
    assert again.get_params() == fitted.get_params()
    assert not hasattr(again, "coef_")


def test_code_that_holds_a_table_is_refused():
    with pytest.raises(InputError, match="`TABLE` holds a DataFrame"):
        make_study(None, {"metric": peeks, "lower_is_better": True})


def project(folder):
    files = {
        "lab/net.py": "import numpy\nfrom . import one\nimport parts.two\nfrom lab.three import THREE\n"
        "def Net():\n    import four\n    return one.ONE + parts.two.TWO + THREE + four.FOUR",
        "lab/one.py": "ONE = 1",
        "lab/parts/__init__.py": "",
        "lab/parts/two.py": "from .half import HALF\nTWO = 4 * HALF",
        "lab/parts/half.py": "HALF = 0.5",
        "lab/three.py": "THREE = 3",
        "lab/four.py": "FOUR = 4",
        "lab/secrets_of_patients.py": "",
    }
    for path, text in files.items():
        (folder / path).parent.mkdir(exist_ok=True)
        (folder / path).write_text(text)
    return make_study(written(folder, "a,b\n1,2"), {"models": {"own": {"module": f"{folder}/lab/net.py:Net"}}})


def only_code(study):
    (code,) = OwnCode.of(study).by_family["own"].values()
    return code


def test_a_file_takes_what_it_imports_and_nothing_else(tmp_path):
    study = project(tmp_path)
    code = only_code(study)
    assert code.load()() == 10
    assert len(code.files) == 7
    (tmp_path / "lab/four.py").write_text("FOUR = 5")
    assert only_code(study).load()() == 11
    assert only_code(study).digest != code.digest


def test_submit_sends_the_same_code(tmp_path):
    study = project(tmp_path)
    _write_archive(study, tmp_path / "sent.zip")
    zipfile.ZipFile(tmp_path / "sent.zip").extractall(tmp_path / "head")
    assert only_code(make_study(tmp_path / "head/study.yaml", {})) == only_code(study)


def test_a_module_that_needs_a_file_that_would_not_travel_is_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    written(tmp_path, "4", "width.txt")
    written(tmp_path, "from torch import nn\nopen('width.txt').close()\nNet = nn.Linear", "net.py")
    with pytest.raises(InputError, match="(?s)not in a new process.*width.txt"):
        plan_of(TABLE, models={"own": {"module": "net.py:Net"}})


@pytest.mark.parametrize(
    ("models", "message"),
    [
        ({"own": {"estimator": "sklearn.linear_model.Ridge"}}, "needs a classifier"),
        ({"own": {"estimator": "sklearn.svm.SVC", "kernl": "rbf"}}, "Did you mean 'kernel'"),
        ({"own": {"estimator": "no_such_library.Model"}}, "No module named 'no_such_library'"),
        ({"logistic": {"estimator": "sklearn.svm.SVC"}}, "a family name of its own"),
    ],
)
def test_a_wrong_estimator_is_refused_before_training(models, message):
    with pytest.raises(InputError, match=message):
        plan_of(TABLE, models=models)


def test_an_own_metric_needs_a_direction_and_an_own_loss_a_plain_outcome():
    with pytest.raises(InputError, match="lower_is_better"):
        make_study(None, {"metric": scaled})
    with pytest.raises(InputError, match="is trained on 'cross_entropy'"):
        plan_of(followed_patients(), **FOLLOWED, models={"ann": {"loss": scaled}})


def test_an_inner_key_changes_one_value_of_a_study(tmp_path):
    file = written(tmp_path, "models: {ann: {epochs: 7}, cnn: {}}\nkinds: {a: number}", "study.yaml")
    study = make_study(file, parse_assignments(["models.ann.learning_rate=[0.1, 0.2]", "kinds.bp.high=category"]))
    assert study.models == {"ann": {"epochs": [7], "learning_rate": [0.1, 0.2]}, "cnn": {}}
    assert study.kinds == {"a": "number", "bp.high": "category"}


@pytest.mark.parametrize("family", ["ann", "own"])
def test_a_network_that_cannot_fit_is_refused_with_the_limit(family, tmp_path, monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: type("Memory", (), {"total": 8e9}))
    text = "from torch import nn\nNet = lambda a, b: nn.Sequential(*map(nn.Linear, [a, 9999, 9999], [9999, 9999, b]))"
    axes = {"layers": "9999-9999"} if family == "ann" else {"module": f"{written(tmp_path, text, 'net.py')}:Net"}
    plan = plan_of(TABLE, models={family: axes})
    with pytest.raises(InputError, match=r"needs about 14\.\d GB for its 5 folds, and this machine has 8.0 GB"):
        check_memory(plan, searcher_for(plan).forecast())
