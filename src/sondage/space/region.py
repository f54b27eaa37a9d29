"""Where runs may be made: the inputs' ranges, less what rules exclude, or the rows of a table."""

import inspect
import math
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any, cast

import numpy as np

from sondage.arrays import Array, Mask
from sondage.errors import InputError
from sondage.names import listing
from sondage.space.columns import split
from sondage.space.kind import Value
from sondage.space.laws import Uncertain
from sondage.space.linear import Polytope
from sondage.space.space import Space

Rule = str | Callable[..., object]
LISTED_SETTINGS = 4096
# Linear rules are quick to apply, so a grid this large is sifted in the hope that few of its points remain.
SIFTED_SETTINGS = 250_000
DRAW_ATTEMPTS = 7
# Stretching beyond the cube and clipping puts about one coordinate in five on a bound.
STRETCH = 1.25


def predicate(rule: Callable[..., object], names: list[str]) -> Callable[[dict[str, Value]], bool]:
    """Calls a user's rule with the inputs that it asks for."""
    signature, title = inspect.signature(rule), getattr(rule, "__name__", rule)
    takes_all = any(parameter.kind is parameter.VAR_KEYWORD for parameter in signature.parameters.values())
    wanted = [name for name in names if takes_all or name in signature.parameters]
    try:
        signature.bind(**dict.fromkeys(wanted))
    except TypeError as error:
        raise InputError(
            f"The rule {title} cannot be called ({error}). Name its arguments: {listing(names)}."
        ) from None

    def allows(point: dict[str, Value]) -> bool:
        answer = rule(**{name: point[name] for name in wanted})
        if not isinstance(answer, bool | np.bool_):
            raise InputError(f"The rule {title} returned {answer!r}. Return True where a run is allowed, else False.")
        return bool(answer)

    return allows


class Region:
    """`rules` are linear comparisons as text, or functions of the named inputs that say whether a run is allowed."""

    def __init__(self, space: Space, rules: Rule | Sequence[Rule] | None = (), candidates: Any = None) -> None:
        self.space = space
        alone = isinstance(rules, str) or not isinstance(rules, Iterable | None)
        self.rules: list[Any] = [rules] if alone else list(cast(Any, rules) or ())
        for rule in self.rules:
            if not isinstance(rule, str) and not callable(rule):
                raise InputError(
                    f"The rule {rule!r} is neither text such as 'a + b <= 1' nor a function of the inputs."
                )
        self._predicates = [predicate(rule, space.arguments) for rule in self.rules if callable(rule)]
        given = [] if candidates is None else split(candidates, len(space)).names or []
        for name, field in space.fields.items():
            if field.titles(name, given):
                raise InputError(
                    f"The candidates hold the field {name!r}, but a run gets what the map makes of its coordinates, "
                    f"which differs. Give those from the map's encode, as the columns {listing(field.names)}."
                )
        self.candidates = None if candidates is None else space.records(candidates)

    @cached_property
    def polytope(self) -> Polytope | None:
        linear = [rule for rule in self.rules if isinstance(rule, str)]
        return Polytope(self.space, linear) if linear else None

    def check(self) -> None:
        """Refuse rules or candidates that leave nowhere to run."""
        if self.rules or self.candidates is not None:
            self.reference(1, np.random.default_rng(0))

    def allows(self, X: Array) -> Mask:
        allowed = self.polytope.holds(X) if self.polytope else np.ones(len(X), bool)
        if self._predicates:
            points = map(self.space.expanded, self.decode(X[allowed]))
            allowed[allowed] = [all(rule(point) for rule in self._predicates) for point in points]
        return allowed

    @cached_property
    def _rows(self) -> dict[bytes, dict[str, Value]]:
        rows = self.candidates or []
        return {x.tobytes(): row for x, row in zip(self.space.encode(rows), rows, strict=True)}

    @cached_property
    def listed(self) -> Array | None:
        """Every point that may be run, where there is a table of them or they are few."""
        X = self._grid() if self.candidates is None else self._table()
        if X is None:
            return None
        X = X[self.allows(X)]
        if not len(X):
            what = "setting" if self.candidates is None else f"one of the {len(self.candidates):,} candidates"
            raise InputError(f"No {what} lies within the inputs' bounds and obeys the rules. Loosen them.")
        return X

    @cached_property
    def bounded(self) -> Mask:
        """By input. A value far in a law's tail is rare, not out of bounds."""
        return np.array([not isinstance(kind, Uncertain) or kind.bounded for kind in self.space.inputs.values()])

    def _bounded(self, X: Array) -> Mask:
        return ~self.space.outside(np.where(self.bounded, X, 0.5))

    def holds(self, X: Array) -> Mask:
        """Which points lie within the bounds and obey the rules."""
        return self._bounded(X) & self.allows(X) if len(X) else np.zeros(0, bool)

    def _table(self) -> Array:
        X = np.unique(self.space.encode(self.candidates), axis=0)
        return np.asarray(X[self._bounded(X)])

    def _grid(self) -> Array | None:
        kinds, polytope = self.space.inputs.values(), self.polytope
        if math.prod(float(kind.settings) for kind in kinds) > (SIFTED_SETTINGS if polytope else LISTED_SETTINGS):
            return None
        X = np.array([axis.ravel() for axis in np.meshgrid(*(kind.every() for kind in kinds), indexing="ij")]).T
        X = X[polytope.holds(X)] if polytope else X
        return X if len(X) <= LISTED_SETTINGS else None

    def reference(self, count: int, rng: np.random.Generator) -> Array:
        """At most `count` points that stand for the use of the model: uncertain inputs follow their laws."""
        if self.listed is not None:
            return rng.permutation(self.listed)[:count]
        return self._sample(count, rng, self.space.draw, 1.0)

    def cover(self, count: int, rng: np.random.Generator) -> Array:
        """At most `count` points where runs could be made, some of them on faces and in corners."""
        if self.listed is not None:
            return rng.permutation(self.listed)[:count]
        return self._sample(count, rng, self.space.cover, STRETCH)

    def _sample(self, count: int, rng: np.random.Generator, place: Callable[[Array], Array], stretch: float) -> Array:
        from scipy.stats import qmc

        sequence, polytope = qmc.Sobol(len(self.space), rng=rng), self.polytope
        kept, size = np.empty((0, len(self.space))), 1 << (max(count, 256 * bool(self.rules)) - 1).bit_length()
        for _ in range(DRAW_ATTEMPTS):
            X = place((0.5 + stretch * (sequence.random(max(size, sequence.num_generated)) - 0.5)).clip(0, 1))
            # Rejection keeps log scales as they are, but cannot find a plane or a sliver.
            if polytope and (len(polytope.targets) or polytope.holds(X).mean() < 0.05):
                X = polytope.scatter(X, rng, stretch)
            kept = np.vstack([kept, X[self.allows(X)]])
            if len(kept) >= count:
                break
        if not len(kept):
            raise InputError(
                f"None of {sequence.num_generated:,} trial points obeys the rules. Loosen them, or narrow the bounds."
            )
        return kept[:count]

    def admit(self, X: Array) -> Array:
        """Those of the points that may be run, once moved onto grids, bounds and linear rules."""
        X = self.space.snap(X)
        X = self.polytope.mend(X) if self.polytope else X
        return X[self.allows(X)]

    def decode(self, X: Array) -> list[dict[str, Value]]:
        """Values to run. A table's rows come back exactly as they were written."""
        return [dict(self._rows.get(x.tobytes(), point)) for x, point in zip(X, self.space.decode(X), strict=True)]
