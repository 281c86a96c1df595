import html
import json
import re
import shutil
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from support import caretune, patients

from caretune.models.tasks.results import LineChart
from caretune.tuning import load, runner
from caretune.tuning.cli.terminal import print_run
from caretune.tuning.reporting.charts import Studio
from caretune.tuning.reporting.comparison import compare
from caretune.tuning.reporting.page import write_report
from caretune.tuning.reporting.run_files import RunFiles
from caretune.tuning.storage.sheets import write_table


def test_a_report_is_rebuilt_from_the_folder_alone(binary, tmp_path):
    page = (binary.path / "report.html").read_text()
    copy = shutil.copytree(binary.path, tmp_path / "copy")
    (copy / "report.html").unlink()
    caretune("report", copy)
    assert (copy / "report.html").read_text() == page
    assert binary.summary["verdict"] in page
    assert json.loads((copy / "run.json").read_text())["identity"]["data"] in page
    assert "known at the time of prediction" in page
    figures = {path.stem: ElementTree.parse(path) for path in copy.glob("figures/*.svg")}
    assert set(figures) >= {
        "roc",
        "precision-recall",
        "calibration",
        "decision-curve",
        "importance",
        "missingness",
        "learning-rnn-loss",
    }


def test_neither_the_report_nor_the_model_holds_anything_of_one_patient(run):
    """One patient has values that nobody else has. The run's summaries of a column must not give them back."""
    table = patients().assign(remark=[f"seen on the ward by team {number}" for number in range(300)])
    telltales = {"patient_id": "P0-TELLTALE", "age": 117.0, "crp": 98765.4321, "remark": "lives alone at Telltale Farm"}
    table.loc[:0, list(telltales)] = list(telltales.values())
    result = run(table, subgroups=["ward", "smoker"], validation="nested", outer_folds=2, models={"logistic": {"c": 1}})
    for name in ("report.html", "summary.json", "details.json", "model/model.json"):
        text = (result.path / name).read_text().casefold()
        assert not re.search(r"telltale|p0000|98765\.|9\.877e|team \d", text), name


def methods(result):
    return " ".join(html.unescape((result.path / "report.html").read_text().split('class="methods">')[1]).split())


def test_the_methods_give_the_exclusions_and_call_variable_selection_by_its_name(run):
    table = patients().assign(outcome=lambda t: t.outcome.mask(t.index % 3 == 0))
    care = {"method": "importance", "top": 2}
    text = methods(run(table, unlabelled="<empty>", drop="ward", missing_care=care, models={"logistic": {"c": 1}}))
    assert "'With a label' leaves 200 of 300 rows" in text
    assert "The authors left out 'ward'." in text
    assert "which is variable selection" in text


def test_the_methods_say_what_was_done(binary, nested):
    events = (patients(500).outcome == "yes").sum()
    assert f"from 5 candidate predictors in 500 rows ({events} with the outcome “yes”)." in methods(binary)
    assert "The event was 'yes', as the labels say. A stratified random 30%" in methods(binary)
    assert f"We searched {len(binary.trials)} configurations" in methods(binary)
    assert "nested cross-validation, with 5 stratified outer folds:" in methods(nested)
    assert "widened by √2" in methods(nested)
    assert "widened" not in methods(binary)


def test_a_chart_puts_each_point_where_its_axes_say_and_embeds_its_font(tmp_path):
    chart = LineChart("Title", "x", "y", {"line": [[0, 0], [5, 0.25], [10, 1]]}, x_range=(0, 10), y_range=(0, 1))
    with Studio() as studio:
        svg = studio.draw({"one": chart}, tmp_path, as_pdf=["one"])["one"]
    (path,) = re.findall(r'<path d="([^"]*)" clip-path', svg)
    first, middle, last = np.array(re.findall(r"[\d.]+", path), float).reshape(3, 2)
    np.testing.assert_allclose((middle - first) / (last - first), [0.5, 0.25], atol=1e-4)
    assert b"/FontFile2" in (tmp_path / "one.pdf").read_bytes()


def test_importance_finds_the_columns_that_matter(binary):
    importance = json.loads((binary.path / "details.json").read_text())["results"]["importance"]
    assert {row["column"] for row in importance[:2]} == {"age", "crp"}
    intervals = {row["column"]: row["interval"] for row in importance}
    assert intervals["age"][0] > 0
    assert intervals["smoker"][0] < 0 < intervals["smoker"][1]


def test_a_panels_gap_is_credited_to_the_panel_and_to_none_of_its_tests(run):
    table = patients(600).drop(columns=["crp", "rare_test"])
    random = np.random.default_rng(0)
    ordered = random.random(600) < np.where(table.outcome == "yes", 0.85, 0.15)
    table[["sodium", "urea"]] = np.where(ordered[:, None], random.normal(size=(600, 2)), np.nan)
    result = run(table, models={"logistic": {"c": 1}}, not_leaks="all")
    importance = json.loads((result.path / "details.json").read_text())["results"]["importance"]
    rises = {row["column"]: row["rise"] for row in importance}
    assert importance[0]["column"] == "The panel of 'sodium', 'urea'"
    assert max(rises["sodium"], rises["urea"]) < importance[0]["rise"] / 10


