"""The shipped model's curves, calibration, importances and strata, on held-out rows."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ...datasets.encoding import missing_share
from ...models.problem import Array
from ...models.scores import row_losses, scored_classes, sweep
from ..development import Developed
from .evaluation import Predictions, interval

POINTS = 100
PERMUTED_COLUMNS, PERMUTED_ROWS = 40, 500
MOST_LEVELS, FEWEST_ROWS, FEWEST_EVENTS = 12, 10, 5


def _line(x: Array, y: Array) -> list[list[float]]:
    kept = np.unique(np.linspace(0, len(x) - 1, POINTS).round().astype(int))
    return np.stack([x[kept], y[kept]], 1).round(4).tolist()  # type: ignore[no-any-return]


def calibration_terms(event: Array, risk: Array) -> dict[str, float]:
    """The slope of the outcome on the risk's logit, and the intercept with that slope held at 1."""
    logit = np.log(np.clip(risk, 1e-9, 1 - 1e-9)) - np.log1p(-np.clip(risk, 1e-9, 1 - 1e-9))

    def fit(design: Array, offset: Array) -> Array:
        terms = np.zeros(design.shape[1])
        for _ in range(60):
            p = 0.5 + 0.5 * np.tanh((design @ terms + offset) / 2)
            step = np.linalg.lstsq((design.T * (p * (1 - p))) @ design, design.T @ (event - p))[0]
            terms += np.clip(step, -2, 2)
            if np.abs(step).max() < 1e-7:
                return terms
        return terms * np.nan  # The classes are separated, and no finite fit exists.

    ones = np.ones((len(risk), 1))
    separated = event.all() or not event.any() or np.ptp(logit) == 0 or risk[event].min() > risk[~event].max()
    slope = math.nan if separated else float(fit(np.column_stack([ones, logit]), 0 * logit)[1])
    return {"slope": slope, "intercept": float(fit(ones, logit)[0])}


def net_benefit(event: Array, risk: Array, thresholds: Array) -> Array:
    odds = thresholds / (1 - thresholds)
    return np.array([np.mean((risk >= cut) * np.where(event, 1, -harm)) for cut, harm in zip(thresholds, odds)])


def class_curves(held: Predictions) -> dict[int, dict[str, Any]]:
    """By class, one against the rest. With two classes, the positive one only."""
    curves = {}
    for k in scored_classes(held.p.shape[1]):
        event, risk = held.y == k, held.p[:, k]
        if not event.any():
            continue
        _, (true,), (false,) = sweep(event, risk)
        bins = np.array_split(np.argsort(risk, kind="stable"), min(10, max(1, len(risk) // 20)))
        thresholds = np.linspace(0.01, min(0.95, max(0.3, 3 * event.mean())), 50)
        curves[k] = {
            "roc": _line(np.append(0, false / false[-1]), np.append(0, true / true[-1])),
            "precision_recall": _line(true / true[-1], true / (true + false)),
            "calibration": [[float(risk[rows].mean()), float(event[rows].mean())] for rows in bins],
            "net_benefit": _line(thresholds, net_benefit(event, risk, thresholds)),
            "treat_all": _line(thresholds, net_benefit(event, np.ones(len(risk)), thresholds)),
            "prevalence": float(event.mean()),
            **calibration_terms(event, risk),
        }
    return curves


def confusion(held: Predictions) -> list[list[int]]:
    classes = held.p.shape[1]
    return np.bincount(held.y * classes + held.predicted, minlength=classes**2).reshape(classes, -1).tolist()


def permutation_importance(tested: Sequence[Developed], strongest: Sequence[str], seed: int) -> list[dict[str, Any]]:
    """The rise in held-out log loss when an original column is shuffled, its indicator and levels with it."""
    names, random = strongest[:PERMUTED_COLUMNS], np.random.default_rng(seed)
    rises = np.zeros(len(names))
    for split in tested:
        encoded, share = split.encoded, PERMUTED_ROWS // len(tested)
        rows, encoder = np.resize(random.permutation(len(encoded.test_y)), share), encoded.preparation.encoder
        x = np.tile(encoded.test_x[rows], (len(names) + 1, 1, 1))
        for shuffled, name in zip(x[1:], names):
            if name in encoder.names:
                columns = encoder.owners == encoder.names.index(name)
                shuffled[:, columns] = shuffled[:, columns][random.permutation(share)]
        p = split.predict(split.shipped, x.reshape(-1, x.shape[2]))
        losses = row_losses(np.tile(encoded.test_y[rows], len(x)), p).reshape(len(x), -1).mean(1)
        rises += (losses[1:] - losses[0]) / len(tested)
    return [{"column": names[i], "rise": float(rises[i])} for i in np.argsort(-rises, kind="stable")]


def _stratum(name: str, held: Predictions, seed: int) -> dict[str, Any]:
    counts = np.bincount(held.y, minlength=held.p.shape[1]).tolist()
    enough = sorted(counts)[-2] >= FEWEST_EVENTS  # Resamples of three events cannot show how little they say.
    auc = interval(held.resampled(seed, 200)["auc"]) if enough else [math.nan, math.nan]
    return {"name": name, "rows": len(held.y), "classes": counts, **held.scores(), "auc_interval": auc}


def _strata(levels: pd.Series, held: Predictions, seed: int) -> list[dict[str, Any]]:
    """A level of under ten rows could point at a patient, so those are pooled, or not shown."""
    sizes = levels.value_counts(sort=False).sort_index()
    shown = sizes[sizes >= FEWEST_ROWS].nlargest(MOST_LEVELS).sort_index().index
    masks = {str(level): (levels == level).to_numpy() for level in shown}
    masks |= {
        "(empty)": levels.isna().to_numpy(),
        "(smaller groups)": (levels.notna() & ~levels.isin(shown)).to_numpy(),
    }
    return [_stratum(name, held.subset(rows), seed) for name, rows in masks.items() if rows.sum() >= FEWEST_ROWS]


def by_completeness(tested: Sequence[Developed], held: Predictions, seed: int) -> list[dict[str, Any]]:
    parts = [split.encoded for split in tested]
    empty = np.concatenate([missing_share(part.test, part.preparation.encoder.names) for part in parts])
    names = ["no gaps", "up to 25% empty", "25% to 50% empty", "50% to 75% empty", "over 75% empty"]
    strata = _strata(pd.Series(pd.cut(empty, [-1, 0, 0.25, 0.5, 0.75, 1], labels=names)), held, seed)
    meeting = np.concatenate([part.preparation.selection.complete(part.test) for part in parts])
    if FEWEST_ROWS <= meeting.sum() < len(meeting):
        strata.insert(0, _stratum("meets Missing Care's row rule", held.subset(meeting), seed))
    return strata


def by_subgroup(tested: Sequence[Developed], name: str, held: Predictions, seed: int) -> list[dict[str, Any]]:
    """A number with many values is cut at its quartiles."""
    cells = pd.concat([split.encoded.test[name] for split in tested], ignore_index=True)
    if pd.api.types.is_float_dtype(cells):
        if cells.nunique() > MOST_LEVELS:
            cells = pd.qcut(cells, 4, duplicates="drop", precision=6)
            bands = cells.cat.categories
            names = [f"{f'over {band.left:g}, ' * (i > 0)}up to {band.right:g}" for i, band in enumerate(bands)]
            cells = cells.cat.rename_categories(names)
        else:
            cells = cells.map("{:g}".format, na_action="ignore")
    return _strata(cells, held, seed)
