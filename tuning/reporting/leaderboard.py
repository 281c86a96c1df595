"""All trials as one table, and what it shows of the hyperparameters."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

import pandas as pd

from ...models.problem import Outcome
from ...models.scores import SELECTION

RESULT_COLUMNS = ["status", "epochs_trained", "best_epoch", *(f"cv_{name}" for name in SELECTION), "note"]


def trials_table(outcomes: Sequence[Outcome]) -> pd.DataFrame:
    """A row a configuration, in the order given."""
    keys = list(dict.fromkeys(key for outcome in outcomes for key in outcome.config.params))
    table = {"id": [o.config.id for o in outcomes], "model": [o.config.model for o in outcomes]}
    for key in keys:
        values = (outcome.config.params.get(key) for outcome in outcomes)
        name = f"{key}_" if key in table or key in RESULT_COLUMNS else key  # A module's own key may be any word.
        table[name] = pd.Series([json.dumps(v) if isinstance(v, list) else v for v in values], dtype=object)
    results = [
        (o.status, o.epochs_trained, o.best_epoch, *map(o.scores.get, SELECTION), (o.note.splitlines() or [""])[-1])
        for o in outcomes
    ]
    return pd.concat([pd.DataFrame(table), pd.DataFrame(results, columns=RESULT_COLUMNS)], axis=1)


def _searched(trials: pd.DataFrame) -> dict[str, list[str]]:
    """By family, the hyperparameters that vary."""
    keys = [key for key in trials.columns if key not in ("run", "id", "model", *RESULT_COLUMNS)]
    return {
        family: [key for key in keys if rows[key].nunique(dropna=False) > 1]
        or [k for k in keys if rows[k].notna().all()][:2]
        for family, rows in trials.groupby("model", sort=False)
    }


def shown(value: Any) -> str:
    return "none" if pd.isna(value) else f"{value:g}" if isinstance(value, float) else str(value)


def with_settings(trials: pd.DataFrame, rows: pd.DataFrame) -> list[dict[str, Any]]:
    """Some `rows` of the table, each with `settings`: its values on the axes that were searched."""
    searched = _searched(trials)
    return [
        row | {"settings": ", ".join(f"{key} {shown(row[key])}" for key in searched[row["model"]])}
        for row in rows.to_dict("records")
    ]


def influences(trials: pd.DataFrame) -> list[dict[str, Any]]:
    """For each axis, the share of the variance in its family's ranks that it explains, and its best value."""
    found = []
    for family, keys in _searched(trials).items():
        rows = trials[trials["model"] == family]
        ranks = pd.Series(range(len(rows)), rows.index, dtype=float)
        for key in keys:
            groups = ranks.groupby(rows[key].map(shown))
            if 1 < groups.ngroups < len(rows):
                share = ((groups.transform("mean") - ranks.mean()) ** 2).sum() / ((ranks - ranks.mean()) ** 2).sum()
                found.append({"family": family, "key": key, "share": float(share), "best": groups.mean().idxmin()})
    return sorted(found, key=lambda row: -row["share"])
