"""Points as users hand them over (arrays, data frames, dicts), taken apart into columns."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sondage.arrays import Array
from sondage.errors import InputError


@dataclass(frozen=True)
class Columns:
    names: list[str] | None  # None for a bare array
    values: list[NDArray[Any]]
    index: Any = None  # labels for the rows
    noun: str = "row"
    labelled: Collection[str] = ()  # the columns that a data frame types as categories

    def place(self, row: int) -> str:
        """A row as the user knows it."""
        return f"{self.noun} {row if self.index is None else self.index[row]}"


def _array(values: Any) -> NDArray[Any]:
    if np.ma.isMaskedArray(values):
        return np.where(np.ma.getmaskarray(values), np.nan, np.ma.getdata(values).astype(object))
    if hasattr(values, "dtype"):
        return np.asarray(values)
    try:
        # Through object, or NumPy would turn the numbers of a mixed list into text.
        return np.array(values, dtype=object)
    except ValueError:
        raise InputError("The rows have different shapes. Give one flat row per point.") from None


def cells_of(rows: Any) -> NDArray[Any]:
    """A column with a whole array in each cell, as a field has."""
    return np.fromiter(rows, object, len(rows))


def _column(values: Any) -> NDArray[Any]:
    is_stack = isinstance(values, list) and any(isinstance(cell, np.ndarray) and cell.ndim for cell in values[:1])
    column = cells_of(values) if is_stack else np.atleast_1d(_array(values))
    return cells_of(column) if column.ndim > 1 else column


def _named(points: Mapping[Any, Any]) -> Columns:
    columns = {str(name): _column(column) for name, column in points.items()}
    try:
        return Columns(list(columns), list(np.broadcast_arrays(*columns.values())))
    except ValueError:
        raise InputError(f"The columns have lengths {[len(c) for c in columns.values()]}. Make them equal.") from None


def split(points: Any, width: int | None = None) -> Columns:
    """`width` is the expected number of inputs; it tells one point from one input's values."""
    if isinstance(points, Columns):
        return points
    if width is None and hasattr(points, "to_frame") and isinstance(points.name, str):
        return split(points.to_frame())
    if hasattr(points, "columns"):
        names = [str(name) for name in points.columns]
        if len(set(names)) < len(names):
            raise InputError(f"The column {max(names, key=names.count)!r} appears twice. Rename one of them.")
        index = getattr(points, "index", None)
        noun = getattr(index, "name", None) or "row"
        columns = [points[name] for name in points.columns]
        labelled = [name for name, column in zip(names, columns, strict=True) if str(column.dtype) == "category"]
        return Columns(names, [np.asarray(column) for column in columns], index, noun, labelled)
    if isinstance(points, np.ndarray) and points.dtype.names:
        return _named({name: points[name] for name in points.dtype.names})
    if isinstance(points, Mapping) or (hasattr(points, "to_frame") and (width or 1) > 1):
        return _named(dict(points))
    if isinstance(points, Sequence) and points and all(isinstance(point, (dict, Mapping)) for point in points):
        return _named({key: [point.get(key) for point in points] for key in dict.fromkeys(chain(*points))})
    if width is None and isinstance(points, str | PathLike):
        raise InputError(
            f"The inputs are {points!r}. Give a table or an array; sondage.tables.read_table reads a file."
        )
    table = _array(points)
    if table.ndim < 2 and not (table.size and np.ndim(table.flat[0])):
        table = table.reshape((1, -1) if table.size == width else (-1, 1) if table.size else (0, width or 1))
    if table.ndim > 2:
        return Columns(None, [cells_of(table)])
    if table.ndim != 2:
        raise InputError(f"The inputs have shape {table.shape}. Give one row per point, all of the same length.")
    return Columns(None, list(table.T))


def as_number(cell: Any) -> float | None:
    """NaN for a blank cell, and None for one that is no number."""
    if cell is None or (not isinstance(cell, (float, int)) and str(cell).strip() in ("", "<NA>", "NaT")):
        return np.nan
    # Python reads the label "1_2" as twelve.
    if isinstance(cell, str) and "_" in cell:
        return None
    try:
        return float(cell)
    except (TypeError, ValueError, OverflowError):
        return None


def is_blank(cell: Any) -> bool:
    number = as_number(cell)
    return number is not None and number != number


def refuse_arrays(values: NDArray[Any], what: str) -> None:
    if len(values) and isinstance(values[0], np.ndarray | list) and (shape := np.asarray(values[0], object).shape):
        raise InputError(
            f"{what} has shape {(len(values), *shape)}. Give one row per point, and each input one value per "
            "point. An input that is a field needs a map from sd.latent_map."
        )


def numbers(values: NDArray[Any], what: str, source: Columns) -> Array:
    refuse_arrays(values, what)
    if values.dtype.kind in "fiub":
        return values.astype(float, copy=False)
    if values.dtype.kind in "mMc":
        raise InputError(f"{what} holds values of type {values.dtype}. Turn them into real numbers, or leave it out.")
    cells = values.tolist()
    parsed = cells if set(map(type, cells)) == {float} else list(map(as_number, cells))
    if None in parsed:
        row = parsed.index(None)
        raise InputError(f"{what} holds {cells[row]!r} in {source.place(row)}, not a number. Correct that cell.")
    return np.array(parsed, dtype=float)
