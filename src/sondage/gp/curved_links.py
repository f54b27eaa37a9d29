"""Links with no closed-form moments. They share one set of quadrature rules."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial import hermite_e, legendre
from scipy.special import expit, log_expit, log_ndtr, logsumexp

from sondage.arrays import Array
from sondage.gp.links import MOST_TERMS
from sondage.gp.tails import log_ramp

# For functions with a sharp bend, an even grid converges faster than Gauss–Hermite nodes, which are too far apart.
SCORES = np.linspace(-7.2, 7.2, 49)
MASSES = np.exp(-0.5 * SCORES**2) / np.exp(-0.5 * SCORES**2).sum()
HERMITE = hermite_e.hermevander(SCORES, MOST_TERMS) * MASSES[:, None]
TAIL_NODES, TAIL_WEIGHTS = legendre.leggauss(32)
# Below this latent sd, a link is as good as straight, and differences of its values are mostly rounding.
LEAST_SD = 1e-4


@dataclass(frozen=True)
class Curved(ABC):
    """y = centre + scale·h(z), for an increasing h that grows no faster than a power."""

    centre: float
    scale: float

    @abstractmethod
    def unwarped(self, z: Array) -> Array:
        """h(z)."""

    @abstractmethod
    def warped(self, u: Array) -> Array:
        """The inverse of h."""

    @abstractmethod
    def log_stretch(self, u: Array) -> Array:
        """log dz/du."""

    @property
    def bend(self) -> float:
        """It differs from place to place, and nothing explodes that would need taming."""
        return 0.0

    def terms(self, variance: float) -> int:
        values = self.unwarped(np.linspace(-2, 2, 9)[:, None] + max(np.sqrt(variance), LEAST_SD) * SCORES)
        values -= (values @ MASSES)[:, None]
        held = ((values @ HERMITE[:, 1:]) ** 2).sum(axis=0) / np.cumprod(np.arange(1, MOST_TERMS + 1))
        enough = held.cumsum()[:-1] >= 0.99 * (values**2 @ MASSES).sum()
        return int(np.append(enough, True).argmax()) + 1

    def output(self, z: Array) -> Array:
        return self.centre + self.scale * self.unwarped(np.asarray(z))

    def latent(self, y: Array) -> Array:
        return self.warped(np.asarray((y - self.centre) / self.scale))

    def log_slope(self, z: Array) -> Array:
        return np.asarray(np.log(self.scale) - self.log_stretch(self.unwarped(np.asarray(z))))

    def _nodes(self, mean: Array, variance: Array) -> tuple[Array, Array]:
        sd = np.maximum(np.sqrt(variance), LEAST_SD)
        return np.asarray(mean)[..., None] + sd[..., None] * SCORES, sd

    def moments(self, mean: Array, variance: Array) -> tuple[Array, Array]:
        z, sd = self._nodes(mean, variance)
        values, share = self.unwarped(z), variance / sd**2
        middle, expected = values[..., len(SCORES) // 2], values @ MASSES
        spread = (values - expected[..., None]) ** 2 @ MASSES
        return self.centre + self.scale * (middle + share * (expected - middle)), self.scale**2 * share * spread

    def expected_derivative(self, mean: Array, variance: Array, order: int) -> Array:
        """By Stein's identity, E[g⁽ᵏ⁾] = E[g′ Heₖ₋₁]/σᵏ⁻¹."""
        z, sd = self._nodes(mean, variance)
        slopes = np.exp(self.log_slope(z))
        if order > 1:
            slopes -= (slopes @ MASSES)[..., None]
        return np.asarray(slopes @ HERMITE[:, order - 1] / sd ** (order - 1))

    def log_excess(self, mean: Array, sd: Array, level: Array, side: float) -> Array:
        """The smaller tail is ∫g′(z)P(Z > z)dz beyond the level. The larger one differs from it by mean − level."""
        t = side * (mean - self.latent(level)) / sd
        start, outwards = np.minimum(abs(t), 1e3)[..., None], np.where(t > 0, -side, side)
        scores = start + 25 / (np.sqrt(start**2 + 50) + start) * (1 + TAIL_NODES)
        log_masses = log_ndtr(-scores) + np.log(TAIL_WEIGHTS)
        slopes = self.log_slope(np.asarray(mean)[..., None] + (outwards * sd)[..., None] * scores)
        tail = np.log(sd) + log_ramp(-abs(t)) + logsumexp(log_masses + slopes, -1) - logsumexp(log_masses, -1)
        larger = side * (self.moments(mean, sd * sd)[0] - level) + np.exp(tail)
        return np.asarray(np.where(t > 0, np.log(np.maximum(larger, 1e-300)), tail))


@dataclass(frozen=True)
class Logistic(Curved):
    """The output stays between `centre` and `centre + scale`."""

    def unwarped(self, z: Array) -> Array:
        return np.asarray(expit(z))

    def warped(self, u: Array) -> Array:
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(u.clip(0, 1)) - np.log1p(-u.clip(0, 1)))

    def log_stretch(self, u: Array) -> Array:
        return np.asarray(-np.log(u * (1 - u)))

    def log_slope(self, z: Array) -> Array:
        return np.asarray(np.log(self.scale) + log_expit(z) + log_expit(-z))


@dataclass(frozen=True)
class YeoJohnson(Curved):
    """z = ((1 + u)^λ − 1)/λ above zero, and its mirror image with 2 − λ below (Yeo and Johnson, 2000)."""

    power: float  # between 0 and 2

    def _powers(self, signed: Array) -> Array:
        return np.where(signed >= 0, self.power, 2 - self.power)

    def unwarped(self, z: Array) -> Array:
        powers = self._powers(z)
        return np.asarray(np.sign(z) * np.expm1(np.minimum(np.log1p(powers * abs(z)) / powers, 100)))

    def warped(self, u: Array) -> Array:
        powers = self._powers(u)
        return np.asarray(np.sign(u) * np.expm1(np.minimum(powers * np.log1p(abs(u)), 600)) / powers)

    def log_stretch(self, u: Array) -> Array:
        return np.asarray((self._powers(u) - 1) * np.log1p(abs(u)))


@dataclass(frozen=True)
class Steps(Curved):
    """z = u + Σ heightᵢ tanh(rateᵢ(u − placeᵢ)) (Snelson, Rasmussen and Ghahramani, 2004)."""

    heights: list[float]
    rates: list[float]
    places: list[float]

    def _both(self, u: Array) -> tuple[Array, Array]:
        """z, and dz/du."""
        z, slope = u, np.ones_like(u)
        for height, rate, place in zip(self.heights, self.rates, self.places, strict=True):
            step = np.tanh(rate * (u - place))
            z, slope = z + height * step, slope + height * rate * (1 - step * step)
        return z, slope

    def warped(self, u: Array) -> Array:
        return self._both(u)[0]

    def log_stretch(self, u: Array) -> Array:
        return np.log(self._both(u)[1])

    @cached_property
    def _table(self) -> tuple[Array, Array]:
        u = np.sort((np.linspace(-10, 10, 101)[:, None] / self.rates + self.places).ravel())
        z = self.warped(u)
        return z, z - u

    def unwarped(self, z: Array) -> Array:
        """Newton's method, from a table that is fine wherever the curve bends."""
        u = z - np.interp(z, *self._table)
        for _ in range(3):
            reached, slope = self._both(u)
            u = u - (reached - z) / slope
        return np.asarray(u)
