"""Columns as numbers or as text."""

from __future__ import annotations

from decimal import Decimal
from functools import cache, partial
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from sondage.arrays import Array, Mask
from sondage.errors import InputError
from sondage.names import match
from sondage.tables.cells import BLANKS, is_blank, tidy, to_number, to_text
from sondage.tables.decimals import ROW_END, decimal_mark

if TYPE_CHECKING:
    import pandas as pd


def numbers(frame: pd.DataFrame, column: str) -> Array:
    """A column as float64, with NaN for blanks. Any other text in it is an error."""
    names = {str(label): label for label in frame.columns}
    name = match(column, names, "column")
    cells = frame[names[name]]
    values, is_text = parse(cells, frame.attrs.get("decimal"))
    if is_text.any():
        first, others = int(is_text.argmax()), int(is_text.sum()) - 1
        raise InputError(
            f"{_unit(cells).capitalize()} {cells.index[first]}, column {name!r}: "
            f"{str(cells.iloc[first])[:60]!r} is not a number{f' (and {others} more)' if others else ''}. "
            "Write a plain number, with no unit, or leave the cell blank if there is no value."
        )
    return values


def labels(frame: pd.DataFrame, column: str) -> list[str]:
    """A column as text, with "" for blanks. A whole number has no decimals, though a blank made it a float."""
    cells = frame[column].astype(object).where(frame[column].notna(), "")
    return [str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell).strip() for cell in cells]


def parse(cells: pd.Series[Any], decimal: str | None) -> tuple[Array, Mask]:
    """The numbers in a column, NaN elsewhere, and which cells are text rather than numbers or blanks."""
    if cells.dtype.kind in "biuf":
        return cells.to_numpy(np.float64, na_value=np.nan, copy=True), np.zeros(len(cells), np.bool_)
    filled = cells.astype(object).where(cells.notna(), "").tolist()
    if decimal is None:
        typed = ROW_END.join(cell if isinstance(cell, str) else "" for cell in filled)
        decimal = decimal_mark(typed, cells.index.tolist(), unit=f"Column {cells.name!r}, {_unit(cells)}")
    read = cache(partial(_read, decimal=decimal))
    values = [
        read(cell) if isinstance(cell, str) else float(cell) if isinstance(cell, Real | Decimal) else None
        for cell in filled
    ]
    return np.array(values, np.float64), np.array([value is None for value in values], np.bool_)


def settle(cells: pd.Series[Any], decimal: str) -> pd.Series[Any]:
    """A column of a file in its final type: int64, float64 or text."""
    import pandas as pd

    if cells.dtype.kind in "if":
        return cells
    values, is_text = parse(cells, decimal)
    # With no number beside it, "None" or "NA" may be a label.
    if is_text.any() or (np.isnan(values).all() and any(str(cell).isalpha() for cell in cells.dropna().unique())):
        texts = {cell: _text(cell) for cell in cells.dropna().unique()}
        return cells.map(texts)
    whole = np.all(np.abs(values) < 2**53) and np.all(values == np.round(values))
    written_whole = whole and not any(decimal in str(cell) for cell in cells.unique())
    return pd.Series(values.astype(np.int64) if written_whole else values, cells.index)


def _read(text: str, decimal: str) -> float | None:
    number = to_number(text, decimal)
    return np.nan if number is None and is_blank(text) else number


def _text(cell: object) -> str | float:
    if isinstance(cell, float):
        return cell
    return np.nan if tidy(str(cell)).casefold() in BLANKS else to_text(str(cell))


def _unit(cells: pd.Series[Any]) -> str:
    return "line" if cells.index.name == "line" else "row"
