"""The kind of input that a table's column suggests, and the kinds that only tables give."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sondage.arrays import Array, Mask
from sondage.errors import InputError
from sondage.names import listing
from sondage.space.columns import Columns, as_number, is_blank, numbers, refuse_arrays
from sondage.space.inputs import Choice, Real, crowded, label_key
from sondage.space.kind import ROUNDING, Input

# Values that differ by less than this share of their size differ by rounding alone.
SAME_VALUE = 1e-14
FEWEST_IDS = 8
MISREAD_NUMBER = re.compile(r"[-+−]?\d[\d., ]*%?")


class Decades(Real):
    """A log scale that was inferred from a table. Nobody said that the input stays above 0, so it need not.

    Below a knee the logarithm is mirrored, which continues it smoothly to zero and beyond.
    """

    def __init__(self, low: float, high: float) -> None:
        super().__init__(low, high, True)

    def __repr__(self) -> str:
        return repr(Real(self.low, self.high, True))

    @property
    def expects(self) -> str:
        return "a finite number"

    @property
    def _knee(self) -> float:
        return self.low / 10

    def _mirror(self, column: Array) -> Array:
        return np.asarray(2 * super().encode(np.array(self._knee)) - column)

    def encode(self, values: NDArray[Any]) -> Array:
        column = super().encode(np.maximum(values, 2 * self._knee - values))
        return np.where(values < self._knee, self._mirror(column), column)

    def slope(self, column: Array) -> Array:
        return super().slope(np.maximum(column, self._mirror(column)))

    def state(self) -> dict[str, Any]:
        return {"kind": "decades", "low": self.low, "high": self.high}


@dataclass(frozen=True)
class Constant(Input):
    """A table's column that never varies. Any other value lies outside what is known."""

    value: float

    @property
    def settings(self) -> float:
        return 1

    def encode(self, values: NDArray[Any]) -> Array:
        return np.asarray(0.5 + (values - self.value) / (abs(self.value) or 1.0))

    def decode(self, column: Array) -> NDArray[Any]:
        return np.full_like(column, self.value)

    def draw(self, uniform: Array) -> Array:
        return np.full_like(uniform, 0.5)

    def slope(self, column: Array) -> Array:
        return np.full_like(column, 1 / (abs(self.value) or 1.0))

    def outside(self, column: Array) -> Mask:
        return abs(column - 0.5) > ROUNDING

    def state(self) -> dict[str, Any]:
        return {"kind": "constant", "value": self.value}


def inferred(name: str, values: NDArray[Any], source: Columns, ranged: Mask | slice) -> Input:
    """Labels are taken from every row, and a range from the `ranged` ones."""
    refuse_arrays(values, f"Input {name!r}")
    if values.dtype.kind in "bOUS" or name in source.labelled:
        seen = Counter[Any](
            c if c is None or isinstance(c, (str, int, float, np.bool_)) else str(c) for c in values.tolist()
        )
        cells = Counter({cell: count for cell, count in seen.items() if not is_blank(cell)})
        if cells and all(isinstance(cell, bool | np.bool_) for cell in cells):
            return Choice(sorted(cells))
        text = sum(count for cell, count in cells.items() if as_number(cell) is None)
        if cells and (name in source.labelled or 2 * text > cells.total()):
            return _labels(name, cells, name in source.labelled)
    try:
        known = numbers(values, f"Input {name!r}", source)[ranged]
    except InputError as error:
        raise InputError(f"{error} {_declaring(name)}") from None
    known = np.unique(known[np.isfinite(known)])
    if not len(known):
        return Constant(0.0)
    low, high = float(known[0]), float(known[-1])
    if high - low <= SAME_VALUE * abs(high):
        return Constant(high)
    return Decades(low, high) if crowded(low, float(np.median(known)), high) else Real(low, high)


def _declaring(name: str) -> str:
    return f"If the column holds labels, say so with --category, or inputs={{{name!r}: sd.Choice(...)}}."


def _labels(name: str, cells: Counter[Any], declared: bool) -> Choice:
    # Of the spellings of one label, the first in sorted order stands for all, whatever the order of the rows.
    spellings = {label_key(cell): cell for cell in sorted(cells, key=repr, reverse=True)}
    labels = sorted(spellings.values(), key=str)
    found = f"Input {name!r} holds text such as {listing(map(repr, labels[:3]))}"
    if not declared and all(MISREAD_NUMBER.fullmatch(str(label).strip()) for label in labels):
        raise InputError(f"{found}. Write plain numbers, with a decimal point. {_declaring(name)}")
    if not declared and len(labels) == cells.total() >= FEWEST_IDS:
        raise InputError(f"{found}, different in every row. Leave it out, or write plain numbers. {_declaring(name)}")
    try:
        return Choice(labels)
    except InputError as error:
        raise InputError(f"{found}. {error}") from None
