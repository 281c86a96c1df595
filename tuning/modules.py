"""Reads and checks the users' modules that a study names."""

from __future__ import annotations

import inspect
from pathlib import Path

from ..datasets.errors import InputError, suggestion
from ..datasets.files import existing
from ..models.problem import TRAINER_KEYS
from .study import Study


def module_sources(study: Study) -> dict[str, str]:
    """Each user's module as text, once it is known to load and to take the study's keys."""
    sources = {}
    for family, reference in study.modules.items():
        from ..models.custom import module_class, own_traceback

        path, name = existing(reference.rsplit(":", 1)[0]), Path(reference).name
        sources[family] = path.read_text(encoding="utf-8-sig")
        try:
            signature = inspect.signature(module_class(name, sources[family]))
        except Exception as error:
            raise InputError(f"Cannot load {name}:\n{own_traceback(error, name)}") from None
        keys = {key for grid in study.grids for key in grid.get(family, {})} - TRAINER_KEYS
        try:
            signature.bind_partial(0, 0, **dict.fromkeys(keys))
            signature.bind(0, 0, **dict.fromkeys(keys))
        except TypeError as error:
            unknown = sorted(keys - set(signature.parameters))
            hint = suggestion(unknown[0], [*list(signature.parameters)[2:], *TRAINER_KEYS]) if unknown else ""
            raise InputError(f"{name} is built from (features, classes, **its keys): {error}. {hint}".strip()) from None
    return sources
