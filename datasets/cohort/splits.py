"""Splits rows into development and test, and development rows into folds. A patient is never on both sides."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..arrays import Array
from ..errors import InputError
from ..settings import TableSettings
from .rows import Rows

SHIPPED = 0  # The position of the split whose model is shipped.
ENOUGH_EVENTS = 50  # With fewer of the rarest class in a holdout, its scores are mostly luck.
ROWS_TO_SPARE = 10_000  # With fewer, a model is the worse for the rows that a holdout keeps from it.
SAMPLE_ROWS = 5000
FEWEST_SAMPLED_OF_A_STRATUM = 100


@dataclass(frozen=True)
class Split:
    """Positions of rows. Under `sites` and `latest`, some rows may be on neither side."""

    name: str
    development: Array
    test: Array
    fold: Array
    """That of each development row."""


class _Sides(NamedTuple):
    """Masks of the rows."""

    development: Array
    test: Array


def _stratified_order(strata: Array, patients: Array, seed: int) -> Array:
    """For each row, its patient's place in a random order that keeps each stratum together.

    Dealing the patients out in that order gives every hand its share of each stratum. A patient with several
    outcomes counts under the rarest.
    """
    patients = pd.factorize(patients)[0]
    rank_by_size = np.argsort(np.argsort(np.bincount(strata), kind="stable"))
    stratum_of_patient = pd.Series(rank_by_size[strata]).groupby(patients).min().to_numpy()
    shuffle = np.random.default_rng(seed).random(len(stratum_of_patient))
    places: Array = np.argsort(np.lexsort((shuffle, stratum_of_patient)))[patients]
    return places


def assign_folds(strata: Array, patients: Array, folds: int, seed: int) -> Array:
    return _stratified_order(strata, patients, seed) % folds


def choose_validation(rows: Rows, settings: TableSettings, *, external: bool) -> str:
    """The study's `validation` with `auto` resolved, or `external` if there is a test file."""
    if external:
        if settings.validation not in ("auto", "holdout") or settings.site or settings.date:
            raise InputError("A test file is the validation, so the study cannot also hold out folds, sites or dates.")
        return "external"
    for validation, key in (("sites", "site"), ("latest", "date")):
        if settings.validation == validation and getattr(settings, key) is None:
            raise InputError(f"validation: {validation} needs `{key}: COLUMN`.")
        if getattr(settings, key) is not None:
            if settings.validation not in ("auto", validation):
                raise InputError(f"`{key}:` goes with `validation: {validation}`, not {settings.validation}.")
            return validation
    if settings.validation != "auto":
        return settings.validation
    rarest = pd.Series(rows.patients).groupby(rows.target.strata).nunique().min()
    can_spare_a_holdout = len(rows) > ROWS_TO_SPARE and rarest * settings.test_size >= ENOUGH_EVENTS
    return "holdout" if can_spare_a_holdout else "nested"


def _testing(rows: Rows, test: Array) -> _Sides:
    """No row of a tested patient is developed on, even one that is not itself tested."""
    return _Sides(~np.isin(rows.patients, rows.patients[test]), test)


def _by_site(rows: Rows, settings: TableSettings) -> list[_Sides]:
    from sklearn.model_selection import StratifiedGroupKFold

    sites = pd.factorize(rows.frame[settings.site], use_na_sentinel=False)[0]
    if sites.max() == 0:
        raise InputError(f"site: {settings.site!r} has a single value, so no site can be held out.")
    folds = StratifiedGroupKFold(min(settings.outer_folds, sites.max() + 1)).split(sites, rows.target.strata, sites)
    return [_testing(rows, np.isin(sites, sites[test])) for _, test in folds if len(test)]


def _latest(rows: Rows, settings: TableSettings) -> _Sides:
    """The patients who were first seen from the cut on are tested. An earlier patient's rows after it are not used."""
    dates = rows.frame[settings.date]
    if not pd.api.types.is_float_dtype(dates):
        raise InputError(f"date: {settings.date!r} holds neither dates nor numbers.")
    first_seen = dates.groupby(rows.patients).transform("min")
    if first_seen.nunique() < 2:
        raise InputError(f"date: {settings.date!r} has a single value, so no later rows can be held out.")
    second_date = first_seen[first_seen > first_seen.min()].min()
    cut = max(first_seen.quantile(1 - settings.test_size, interpolation="higher"), second_date)
    test = (first_seen >= cut).to_numpy()
    return _Sides(~test & ~(dates >= cut).to_numpy(), test)


def _sides(rows: Rows, settings: TableSettings, validation: str) -> list[_Sides]:
    all_for_development = _testing(rows, np.zeros(len(rows), bool))
    if validation == "external":
        return [all_for_development]
    if validation == "latest":
        return [_latest(rows, settings)]
    if validation == "sites":
        return [all_for_development, *_by_site(rows, settings)]
    place = _stratified_order(rows.target.strata, rows.patients, settings.seed)
    if validation == "nested":
        folds = range(settings.outer_folds)
        return [all_for_development, *(_testing(rows, place % settings.outer_folds == fold) for fold in folds)]
    # Going down the order, a patient is tested whenever that keeps the rounded count of tested ones on target.
    tested_before = np.floor(place * settings.test_size + 0.5)
    tested_after = np.floor((place + 1) * settings.test_size + 0.5)
    return [_testing(rows, tested_after > tested_before)]


def _name(number: int, splits: int) -> str:
    if splits == 1:
        return "test"
    return "all" if number == SHIPPED else f"outer_{number}"


def make_splits(rows: Rows, settings: TableSettings, validation: str) -> list[Split]:
    strata = rows.target.strata
    every_sides = _sides(rows, settings, validation)
    splits = []
    for number, sides in enumerate(every_sides):
        development = np.flatnonzero(sides.development)
        if not len(development):
            raise InputError("Every patient has a row among those that are held out, so none is left to develop on.")
        fold = assign_folds(strata[development], rows.patients[development], settings.folds, settings.seed + number + 1)
        rows.target.check_development(development, fold, rows.patients, settings.folds)
        splits.append(Split(_name(number, len(every_sides)), development, np.flatnonzero(sides.test), fold))
    tested = np.concatenate([split.test for split in splits])
    if validation != "external" and (lacking := rows.target.take(tested).why_it_cannot_score()):
        raise InputError(f"The held-out rows cannot score a model, because {lacking}. Raise `test_size:`.")
    return splits


def sample_rows(strata: Array, most: int = SAMPLE_ROWS) -> Array:
    """About `most` positions at most, evenly spread within each stratum. A rare stratum is not thinned out."""
    sampled = []
    for stratum in np.unique(strata):
        rows = np.flatnonzero(strata == stratum)
        size = min(len(rows), max(FEWEST_SAMPLED_OF_A_STRATUM, round(most * len(rows) / len(strata))))
        sampled.append(rows[np.arange(size) * len(rows) // size])
    return np.sort(np.concatenate(sampled))
