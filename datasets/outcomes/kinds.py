"""Finds which kind of outcome a study has."""

from __future__ import annotations

from ..parsing.table import Table
from ..settings import TableSettings
from .classes import find_classes
from .continuous import find_continuous
from .survival import find_survival
from .target import Outcome


def find_outcome(table: Table, settings: TableSettings) -> Outcome:
    """Whether the target is a number was settled as the table was read."""
    assert settings.target is not None
    column = table.columns[settings.target]
    if settings.duration:
        return find_survival(table, settings)
    if column.read == "number":
        return find_continuous(table, column, settings)
    return find_classes(table.frame[column.name], column, settings)
