"""Settles each column's decimal mark and order of dates, or says what leaves them in doubt."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from ..errors import InputError
from ..settings import Reading
from ..wording import listed
from .column import Column
from .survey import ColumnSurvey

OTHER_MARK = {".": ",", ",": "."}
STRAY_SHARE = 0.02  # So few odd cells are read as missing. More are a second way of writing the column.
SLIP_RATIO = 10  # Cells that prove a decimal mark may be slips, if so many times as many would be rescaled by it.
FEWEST_PROOFS_FROM_OTHER_COLUMNS = 3


def _too_many(cells: Counter[str], survey: ColumnSurvey) -> bool:
    return cells.total() > max(1, STRAY_SHARE * survey.present)


def _may_be_slips(proofs: int, mark: str, survey: ColumnSurvey) -> bool:
    """One `1,25` must not turn a whole column of `4,200` and the like into small numbers."""
    return SLIP_RATIO * proofs < len(survey.marks.get(f"{mark}?", ()))


def _possible_marks(column: Column, survey: ColumnSurvey, file_proofs: Counter[str], usual: str | None) -> set[str]:
    """The decimal marks that the column may have: by its own cells, else as in training, else by the file's cells."""
    proven = {mark for mark in OTHER_MARK if mark in survey.marks}
    if proven and not any(_may_be_slips(len(survey.marks[mark]), mark, survey) for mark in proven):
        return proven
    if column.grouped and f"{OTHER_MARK[column.decimal]}?" in survey.marks:
        return {column.decimal}
    for mark, proofs in file_proofs.items():
        if mark != usual and proofs < FEWEST_PROOFS_FROM_OTHER_COLUMNS and _may_be_slips(proofs, mark, survey):
            return set(OTHER_MARK)
    return set(file_proofs)


def _settled_number(column: Column, survey: ColumnSurvey, marks: set[str], usual: str | None) -> Column:
    if _too_many(survey.other_units, survey):
        unit = repr(survey.unit) if survey.unit else "none"
        kinds = "category" if survey.unit else "category or, if all are in that unit, a number"
        raise InputError(
            f"Column {column.name!r} mixes units: {unit} and {listed(survey.other_units, 1)}. Convert it to one "
            f"unit, drop it, or state in `kinds:` that it is a {kinds}."
        )
    unsure = survey.marks.get(",?")
    if not unsure and usual != column.decimal:
        unsure = survey.marks.get(".?")
    if len(marks) != 1 and unsure:
        raise InputError(
            f"Column {column.name!r} has {unsure[-1]!r}, where the mark may be a decimal one or may group "
            "thousands. State the decimal mark, with `decimal: '.'` or `decimal: ','`."
        )
    decimal = "," if marks == {","} else "."
    grouped = f"{OTHER_MARK[decimal]}?" in survey.marks
    return replace(column, decimal=decimal, grouped=grouped, fractions=survey.are_fractions(decimal))


def _settled_days(column: Column, survey: ColumnSurvey, file_orders: set[str], day_first: bool | None) -> Column:
    unreadable = survey.others - survey.dates
    if _too_many(unreadable, survey):
        raise InputError(
            f"Column {column.name!r} has {listed(unreadable, 3)}, which cannot be read as dates. Write them as "
            "2024-01-31, or list them under `missing:`."
        )
    if day_first is not None:
        return replace(column, day_first=day_first)
    orders = (survey.orders.keys() & {"day", "month"}) or file_orders
    if len(orders) > 1 or (not orders and "?" in survey.orders):
        example = survey.orders.get("?") or next(iter(survey.dates), "")
        raise InputError(
            f"Column {column.name!r} has dates like {example!r}, and the file does not settle whether the "
            "day or the month comes first. State `day_first: true` or `day_first: false`."
        )
    return replace(column, day_first=orders == {"day"})


def settle(
    columns: Iterable[Column],
    surveys: Mapping[str, ColumnSurvey],
    reading: Reading,
    usual: str | None,
    unused: Collection[str] = (),
) -> list[Column]:
    """`usual` is the format's decimal mark. A doubt is an error, unless the column is one of the `unused`."""
    columns = list(columns)
    file_proofs: Counter[str] = Counter()
    for column in columns:
        if column.read == "number":
            marks = surveys[column.file_column].marks
            file_proofs.update({mark: len(marks[mark]) for mark in OTHER_MARK if mark in marks})
    file_orders = {order for survey in surveys.values() for order in survey.orders} & {"day", "month"}

    def settled(column: Column) -> Column:
        survey = surveys[column.file_column]
        if column.read == "days":
            return _settled_days(column, survey, file_orders, reading.day_first)
        if column.read != "number" or column.pair:
            return column
        marks: set[str] = {reading.decimal} if reading.decimal else _possible_marks(column, survey, file_proofs, usual)
        return _settled_number(column, survey, marks, usual)

    for position, column in enumerate(columns):
        try:
            columns[position] = settled(column)
        except InputError:
            if column.file_column not in unused:
                raise
    return columns
