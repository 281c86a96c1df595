"""Reads a sheet of an Excel or OpenDocument workbook."""

from __future__ import annotations

import io
import re
import zipfile
from collections.abc import Iterator
from typing import Any
from xml.etree import ElementTree

from ..cells import matching_column, name_key
from ..errors import InputError
from ..settings import Reading
from ..wording import counted, listed, suggestion
from .formats import Clock, in_days
from .header import HEAD_ROWS, PREAMBLE_ROWS, find_layout
from .locate import File
from .part import Hints, Part, from_rows, slices

_HIDDEN = re.compile(rb'<(row|col) [^>]*hidden="(?:1|true)"')
_FORMULA_WITHOUT_VALUE = re.compile(
    rb'<c r="([A-Z]+\d+)"(?![^>]*t="str")[^>]*><f(?:[^>]*/>|[^<]*</f>)(?:<v ?/>|<v></v>)?</c>'
)


def _as_text(cell: object) -> str:
    """A fraction gets an exponent, so that its point can never be taken for a mark between thousands."""
    if isinstance(cell, Clock):
        cell = in_days(cell)
    if not isinstance(cell, float):
        return str(cell)
    text = repr(cell)
    if text.endswith(".0"):
        return text.removesuffix(".0")
    return text if "e" in text else text + "e+0"


def _rows(sheet: Any) -> list[list[str]]:
    """A cell that is merged down a column, as a patient's identifier often is, fills its rows."""
    rows = [[_as_text(cell) for cell in row] for row in sheet.to_python(skip_empty_area=False)]
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or []:
        for row in rows[top + 1 : bottom + 1]:
            if left < len(row):
                row[left] = rows[top][left]
    return rows


def _has_a_name(sheet: Any, hints: Hints) -> bool:
    wanted = {name_key(name) for name in hints.names}
    return any(name_key(str(cell)) in wanted for row in sheet.to_python(nrows=PREAMBLE_ROWS) for cell in row)


def _choose_sheet(book: Any, reading: Reading, hints: Hints) -> str:
    """The stated sheet, or the only visible one with a table, or the only one that has an expected column."""
    from python_calamine import SheetVisibleEnum

    if reading.sheet is not None:
        stated = matching_column(reading.sheet, book.sheet_names)
        if stated is None:
            raise InputError(
                f"sheet: there is no sheet {reading.sheet!r}. {suggestion(reading.sheet, book.sheet_names)}"
            )
        return stated
    visible = [str(sheet.name) for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
    if len(visible) == 1:
        return visible[0]
    sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in visible]
    tables = [sheet for sheet in sheets if sheet.height > 1 and sheet.width > 1] or sheets[:1]
    choices = [sheet.name for sheet in tables if _has_a_name(sheet, hints)] or [sheet.name for sheet in tables]
    if len(choices) > 1:
        raise InputError(f"it has several tables, {listed(choices)}. Choose one with `sheet: {choices[0]}`.")
    return str(choices[0])


def _sheet_xml(content: bytes, name: str) -> bytes:
    """The sheet as an .xlsx file stores it, which shows two things that the reading library does not."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
        sheet = next(sheet for sheet in sheets if sheet.get("name") == name)
        link = next(value for attribute, value in sheet.items() if attribute.endswith("}id"))
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        path = next(each.attrib["Target"] for each in links if each.get("Id") == link)
        return archive.read(path[1:] if path.startswith("/") else f"xl/{path}")


def _notes_on(xml: bytes) -> Iterator[str]:
    if b"hidden=" in xml and _HIDDEN.search(xml):
        yield "The sheet has hidden or filtered rows or columns. They are read like the others."
    if b"<f" in xml and (cells := _FORMULA_WITHOUT_VALUE.findall(xml)):
        yield (
            f"The sheet has {counted(len(cells), 'formula')} with no saved result, from cell {cells[0].decode()} on. "
            "They are read as empty. To store their results, open the file in a spreadsheet and save it."
        )


def read_workbook(file: File, reading: Reading, hints: Hints) -> Part:
    from python_calamine import CalamineWorkbook

    content = file.open().read()
    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    name = _choose_sheet(book, reading, hints)
    rows = _rows(book.get_sheet_by_name(name, load_merged_cells=file.suffix != ".ods"))
    layout = find_layout(rows[:HEAD_ROWS], reading.header, hints.names)
    if file.suffix in (".xlsx", ".xlsm") and content.startswith(b"PK"):  # An old .xls is often given the new suffix.
        layout.notes += _notes_on(_sheet_xml(content, name))
    header = layout.header or [""] * len(rows[0])
    table = from_rows(rows[layout.start :], [str(position) for position in range(len(header))])
    return Part(header, lambda: slices(table), layout.notes, typed_by_hand=True)