def test_table_1_has_the_cohorts_own_medians_and_counts(binary):
    page = " ".join(re.sub("<.*?>", " ", (binary.path / "report.html").read_text()).split())
    table = patients(500)
    groups = [table, table[table.outcome == "no"], table[table.outcome == "yes"]]
    ages = ("{1:.0f} ({0:.0f} to {2:.0f})".format(*each.age.quantile([0.25, 0.5, 0.75])) for each in groups)
    assert f"age {' '.join(ages)}" in page
    wards = (f"{(each.ward == 'C').sum()} ({(each.ward.dropna() == 'C').mean():.0%})" for each in groups)
    assert f"ward: c {' '.join(wards)}" in page


@pytest.mark.parametrize("name", ["binary", "multiclass", "nested", "competing", "skewed"])
def test_clinical_results_come_first_and_every_link_and_sentence_is_whole(name, request):
    page = (request.getfixturevalue(name).path / "report.html").read_text()
    headings = re.findall(r"<h2.*?>(.*?)</h2>", page)
    assert headings[:2] + headings[-3:] == ["Verdict", "The patients", "Methods", "TRIPOD+AI", "The search"]
    assert all(f'id="{target}"' in page for target in re.findall(r'<a href="#(.*?)"', page))
    text = re.sub(r"(?s)<svg.*?</svg>|<style.*?</style>|<.*?>", " ", page)
    assert not re.findall(r"\w+[a-z]\.[A-Z]\w+|\bnan\b|\bNone\b", text)


def test_shuffled_labels_are_no_better_than_chance(run):
    table = patients(1000)
    models = {"logistic": {"c": 1}, "extra_trees": {"trees": 5}}
    result = run(table.assign(outcome=np.random.default_rng(0).permutation(table.outcome)), models=models, blend=True)
    assert "little or no better than chance" in (result.path / "report.html").read_text().split("<table>")[0]


def test_an_unfinished_run_has_a_report(run, tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "fit_split_models", lambda *args, **options: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        run(patients(), out=tmp_path / "cut")
    page = write_report(RunFiles.read(tmp_path / "cut"), tmp_path / "cut").read_text()
    assert "This run is unfinished" in page
    assert "<td style" in page
    assert "ann-" in page


@pytest.mark.slow
def test_runs_are_ranked_by_selection_score_and_only_on_the_same_folds(run, tmp_path):
    weak, strong = (run(patients(), models={"logistic": {"c": c}}) for c in (1e-4, 0.3))
    other = run(patients(), seed=1)
    summary = weak.summary | {"test": weak.summary["test"] | {"auc": 1.0, "log_loss": 0.0}}
    (weak.path / "summary.json").write_text(json.dumps(summary))
    (tmp_path / "merged").mkdir()
    groups = compare([weak.path, other.path, strong.path], tmp_path / "merged")
    assert [[each.name for each in group.runs] for group in groups] == [["run1", "run0"], ["run2"]]
    assert pd.read_csv(tmp_path / "merged/trials.csv").run.tolist() == ["run1", "run0", "run2"]
    for _ in range(2):
        assert "not ranked against" in caretune("report", weak.path, other.path, "--out", tmp_path / "again").stdout
    (tmp_path / "trials.csv").write_text("the clinic's own")
    for taken in (weak.path, tmp_path, tmp_path / "trials.csv"):
        assert "could be lost" in caretune("report", weak.path, other.path, "--out", taken, status=2).stderr
    assert (tmp_path / "trials.csv").read_text() == "the clinic's own"


@pytest.mark.drawn
def test_a_tables_text_stays_text(run, tmp_path, capsys):
    name = "<script>$^$年龄</script>[bold]\x1b[31m{{7*7}}"
    table = patients().rename(columns={"age": name})
    table = table.assign(
        outcome=table.outcome.map({"yes": "=1+1", "no": "<b>no"}),
        patient_id="@" + table.patient_id,
        again=table.outcome,
    )
    result = run(table.rename(columns={"again": "[/x]\x1b[2J"}), subgroups=name, positive="=1+1", not_leaks="all")
    page = (result.path / "report.html").read_text()
    assert "<script" not in page
    assert "<b>no" not in page
    assert "&lt;script&gt;" in page
    assert "{{7*7}}" in page
    assert all(ElementTree.parse(path) for path in result.path.glob("figures/*.svg"))
    assert "&lt;script&gt;" in (result.path / "figures/importance.svg").read_text()
    print_run(result.path)
    assert "\x1b" not in capsys.readouterr().out
    assert set(pd.read_csv(result.path / "predictions.csv").outcome) == {"'=1+1", "<b>no"}
    write_table(tmp_path / "p.csv", [load(result.path).predict(table.rename(columns={"again": "[/x]\x1b[2J"}))])
    assert pd.read_csv(tmp_path / "p.csv").patient_id.str.startswith("'@").all()
