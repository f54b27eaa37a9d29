"""Reading the one sheet of a workbook that holds a table."""

from __future__ import annotations

import io
import zipfile
from typing import TYPE_CHECKING

from sondage import limits
from sondage.errors import InputError
from sondage.names import listing
from sondage.tables.decimals import CELL_END, ROW_END, decimal_mark
from sondage.tables.layout import HEAD_ROWS, Layout, Row, check_size, find_layout

if TYPE_CHECKING:
    import pandas as pd

_ZIP, _LEGACY_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


def is_workbook(data: bytes) -> bool:
    return data.startswith((_ZIP, _LEGACY_EXCEL))


def read_workbook(data: bytes, decimal: str | None) -> tuple[Layout, pd.DataFrame, str]:
    """The layout, the runs by sheet row and column position, and the decimal mark of text cells."""
    import pandas as pd

    values = _values(data)
    rows = [Row(line, [*map(str, cells)]) for line, cells in values.items()]
    layout = find_layout(rows[:HEAD_ROWS])
    lines = [row.line for row in rows if layout.holds_run(*row)]
    runs = [values[line] for line in lines]
    typed = ROW_END.join(CELL_END.join(cell for cell in cells if isinstance(cell, str)) for cells in runs)
    frame = pd.DataFrame(runs, index=lines, columns=range(len(layout.header.cells)), dtype=object)
    return layout, frame, decimal or decimal_mark(typed, lines)


def _values(data: bytes) -> dict[int, list[str | float]]:
    """The rows that are not empty, by their number on the sheet."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    try:
        _check_unpacked_size(data)
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        shown = [
            book.get_sheet_by_name(sheet.name, load_merged_cells=False)
            for sheet in book.sheets_metadata
            if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
        ]
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(
            f"The workbook cannot be opened ({error}). Save it again as xlsx or CSV, without a password."
        ) from None
    sheets = [sheet for sheet in shown if sheet.start is not None]
    # One column of text is a read-me, not a rival table.
    sheets = [
        sheet for sheet in sheets if sheet.width > 1 or any(isinstance(row[0], float) for row in sheet.to_python())
    ] or sheets
    if len(sheets) > 1:
        raise InputError(
            f"Several sheets hold data: {listing(repr(sheet.name) for sheet in sheets)}. "
            "Save the one with the runs as a file of its own, or hide the others."
        )
    if not sheets:
        return {}
    sheet = sheets[0]
    check_size(sheet.height, sheet.width)
    top, _ = sheet.start or (0, 0)
    return {
        line: [*map(_value, cells)]
        for line, cells in enumerate(sheet.to_python(), top + 1)
        if any(str(cell).strip() for cell in cells)
    }


def _check_unpacked_size(data: bytes) -> None:
    if data.startswith(_ZIP):
        size = sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(data)).infolist())
        if size > limits.MAX_FILE_BYTES:
            raise InputError(
                f"The workbook unpacks to more than the limit of {limits.MAX_FILE_BYTES >> 20} MiB. "
                "Save the runs as CSV."
            )


def _value(cell: object) -> str | float:
    """A cell as CSV would have it: whole numbers without a point, dates and truth values as text."""
    if isinstance(cell, float):
        return int(cell) if cell.is_integer() and abs(cell) < 2**53 else cell
    return str(cell)
