"""Radial profiles. Each maps squared distance s to the correlation k(s) and a function that gives dk/ds."""

from collections.abc import Callable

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


def matern52(s: Array) -> Profiled:
    r = np.sqrt(5 * s)
    decay = np.exp(-r)
    r += 1
    return (r + 5 / 3 * s) * decay, lambda: -5 / 6 * r * decay


def matern32(s: Array) -> Profiled:
    r = np.sqrt(3 * s)
    decay = np.exp(-r)
    return (1 + r) * decay, lambda: -1.5 * decay


def matern12(s: Array) -> Profiled:
    r = np.sqrt(s)
    k = np.exp(-r)
    # The slope is infinite at zero distance, where it only ever multiplies a zero gap.
    return k, lambda: -0.5 * k / np.where(r > 0, r, np.inf)


PROFILES: dict[str, Profile] = {
    profile.__name__: profile for profile in (squared_exponential, rational_quadratic, matern52, matern32, matern12)
}
