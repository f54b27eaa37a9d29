"""The named inputs of a model or a study."""

import re
from collections.abc import Callable, Mapping
from numbers import Real as Number
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sondage.arrays import Array, Mask
from sondage.errors import InputError
from sondage.limits import MAX_INPUTS
from sondage.names import find, listing, match, naming
from sondage.space.columns import Columns, is_blank, numbers, refuse_arrays, split
from sondage.space.fields import Coordinate, arguments, coordinates, fields_of, with_coordinates
from sondage.space.inference import Constant, Decades, inferred
from sondage.space.inputs import Choice, Integer, Real
from sondage.space.kind import ROUNDING, Input, Value
from sondage.space.laws import Uncertain
from sondage.space.maps import LatentMap

KINDS: dict[str, Callable[..., Input]] = {
    "real": Real,
    "integer": Integer,
    "decades": Decades,
    "choice": Choice,
    "constant": Constant,
    "law": Uncertain.named,
}


def _is_number(value: object) -> bool:
    return isinstance(value, Number) and not isinstance(value, bool)


def as_input(name: str, given: Any) -> Input:
    with naming(f"Input {name!r}"):
        if isinstance(given, Input):
            return given
        if hasattr(given, "ppf"):
            return Uncertain(given)
        if isinstance(given, tuple) and len(given) == 2 and not isinstance(given[0], str):
            return Real(*given)
        if isinstance(given, list) and len(given) == 2 and all(map(_is_number, given)):
            raise InputError(f"{given} could be a range or two options. Write {tuple(given)} or sd.Choice({given}).")
        if isinstance(given, list):
            return Choice(given)
        raise InputError(
            f"{given!r} describes no input. Give (low, high), a list of options, sd.Real, sd.Integer, "
            "or a law such as scipy.stats.norm(0, 1)."
        )


def as_columns(inputs: Mapping[str, Any]) -> dict[str, Input]:
    columns: dict[str, Input] = {}
    for name, given in inputs.items():
        if isinstance(given, LatentMap):
            columns |= coordinates(name, given)
            if taken := [other for other in inputs if re.fullmatch(rf"{re.escape(name)}_z?\d+", other)]:
                raise InputError(f"{taken[0]!r} is an input, and also names a part of the field {name!r}. Rename one.")
        else:
            columns[name] = as_input(name, given)
    return columns


