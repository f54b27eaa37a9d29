"""Any member, with error bars that allow for what its own formulas leave out."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from sondage.arrays import Array, Indices
from sondage.gp.links import Link
from sondage.gp.member import Data, Member, View
from sondage.gp.replicates import site_count

# A bent link is trusted this far, in latent units, past the most extreme result.
HEADROOM = 2.0
LEAST_VARIANCE_CAP = 3.0


@dataclass(frozen=True)
class CalibratedView:
    plain: View
    member: "Calibrated"

    @cached_property
    def _moments(self) -> tuple[Array, Array]:
        return self.member.moments(self.plain.mean, self.plain.variance)

    @property
    def mean(self) -> Array:
        return self._moments[0] if self.member.link.bend else self.plain.mean

    @property
    def variance(self) -> Array:
        return self._moments[1]

    @cached_property
    def stretch(self) -> Array:
        """Of each point's standard deviation."""
        return np.sqrt(self.variance / self.plain.variance)

    def covariance(self, other: "CalibratedView") -> Array:
        K = self.plain.covariance(other.plain)
        K *= other.stretch
        K *= self.stretch[:, None]
        return K

    def take(self, rows: Indices | slice) -> "CalibratedView":
        return CalibratedView(self.plain.take(rows), self.member)


@dataclass(frozen=True)
class Calibrated:
    """Multiplies variances by `widening`, and tames a bent link.

    Real responses have lighter tails than a log-normal, whose mean overshoots wherever the member is unsure and
    explodes beyond the runs. So the latent variance levels off at `variance_cap`, the latent mean is lowered to
    cancel that variance's pull on the output, and past `edge` the output grows linearly.
    """

    plain: Member
    widening: float
    noise_widening: float = 1.0
    variance_cap: float = LEAST_VARIANCE_CAP
    edge: float = 0.0  # in latent units, signed so that the link explodes upwards

    @staticmethod
    def around(plain: Member, data: Data, widening: float) -> "Calibrated":
        z, sites = plain.link.latent(data.y), site_count(data)
        # Replicates pin the noise down, whatever else is in doubt.
        noise_widening = 1 + (widening - 1) * sites / len(data) if data.noise is None else 1.0
        cap, edge = max(float(z.var()), LEAST_VARIANCE_CAP), float((plain.link.bend * z).max()) + HEADROOM
        return Calibrated(plain, widening, float(noise_widening), cap, edge)

    @property
    def name(self) -> str:
        return self.plain.name

    @property
    def link(self) -> Link:
        return self.plain.link

    @property
    def log_evidence(self) -> float:
        return self.plain.log_evidence

    @property
    def flexibility(self) -> float:
        return self.plain.flexibility

    @property
    def rounding(self) -> float:
        return self.plain.rounding * self.widening

    def moments(self, mean: Array, variance: Array) -> tuple[Array, Array]:
        bend = self.link.bend
        if not bend:
            return mean, self.widening * variance
        variance = self.variance_cap * np.tanh(variance * (self.widening / self.variance_cap))
        beyond = np.maximum(bend * mean - self.edge, 0)
        return mean - bend * (np.tanh(0.5 * variance) + beyond - np.log1p(beyond)), variance

    def at(self, X: Array) -> CalibratedView:
        return CalibratedView(self.plain.at(X), self)

    def noise(self, X: Array, z: Array, given: Array | None = None) -> Array:
        return self.noise_widening * self.plain.noise(X, z, given)

    def gradients(self, X: Array) -> tuple[Array, Array]:
        (by_mean, by_variance), bend, view = self.plain.gradients(X), self.link.bend, self.at(X)
        if not bend:
            return by_mean, self.widening * by_variance
        variance, beyond = view.variance[:, None], np.maximum(bend * view.plain.mean[:, None] - self.edge, 0)
        by_variance = self.widening * (1 - (variance / self.variance_cap) ** 2) * by_variance
        return by_mean / (1 + beyond) - 0.5 * bend * (1 - np.tanh(0.5 * variance) ** 2) * by_variance, by_variance

    def held_out(self, count: int | None = None) -> tuple[Array, Array, Array]:
        return self.widened(*self.plain.held_out(count))

    def widened(self, mean: Array, variance: Array, noise: Array) -> tuple[Array, Array, Array]:
        """From the plain member's held-out predictions."""
        return *self.moments(mean, variance), self.noise_widening * noise

    def condition(self, more: Data) -> Self:
        reached = float((self.link.bend * self.link.latent(more.y)).max())
        return replace(self, plain=self.plain.condition(more), edge=max(self.edge, reached + HEADROOM))

    def state(self) -> dict[str, Any]:
        return {**vars(self), "kind": "calibrated", "plain": self.plain.state()}
