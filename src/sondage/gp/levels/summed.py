"""A level as ρ times the level below, plus any member fitted to what is left (Le Gratiet's recursion).

With ρ = 0 the member stands alone. It suits a cheap model that misleads, and corrections too large for a linked level.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from sondage.arrays import Array, Indices, blocks
from sondage.gp.blend import Blend
from sondage.gp.kinds import member_from
from sondage.gp.levels.contract import Beneath, Footing
from sondage.gp.links import Link
from sondage.gp.member import Data, Member, Source, View

POINTS_PER_BLOCK = 512


def remainder(data: Data, footing: Footing, rho: float) -> Data:
    """What the level below leaves unexplained."""
    if not rho:
        return data
    lower = footing.blend
    means = np.concatenate([lower.at(data.X[block]).mean for block in blocks(len(data), POINTS_PER_BLOCK)])
    return replace(data, y=data.y - rho * lower.link.scale * means)


@dataclass(frozen=True)
class SummedView:
    lower: View | None
    slope: float
    own: View | None
    mean: Array
    variance: Array

    def covariance(self, other: "SummedView") -> Array:
        K = self.own.covariance(other.own) if self.own and other.own else np.zeros((len(self.mean), len(other.mean)))
        if self.lower and other.lower:
            K += self.slope * other.slope * self.lower.covariance(other.lower)
        return K

    def take(self, rows: Indices | slice) -> "SummedView":
        lower, own = (part and part.take(rows) for part in (self.lower, self.own))
        return SummedView(lower, self.slope, own, self.mean[rows], self.variance[rows])


def untouched(lower: View) -> SummedView:
    """The runs of a summed member say nothing of a cheaper level."""
    return SummedView(lower, 1.0, None, lower.mean, lower.variance)


@dataclass(frozen=True, eq=False)
class Summed:
    name: str
    own: Member  # a blend unless ρ is 0, since only Gaussians add up to one
    rho: float
    footing: Footing
    data: Data

    @property
    def link(self) -> Link:
        return self.own.link

    @property
    def log_evidence(self) -> float:
        return self.own.log_evidence

    @property
    def flexibility(self) -> float:
        return self.own.flexibility

    @property
    def rounding(self) -> float:
        return self.own.rounding

    @property
    def _slope(self) -> float:
        """ρ between the latent units."""
        return self.rho and self.rho * self.footing.blend.link.scale / float(
            np.exp(self.link.log_slope(np.zeros(1))[0])
        )

    def at(self, X: Array) -> SummedView:
        own, slope = self.own.at(X), self._slope
        if not slope:
            return SummedView(None, 0.0, own, own.mean, own.variance)
        lower = self.footing.blend.at(X)
        return SummedView(lower, slope, own, own.mean + slope * lower.mean, own.variance + slope**2 * lower.variance)

    def below(self, steps: int) -> Source:
        return Beneath(self.footing.source(steps), untouched)

    def noise(self, X: Array, z: Array, given: Array | None = None) -> Array:
        return self.own.noise(X, z, given)

    def gradients(self, X: Array) -> tuple[Array, Array]:
        (by_mean, by_variance), slope = self.own.gradients(X), self._slope
        lower_mean, lower_variance = self.footing.blend.gradients(X) if slope else (0.0, 0.0)
        return by_mean + slope * lower_mean, by_variance + slope**2 * lower_variance

    def held_out(self, count: int | None = None) -> tuple[Array, Array, Array]:
        mean, variance, noise = self.own.held_out(count)
        if self.rho:
            head = self.data.take(slice(len(mean)))
            mean = mean + self.link.latent(head.y) - self.link.latent(remainder(head, self.footing, self.rho).y)
        return mean, variance, noise

    def condition(self, more: Data) -> Self:
        own = self.own.condition(remainder(more, self.footing, self.rho))
        return replace(self, own=own, data=self.data.extend(more))

    def on(self, footing: Footing) -> Self:
        own = Summed.from_state(self.state(), self.data, footing).own if self.rho else self.own
        return replace(self, own=own, footing=footing)

    def state(self) -> dict[str, Any]:
        return {"kind": "summed", "name": self.name, "rho": self.rho, "own": self.own.state()}

    @staticmethod
    def from_state(state: dict[str, Any], data: Data, footing: Footing) -> "Summed":
        rho = float(state["rho"])
        left = remainder(data, footing, rho)
        own = Blend.from_state(state["own"], left, member_from) if rho else member_from(state["own"], left)
        return Summed(str(state["name"]), own, rho, footing, data)
