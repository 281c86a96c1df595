"""trials.csv: a row for each configuration."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from ...models.trials import TrialResult

TRIALS = "trials.csv"


def score_column(metric: str) -> str:
    return f"cv_{metric}"


def trials_table(results: Sequence[TrialResult], metrics: Sequence[str]) -> pd.DataFrame:
    """The rows are in the order given. The hyperparameters stand between `model` and `status`."""
    names = {
        "id": [result.config.id for result in results],
        "model": [result.config.family for result in results],
    }
    outcomes = {
        "status": [result.status for result in results],
        "epochs_trained": [result.epochs_trained for result in results],
        "best_epoch": [result.best_epoch for result in results],
        **{score_column(metric): [result.scores.get(metric) for result in results] for metric in metrics},
        "note": [result.note.rpartition("\n")[2] for result in results],
    }
    hyperparameters = {}
    for key in dict.fromkeys(key for result in results for key in result.config.params):
        values = [result.config.params.get(key) for result in results]
        heading = f"{key}_" if key in names or key in outcomes else key  # A module's own key may be any word.
        cells = [json.dumps(value) if isinstance(value, list) else value for value in values]
        hyperparameters[heading] = pd.Series(cells, dtype=object)
    return pd.DataFrame(names | hyperparameters | outcomes)


def hyperparameter_columns(trials: pd.DataFrame) -> list[str]:
    columns = list(trials.columns)
    return columns[columns.index("model") + 1 : columns.index("status")]


def read_trials(folder: Path) -> pd.DataFrame:
    return pd.read_csv(folder / TRIALS, dtype={"layers": str})  # Or a single layer, `64`, would be a number.
