"""Families of links, from which the likelihood picks one for the data."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from sondage.arrays import Array
from sondage.errors import InputError
from sondage.gp.curved_warps import LearntBounds, LearntPower, LearntSteps
from sondage.gp.links import Affine, Exponential, Link
from sondage.gp.priors import Prior


class OutputWarp(Protocol):
    prior: Prior

    def link(self, theta: Array) -> Link: ...

    def derivatives(self, theta: Array, y: Array) -> tuple[Array, Array]:
        """(len θ, n) derivatives of the latent values and of log dy/dz."""


def spread(y: Array) -> float:
    """The output's scale. Equal results say nothing of it, so their size stands in."""
    return float(y.std() if np.ptp(y) > 0 else abs(y[0])) or 1.0


def keeps_one_sign(y: Array) -> bool:
    return bool((y > 0).all() or (y < 0).all())


class Fixed:
    def __init__(self, link: Link) -> None:
        self.prior, self._link = Prior.of(0), link

    def link(self, theta: Array) -> Link:
        return self._link

    def derivatives(self, theta: Array, y: Array) -> tuple[Array, Array]:
        return np.empty((0, len(y))), np.empty((0, len(y)))


def standardise(y: Array, centred: bool) -> OutputWarp:
    return Fixed(Affine(float(y.mean()) if centred else 0.0, spread(y)))


def logarithm(y: Array, centred: bool) -> OutputWarp:
    if not keeps_one_sign(y):
        raise InputError(
            f"A log output needs results of one sign, but they run from {y.min():g} to {y.max():g}. "
            "Use output_warp='shifted_log', or none."
        )
    return Fixed(Exponential(0.0, float(np.exp(np.log(abs(y)).mean())) if centred else 1.0, float(np.sign(y[0]))))


class ShiftedLog:
    """The log of the distance from a learnt origin, just beyond the results on the side where they crowd.

    θ is the log of the gap between that origin and the nearest result, in standard deviations. A wide
    gap tends to no warp at all.
    """

    def __init__(self, y: Array, centred: bool) -> None:
        self.unit = spread(y)
        self.sign = 1.0 if (((y - y.mean()) / self.unit) ** 3).sum() >= 0 else -1.0
        self.edge = float(y.min() if self.sign > 0 else y.max())
        self.prior = Prior.of(1, 0, 2, -6, 6)

    def link(self, theta: Array) -> Link:
        return Exponential(self.edge - self.sign * self.unit * float(np.exp(theta[0])), self.unit, self.sign)

    def derivatives(self, theta: Array, y: Array) -> tuple[Array, Array]:
        gap = self.unit * np.exp(theta[0])
        share = gap / (self.sign * (y[None] - self.edge) + gap)
        return self.sign * share, share


OUTPUT_WARPS: dict[str, Callable[[Array, bool], OutputWarp]] = {
    "none": standardise,
    "log": logarithm,
    "shifted_log": ShiftedLog,
    "sigmoid": lambda y, centred: LearntBounds(y, spread(y)),
    "yeo_johnson": lambda y, centred: LearntPower(y, spread(y)),
    "monotone": lambda y, centred: LearntSteps(y, spread(y)),
}
