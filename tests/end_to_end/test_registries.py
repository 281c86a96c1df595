"""A family, a searcher or a task that is defined outside the package needs only its registry."""

import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from support import ROOT, SMALL, patients, write_study

from caretune.datasets import InputError
from caretune.models.families import register_family
from caretune.models.families.logistic import Logistic
from caretune.models.packs import trainings_of
from caretune.models.tasks import TASKS
from caretune.models.tasks.classes.task import Classes
from caretune.models.trials import Config
from caretune.tuning import load
from caretune.tuning.search.history import Stage
from caretune.tuning.search.searchers import SEARCHERS
from caretune.tuning.search.searchers.base import Round, Searcher
from caretune.tuning.storage.folder import Run


@pytest.mark.slow
def test_the_family_in_the_docs_is_searched_blended_reported_and_loaded(tmp_path):
    page = (ROOT / "docs/architecture.md").read_text().split("### A family")[1]
    family = re.search(r"(?s)```python\n(.*?)```", page)[1]
    settings = SMALL | {"models": {"bayes": {"smoothing": [1e-9, 10]}, "logistic": {"c": 1}}, "blend": True}
    write_study(tmp_path, patients(), settings)
    use = 'tune("study.yaml", out="run"); load("run").predict("cohort.csv").to_csv("predicted.csv")'
    (tmp_path / "script.py").write_text(f"{family}\nfrom caretune.tuning import load, tune\n{use}\n")
    subprocess.run([sys.executable, "script.py"], cwd=tmp_path, check=True, timeout=300)

    result = Run.open(tmp_path / "run")
    own = result.trials.query("model == 'bayes'")
    assert sorted(own.smoothing) == [1e-9, 10]
    assert own.id.iloc[0] in result.summary["members"]
    assert result.summary["families"]["bayes"]["auc"] > 0.7
    assert "smoothing 10" in (result.path / "report.html").read_text()
    assert list(result.path.glob(f"tensorboard/* {own.id.iloc[0]}"))
    held = pd.read_csv(result.path / "predictions.csv")
    predicted = pd.read_csv(tmp_path / "predicted.csv").probability_yes[held.row - 1]
    np.testing.assert_allclose(predicted, held.probability_yes, atol=1e-6)
    with pytest.raises(InputError, match="family 'bayes'.*register_family"):
        load(result.path)


def test_a_name_is_registered_once():
    with pytest.raises(ValueError, match="already a family called 'logistic'"):
        register_family(Logistic())


class Doubling(Searcher):
    """Doubles the best `c` so far, three times."""

    def round_at(self, phase, c):
        return Round(Stage(phase, 0), trainings_of([Config.of("logistic", {"c": c})], self.plan.families))

    def ask(self, history):
        for phase in range(4):
            earlier = history.before(phase).latest()
            this = self.round_at(phase, 2 * earlier[0].config.params["c"] if earlier else 0.001)
            if not this.is_done(history):
                return this
        return None

    def forecast(self):
        return [self.round_at(phase, 1.0 + phase) for phase in range(4)]


def test_a_searcher_from_outside_chooses_what_is_trained(run, monkeypatch):
    with pytest.raises(InputError, match="search: there is no 'doubling'"):
        run(patients(), search="doubling")
    monkeypatch.setitem(SEARCHERS, "doubling", Doubling)
    assert run(patients(), search="doubling").trials.c.tolist() == [0.008, 0.004, 0.002, 0.001]


def test_a_task_from_outside_scores_and_judges_the_run(run, monkeypatch):
    class Cautious(Classes):
        def verdict(self, scores):
            return f"Nothing is certain, even at an AUC of {scores.model['auc']:.2f}."

        def prediction_columns(self, p, answers):
            return {"odds": p[:, 1] / p[:, 0]}

    monkeypatch.setitem(TASKS, "classes", Cautious)
    result = run(patients(), models={"logistic": {"c": 1}})
    assert f"even at an AUC of {result.summary['test']['auc']:.2f}." in (result.path / "report.html").read_text()
    assert list(load(result.path).predict(patients().dropna()))[:3] == ["patient_id", "odds", "lower"]
