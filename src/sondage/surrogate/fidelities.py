"""Which fidelity each row was made at."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from sondage.arrays import Indices
from sondage.errors import InputError
from sondage.limits import MAX_FIDELITIES
from sondage.names import find, fold, listing, match, unknown
from sondage.space.columns import Columns, as_number, is_blank, split
from sondage.surrogate.results import refuse_reordered

Label = int | str


@dataclass(frozen=True)
class Levels:
    labels: tuple[Label, ...]  # cheapest first
    of_rows: Indices  # positions among the labels


def position(label: Any, labels: Sequence[Label]) -> int:
    """Of a fidelity given by its name or its number."""
    if not labels:
        raise InputError(f"fidelity is {label!r}, but the model was fitted at one fidelity. Leave it out.")
    names = [str(known) for known in labels]
    if isinstance(label, Real) and not isinstance(label, bool) and float(label).is_integer():
        if (
            find(str(int(float(label))), names) is None
            and isinstance(labels[0], str)
            and 0 <= float(label) < len(labels)
        ):
            return int(float(label))
        label = int(float(label))
    return names.index(match(str(label), names, "fidelity"))


def _ordered(fidelities: Any) -> tuple[Label, ...]:
    if isinstance(fidelities, str) or not hasattr(fidelities, "__len__") or isinstance(fidelities, set):
        raise InputError(f"fidelities is {fidelities!r}. Give their names, cheapest first: ['coarse', 'fine'].")
    labels = tuple(map(str, fidelities))
    if len(set(map(fold, labels))) < len(labels) or not labels:
        raise InputError(f"fidelities is {fidelities!r}. Name each one once, cheapest first.")
    return labels


def cells_of(fidelity: Any, source: Columns) -> list[Any]:
    columns, count = split(fidelity, 1).values, len(source.values[0])
    if isinstance(fidelity, str) or len(columns) != 1 or len(columns[0]) != count:
        raise InputError(f"fidelity must have one value for each of the {count} rows, 0 for the cheapest.")
    refuse_reordered(fidelity, "fidelity", source)
    return list(columns[0].tolist())


def levels_of(fidelity: Any, fidelities: Any, source: Columns) -> Levels | None:
    if fidelity is None:
        if fidelities is not None:
            raise InputError("fidelities gives only their order. Give each row's too, as fidelity=table['mesh'].")
        return None
    cells = cells_of(fidelity, source)
    first: dict[Any, int] = {}
    for row, cell in enumerate(cells):
        first.setdefault(cell, row)
    for cell, row in first.items():
        if is_blank(cell):
            raise InputError(f"The fidelity is blank in {source.place(row)}. Give one for every row.")
    labels = _numbered(first, source) if fidelities is None else _ordered(fidelities)
    if len(labels) > MAX_FIDELITIES:
        raise InputError(f"There are {len(labels):,} fidelities; the limit is {MAX_FIDELITIES}. Merge or drop some.")
    positions = {}
    for cell, row in first.items():
        try:
            positions[cell] = position(as_number(cell) if fidelities is None else cell, labels)
        except InputError:
            raise InputError(f"In {source.place(row)}: {unknown(cell, map(str, labels), 'fidelity')}") from None
    return Levels(labels, np.array([positions[cell] for cell in cells], np.intp))


def _numbered(first: dict[Any, int], source: Columns) -> tuple[Label, ...]:
    numbers = set()
    for cell, row in first.items():
        number = as_number(cell)
        if number is None:
            raise InputError(
                f"The fidelities are names ({listing(sorted(map(str, first)))}), so their order is unknown. "
                "Give fidelities=[...], cheapest first."
            )
        if number < 0 or not number.is_integer():
            raise InputError(
                f"The fidelity is {cell!r} in {source.place(row)}. Give a whole number, 0 for the cheapest."
            )
        numbers.add(int(number))
    return tuple(sorted(numbers))
