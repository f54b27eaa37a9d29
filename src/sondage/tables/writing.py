"""Writing CSV that a spreadsheet opens safely and `read_table` reads back."""

from __future__ import annotations

import csv
import os
import shutil
import uuid
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

import numpy as np

from sondage.errors import InputError
from sondage.tables.cells import guard

if TYPE_CHECKING:
    import pandas as pd


def write_csv(frame: pd.DataFrame, destination: str | os.PathLike[str] | TextIO) -> None:
    """Write at full precision, without the index. A file is replaced whole or not at all."""
    text = _render(frame)
    if not isinstance(destination, str | os.PathLike):
        destination.write(text)
        return
    try:
        # Excel takes UTF-8 for a local code page unless it starts with a byte-order mark.
        _replace(Path(destination).expanduser(), text.encode("ascii" if text.isascii() else "utf-8-sig"))
    except OSError as error:
        raise InputError(
            f"Cannot write {destination}: {error.strerror}. Choose a folder that exists and has room, "
            "and close the file in any spreadsheet."
        ) from None


def _render(frame: pd.DataFrame) -> str:
    safe = frame.set_axis([guard(str(name)) for name in frame.columns], axis="columns")
    for position, dtype in enumerate(safe.dtypes):
        if dtype.kind == "O":
            cells = [guard(cell) if isinstance(cell, str) else cell for cell in safe.iloc[:, position]]
            safe.isetitem(position, np.fromiter(cells, object, len(cells)))
    text = safe.to_csv(index=False, lineterminator="\n")
    # The csv module of older Pythons leaves a lone CR unquoted, which would end the row.
    return safe.to_csv(index=False, lineterminator="\n", quoting=csv.QUOTE_ALL) if "\r" in text else text


def _replace(path: Path, data: bytes) -> None:
    if path.exists() and not path.is_file():
        # A pipe or a device must be written to, not replaced.
        path.write_bytes(data)
        return
    path = path.resolve()
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
