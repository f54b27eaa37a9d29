"""Reading CSV and its relatives."""

from __future__ import annotations

import csv
import io
from itertools import islice
from typing import TYPE_CHECKING, Any

from sondage import limits
from sondage.errors import InputError
from sondage.tables.cells import BLANKS_AMONG_NUMBERS, is_blank, is_number
from sondage.tables.decimals import CELL_END, ROW_END, decimal_mark
from sondage.tables.layout import HEAD_ROWS, Layout, Row, check_size, find_layout
from sondage.tables.separators import SPACES, filled_rows, find_separator, split

if TYPE_CHECKING:
    import pandas as pd

_HEAD_CHARACTERS = 200_000
# A table has too few words to choose among all code pages: "°C" would pass for Chinese, and "−1" for Baltic.
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_32", "cp1252"]


def read_delimited(data: bytes, decimal: str | None) -> tuple[Layout, pd.DataFrame, str]:
    """The layout, the runs by line and column position, and the decimal mark."""
    lines = _lines(data)
    separator = find_separator(lines)
    if lines and lines[0].strip('"').startswith("sep="):
        lines[0] = "\n"
    head = _head(lines, separator)
    layout = find_layout(head)
    line_numbers, body = _body(lines, separator, layout)
    del lines
    decimal = decimal or decimal_mark(body, line_numbers, separator)
    runs = [row.cells for row in head if layout.holds_run(*row)]
    frame = _parse(body, len(layout.header.cells), _plain_columns(runs, layout), decimal)
    return layout, frame.set_axis(line_numbers), decimal


def _lines(data: bytes) -> list[str]:
    from charset_normalizer import from_bytes

    decoded = from_bytes(data, cp_isolation=_ENCODINGS).best()
    if decoded is None:
        raise InputError("This is not a workbook, nor text in a known encoding. Save it as CSV UTF-8 or xlsx.")
    text = str(decoded).removeprefix("\ufeff")
    for control in "\0", "\x1a", CELL_END, ROW_END:
        text = text.replace(control, "")
    if (count := max(text.count("\n"), text.count("\r"))) > limits.MAX_TABLE_ROWS + HEAD_ROWS:
        check_size(count, 0)
    # Unlike str.splitlines, this breaks lines at CR and LF only.
    return io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8", newline="").readlines()


def _head(lines: list[str], separator: str) -> list[Row]:
    """The first rows: fewer of them where they are long."""
    head, size = [], 0
    for row in islice(filled_rows(lines, separator), HEAD_ROWS):
        head.append(row)
        size += len(lines[row.line - 1])
        if size > _HEAD_CHARACTERS and len(head) > 10:
            break
    return head


def _body(lines: list[str], separator: str, layout: Layout) -> tuple[list[int], str]:
    """The lines of the runs, and their cells in one string, with every row as wide as the header."""
    header = layout.header.cells
    width = len(header)
    named = max((column + 1 for column, name in enumerate(header) if name.strip()), default=width)
    line_numbers, rows = [], []
    overlong, last_may_be_blank = None, False
    for line, cells in split(lines, separator):
        if not layout.holds_run(line, cells):
            continue
        if len(cells) == width:
            last_may_be_blank = last_may_be_blank or not cells[-1]
        elif len(cells) < named or "".join(cells[width:]).strip():
            raise _ragged(Row(line, cells), layout, separator)
        else:
            if len(cells) > width and cells[width - 1].strip():
                overlong = overlong or Row(line, cells)
            cells = (cells + [""] * width)[:width]
        line_numbers.append(line)
        rows.append(CELL_END.join(cells))
    # The extra cell is then as likely a blank that a stray separator pushed along as a trailing separator.
    if overlong and last_may_be_blank:
        raise _ragged(overlong, layout, separator)
    return line_numbers, ROW_END.join(rows)


def _ragged(row: Row, layout: Layout, separator: str) -> InputError:
    width = len(layout.header.cells)
    if len(row.cells) > width:
        remedy = "Name every column, and put quotes around a cell that holds the separator."
    elif separator == SPACES:
        remedy = "Write NA for a missing value, and put quotes around a name that holds a space."
    else:
        remedy = f"Keep the {separator!r} of each blank cell, or start the line with '# ' if it is no run."
    reference = f"the header on line {layout.header.line}" if layout.header.line else "the first row"
    return InputError(
        f"Line {row.line} ({separator.join(row.cells)[:60]!r}) does not have the {width} cells "
        f"of {reference}, but {len(row.cells)}. {remedy}"
    )


def _plain_columns(runs: list[list[str]], layout: Layout) -> set[int]:
    """The columns whose first cells are all numbers or blanks."""
    return {
        column
        for column in layout.numeric
        if all(is_number(cell) or is_blank(cell) for cells in runs for cell in cells[column : column + 1])
    }


def _parse(body: str, width: int, plain: set[int], decimal: str) -> pd.DataFrame:
    """Plain columns go through pandas' C parser. The others, and any that it cannot read, stay text."""
    import pandas as pd

    if not body:
        return pd.DataFrame(columns=range(width))
    blanks = [spell(blank) for blank in BLANKS_AMONG_NUMBERS for spell in (str.lower, str.upper, str.title)]
    options: dict[str, Any] = {"na_values": {column: [*blanks, "NaN"] for column in plain}}
    # From 3.1 on, pandas rounds correctly unasked and warns if asked.
    if tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1):
        options["float_precision"] = "round_trip"
    frame: pd.DataFrame = pd.read_csv(
        io.BytesIO(body.encode()),
        sep=CELL_END,
        lineterminator=ROW_END,
        quoting=csv.QUOTE_NONE,
        names=range(width),
        dtype={column: object for column in range(width) if column not in plain},
        keep_default_na=False,
        skip_blank_lines=False,
        decimal=decimal,
        low_memory=False,
        **options,
    )
    return frame
