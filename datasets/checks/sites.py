"""Finds a category that looks like the place where the rows were collected, and that gives one outcome away."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from ..arrays import Array
from ..decisions import inline_yaml
from .association import log_chance_of_none

# Every row comes from some site, and there are more sites than a clinical sign has grades.
FEWEST_PRESENT = 0.95
FEWEST_SITES = 5
FEWEST_ROWS_AT_A_SITE = 20
FALSE_ALARMS = 1e-4
SITES_SHOWN = 3


def _sites_with_one_outcome(cells: pd.Series, strata: Array, names: Sequence[str]) -> Iterator[str]:
    counts = pd.crosstab(cells.to_numpy(), strata)
    sizeable = counts[counts.sum(axis=1) >= FEWEST_ROWS_AT_A_SITE]
    for site, by_stratum in sizeable.iterrows():
        size = int(by_stratum.sum())
        stratum = int(by_stratum.idxmax())
        if by_stratum.max() == size:
            others = int(np.sum(strata != stratum))
            if log_chance_of_none(size, others, len(strata)) < math.log(FALSE_ALARMS / len(sizeable)):
                yield f"all {size} rows of {site!r} are {names[stratum]!r}"


def site_warnings(frame: pd.DataFrame, strata: Array, names: Sequence[str]) -> Iterator[str]:
    for column, cells in frame.select_dtypes("category").items():
        if cells.count() < FEWEST_PRESENT * len(cells) or cells.nunique() < FEWEST_SITES:
            continue
        if sites := list(_sites_with_one_outcome(cells, strata, names)):
            yield (
                f"In {column!r}, {' and '.join(sites[:SITES_SHOWN])}. If it says where the rows came from, random "
                f"splits flatter the model: hold out whole sites with `site: {inline_yaml(column)}`."
            )
