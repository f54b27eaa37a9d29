"""Writing CSV that a spreadsheet opens safely and `read_table` reads back."""

from __future__ import annotations

import csv
import os
from typing import TYPE_CHECKING, TextIO

import numpy as np

from sondage.files import write_for_user
from sondage.tables.cells import guard

if TYPE_CHECKING:
    import pandas as pd


def write_csv(frame: pd.DataFrame, destination: str | os.PathLike[str] | TextIO) -> None:
    """Write at full precision, without the index. A file is replaced whole or not at all."""
    text = _render(frame)
    if not isinstance(destination, str | os.PathLike):
        destination.write(text)
        return
    # Excel takes UTF-8 for a local code page unless it starts with a byte-order mark.
    write_for_user(destination, text.encode("ascii" if text.isascii() else "utf-8-sig"))


def _render(frame: pd.DataFrame) -> str:
    safe = frame.set_axis([guard(str(name)) for name in frame.columns], axis="columns")
    for position, dtype in enumerate(safe.dtypes):
        if dtype.kind == "O":
            cells = [guard(cell) if isinstance(cell, str) else cell for cell in safe.iloc[:, position]]
            safe.isetitem(position, np.fromiter(cells, object, len(cells)))
    text = safe.to_csv(index=False, lineterminator="\n")
    # The csv module of older Pythons leaves a lone CR unquoted, which would end the row.
    return safe.to_csv(index=False, lineterminator="\n", quoting=csv.QUOTE_ALL) if "\r" in text else text
