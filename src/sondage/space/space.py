"""The named inputs of a model or a study."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sondage.arrays import Array, Mask
from sondage.errors import InputError
from sondage.limits import MAX_INPUTS
from sondage.names import find, listing, match
from sondage.space.columns import Columns, as_number, numbers, split
from sondage.space.inputs import Choice, Constant, Input, Integer, Real, Value, label_key
from sondage.space.laws import Uncertain

KINDS: dict[str, Callable[..., Input]] = {
    "real": Real,
    "integer": Integer,
    "choice": Choice,
    "constant": Constant,
    "law": Uncertain.named,
}


def as_input(name: str, given: Any) -> Input:
    try:
        if isinstance(given, Input):
            return given
        if hasattr(given, "ppf"):
            return Uncertain(given)
        if isinstance(given, tuple) and len(given) == 2 and not isinstance(given[0], str):
            return Real(*given)
        if isinstance(given, list) and len(given) == 2 and all(type(v) in (int, float) for v in given):
            raise InputError(f"{given} could be a range or two options. Write {tuple(given)} or sd.Choice({given}).")
        if isinstance(given, list):
            return Choice(given)
        raise InputError(
            f"{given!r} describes no input. Give (low, high), a list of options, sd.Real, sd.Integer, "
            "or a law such as scipy.stats.norm(0, 1)."
        )
    except InputError as error:
        raise InputError(f"Input {name!r}: {error}") from None


def inferred(name: str, values: NDArray[Any], source: Columns) -> Input:
    """The input that a table's column suggests."""
    if values.dtype.kind in "OUS":
        cells = [(cell, as_number(cell)) for cell in values.tolist()]
        filled = [(cell, number) for cell, number in cells if number is None or number == number]
        if 2 * sum(number is None for _, number in filled) > len(filled):
            labels = sorted({cell if isinstance(cell, str) else str(cell) for cell, _ in filled}, reverse=True)
            return Choice(sorted({label_key(label): label for label in labels}.values()))
    known = numbers(values, f"Input {name!r}", source)
    known = known[np.isfinite(known)]
    if not len(known) or np.ptp(known) == 0:
        return Constant(float(known[0]) if len(known) else 0.0)
    low, high = float(known.min()), float(known.max())
    # Values spread over decades would crowd into one end of a linear scale.
    middle = float(np.median(np.unique(known)))
    crowded = low > 0 and high > 20 * low and middle - low < 0.15 * (high - low)
    return Real(low, high, log=crowded)


class Space:
    """Inputs by name, in the order of the columns."""

    def __init__(self, inputs: Mapping[str, Any]) -> None:
        if not isinstance(inputs, Mapping) or not all(isinstance(name, str) and name for name in inputs):
            raise InputError(f"The inputs are {inputs!r}. Give them by name, as in {{'thickness': (0.5, 4.0)}}.")
        if not 1 <= len(inputs) <= MAX_INPUTS:
            raise InputError(f"There are {len(inputs):,} inputs. Give from 1 to {MAX_INPUTS}.")
        self.inputs = {name: as_input(name, given) for name, given in inputs.items()}
        self.names = list(self.inputs)
        self.categorical: Mask = np.array([isinstance(kind, Choice) for kind in self.inputs.values()])

    @staticmethod
    def infer(points: Any, given: Mapping[str, Any] | None = None) -> "Space":
        """A column each, with ranges and labels from the values, except for the inputs that are `given`."""
        source = split(points)
        if len(source.values) > MAX_INPUTS:
            raise InputError(
                f"There are {len(source.values):,} inputs; the limit is {MAX_INPUTS}. Are rows and columns swapped?"
            )
        if source.names is None and given and len(given) == len(source.values):
            return Space(given)
        names = source.names or default_names(len(source.values))
        known = {match(name, names, "input"): kind for name, kind in (given or {}).items()}
        columns = zip(names, source.values, strict=True)
        return Space({n: known[n] if n in known else inferred(n, values, source) for n, values in columns})

    def __len__(self) -> int:
        return len(self.names)

    def _in_order(self, source: Columns) -> list[NDArray[Any]]:
        given = source.names
        if given is not None:
            found = [find(name, given) for name in self.names]
            missing = [name for name, column in zip(self.names, found, strict=True) if column is None]
            if not missing:
                return [source.values[given.index(column)] for column in found if column is not None]
            if self.names != default_names(len(self)) or missing != self.names:
                raise InputError(
                    f"No value for {listing(map(repr, missing))} among {listing(given)}. Give every input."
                )
        if len(source.values) != len(self):
            raise InputError(
                f"The points have {len(source.values)} columns, but there are {len(self)} inputs: "
                f"{listing(self.names)}. Give one row per point and one column per input."
            )
        return source.values

    def encode(self, points: Any) -> Array:
        """(m, d) columns. Named columns are matched by name, and any others are passed over."""
        source = split(points, len(self))
        values = self._in_order(source)
        X = np.empty((len(values[0]), len(self)))
        for i, (name, kind) in enumerate(self.inputs.items()):
            X[:, i] = kind.encode(values[i] if self.categorical[i] else numbers(values[i], f"Input {name!r}", source))
        if not np.isfinite(X).all():
            row, i = np.argwhere(~np.isfinite(X))[0]
            name, cell = self.names[i], values[i].tolist()[row]
            raise InputError(f"Input {name!r} is {cell!r} in {source.place(row)}. Give {self.inputs[name].expects}.")
        return X

    def records(self, points: Any) -> list[dict[str, Value]]:
        """Checked points as dicts of plain values: numbers exactly as given, labels as the input spells them."""
        source, X = split(points, len(self)), self.encode(points)
        columns = []
        for kind, values, column in zip(self.inputs.values(), self._in_order(source), X.T, strict=True):
            cells = (kind.decode(column) if isinstance(kind, Choice) else numbers(values, "", source)).tolist()
            columns.append([int(v) if v.is_integer() else v for v in cells] if isinstance(kind, Integer) else cells)
        return [dict(zip(self.names, row, strict=True)) for row in zip(*columns, strict=True)]

    def decode(self, X: Array) -> list[dict[str, Value]]:
        columns = [kind.decode(column).tolist() for kind, column in zip(self.inputs.values(), X.T, strict=True)]
        return [dict(zip(self.names, row, strict=True)) for row in zip(*columns, strict=True)]

    def _each(self, method: str, X: Array) -> NDArray[Any]:
        kinds = self.inputs.values()
        return np.column_stack([getattr(kind, method)(column) for kind, column in zip(kinds, X.T, strict=True)])

    def draw(self, uniform: Array) -> Array:
        return self._each("draw", uniform)

    def cover(self, uniform: Array) -> Array:
        return self._each("cover", uniform)

    def snap(self, X: Array) -> Array:
        return self._each("snap", X)

    def slopes(self, X: Array) -> Array:
        return self._each("slope", X)

    def outside(self, X: Array) -> Mask:
        return np.asarray(self._each("outside", X).any(axis=1))

    def state(self) -> dict[str, dict[str, Any]]:
        return {name: kind.state() for name, kind in self.inputs.items()}

    @staticmethod
    def from_state(state: Mapping[str, Mapping[str, Any]]) -> "Space":
        def rebuild(kind: str, options: Any = None, **fields: Any) -> Input:
            return KINDS[kind](**fields) if options is None else Choice(options)

        return Space({name: rebuild(**fields) for name, fields in state.items()})


def default_names(count: int) -> list[str]:
    return [f"x{i + 1}" for i in range(count)]
