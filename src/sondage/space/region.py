"""Where runs may be made: the inputs' ranges, less what rules exclude, or the rows of a table."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from sondage.arrays import Array, Mask
from sondage.errors import InputError
from sondage.space.inputs import Value
from sondage.space.linear import Polytope
from sondage.space.space import Space

Rule = str | Callable[..., object]
LISTED_SETTINGS = 4096
DRAW_ATTEMPTS = 7


class Region:
    """`rules` are linear comparisons as text, or functions of the named inputs that say whether a run is allowed."""

    def __init__(self, space: Space, rules: Rule | Sequence[Rule] = (), candidates: Any = None) -> None:
        self.space = space
        self.rules = [rules] if isinstance(rules, str) or callable(rules) else list(rules)
        for rule in self.rules:
            if not isinstance(rule, str) and not callable(rule):
                raise InputError(
                    f"The rule {rule!r} is neither text such as 'a + b <= 1' nor a function of the inputs."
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
        for rule in self.rules:
            if not isinstance(rule, str):
                allowed[allowed] = [bool(rule(**point)) for point in self.space.decode(X[allowed])]
        return allowed

    @cached_property
    def _rows(self) -> dict[bytes, dict[str, Value]]:
        rows = self.candidates or []
        return {x.tobytes(): row for x, row in zip(self.space.encode(rows), rows, strict=True)}

    @cached_property
    def listed(self) -> Array | None:
        """Every point that may be run, where there is a table of them or they are few."""
        space = self.space
        settings = [kind.settings for kind in space.inputs.values()]
        if self.candidates is not None:
            X = np.unique(space.encode(self.candidates), axis=0)
            X = X[~space.outside(X)]
        elif math.prod(settings) <= LISTED_SETTINGS:
            axes = np.meshgrid(*(kind.every() for kind in space.inputs.values()), indexing="ij")
            X = np.stack(axes, axis=-1).reshape(-1, len(space))
        else:
            return None
        X = X[self.allows(X)]
        if not len(X):
            raise InputError("No candidate lies within the inputs' bounds and obeys the rules. Loosen them.")
        return np.asarray(X)

    def reference(self, count: int, rng: np.random.Generator) -> Array:
        """At most `count` points that stand for the use of the model: uncertain inputs follow their laws."""
        if self.listed is not None:
            return rng.permutation(self.listed)[:count]
        return self._sample(count, rng, self.space.draw)

    def cover(self, count: int, rng: np.random.Generator) -> Array:
        """At most `count` points where runs could be made, some of them on faces and in corners."""
        if self.listed is not None:
            return rng.permutation(self.listed)[:count]
        # Stretching beyond the cube and clipping puts about one coordinate in five on a bound.
        return self._sample(count, rng, lambda uniform: self.space.cover((1.25 * uniform - 0.125).clip(0, 1)))

    def _sample(self, count: int, rng: np.random.Generator, place: Callable[[Array], Array]) -> Array:
        from scipy.stats import qmc

        sequence, polytope = qmc.Sobol(len(self.space), rng=rng), self.polytope
        kept, size = (
            np.empty((0, len(self.space))),
            1 << (max(count, 256 * bool(self.rules)) - 1).bit_length(),
        )
        for _ in range(DRAW_ATTEMPTS):
            X = place(sequence.random(max(size, sequence.num_generated)))
            # Rejection keeps log scales as they are, but cannot find a plane or a sliver.
            if polytope and (len(polytope.targets) or polytope.holds(X).mean() < 0.05):
                X = polytope.scatter(X, rng)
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
        return self.space.decode(X) if self.candidates is None else [dict(self._rows[x.tobytes()]) for x in X]
