"""Increasing maps from a member's latent Gaussian to the output's own units."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import gammainc

from sondage.arrays import Array
from sondage.gp.tails import log_exponential_ramp, log_ramp

# Far from the data a latent mean has no bound; this keeps squares of its exponential finite.
LARGEST_EXPONENT = 100.0
MOST_TERMS = 12


class Link(Protocol):
    @property
    def bend(self) -> float:
        """g″/g′: a latent variance v moves the output's mean as much as a latent shift of bend·v/2."""

    def terms(self, variance: float) -> int:
        """How many Hermite terms hold 99% of the output's variance, for latent variances up to this one."""

    def output(self, z: Array) -> Array: ...

    def latent(self, y: Array) -> Array:
        """The inverse of `output`: ±∞ for values that the link cannot reach."""

    def log_slope(self, z: Array) -> Array:
        """log dy/dz."""

    def moments(self, mean: Array, variance: Array) -> tuple[Array, Array]:
        """Mean and variance of the output."""

    def expected_derivative(self, mean: Array, variance: Array, order: int) -> Array:
        """E[dᵏy/dzᵏ], which is also the k-th derivative of the output's mean by the latent mean."""

    def log_excess(self, mean: Array, sd: Array, level: Array, side: float) -> Array:
        """log E[(y − level)₊] for side 1, and log E[(level − y)₊] for side −1."""


def latent_noise(link: Link, sd: Array | float, z: Array) -> Array:
    """The latent variance, near z, of a noise whose sd is in the output's units."""
    return np.asarray((sd * np.exp(-link.log_slope(z).clip(-200))) ** 2)


@dataclass(frozen=True)
class Affine:
    """y = centre + scale·z."""

    centre: float
    scale: float

    @property
    def bend(self) -> float:
        return 0.0

    def terms(self, variance: float) -> int:
        return 1

    def output(self, z: Array) -> Array:
        return self.centre + self.scale * z

    def latent(self, y: Array) -> Array:
        return (y - self.centre) / self.scale

    def log_slope(self, z: Array) -> Array:
        return np.full_like(z, np.log(self.scale))

    def moments(self, mean: Array, variance: Array) -> tuple[Array, Array]:
        return self.output(mean), self.scale**2 * variance

    def expected_derivative(self, mean: Array, variance: Array, order: int) -> Array:
        return np.full_like(mean, self.scale if order == 1 else 0.0)

    def log_excess(self, mean: Array, sd: Array, level: Array, side: float) -> Array:
        return np.asarray(np.log(self.scale * sd) + log_ramp(side * (mean - self.latent(level)) / sd))


@dataclass(frozen=True)
class Exponential:
    """y = origin + sign·unit·exp(sign·z): the output stays above the origin, or below it for sign −1."""

    origin: float
    unit: float
    sign: float

    @property
    def bend(self) -> float:
        return self.sign

    def terms(self, variance: float) -> int:
        # The terms' shares of the variance are the Poisson probabilities of 1, 2, ...
        enough = gammainc(np.arange(2, MOST_TERMS + 1), variance) <= 0.01 * gammainc(1, variance)
        return int(np.append(enough, True).argmax()) + 1

    def _distance(self, z: Array, variance: Array | float = 0.0) -> Array:
        """The expected distance from the origin."""
        return self.unit * np.exp(np.minimum(self.sign * z + 0.5 * variance, LARGEST_EXPONENT))

    def output(self, z: Array) -> Array:
        return self.origin + self.sign * self._distance(z)

    def latent(self, y: Array) -> Array:
        with np.errstate(divide="ignore"):
            return self.sign * np.log(np.maximum(self.sign * (y - self.origin) / self.unit, 0))

    def log_slope(self, z: Array) -> Array:
        return np.asarray(np.log(self.unit) + self.sign * z)

    def moments(self, mean: Array, variance: Array) -> tuple[Array, Array]:
        distance = self._distance(mean, variance)
        return self.origin + self.sign * distance, distance**2 * np.expm1(np.minimum(variance, LARGEST_EXPONENT))

    def expected_derivative(self, mean: Array, variance: Array, order: int) -> Array:
        return self.sign ** (order + 1) * self._distance(mean, variance)

    def log_excess(self, mean: Array, sd: Array, level: Array, side: float) -> Array:
        distance, outwards = self.sign * (level - self.origin), side * self.sign
        reachable = np.where(distance > 0, distance, 1.0)
        t = side * (mean - self.sign * np.log(reachable / self.unit)) / sd
        within = np.log(reachable) + log_exponential_ramp(t, outwards * sd)
        # A level behind the origin is passed always, or never.
        behind = np.log(self._distance(mean, sd * sd) + abs(distance) + 1e-300) if outwards > 0 else -np.inf
        return np.where(distance > 0, within, behind)
