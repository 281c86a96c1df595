"""Settles each column's decimal mark and order of dates, or says what leaves them in doubt."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from ..errors import InputError
from ..settings import Reading
from ..wording import listed
from .survey import Column, ColumnSurvey

OTHER_MARK = {".": ",", ",": "."}


def _too_many(cells: Counter[str], seen: ColumnSurvey) -> bool:
    """A stray cell or two are read as missing. More are a second way of writing the column."""
    return cells.total() > max(1, 0.02 * seen.present)


def _possible_marks(column: Column, seen: ColumnSurvey, proofs: Counter[str], usual: str | None) -> set[str]:
    """By the column's cells, else as it was in training, else by the file's. One slip does not outvote a column."""

    def outvoted(mark: str, count: int) -> bool:
        return 10 * count < len(seen.marks.get(f"{mark}?", ()))

    own = {mark for mark in OTHER_MARK if mark in seen.marks}
    if own and not any(outvoted(mark, len(seen.marks[mark])) for mark in own):
        return own
    if column.grouped and f"{OTHER_MARK[column.decimal]}?" in seen.marks:
        return {column.decimal}
    slips = {mark for mark in proofs if mark != usual and outvoted(mark, proofs[mark]) and proofs[mark] < 3}
    return set(OTHER_MARK) if slips else set(proofs)


def _number(column: Column, seen: ColumnSurvey, marks: set[str], usual: str | None) -> Column:
    if _too_many(seen.other_units, seen):
        raise InputError(
            f"Column {column.name!r} mixes units: {repr(seen.unit) if seen.unit else 'none'} and "
            f"{listed(seen.other_units, 1)}. Convert it to one unit, drop it, or state in `kinds:` that it is a "
            + ("category." if seen.unit else "category or, if all are in that unit, a number.")
        )
    unsure = seen.marks.get(",?") or (None if usual == column.decimal else seen.marks.get(".?"))
    if len(marks) != 1 and unsure:
        raise InputError(
            f"Column {column.name!r} has {unsure[-1]!r}, where the mark may be a decimal one or may group "
            "thousands. State the decimal mark, with `decimal: '.'` or `decimal: ','`."
        )
    decimal = "," if marks == {","} else "."
    grouped = f"{OTHER_MARK[decimal]}?" in seen.marks
    return replace(column, decimal=decimal, grouped=grouped, fractions=seen.are_fractions(decimal))


def _days(column: Column, seen: ColumnSurvey, orders: set[str], day_first: bool | None) -> Column:
    if _too_many(unreadable := seen.others - seen.dates, seen):
        raise InputError(
            f"Column {column.name!r} has {listed(unreadable, 3)}, which cannot be read as dates. Write them as "
            "2024-01-31, or list them under `missing:`."
        )
    order = (seen.orders.keys() & {"day", "month"}) or orders
    if day_first is None and len(order) != 1 and (len(order) > 1 or "?" in seen.orders):
        example = seen.orders.get("?") or next(iter(seen.dates), "")
        raise InputError(
            f"Column {column.name!r} has dates like {example!r}, and the file does not settle whether the "
            "day or the month comes first. State `day_first: true` or `day_first: false`."
        )
    return replace(column, day_first=order == {"day"} if day_first is None else day_first)


def settle(
    columns: Iterable[Column], cells: Mapping[str, ColumnSurvey], reading: Reading, usual: str | None,
    ignored: Collection[str] = (),
) -> list[Column]:  # fmt: skip
    """`usual` is the format's decimal mark. A doubt is an error, unless the study has no use for the column."""
    columns, proofs = list(columns), Counter[str]()
    for seen in (cells[column.name] for column in columns if column.read == "number"):
        proofs.update({mark: len(seen.marks[mark]) for mark in OTHER_MARK if mark in seen.marks})
    orders = {order for each in cells.values() for order in each.orders} & {"day", "month"}
    settled = []
    for column in columns:
        seen = cells[column.name]
        try:
            if column.read == "number":
                marks: set[str] = {reading.decimal} if reading.decimal else _possible_marks(column, seen, proofs, usual)
                column = _number(column, seen, marks, usual)
            elif column.read == "days":
                column = _days(column, seen, orders, reading.day_first)
        except InputError:
            if column.name not in ignored:
                raise
        settled.append(column)
    return settled
