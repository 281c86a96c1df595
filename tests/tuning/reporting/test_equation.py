"""A reader who has only the printed page gets the equation's own predictions."""

import html
import re

import numpy as np
import pandas as pd
import pytest
from followed import followed_patients, measured_patients
from support import patients

from caretune.datasets.preprocessing.encoding import Encoder
from caretune.models.equation_fitting import fit_equation
from caretune.models.tasks.survival.task import Survival

# The table of each run, and the page's formula.
RUNS = {
    "binary": (patients(500), "1 / (1 + exp(−sum))", lambda sums: 1 / (1 + np.exp(-sums))),
    "multiclass": (
        patients(400, classes=3),
        "exp(its sum) / (1 + the total of exp(sum)",
        lambda sums: np.exp(sums) / (1 + np.exp(sums).sum(1, keepdims=True)),
    ),
    "competing": (followed_patients(700, competing=True), "1 − exp(−exp(sum))", lambda sums: 1 - np.exp(-np.exp(sums))),
    "skewed": (measured_patients(700, skewed=True), "The sum is the prediction", lambda sums: sums),
}


def printed(page, kind):
    body = re.search(rf'(?s)<table class="{kind}">(.*?)</table>', page)[1]
    return [[html.unescape(cell).strip() for cell in re.split("<td[^>]*>", row)[1:]] for row in body.split("<tr>")[2:]]


def by_hand(lines, table):
    constants = np.concatenate([np.array(line[2:], float) for line in lines if line[0] == "Constant"])
    sums = np.tile(constants, (len(table), 1))
    for column, when, *points in (line for line in lines if line[0] != "Constant"):
        cells = table[column]
        if limits := re.fullmatch(r"for each unit, kept within (\S+) to (\S+)", when):
            times = cells.astype(float).clip(*map(float, limits.groups())).fillna(0)
        else:
            times = cells.isna() if when == "is empty" else "is “" + cells.str.lower() + "”" == when
        sums += np.outer(times, np.array(points, float))
    return sums


@pytest.mark.parametrize("name", RUNS)
def test_the_printed_numbers_give_the_equations_predictions(name, request):
    run = request.getfixturevalue(name)
    table, formula, from_sums = RUNS[name]
    page = (run.path / "report.html").read_text()
    assert formula in " ".join(page.split())
    held = pd.read_csv(run.path / "predictions.csv")
    lines = printed(page, "equation")
    np.testing.assert_allclose(
        from_sums(by_hand(lines, table.iloc[held.row - 1])), held.filter(like="equation"), atol=1e-5
    )
    assert {"age", "crp"} <= {line[0] for line in lines}

    example = pd.DataFrame([{column: cell for column, cell, *_ in printed(page, "example")}])
    shown = re.findall(r"the sum(?: for “.*?”)? is (-?[\d.]*\d)", page)
    np.testing.assert_allclose(by_hand(lines, example)[0], np.array(shown, float), rtol=1e-4)
    headline = "r2" if name == "skewed" else "auc"
    assert run.summary["equation"]["test"][headline] > run.summary["test"][headline] - 0.1


def test_a_time_to_an_event_gets_its_true_hazard_ratios_and_no_useless_predictor():
    table = followed_patients(6000).astype({"ward": "category"})
    encoder = Encoder.fit(table, ["age", "ward", "weight"], "robust")
    y = table[["days", "outcome"]].to_numpy(float)
    task = Survival([730.0], "1", [], "days").fitted_to(y)
    age, ward, *rest = fit_equation(task, encoder.features, encoder.values(table), y, np.arange(6000) % 5).terms
    assert age.per_unit[0] == pytest.approx(0.5 / 12, rel=0.15)
    ratios = {level: ward.by_level.get(level, [0])[0] for level in "ABC"}
    assert ratios["C"] - ratios["A"] == pytest.approx(0.6, abs=0.12)
    assert all(abs(term.per_unit[0]) < 0.005 for term in rest)
