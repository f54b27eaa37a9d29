"""From a file, or from a table in memory, to a data frame."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from sondage import limits
from sondage.errors import InputError
from sondage.names import naming
from sondage.tables.columns import settle
from sondage.tables.decimals import check_mark
from sondage.tables.delimited import read_delimited
from sondage.tables.layout import check_distinct, check_size, column_names
from sondage.tables.workbook import is_workbook, read_workbook

if TYPE_CHECKING:
    import pandas as pd

Source: TypeAlias = "str | os.PathLike[str] | pd.DataFrame | Sequence[Mapping[str, Any]] | Mapping[str, Any]"

_SUMMARY = re.compile(r"(?:(?P<sum>(?:grand |sub)?totals?|sum|summe|gesamt)|mean|average|avg|mittelwert):?", re.I)
_SUMMARY_ROWS = 5


def read_table(path: str | os.PathLike[str], *, decimal: str | None = None) -> pd.DataFrame:
    """A text table or a workbook, indexed by line in the file.

    `decimal` ("." or ",") says how to read numbers such as 1,234 where the file does not tell.
    """
    check_mark(decimal)
    try:
        with naming(path):
            return _read(Path(path).expanduser(), decimal)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Give the path of a table file.") from None


def as_frame(source: Source) -> pd.DataFrame:
    """A path, data frame, list of dicts or dict of columns as a data frame whose column names are text."""
    import pandas as pd

    if isinstance(source, (str, os.PathLike)):
        return read_table(source)
    if isinstance(source, pd.DataFrame):
        frame = source
    elif isinstance(source, Mapping):
        try:
            # A stack of fields is a column with one in each cell.
            frame = pd.DataFrame({name: list(x) if getattr(x, "ndim", 1) > 1 else x for name, x in source.items()})
        except (TypeError, ValueError) as error:
            raise InputError(
                f"The dict is not a table ({error}). Give each column a list, all of one length, "
                "or give a list with a dict for each row."
            ) from None
    elif isinstance(source, Sequence) and all(isinstance(row, Mapping) for row in source):
        frame = pd.DataFrame(list(source))
    else:
        raise InputError(
            f"This {type(source).__name__} is not a table with named columns. "
            "Give a path, a data frame, a list of dicts or a dict of columns."
        )
    check_size(*frame.shape)
    names = [str(name) for name in frame.columns]
    check_distinct(names, "The table")
    return frame.set_axis(names, axis="columns")


def _read(path: Path, decimal: str | None) -> pd.DataFrame:
    import pandas as pd

    data = _contents(path)
    layout, cells, decimal = (read_workbook if is_workbook(data) else read_delimited)(data, decimal)
    check_size(*cells.shape)
    columns = {}
    for position, name in enumerate(column_names(layout.header)):
        column = settle(cells[position], decimal)
        # Trailing separators leave columns with neither name nor values.
        if (name and layout.header.line) or column.notna().any():
            columns[name or f"unnamed {position + 1}"] = column
    frame = pd.DataFrame(columns, index=cells.index.astype("int64")).rename_axis("line")
    # Numbers in a column that stays text are read later, and need the same mark.
    frame.attrs["decimal"] = decimal
    _refuse_summary(frame)
    return frame


def _contents(path: Path) -> bytes:
    if (size := path.stat().st_size) <= limits.MAX_FILE_BYTES:
        with path.open("rb") as file:
            # A pipe has no size until it is read.
            data = file.read(size or limits.MAX_FILE_BYTES + 1)
        if len(data) <= limits.MAX_FILE_BYTES:
            return data
    raise InputError(f"The file is over the limit of {limits.MAX_FILE_BYTES >> 20} MiB. Keep only the runs needed.")


def _refuse_summary(frame: pd.DataFrame) -> None:
    """A row of totals below the runs would pass for one more run."""
    for line, row in frame.tail(_SUMMARY_ROWS).iterrows():
        for name, label in row.dropna().head(1).items():
            if isinstance(label, str) and (found := _SUMMARY.fullmatch(label)):
                labels = frame[name].dropna().astype(str)
                # "Average" is a label like any other, except below numbers, ids or dates.
                if (labels == label).sum() == 1 and (found["sum"] or re.search(r"\d", labels.iloc[0])):
                    raise InputError(
                        f"Line {line} ({label!r}) looks like a summary of the runs. Delete it, "
                        "or give it another label if it is a run."
                    )
