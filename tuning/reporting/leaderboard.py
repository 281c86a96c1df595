"""What the table of trials shows of the hyperparameters."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ...models.trials import Scores
from ..storage.trials_table import hyperparameter_columns, score_column

FIXED_KEYS_SHOWN = 2  # For a family with a single configuration, so many of its settings stand for the rest.


@dataclass(frozen=True)
class Entry:
    """One line of a leaderboard."""

    id: str
    family: str
    status: str
    epochs_trained: int
    scores: Scores
    settings: str
    """Its values on the axes that were searched."""


@dataclass(frozen=True)
class Influence:
    family: str
    key: str
    share: float
    """The share of the variance in the family's ranks that this axis explains."""
    best: str
    """The value with the best mean rank."""


def _shown(value: Any) -> str:
    if pd.isna(value):
        return "none"
    return f"{value:g}" if isinstance(value, float) else str(value)


def _searched_keys(trials: pd.DataFrame) -> dict[str, list[str]]:
    """By family, the hyperparameters that vary."""
    keys = hyperparameter_columns(trials)
    searched = {}
    for family, rows in trials.groupby("model", sort=False):
        varied = [key for key in keys if rows[key].nunique(dropna=False) > 1]
        fixed = [key for key in keys if rows[key].notna().all()]
        searched[family] = varied or fixed[:FIXED_KEYS_SHOWN]
    return searched


def entries(trials: pd.DataFrame, rows: pd.DataFrame, metrics: Sequence[str]) -> list[Entry]:
    """`rows` are some rows of `trials`."""
    searched = _searched_keys(trials)
    return [
        Entry(
            id=row["id"],
            family=row["model"],
            status=row["status"],
            epochs_trained=row["epochs_trained"],
            scores={metric: row[score_column(metric)] for metric in metrics},
            settings=", ".join(f"{key} {_shown(row[key])}" for key in searched[row["model"]]),
        )
        for row in rows.to_dict("records")
    ]


def influences(trials: pd.DataFrame) -> list[Influence]:
    """One for each axis, the strongest first. `trials` must be in order of rank."""
    found = []
    for family, keys in _searched_keys(trials).items():
        rows = trials[trials["model"] == family]
        ranks = pd.Series(range(len(rows)), rows.index, dtype=float)
        for key in keys:
            by_value = ranks.groupby(rows[key].map(_shown))
            if 1 < by_value.ngroups < len(rows):
                share = by_value.transform("mean").var() / ranks.var()
                found.append(Influence(family, key, float(share), by_value.mean().idxmin()))
    return sorted(found, key=lambda influence: -influence.share)
