"""Every command on made-up tables of many shapes, with default settings, and the fixed costs of starting."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
from harness import (
    CARETUNE,
    arguments,
    median_run,
    paper_study,
    points_of,
    print_table,
    remembered,
    run_caretune,
    run_peer,
    timed,
)

SHAPES = [
    "150x20x2",
    "150x20x10",
    "450x280x2",
    "450x280x10",
    "9000x30x2",
    "9000x30x10",
    "200000x100x2",
    "200000x100x10",
]
ONE = {
    "layers": ["32-16-8"],
    "activation": ["relu"],
    "learning_rate": [0.1],
    "momentum": [0.0],
    "batch_size": [45],
    "epochs": [50],
}
PREPARE = """
import sys
from caretune.tuning.cluster.session import Session
from caretune.tuning.study.loading import load_study
from caretune.tuning.study.matrices import encode_splits, prepare_splits
from caretune.tuning.study.plan import plan_for
from caretune.tuning.study.study import make_study
with Session() as session:
    study, dataset = load_study(make_study(sys.argv[1], {"target": "target"}), distribute=session.distribute)
    preparations = session.start_during(lambda: prepare_splits(dataset, study))
    encode_splits(dataset, plan_for(study, dataset), preparations, session.distribute)
"""
FROM_PYTHON = """
import sys, pandas
from caretune.tuning import load, tune
table = pandas.read_csv(sys.argv[1])
load(tune(table, target="target", out=sys.argv[2]).path).predict(table)
"""


def write_table(path, rows, columns, classes):
    """Numbers to three decimals, a tenth of the columns categories, and from none to 80% of a column empty."""
    random = np.random.default_rng(0)
    risks, table = random.gumbel(size=(rows, classes)), {}
    for index in range(columns):
        x = random.normal(size=rows)
        if index < 8:
            risks += np.outer(x + 0.3 * x**2, random.normal(size=classes)) * 0.6
        cells = np.array(list("abcde"))[np.digitize(x, [-1, 0, 0.5, 1])] if index % 10 == 3 else (50 + 10 * x).round(3)
        table[f"x{index}"] = pa.array(cells, mask=random.random(rows) < 0.8 * index / columns)
    table["target"] = (
        (risks - risks.mean(0)).argmax(1) if rows > 200 else np.argsort(np.argsort(risks[:, 0])) * classes // rows
    )
    pyarrow.csv.write_csv(pa.table(table), path)


def shown(result):
    return f"{result['seconds']:.1f} s" + (f", {result['gb']:.1f} GB" if result["seconds"] > 2 else "")


def commands(shape):
    with tempfile.TemporaryDirectory() as scratch:
        data, run = Path(scratch, "table.csv"), Path(scratch, "run")
        write_table(data, *map(int, shape.split("x")))
        return {
            "inspect": timed(CARETUNE, "inspect", data, "--target", "target"),
            "run": timed(CARETUNE, "run", data, "--target", "target", "--out", run),
            "predict": timed(CARETUNE, "predict", run, data, "--out", Path(scratch, "p.csv")),
            "report": timed(CARETUNE, "report", run),
        } | (
            {"python": timed(sys.executable, "-c", FROM_PYTHON, data, Path(scratch, "other"))}
            if shape in SHAPES[::4]
            else {}
        )


def fixed_costs(tasks):
    study = paper_study(tasks / "cervical.csv", {"ann": ONE})
    imports = "import torch, pandas, sklearn.ensemble"
    return {
        "A run of one configuration": median_run([run_caretune(study) for _ in range(3)]),
        "A Ray Tune script of one trial": median_run(
            [run_peer("ray-tune", study, points_of({"ann": ONE})) for _ in range(3)]
        ),
        "`--help`": median_run([timed(CARETUNE, "--help") for _ in range(5)]),
        f"`{imports}`": median_run([timed(sys.executable, "-c", imports) for _ in range(3)]),
    }


def large():
    found = {}
    with tempfile.TemporaryDirectory() as scratch:
        data, run = Path(scratch, "table.csv"), Path(scratch, "run")
        write_table(data, 2000, 100, 2)
        timed(CARETUNE, "run", data, "--target", "target", "--preset", "quick", "--out", run)
        for rows in (100_000, 1_000_000):
            write_table(data, rows, 100, 2)
            found[f"Preparing {rows:,} x 100"] = timed(sys.executable, "-c", PREPARE, data)
            found[f"`predict` on {rows:,} x 100"] = timed(
                CARETUNE, "predict", run, data, "--out", Path(scratch, "p.csv")
            )
    return found


def main():
    args = arguments(__doc__, shapes=SHAPES, parts=["fixed", "large"])
    results = {shape: remembered(args, f"shapes-{shape}", lambda shape=shape: commands(shape)) for shape in args.shapes}
    names = ["inspect", "run", "predict", "report", "python"]
    rows = [
        [shape.replace("x", " x "), *(shown(each[n]) if n in each else "" for n in names)]
        for shape, each in results.items()
    ]
    print_table(["Rows x columns x classes", *names], rows)
    parts = {"fixed": lambda: fixed_costs(args.tasks), "large": large}
    found = [item for part in args.parts for item in remembered(args, f"shapes-{part}", parts[part]).items()]
    print_table(["What", "Whole process"], [[name, shown(result)] for name, result in found])


if __name__ == "__main__":
    main()
