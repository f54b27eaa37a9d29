"""Inputs that are fields or shapes. Each takes one column for each coordinate of its latent map."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sondage.arrays import Array
from sondage.errors import InputError
from sondage.names import find, listing, naming
from sondage.space.columns import Columns, cells_of
from sondage.space.inputs import Real
from sondage.space.kind import Input
from sondage.space.maps import LatentMap, real_array

# Runs are spread evenly over this many sds of each coordinate, before those that are not plausible are drawn in.
COVER = 2.5


@dataclass(frozen=True, kw_only=True, repr=False)
class Coordinate(Real):
    """One coordinate of a field. It is standard normal among fields like the examples."""

    field: str
    place: int
    map: LatentMap

    def __repr__(self) -> str:
        return f"coordinate {self.place + 1} of {self.map!r}"

    def from_scores(self, scores: Array) -> Array:
        return self.encode(scores).clip(0, 1)

    def draw(self, uniform: Array) -> Array:
        from scipy.special import ndtri

        return self.from_scores(ndtri(uniform))

    def cover(self, uniform: Array) -> Array:
        return self.from_scores((2 * uniform - 1) * COVER)

    def surprise(self, column: Array) -> Array:
        return self.unrounded(column)

    def state(self) -> dict[str, Any]:
        own = {"kind": "coordinate", "field": self.field}
        return own if self.place else own | {"map": self.map.state}


def coordinates(name: str, latent: LatentMap) -> dict[str, Input]:
    edge = latent.radius
    return {f"{name}_z{i + 1}": Coordinate(-edge, edge, field=name, place=i, map=latent) for i in range(latent.size)}


@dataclass(frozen=True)
class Field:
    map: LatentMap
    names: list[str]  # of its coordinates
    columns: list[int]

    def titles(self, name: str, columns: Collection[str]) -> list[str]:
        """The columns of a table that hold the field: its own, or one for each of its values, or none."""
        if own := find(name, columns):
            return [own]
        numbered, present = [f"{name}_{i + 1}" for i in range(self.map.count)], set(columns)
        return next((list(names) for names in (numbered, self.map.columns) if names and present.issuperset(names)), [])


def arguments(inputs: Mapping[str, Input]) -> list[str]:
    """The names that a simulator gets."""
    return list(dict.fromkeys(kind.field if isinstance(kind, Coordinate) else name for name, kind in inputs.items()))


def fields_of(inputs: Mapping[str, Input]) -> dict[str, Field]:
    fields: dict[str, Field] = {}
    for column, (name, kind) in enumerate(inputs.items()):
        if isinstance(kind, Coordinate):
            field = fields.setdefault(kind.field, Field(kind.map, [], []))
            field.names.append(name)
            field.columns.append(column)
    for name, field in fields.items():
        if field.names != list(coordinates(name, field.map)):
            raise InputError(f"Only some coordinates of the field {name!r} are given. Give its map instead.")
    return fields


def _named_in_order(source: Columns, inputs: Mapping[str, Input]) -> Columns:
    """For a bare array in which each field's values stand side by side, or a field stands in one cell."""
    maps = {name: field.map for name, field in fields_of(inputs).items()}
    widths = {name: maps[name].count if name in maps else 1 for name in arguments(inputs)}
    shape = (len(source.values[0]), len(source.values)) if source.values else ()
    if len(widths) == 1 and shape == next(iter(maps.values())).shape:
        return replace(source, names=list(widths), values=[cells_of([np.column_stack(source.values)])])
    if len(source.values) == len(inputs) and not any(np.ndim(values[0]) for values in source.values if len(values)):
        return source
    if len(source.values) == len(widths):
        return replace(source, names=list(widths))
    if len(source.values) != sum(widths.values()):
        needs = listing(f"{width} for {name}" for name, width in widths.items())
        raise InputError(f"The points have {len(source.values)} columns. Give {needs}, or give the inputs by name.")
    parts = np.split(np.column_stack(source.values), np.cumsum(list(widths.values()))[:-1], axis=1)
    return replace(source, names=list(widths), values=[p[:, 0] if p.shape[1] == 1 else cells_of(p) for p in parts])


def _codes(field: Field, values: Any, stated: Array | None) -> Array:
    """Coordinates that are `stated` beside a field are kept exactly, if it is what they decode to."""
    if not len(values):
        return np.empty((0, field.map.size))
    codes = np.atleast_2d(field.map.encode(values)) if stated is None else stated
    if stated is not None and not (agree := field.map.gives(stated, values)).all():
        return np.where(agree[:, None], stated, field.map.encode(values))
    return codes


def _encoded(field: Field, name: str, columns: dict[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    """With coordinates where the field stood."""
    titles, own = field.titles(name, columns), [title for other in field.names if (title := find(other, columns))]
    if not titles and not own:
        raise InputError(f"No value for the field {name!r}. Give it as an array of shape {field.map.shape}.")
    if not titles:
        return columns
    values = columns[titles[0]] if len(titles) == 1 else np.column_stack([columns[title] for title in titles])
    with naming(f"Input {name!r}"):
        stated = np.column_stack([columns[title] for title in own]) if len(own) == len(field.names) else None
        codes = _codes(field, values, None if stated is None else real_array(stated, "The coordinates"))
    found = dict(zip(field.names, codes.T, strict=True))
    gone, kept = {*titles, *own}, dict[str, NDArray[Any]]()
    for title, values in columns.items():
        kept |= found if title in gone else {title: values}
    return kept


def with_coordinates(source: Columns, inputs: Mapping[str, Input]) -> Columns:
    """The points with each field that they hold replaced by its coordinates."""
    fields = fields_of(inputs)
    if fields and source.names is None:
        source = _named_in_order(source, inputs)
    if not fields or source.names is None:
        return source
    columns = dict(zip(source.names, source.values, strict=True))
    for name, field in fields.items():
        columns = _encoded(field, name, columns)
    # One field by itself was taken for a column, and the point's other values were repeated beside it.
    if len(lengths := {len(values) for values in columns.values()}) > 1:
        varies = any((values != values[0]).any() for values in columns.values())
        rows = max(lengths) if varies else 1
        columns = {name: np.broadcast_to(values[:rows], rows) for name, values in columns.items()}
    return replace(source, names=list(columns), values=list(columns.values()))
