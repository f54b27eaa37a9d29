"""Radial profiles. Each maps squared distance s to the correlation k(s) and a function that gives dk/ds."""

from collections.abc import Callable
from dataclasses import dataclass
from math import ceil, sqrt

import numpy as np
from scipy.special import gamma, kv

from sondage.arrays import Array

Profiled = tuple[Array, Callable[[], Array]]
Profile = Callable[[Array], Profiled]


def squared_exponential(s: Array) -> Profiled:
    k = np.exp(-0.5 * s)
    return k, lambda: -0.5 * k


def rational_quadratic(s: Array) -> Profiled:
    """With α = 2: as smooth as the squared exponential, but a blend of length scales."""
    root = 4 / (4 + s)
    k = root * root
    return k, lambda: -0.5 * k * root


@dataclass(frozen=True)
class Matern:
    """k = p(r)·exp(−r) with r = √(2ν·s), for a polynomial p. Then dk/ds = −ν·q(r)·exp(−r), with q = (p − p′)/r."""

    nu: float
    p: Callable[[Array], Array]
    q: Callable[[Array], Array]

    def __call__(self, s: Array) -> Profiled:
        r = np.sqrt(s)
        r *= sqrt(2 * self.nu)
        decay = np.negative(r)
        np.exp(decay, out=decay)
        k = self.p(r)
        k *= decay
        return k, lambda: self.q(r) * decay * -self.nu


def quadratic(r: Array) -> Array:
    """1 + r + r²/3, with one array made."""
    total = r * (1 / 3)
    total += 1
    total *= r
    total += 1
    return total


def linear(r: Array) -> Array:
    return r + 1


def third_of_linear(r: Array) -> Array:
    total = r + 1
    total *= 1 / 3
    return total


def reciprocal(r: Array) -> Array:
    # It is infinite at zero distance, where it only ever multiplies a zero gap.
    return 1 / np.where(r > 0, r, np.inf)


@dataclass(frozen=True)
class RationalQuadratic:
    alpha: float

    def __call__(self, s: Array) -> Profiled:
        share = s / (2 * self.alpha)
        k = np.exp(-self.alpha * np.log1p(share))
        return k, lambda: -0.5 * k / (1 + share)


@dataclass(frozen=True)
class GammaExponential:
    gamma: float

    def __call__(self, s: Array) -> Profiled:
        power = s ** (self.gamma / 2)
        k = np.exp(-power)
        return k, lambda: -0.5 * self.gamma * k * power * reciprocal(s)


def bessel_form(nu: float, r: Array) -> Array:
    """2¹⁻ᵛ rᵛ Kᵥ(r)/Γ(ν), for ν up to 2."""
    apart = np.maximum(r, 1e-100)
    return np.where(r > 0, 2 ** (1 - nu) / gamma(nu) * apart**nu * kv(nu, apart), 1.0)


@dataclass(frozen=True)
class AnyMatern:
    """Kᵥ overflows at high orders, so they come from low ones: kᵥ₊₁ = kᵥ + r²kᵥ₋₁/(4ν(ν − 1)) at equal r."""

    nu: float

    def __call__(self, s: Array) -> Profiled:
        nu, r = self.nu, np.sqrt(2 * self.nu * s)
        if nu <= 1:
            apart, factor = np.maximum(r, 1e-100), -nu * 2 ** (1 - nu) / gamma(nu)
            return bessel_form(nu, r), lambda: factor * apart**nu * kv(1 - nu, apart) * reciprocal(r)
        lowest = nu - ceil(nu) + 1
        below, k = bessel_form(lowest, r), bessel_form(lowest + 1, r)
        for order in lowest + np.arange(1, ceil(nu) - 1):
            below, k = k, k + r * r * below / (4 * order * (order - 1))
        return k, lambda: -nu / (2 * (nu - 1)) * below


def matern(nu: float) -> Profile:
    closed = [profile for profile in PROFILES.values() if isinstance(profile, Matern) and profile.nu == nu]
    return closed[0] if closed else AnyMatern(nu)


PROFILES: dict[str, Profile] = {
    "squared_exponential": squared_exponential,
    "rational_quadratic": rational_quadratic,
    "matern52": Matern(2.5, quadratic, third_of_linear),
    "matern32": Matern(1.5, linear, np.ones_like),
    "matern12": Matern(0.5, np.ones_like, reciprocal),
}
