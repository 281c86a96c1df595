"""The shipped model's mean prediction as one predictor changes, while each patient's other values stay as they are."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...datasets.arrays import Array
from ...datasets.preprocessing.encoding import FEWEST_PATIENTS, Feature
from ...datasets.preprocessing.marginals import Marginal
from ..storage.records import Dependence
from .split_models import SplitModels

MOST_PREDICTORS = 6
PATIENTS = 100
QUANTILES = np.linspace(0.03, 0.97, 11)
MOST_LEVELS = 8


def _grid(feature: Feature, marginal: Marginal, rows: int) -> tuple[Array, list[str]]:
    """The values to try, and their names if they are not numbers."""
    if feature.is_a_tick_box:
        return np.append([np.nan], marginal.values), ["empty", "ticked"]
    if feature.levels is None and len(marginal.values) == 2:
        return marginal.values, [f"{value:g}" for value in marginal.values]
    if feature.levels is None:
        return marginal.values if len(marginal.values) <= len(QUANTILES) else np.unique(
            marginal.quantiles(QUANTILES)
        ), []
    values = marginal.values[marginal.shares * feature.present * rows >= FEWEST_PATIENTS][:MOST_LEVELS]
    return values, [feature.levels[int(value)] for value in values]


def _dependence(shipped: SplitModels, position: int) -> Dependence | None:
    population = shipped.population
    encoder = population.encoder
    feature = encoder.features[position]
    grid, levels = _grid(feature, population.marginals[position], shipped.shipped.shape.rows)
    if len(grid) < 2:
        return None
    # One test of a panel cannot be there, or be missing, without the others.
    is_in_a_panel = any(position in members for members in encoder.panels)
    values = shipped.sampled_values
    usable = np.flatnonzero(~np.isnan(values[position])) if is_in_a_panel else np.arange(values.shape[1])
    patients = np.random.default_rng(0).permutation(usable)[:PATIENTS]
    versions = np.repeat(values[:, None, patients], len(grid) + 1, axis=1)
    versions[position] = np.append(grid, [np.nan])[:, None]
    p = shipped.predict(encoder.encode_values(versions)).reshape(*versions.shape[1:], -1)
    columns = shipped.shipped.task.curve_columns
    means = p.mean(1)[:, list(columns.values())]
    shows_its_gap = not (is_in_a_panel or feature.is_a_tick_box or population.seldom_empty[position])
    return Dependence(
        column=feature.name,
        values=[] if levels else grid.tolist(),
        levels=levels,
        means=dict(zip(columns, means[:-1].T.tolist())),
        if_empty=means[-1, 0] if shows_its_gap and len(columns) == 1 else None,
    )


def dependences(shipped: SplitModels, by_importance: Sequence[str]) -> list[Dependence]:
    names = shipped.population.encoder.names
    return list(filter(None, (_dependence(shipped, names.index(name)) for name in by_importance[:MOST_PREDICTORS])))
