"""What a member of an upper level offers besides the member contract."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Protocol, Self, cast

from sondage.arrays import Array
from sondage.gp.blend import Blend, BlendedSource
from sondage.gp.links import Link
from sondage.gp.member import Member, Source, View


class Tiered(Member, Protocol):
    def below(self, steps: int) -> Source:
        """A cheaper level, given all the runs. Its views have covariances with the member's own."""

    def on(self, footing: "Footing") -> Self:
        """The same member and hyperparameters, on a level below that has seen more."""


@dataclass(frozen=True, eq=False)
class Footing:
    """All that lies below a level."""

    blend: Blend
    _sources: dict[int, Source] = field(default_factory=dict)

    def source(self, steps: int) -> Source:
        """The level so many steps below the one that leans on this, given the runs of the levels up to this one."""
        if steps == 1:
            return self.blend
        if steps not in self._sources:
            parts = [member.below(steps - 1) for member in cast(Sequence[Tiered], self.blend.parts)]
            self._sources[steps] = BlendedSource(parts, self.blend.weights, self.blend.link)
        return self._sources[steps]


@dataclass(frozen=True)
class Beneath:
    """A cheaper level as a member of an upper one sees it."""

    source: Source
    revised: Callable[[View], View]

    @property
    def link(self) -> Link:
        return self.source.link

    @property
    def rounding(self) -> float:
        return self.source.rounding

    def at(self, X: Array) -> View:
        return self.revised(self.source.at(X))

    def noise(self, X: Array, z: Array, given: Array | None = None) -> Array:
        return self.source.noise(X, z, given)
