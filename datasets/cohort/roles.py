"""The part that each column of a table plays in a study."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from ..decisions import inline_yaml
from ..errors import InputError
from ..files.source import Source
from ..parsing.kinds import MAX_LEVELS, has_scattered_levels, likely_gap_code
from ..parsing.table import Table
from ..settings import TableSettings
from ..wording import listed
from .eligibility import Rule, parse_rule
from .identity import Identity
from .one_row import LongExport
from .status import ColumnStatus

NAMES_IN_A_NOTE = 20
_STATUS_OF_KIND = {
    "identifier": ColumnStatus.IDENTIFIER,
    "text": ColumnStatus.FREE_TEXT,
    "date": ColumnStatus.DATE,
    "empty": ColumnStatus.EMPTY,
}
_STATUSES_NOTED = (
    ColumnStatus.IDENTIFIER,
    ColumnStatus.FREE_TEXT,
    ColumnStatus.DATE,
    ColumnStatus.CONSTANT,
    ColumnStatus.AFTER_BASELINE,
)


@dataclass(frozen=True)
class Columns:
    """A table, and what becomes of each of its columns. This much can be known without an outcome."""

    source: Source
    table: Table
    identity: Identity
    export: LongExport | None
    statuses: dict[str, ColumnStatus]
    rules: list[Rule]
    notes: list[str]

    @property
    def predictors(self) -> list[str]:
        return kept_columns(self.statuses)


def kept_columns(statuses: Mapping[str, ColumnStatus]) -> list[str]:
    return [name for name, status in statuses.items() if status is ColumnStatus.KEPT]


def _status_without_a_role(name: str, table: Table, settings: TableSettings) -> ColumnStatus:
    column = table.columns[name]
    kind = table.kinds[name]
    if column.file_column in settings.drop:
        return ColumnStatus.DROPPED
    is_asked_for = settings.features is not None and column.file_column in settings.features
    if settings.features is not None and not is_asked_for:
        return ColumnStatus.NOT_A_FEATURE
    if kind == "constant" and table.frame[name].notna().all():
        return ColumnStatus.CONSTANT  # With gaps it may be a tick box, and say something by being there.
    if is_asked_for and kind in ("identifier", "text"):
        raise InputError(
            f"features: {name!r} looks like {_STATUS_OF_KIND[kind].reason}. To use it all the same, state its kind, "
            f"as in `kinds: {{{name}: {'number' if column.read == 'number' else 'category'}}}`."
        )
    if is_asked_for and kind == "date":
        return ColumnStatus.KEPT
    if kind == "category" and (levels := table.frame[name].nunique()) > MAX_LEVELS:
        raise InputError(f"Column {name!r} has {levels:,} levels, and the limit is {MAX_LEVELS:,}. Drop it.")
    return _STATUS_OF_KIND.get(kind, ColumnStatus.KEPT)


def statuses_of(
    table: Table, identity: Identity, export: LongExport | None, settings: TableSettings
) -> dict[str, ColumnStatus]:
    """Where a column has two roles, the later of these counts."""
    roles: dict[str | None, ColumnStatus] = dict.fromkeys(export.columns if export else [], ColumnStatus.ORDERS_ROWS)
    roles[settings.time.column if settings.time else None] = ColumnStatus.ORDERS_ROWS
    if identity.decision or identity.question or settings.group:
        roles[identity.patient] = ColumnStatus.IDENTIFIER
    roles[settings.site] = ColumnStatus.HELD_OUT_SITE
    roles[settings.date] = ColumnStatus.HELD_OUT_DATE
    roles[settings.target] = ColumnStatus.TARGET
    # A start that is a number, such as the age at entry, is known in time and stays a predictor.
    for name in settings.duration:
        if name == settings.duration[-1] or table.kinds[name] != "number":
            roles[name] = ColumnStatus.DURATION
    return {name: roles.get(name) or _status_without_a_role(name, table, settings) for name in table.columns}


def rules_of(table: Table, predictors: list[str], settings: TableSettings) -> list[Rule]:
    rules = [parse_rule(text, list(table.columns), predictors) for text in settings.include]
    for rule in rules:
        rule.check_levels(table.frame, table.columns)
    return rules


def _gap_code_note(table: Table, predictors: list[str], settings: TableSettings) -> Iterator[str]:
    """The advice is by column, because one column's code for a gap can be another's true reading."""
    codes = {name: [code] for name in predictors if (code := likely_gap_code(table.frame[name])) is not None}
    if not codes:
        return
    found = ", ".join(f"{code} in {name!r}" for name, (code,) in list(codes.items())[:NAMES_IN_A_NOTE])
    advice = inline_yaml(settings.missing_with(codes))
    yield f"These look like codes for a gap: {found}. If they are, state `missing: {advice}`."


def notes_on_columns(
    source: Source, table: Table, statuses: Mapping[str, ColumnStatus], settings: TableSettings
) -> list[str]:
    predictors = kept_columns(statuses)
    used = [name for name in statuses if statuses[name] in (ColumnStatus.TARGET, ColumnStatus.DURATION)] + predictors
    notes = source.notes
    if not source.has_header and settings.columns is None:
        notes.insert(0, "There is no header, so the columns are column_1 and so on; `columns:` names them.")
    notes += [f"{name!r}: {table.remarks[name]}." for name in used if name in table.remarks]
    notes += _gap_code_note(table, predictors, settings)
    for name in predictors:
        if has_scattered_levels(table.frame[name]):
            levels = table.frame[name].nunique()
            notes.append(f"{name!r}: a category of {levels:,} levels, most of them too rare to learn from.")
    for status in _STATUSES_NOTED:
        if names := [name for name in statuses if statuses[name] is status]:
            notes.append(f"Left out as {status.reason}: {listed(names, NAMES_IN_A_NOTE)}.")
    return notes
