"""What the report says of the table. Only counts and shares leave here, never a patient's row."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ...datasets.encoding import Feature, missing_share
from ...datasets.leaks import Screen
from ...datasets.preparation import fate
from ...models.problem import digest
from ..matrices import Encoded
from ..plan import Plan

BANDS, BAND_ROWS, PICTURED_COLUMNS = 24, 20, 120


def _filling(feature: Feature | None) -> str:
    if feature is None:
        return ""
    value = f"filled with {feature.fill:.4g}" if feature.scale else "no level" if feature.one_hot else ""
    return ", ".join(filter(None, [value, "marked as empty" * feature.indicator]))


def _picture(frame: pd.DataFrame, missing: pd.Series) -> dict[str, Any]:
    """The share empty by column and by band of at least 20 rows, both in order of emptiness."""
    names = list(missing.sort_values(kind="stable").index)
    names = names[:: -(-len(names) // PICTURED_COLUMNS)]
    order = np.argsort(missing_share(frame, names), kind="stable")
    starts = np.linspace(0, len(order), max(1, min(BANDS, len(order) // BAND_ROWS)), endpoint=False).astype(int)
    sizes = np.diff(starts, append=len(order))
    shares = [np.add.reduceat(frame[name].isna().to_numpy()[order], starts, dtype=float) / sizes for name in names]
    return {"columns": names, "shares": np.round(shares, 2).tolist()}


def _flow(plan: Plan, encoded: Sequence[Encoded]) -> list[dict[str, Any]]:
    problem, predictors = encoded[0].problem, len(plan.cohort.predictors)
    kept = len(encoded[0].preparation.encoder.names)
    flow = [step | {"columns": len(plan.cohort.table.columns)} for step in plan.rows.flow]
    external = (
        [step | {"step": f"Test file: {step['step']}", "columns": ""} for step in plan.external.flow]
        if plan.external
        else []
    )
    held = np.concatenate([each.test_y for each in encoded])
    for step, y, columns in (
        ("Candidate predictors", plan.rows.y, predictors),
        ("Development" if len(encoded) == 1 else "Development of the shipped model", problem.y, predictors),
        ("Trained on, after Missing Care", problem.y[problem.trainable], kept),
        ("Held out" if len(encoded) == 1 else f"Held out in turn, over {len(encoded) - 1} outer folds", held, kept),
    ):
        counts = np.bincount(y, minlength=len(plan.classes)).tolist()
        flow.append({"step": step, "rows": len(y), "classes": counts, "columns": columns})
    return flow[:-1] + external + flow[-1:]


def describe_data(plan: Plan, encoded: Sequence[Encoded], screened: Screen) -> dict[str, Any]:
    cohort, preparation, split = plan.cohort, encoded[0].preparation, plan.splits[0]
    missing = pd.Series({name: 1 - cells.count() / len(cells) for name, cells in plan.rows.frame.items()})
    features = {feature.name: feature for feature in preparation.encoder.features}
    parts = plan.rows.frame.index[split.development].to_numpy(), plan.rows.y, split.fold
    return {
        "name": plan.source.name,
        "sha256": plan.source.fingerprint,
        "splits": digest([plan.source.fingerprint, plan.classes, *(part.tobytes() for part in parts)]),
        "classes": plan.classes,
        "patients": int(plan.rows.patients.max()) + 1,
        "notes": cohort.notes,
        "flow": _flow(plan, encoded),
        "columns": [
            {"name": name, "kind": kind, "missing": float(missing[name]), "gaps": _filling(features.get(name)),
             "fate": fate(name, cohort.left_out, preparation)}
            for name, kind in cohort.table.kinds.items()
        ],
        "picture": _picture(plan.rows.frame, missing[cohort.predictors]),
        "missing_care": {
            "method": preparation.care.method,
            "max_column_missing": preparation.care.max_column_missing,
            "top": preparation.care.top,
            "max_row_missing": preparation.selection.max_row_missing,
            "note": preparation.selection.note,
            "comparison": preparation.comparison,
        },
        "leaks": screened.leaks,
        "strongest": [row for row in screened.strongest if row["column"] in features],
        "warnings": screened.warnings,
    }  # fmt: skip