class Space:
    """Inputs by name, in the order of the columns. A field is there as its coordinates, and `expanded` decodes it."""

    def __init__(self, inputs: Mapping[str, Any]) -> None:
        if not isinstance(inputs, Mapping) or not all(isinstance(name, str) and name for name in inputs):
            raise InputError(f"The inputs are {inputs!r}. Give them by name, as in {{'thickness': (0.5, 4.0)}}.")
        count = sum(given.size if isinstance(given, LatentMap) else 1 for given in inputs.values())
        if not 1 <= count <= MAX_INPUTS:
            raise InputError(f"There are {count:,} inputs. Give from 1 to {MAX_INPUTS}.")
        self.inputs = as_columns(inputs)
        self.names, self.fields = list(self.inputs), fields_of(self.inputs)
        self.arguments = arguments(self.inputs)
        self.field_sizes = {name: field.map.count for name, field in self.fields.items()}
        self.uncertain: Mask = np.array([isinstance(kind, Uncertain) for kind in self.inputs.values()])
        self.categorical: Mask = np.array([isinstance(kind, Choice) for kind in self.inputs.values()])
        # Searches snap and draw points at every turn, and plain ranges need no loop over the inputs for that.
        self._is_box = all(type(kind) in (Real, Decades) and kind.settings == np.inf for kind in self.inputs.values())

    @staticmethod
    def infer(points: Any, given: Mapping[str, Any] | None = None, ranged: Mask | slice = slice(None)) -> "Space":
        """A column each, with labels from the values and ranges from the `ranged` rows, unless it is `given`."""
        given = Space(given).inputs if given else {}
        source = with_coordinates(split(points), given)
        if len(source.values) > MAX_INPUTS:
            raise InputError(
                f"There are {len(source.values):,} inputs; the limit is {MAX_INPUTS}. Are rows and columns swapped?"
            )
        names = source.names or default_names(len(source.values))
        if source.names is None and len(given) == len(names) and set(given) != set(names):
            return Space(given)
        known = {match(name, names, "input"): kind for name, kind in given.items()}
        columns = zip(names, source.values, strict=True)
        return Space({n: known[n] if n in known else inferred(n, values, source, ranged) for n, values in columns})

    def __len__(self) -> int:
        return len(self.names)

    def _in_order(self, source: Columns) -> list[NDArray[Any]]:
        given = source.names
        if given == self.names:
            return source.values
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
            for values in source.values:
                refuse_arrays(values, "The array of inputs")
            raise InputError(
                f"The points have {len(source.values)} columns, but there are {len(self)} inputs: "
                f"{listing(self.names)}. Give one row per point and one column per input."
            )
        return source.values

    def _split(self, points: Any) -> Columns:
        source = split(points, len(self))
        return with_coordinates(source, self.inputs) if self.fields else source

    def encode(self, points: Any) -> Array:
        """(m, d) columns. Named columns are matched by name, and any others are passed over."""
        source = self._split(points)
        values = self._in_order(source)
        X = np.empty((len(values[0]), len(self)))
        for i, (name, kind) in enumerate(self.inputs.items()):
            X[:, i] = kind.encode(values[i] if self.categorical[i] else numbers(values[i], f"Input {name!r}", source))
        if not np.isfinite(X).all():
            row, i = np.argwhere(~np.isfinite(X))[0]
            name, cell = self.names[i], values[i][row : row + 1].tolist()[0]
            shown = "blank" if source.noun == "line" and is_blank(cell) else repr(cell)
            raise InputError(f"Input {name!r} is {shown} in {source.place(row)}. Give {self.inputs[name].expects}.")
        return X

    def records(self, points: Any) -> list[dict[str, Value]]:
        """Checked points as dicts of plain values: numbers exactly as given, labels as the input spells them."""
        source = self._split(points)
        X, columns = self.encode(source), []
        for kind, values, column in zip(self.inputs.values(), self._in_order(source), X.T, strict=True):
            cells = (kind.decode(column) if isinstance(kind, Choice) else numbers(values, "", source)).tolist()
            columns.append([int(v) if v.is_integer() else v for v in cells] if kind.counts else cells)
        return [dict(zip(self.names, row, strict=True)) for row in zip(*columns, strict=True)]

    def decode(self, X: Array) -> list[dict[str, Value]]:
        columns = [kind.decode(column).tolist() for kind, column in zip(self.inputs.values(), X.T, strict=True)]
        return [dict(zip(self.names, row, strict=True)) for row in zip(*columns, strict=True)]

    def expanded(self, point: Mapping[str, Value]) -> dict[str, Any]:
        """A point as a simulator gets it: with an array for each field, in place of its coordinates."""
        whole: dict[str, Any] = {}
        for name, value in point.items():
            if not isinstance(kind := self.inputs.get(name), Coordinate):
                whole[name] = value
            elif not kind.place:
                whole[kind.field] = kind.map.decode([point[other] for other in self.fields[kind.field].names])
        return whole

    def plausible(self, X: Array) -> Array:
        """In place. The corners of a field's box of coordinates would decode to nothing like the examples."""
        for field in self.fields.values():
            codes = (X[:, field.columns] - 0.5) * (width := 2 * field.map.radius)
            X[:, field.columns] += (field.map.plausible(codes) - codes) / width
        return X

    def _each(self, method: str, X: Array) -> NDArray[Any]:
        if self._is_box and method in ("draw", "cover", "snap"):
            return X.clip(0.0, 1.0)
        kinds = self.inputs.values()
        return np.column_stack([getattr(kind, method)(column) for kind, column in zip(kinds, X.T, strict=True)])

    def draw(self, uniform: Array) -> Array:
        return self.plausible(self._each("draw", uniform))

    def from_scores(self, scores: Array) -> Array:
        return self.plausible(self._each("from_scores", scores))

    def cover(self, uniform: Array) -> Array:
        return self.plausible(self._each("cover", uniform))

    def snap(self, X: Array) -> Array:
        return self._each("snap", self.plausible(X.copy()) if self.fields else X)

    def surprise(self, X: Array) -> Array:
        return self._each("surprise", X)

    def slopes(self, X: Array) -> Array:
        return self._each("slope", X)

    def outside(self, X: Array) -> Mask:
        beyond = self._each("outside", X)
        return np.asarray(
            (beyond | (abs(X - self.plausible(X.copy())) > ROUNDING) if self.fields else beyond).any(axis=1)
        )

    def state(self) -> dict[str, dict[str, Any]]:
        return {name: kind.state() for name, kind in self.inputs.items()}

    @staticmethod
    def from_state(state: Mapping[str, Mapping[str, Any]]) -> "Space":
        def rebuild(kind: str, options: Any = None, **fields: Any) -> Input:
            return KINDS[kind](**fields) if options is None else Choice(options)

        inputs: dict[str, Input | LatentMap] = {}
        for name, fields in state.items():
            if fields.get("kind") != "coordinate":
                inputs[name] = rebuild(**fields)
            elif fields["field"] not in inputs:
                inputs[fields["field"]] = LatentMap.from_state(fields["map"])
        return Space(inputs)


def default_names(count: int) -> list[str]:
    return [f"x{i + 1}" for i in range(count)]
