"""The kind of input that a table's column suggests."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sondage.arrays import Mask
from sondage.errors import InputError
from sondage.names import listing
from sondage.space.columns import Columns, as_number, is_blank, numbers, refuse_arrays
from sondage.space.inputs import Choice, Constant, Decades, Input, Real, crowded, label_key

# Values that differ by less than this share of their size differ by rounding alone.
SAME_VALUE = 1e-14
FEWEST_IDS = 8
MISREAD_NUMBER = re.compile(r"[-+−]?\d[\d., ]*%?")


def inferred(name: str, values: NDArray[Any], source: Columns, ranged: Mask | slice) -> Input:
    """Labels are taken from every row, and a range from the `ranged` ones."""
    refuse_arrays(values, f"Input {name!r}")
    if values.dtype.kind in "bOUS" or name in source.labelled:
        cells = [cell for cell in values.tolist() if not is_blank(cell)]
        if cells and all(isinstance(cell, bool | np.bool_) for cell in cells):
            return Choice(sorted(set(cells)))
        text = [cell for cell in cells if as_number(cell) is None]
        if cells and (name in source.labelled or 2 * len(text) > len(cells)):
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
    return f"If the column holds labels, say so with inputs={{{name!r}: sd.Choice(...)}}."


def _labels(name: str, cells: list[Any], declared: bool) -> Choice:
    plain = (cell if isinstance(cell, str | int | float) else str(cell) for cell in cells)
    # Of the spellings of one label, the first in sorted order stands for all, whatever the order of the rows.
    spellings = {label_key(cell): cell for cell in sorted(plain, key=repr, reverse=True)}
    labels = sorted(spellings.values(), key=str)
    found = f"Input {name!r} holds text such as {listing(map(repr, labels[:3]))}"
    if not declared and all(MISREAD_NUMBER.fullmatch(str(label).strip()) for label in labels):
        raise InputError(f"{found}. Write plain numbers, with a decimal point. {_declaring(name)}")
    if not declared and len(labels) == len(cells) >= FEWEST_IDS:
        raise InputError(f"{found}, different in every row. Leave it out, or write plain numbers. {_declaring(name)}")
    try:
        return Choice(labels)
    except InputError as error:
        raise InputError(f"{found}. {error}") from None
