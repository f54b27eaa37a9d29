"""What the value of a run rests on: the law of its result. Every member is a source, and so is each cheaper level."""

from typing import Protocol

from sondage.arrays import Array
from sondage.gp.links import Link
from sondage.gp.member import View


class Source(Protocol):
    @property
    def link(self) -> Link: ...

    @property
    def rounding(self) -> float: ...

    def at(self, X: Array) -> View: ...

    def noise(self, X: Array, z: Array, given: Array | None = None) -> Array: ...
