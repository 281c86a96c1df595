"""Splits rows into development and test, and development rows into folds. A patient is never divided."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError
from ..settings import TableSettings
from ..wording import counted
from .rows import Rows

SHIPPED = 0  # The position of the split whose model is shipped.
SAMPLE_ROWS = 5000

ENOUGH_EVENTS = 50  # With fewer of the rarest class in a holdout, its scores are mostly luck.


@dataclass(frozen=True)
class Split:
    """Positions of rows. An evaluation is a list of these, and the first one's model is shipped."""

    name: str
    development: Any
    test: Any
    fold: Any
    """For each development row."""


def _stratified_order(y: Any, patients: Any, seed: int) -> Any:
    """Each row's patient's place in a random order that keeps a class together: dealing from it stratifies.

    A patient with several outcomes counts under the rarest.
    """
    patients = pd.factorize(patients)[0]
    rarity = np.argsort(np.argsort(np.bincount(y), kind="stable"))
    strata = pd.Series(rarity[y]).groupby(patients).min().to_numpy()
    order = np.lexsort((np.random.default_rng(seed).random(len(strata)), strata))
    return np.argsort(order)[patients]


def assign_folds(y: Any, patients: Any, folds: int, seed: int) -> Any:
    return _stratified_order(y, patients, seed) % folds


def choose_validation(rows: Rows, settings: TableSettings, *, external: bool) -> str:
    """`auto` as one of the others, or `external` if there is a test file."""
    if external:
        if settings.validation not in ("auto", "holdout") or settings.site or settings.date:
            raise InputError("A test file is the validation, so the study cannot also hold out folds, sites or dates.")
        return "external"
    for validation, column in (("sites", "site"), ("latest", "date")):
        if settings.validation == validation and getattr(settings, column) is None:
            raise InputError(f"validation: {validation} needs `{column}: COLUMN`.")
        if getattr(settings, column) is not None:
            if settings.validation not in ("auto", validation):
                raise InputError(f"`{column}:` goes with `validation: {validation}`, not {settings.validation}.")
            return validation
    if settings.validation != "auto":
        return settings.validation
    rarest = pd.Series(rows.patients).groupby(rows.target.strata).nunique().min()
    return "nested" if rarest * settings.test_size < ENOUGH_EVENTS else "holdout"


def _by_site(rows: Rows, settings: TableSettings) -> list[Any]:
    from sklearn.model_selection import StratifiedGroupKFold

    first_site = rows.frame[settings.site].groupby(rows.patients).transform("first")
    sites = pd.factorize(first_site, use_na_sentinel=False)[0]
    if sites.max() == 0:
        raise InputError(f"site: {settings.site!r} has a single value, so no site can be held out.")
    folds = StratifiedGroupKFold(min(settings.outer_folds, sites.max() + 1))
    return [
        np.isin(np.arange(len(sites)), test) for _, test in folds.split(sites, rows.target.strata, sites) if len(test)
    ]


def _latest(rows: Rows, settings: TableSettings) -> Any:
    dates = rows.frame[settings.date]
    if not pd.api.types.is_float_dtype(dates):
        raise InputError(f"date: {settings.date!r} holds neither dates nor numbers.")
    first = dates.groupby(rows.patients).transform("min")
    if first.nunique() < 2:
        raise InputError(f"date: {settings.date!r} has a single value, so no later rows can be held out.")
    cut = max(first.quantile(1 - settings.test_size, interpolation="higher"), first[first > first.min()].min())
    return (first >= cut).to_numpy()


def _held_out(rows: Rows, settings: TableSettings, validation: str) -> list[Any]:
    """For each split, which rows it tests."""
    nothing = np.zeros(len(rows.target.strata), bool)
    if validation == "external":
        return [nothing]
    if validation == "latest":
        return [_latest(rows, settings)]
    if validation == "sites":
        return [nothing, *_by_site(rows, settings)]
    place = _stratified_order(rows.target.strata, rows.patients, settings.seed)
    if validation == "nested":
        return [nothing, *(place % settings.outer_folds == fold for fold in range(settings.outer_folds))]
    return [np.floor((place + 1) * settings.test_size + 0.5) > np.floor(place * settings.test_size + 0.5)]


def make_splits(rows: Rows, settings: TableSettings, validation: str) -> list[Split]:
    splits, masks = [], _held_out(rows, settings, validation)
    for number, held in enumerate(masks):
        development = np.flatnonzero(~held)
        y, patients = rows.target.strata[development], rows.patients[development]
        fold = assign_folds(y, patients, settings.folds, settings.seed + number + 1) if len(y) else y
        for code, label in enumerate(rows.target.stratum_names):
            left = len(np.unique(patients[y == code]))
            if left < settings.folds or len(np.unique(fold[y == code])) < 2:
                total = len(np.unique(rows.patients[rows.target.strata == code]))
                raise InputError(
                    f"Class {label!r} has {counted(total, 'patient')}, which leaves {left} to develop on: too few for "
                    f"{settings.folds} folds. Join it to another class with `labels:`, leave it out with "
                    f"`unlabelled: [{label}]`, or lower `folds:`."
                )
        name = "test" if len(masks) == 1 else f"outer_{number}" if number else "all"
        splits.append(Split(name, development, np.flatnonzero(held), fold))
    if validation != "external" and len(np.unique(rows.target.strata[np.any(masks, axis=0)])) < 2:
        raise InputError("The held-out rows are all of one class, so they cannot score a model. Raise `test_size:`.")
    return splits


def sample_rows(y: Any, most: int = SAMPLE_ROWS) -> Any:
    """At most about `most` positions, evenly spread within each class, and at least 100 of a class that has them."""
    by_class = [np.flatnonzero(y == label) for label in np.unique(y)]
    sizes = [min(len(rows), max(100, round(most * len(rows) / len(y)))) for rows in by_class]
    return np.sort(np.concatenate([rows[np.arange(n) * len(rows) // n] for rows, n in zip(by_class, sizes)]))
