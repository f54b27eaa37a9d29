"""Radial profiles. Each maps squared distance s to the correlation k(s) and a function that gives dk/ds."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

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
        r = np.sqrt(2 * self.nu * s)
        decay = np.exp(-r)
        return self.p(r) * decay, lambda: self.q(r) * decay * -self.nu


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


PROFILES: dict[str, Profile] = {
    "squared_exponential": squared_exponential,
    "rational_quadratic": rational_quadratic,
    "matern52": Matern(2.5, quadratic, third_of_linear),
    "matern32": Matern(1.5, linear, np.ones_like),
    "matern12": Matern(0.5, np.ones_like, reciprocal),
}
