"""Reading CSV and its relatives."""

from __future__ import annotations

import csv
import io
import re
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple

from sondage import limits
from sondage.errors import InputError
from sondage.tables.cells import BLANKS_AMONG_NUMBERS, is_blank, is_number
from sondage.tables.decimals import CELL_END, ROW_END, decimal_mark
from sondage.tables.layout import HEAD_ROWS, Layout, Row, check_size, find_layout
from sondage.tables.separators import SPACES, filled_rows, find_separator, split

if TYPE_CHECKING:
    import pandas as pd

_HEAD_CHARACTERS, _SAMPLED_CHARACTERS = 200_000, 1_000_000
# A table has too few words to choose among all code pages: "°C" would pass for Chinese, and "−1" for Baltic.
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_32", "cp1252"]


class _Body(NamedTuple):
    """The runs alone, with no quotes, and with every row as wide as the header."""

    lines: list[int] | range
    data: bytes
    start: int = 0
    ends: str = CELL_END + ROW_END  # of a cell and of a row

    def decimal_mark(self, separator: str) -> str:
        if self.ends[0] == "," or (separator != ";" and self.data.find(b",", self.start) < 0):
            return "."
        cells = self.data[self.start :].translate(bytes.maketrans(self.ends.encode(), (CELL_END + ROW_END).encode()))
        return decimal_mark(cells.decode(), self.lines, separator)


def read_delimited(data: bytes, decimal: str | None) -> tuple[Layout, pd.DataFrame, str]:
    """The layout, the runs by line and column position, and the decimal mark."""
    data = _as_utf8(data)
    # Unlike str.splitlines, this breaks lines at CR and LF only.
    stream = io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")
    # A sample must not end inside a quoted cell.
    lines = stream.readlines(-1 if data.find(b'"', data.find(b"\n") + 1) >= 0 else _SAMPLED_CHARACTERS)
    separator = find_separator(lines)
    if lines and lines[0].strip('"').startswith("sep="):
        lines[0] = "\n"
    head = _head(lines, separator)
    layout = find_layout(head)
    regular = _regular_body(data, separator, layout) if separator not in (decimal, ".") else None
    body = regular or _body(lines + stream.readlines(), separator, layout)
    del lines
    decimal = decimal or body.decimal_mark(separator)
    runs = [row.cells for row in head if layout.holds_run(*row)]
    return layout, _parse(body, len(layout.header.cells), _plain_columns(runs, layout), decimal), decimal


def _as_utf8(data: bytes) -> bytes:
    from charset_normalizer import from_bytes

    decoded = from_bytes(data, cp_isolation=_ENCODINGS).best()
    if decoded is None:
        raise InputError("This is not a workbook, nor text in a known encoding. Save it as CSV UTF-8 or xlsx.")
    data = str(decoded).removeprefix("\ufeff").encode()
    for control in "\0", "\x1a", CELL_END, ROW_END:
        data = data.replace(control.encode(), b"")
    if (count := data.count(b"\n") or data.count(b"\r")) > limits.MAX_TABLE_ROWS + HEAD_ROWS:
        check_size(count, 0)
    return data


def _head(lines: list[str], separator: str) -> list[Row]:
    """The first rows: fewer of them where they are long."""
    head, size = [], 0
    for row in islice(filled_rows(lines, separator), HEAD_ROWS):
        head.append(row)
        size += len(lines[row.line - 1])
        if size > _HEAD_CHARACTERS and len(head) > 10:
            break
    return head


def _regular_body(data: bytes, separator: str, layout: Layout) -> _Body | None:
    """The file as it is, if every line below the header is plainly one run. That takes no loop over the rows."""
    mark, header = separator.encode(), layout.header.cells
    data = data.replace(b"\r\n", b"\n") if b"\r" in data else data
    data = data if re.fullmatch(rb".\n", data[-2:]) else data.rstrip(b"\n") + b"\n"
    above = re.match(rb"(?:.*\n){%d}" % (layout.first_line - 1), data)
    if len(mark) > 1 or not above or b"\r" in data:
        return None
    start = above.end()
    others = bytes(set(range(256)).difference(mark + b'\n"' + b"\t" * (separator == SPACES)))
    marks = data.translate(None, others)[len(above[0].translate(None, others)) :]
    row = mark * (len(header) - 1) + b"\n"
    count = marks.count(b"\n")
    # A line that opens in any other way may be empty, a comment, a ruled line, or the header again.
    opening = rb"(?!%b)(?:[-+]?\.?\d|[A-Za-z])" % re.escape((header[0] or separator).encode())
    is_regular = (
        marks == row * count
        and re.compile(opening).match(data, start)
        and not re.compile(rb"\n(?!%b|\Z)" % opening).search(data, start)
        and not re.compile(rb" (?:\n|(?<=%b ))" % re.escape(mark)).search(data, start)
    )
    return (
        _Body(range(layout.first_line, layout.first_line + count), data, start, separator + "\n")
        if is_regular
        else None
    )


def _body(lines: list[str], separator: str, layout: Layout) -> _Body:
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
    return _Body(line_numbers, ROW_END.join(rows).encode())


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


def _parse(body: _Body, width: int, plain: set[int], decimal: str) -> pd.DataFrame:
    """Plain columns go through pandas' C parser. The others, and any that it cannot read, stay text."""
    import pandas as pd

    if not body.lines:
        return pd.DataFrame(columns=range(width))
    blanks = [spell(blank) for blank in BLANKS_AMONG_NUMBERS for spell in (str.lower, str.upper, str.title)]
    options: dict[str, Any] = {"na_values": {column: [*blanks, "NaN"] for column in plain}}
    # From 3.1 on, pandas rounds correctly unasked and warns if asked.
    if tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1):
        options["float_precision"] = "round_trip"
    source = io.BytesIO(body.data)
    source.seek(body.start)
    frame: pd.DataFrame = pd.read_csv(
        source,
        sep=body.ends[0],
        lineterminator=body.ends[1],
        quoting=csv.QUOTE_NONE,
        names=range(width),
        dtype={column: object for column in range(width) if column not in plain},
        keep_default_na=False,
        skip_blank_lines=False,
        decimal=decimal,
        low_memory=False,
        **options,
    )
    return frame.set_axis(body.lines)
