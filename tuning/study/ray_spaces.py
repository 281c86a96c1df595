"""Reads the search spaces of `ray.tune` as the lists and ranges of a study. It does not need to import Ray for that."""

from __future__ import annotations

import math
from typing import Any

from ...datasets.errors import InputError

UNDERSTOOD = "grid_search, choice, uniform, loguniform, randint, lograndint, quniform and qrandint"
DIGITS_OF_A_STEP = 12


def as_an_axis(given: Any, where: str) -> Any:
    """Anything that is not one of Ray's spaces stays as it is."""
    if isinstance(given, dict) and given.keys() == {"grid_search"}:
        return list(given["grid_search"])
    if not type(given).__module__.startswith("ray.tune"):
        return given
    kind = type(given).__name__
    sampler = given.get_sampler() if hasattr(given, "get_sampler") else None
    if kind == "Categorical":
        return list(given.categories)
    if kind in ("Float", "Integer") and str(sampler) in ("Uniform", "LogUniform"):
        bounds = (given.lower, given.upper - 1) if kind == "Integer" else (float(given.lower), float(given.upper))
        return {"min": bounds[0], "max": bounds[1], "log": str(sampler) == "LogUniform"}
    if kind in ("Float", "Integer") and str(getattr(sampler, "sampler", None)) == "Uniform" and hasattr(sampler, "q"):
        step = sampler.q  # type: ignore[union-attr]
        first, last = (round(bound / step, DIGITS_OF_A_STEP) for bound in (given.lower, given.upper))
        return [round(multiple * step, DIGITS_OF_A_STEP) for multiple in range(math.ceil(first), math.floor(last) + 1)]
    raise InputError(f"{where}: of the spaces in ray.tune, caretune understands {UNDERSTOOD}.")
