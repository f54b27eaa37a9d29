"""Points as users hand them over (arrays, data frames, dicts), taken apart into columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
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

    def place(self, row: int) -> str:
        """A row as the user knows it."""
        return f"{self.noun} {row if self.index is None else self.index[row]}"


def _array(values: Any) -> NDArray[Any]:
    if np.ma.isMaskedArray(values):
        return np.asarray(np.ma.filled(values.astype(float), np.nan))
    # Through object, or NumPy would turn the numbers of a mixed list into text.
    return np.asarray(values) if hasattr(values, "dtype") else np.array(values, dtype=object)


def split(points: Any, width: int | None = None) -> Columns:
    """`width` is the expected number of inputs; it tells one point from one input's values."""
    if isinstance(points, Columns):
        return points
    if hasattr(points, "columns"):
        names = [str(name) for name in points.columns]
        if len(set(names)) < len(names):
            raise InputError(f"The column {max(names, key=names.count)!r} appears twice. Rename one of them.")
        index = getattr(points, "index", None)
        noun = getattr(index, "name", None) or "row"
        return Columns(names, [np.asarray(points[name]) for name in points.columns], index, noun)
    if hasattr(points, "to_frame") and (width or 1) > 1:
        points = dict(points)
    if isinstance(points, Mapping):
        columns = [np.atleast_1d(_array(column)) for column in points.values()]
        try:
            return Columns([str(name) for name in points], list(np.broadcast_arrays(*columns)))
        except ValueError:
            raise InputError(f"The columns have lengths {[len(c) for c in columns]}. Make them equal.") from None
    if isinstance(points, Sequence) and points and isinstance(points[0], Mapping):
        keys = list(dict.fromkeys(key for point in points for key in point))
        return split({key: [point.get(key) for point in points] for key in keys})
    table = _array(points)
    if table.ndim < 2 and not (table.size and np.ndim(table.flat[0])):
        table = table.reshape((1, -1) if table.size == width else (-1, 1) if table.size else (0, width or 1))
    if table.ndim != 2:
        raise InputError(f"The inputs have shape {table.shape}. Give one row per point, all of the same length.")
    return Columns(None, list(table.T))


def as_number(cell: Any) -> float | None:
    """NaN for a blank cell, and None for one that is no number."""
    if cell is None or str(cell).strip() in ("", "<NA>"):
        return np.nan
    try:
        return float(cell)
    except (TypeError, ValueError):
        return None


def numbers(values: NDArray[Any], what: str, source: Columns) -> Array:
    if values.dtype.kind in "fiub":
        return values.astype(float, copy=False)
    if values.dtype.kind in "mMc":
        raise InputError(f"{what} holds values of type {values.dtype}. Turn them into real numbers, or leave it out.")
    parsed = [as_number(cell) for cell in values.tolist()]
    if None in parsed:
        row = parsed.index(None)
        raise InputError(
            f"{what} holds {values.tolist()[row]!r} in {source.place(row)}, not a number. Correct that cell."
        )
    return np.array(parsed, dtype=float)
