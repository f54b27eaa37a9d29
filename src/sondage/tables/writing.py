"""Writing CSV that a spreadsheet opens safely and `read_table` reads back."""

from __future__ import annotations

import os
import re
from functools import cache
from typing import TYPE_CHECKING, Any, TextIO

import numpy as np

from sondage.arrays import blocks
from sondage.files import write_for_user
from sondage.tables.cells import guard

if TYPE_CHECKING:
    import pandas as pd

_CELLS_PER_BLOCK = 200_000
_SPECIAL = re.compile('[,"\r\n]')


def write_csv(frame: pd.DataFrame, destination: str | os.PathLike[str] | TextIO) -> None:
    """Write at full precision, without the index. A file is replaced whole or not at all."""
    text = _render(frame)
    if not isinstance(destination, str | os.PathLike):
        destination.write(text)
        return
    # Excel takes UTF-8 for a local code page unless it starts with a byte-order mark.
    write_for_user(destination, text.encode("ascii" if text.isascii() else "utf-8-sig"))


def _render(frame: pd.DataFrame) -> str:
    lines = [",".join(_cell(str(name)) for name in frame.columns)]
    for block in blocks(len(frame), _CELLS_PER_BLOCK // max(frame.shape[1], 1)):
        columns = [_cells(column) for _, column in frame.iloc[block].items()]
        # A lone blank needs its quotes, or the row would be an empty line.
        lines.append("\n".join(",".join(row) or '""' for row in zip(*columns, strict=True)))
    return "\n".join([*lines, ""])


def _cells(column: pd.Series[Any]) -> list[str]:
    from pydantic import TypeAdapter

    if column.dtype == "float64":
        # The same shortest digits as `repr`, ten times sooner. What JSON lacks comes out as null.
        values = column.to_numpy()
        cells = TypeAdapter(list[float]).dump_json(values.tolist())[1:-1].decode().split(",")
        for row in np.flatnonzero(~np.isfinite(values)):
            cells[row] = "" if np.isnan(values[row]) else str(values[row])
        return cells
    text = cache(_cell)
    filled = column.astype(object).where(column.notna(), "").tolist()
    return [text(cell) if isinstance(cell, str) else _quoted(str(cell)) for cell in filled]


def _cell(text: str) -> str:
    return _quoted(guard(text))


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"' if _SPECIAL.search(text) else text
