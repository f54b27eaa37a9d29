"""Warps of one number at a time, learnt with the likelihood: of the output, and of each input.

They cost little beside a factorisation, so their derivatives by their own few parameters are central differences.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy.special import betainc, betaln

from sondage.arrays import Array, Mask
from sondage.errors import InputError
from sondage.gp.curved_links import Curved, Logistic, Steps, YeoJohnson
from sondage.gp.priors import Prior

STEP = 1e-5
# A result that sits on a given bound needs a finite latent value, so that bound moves out by this share of the range.
MARGIN = 1e-3
# A beta distribution function may be infinitely steep at its ends, so this share of each is left unused.
UNUSED_END = 0.01


def by_parameter(function: Callable[[Array], Array], theta: Array) -> Array:
    """Derivatives by each row of θ."""
    steps = STEP * np.eye(len(theta)).reshape(len(theta), len(theta), *[1] * (theta.ndim - 1))
    return np.array([function(theta + step) - function(theta - step) for step in steps]) / (2 * STEP)


class CurvedOutput(ABC):
    prior: Prior

    def __init__(self, y: Array, unit: float) -> None:
        self.y, self.unit = y, unit

    @abstractmethod
    def link(self, theta: Array) -> Curved: ...

    def derivatives(self, theta: Array, y: Array) -> tuple[Array, Array]:
        def both(theta: Array) -> Array:
            link = self.link(theta)
            u = (y - link.centre) / link.scale
            return np.array([link.warped(u), np.log(link.scale) - link.log_stretch(u)])

        found = by_parameter(both, theta)
        return found[:, 0], found[:, 1]


class LearntBounds(CurvedOutput):
    """θ is the log of the gaps between the bounds and the most extreme results, in standard deviations."""

    prior = Prior.of(2, -1, 2, -6, 4)

    def link(self, theta: Array) -> Curved:
        below, above = self.unit * np.exp(theta)
        return Logistic(float(self.y.min() - below), float(np.ptp(self.y) + below + above))


def within(bounds: tuple[float, float], y: Array) -> Logistic:
    low, high = bounds
    if y.min() < low or y.max() > high:
        raise InputError(
            f"output_bounds are {low:g} and {high:g}, but the results run from {y.min():g} to {y.max():g}. "
            "Widen the bounds, or leave them out so that they are learnt."
        )
    margin = MARGIN * (high - low)
    low, high = low - margin * (y.min() == low), high + margin * (y.max() == high)
    return Logistic(float(low), float(high - low))


class LearntPower(CurvedOutput):
    prior = Prior.of(1, 1, 0.7, 0.15, 1.85)

    def link(self, theta: Array) -> Curved:
        return YeoJohnson(float(np.median(self.y)), self.unit, float(theta[0]))


class LearntSteps(CurvedOutput):
    """θ = the log heights, log rates and places of three steps."""

    prior = Prior.join(
        Prior.of(3, -1, 1.5, -8, 3),
        Prior.of(3, 0.5, 1, -2, 3),
        replace(Prior.of(3, 0, 1, -6, 6), centre=np.r_[-1.0, 0, 1]),
    )

    def link(self, theta: Array) -> Curved:
        heights, rates = np.exp(theta[:6]).reshape(2, 3).tolist()
        return Steps(float(self.y.mean()), self.unit, heights, rates, theta[6:].tolist())


@dataclass(frozen=True)
class Bends:
    """The pullback of a warp that bends each input by itself."""

    numeric: Mask
    slopes: Array  # (n, d)
    moves: Callable[[], Array]  # (k, n, numeric inputs): derivatives by each of an input's k parameters

    def __call__(self, by_warped: Array) -> tuple[Array, Array]:
        return (self.moves() * by_warped[:, self.numeric]).sum(axis=1).ravel(), by_warped * self.slopes


class CurvedInputs(ABC):
    """Each number goes through an increasing curve of its own from (0, 0) to (1, 1), and straight on from there."""

    priors: tuple[tuple[float, float, float, float], ...]  # of each of a curve's parameters

    def __init__(self, categorical: Mask) -> None:
        self.numeric = ~categorical
        self.prior = Prior.join(*(Prior.of(int(self.numeric.sum()), *each) for each in self.priors))

    @abstractmethod
    def curve(self, theta: Array, x: Array) -> tuple[Array, Array]:
        """Values and slopes, up to a factor and an offset. θ is (parameters, inputs)."""

    def _scaled(self, theta: Array, x: Array) -> tuple[Array, Array]:
        inside = x.clip(0, 1)
        values, slopes = self.curve(theta, np.vstack([inside, np.zeros(x.shape[1]), np.ones(x.shape[1])]))
        rise = values[-1] - values[-2]
        return (values[:-2] - values[-2] + slopes[:-2] * (x - inside)) / rise, slopes[:-2] / rise

    def __call__(self, theta: Array, X: Array) -> tuple[Array, Callable[[Array], tuple[Array, Array]]]:
        theta, x = theta.reshape(len(self.priors), -1), X[:, self.numeric]
        U, slopes = X.copy(), np.ones_like(X)
        U[:, self.numeric], slopes[:, self.numeric] = self._scaled(theta, x)
        return U, Bends(self.numeric, slopes, cache(lambda: by_parameter(lambda at: self._scaled(at, x)[0], theta)))


class LogInputs(CurvedInputs):
    """log(x + gap); θ = log gap. A wide gap tends to no warp at all."""

    priors = ((0, 2, -9, 5),)

    def curve(self, theta: Array, x: Array) -> tuple[Array, Array]:
        gap = np.exp(theta[0])
        return np.log1p(x / gap), 1 / (x + gap)


class SigmoidInputs(CurvedInputs):
    """x + height·tanh(rate·(x − place)); θ = log height, log rate, place."""

    priors = ((-1, 2, -10, 6), (2, 1.2, 0, 6), (0.5, 0.5, -0.2, 1.2))

    def curve(self, theta: Array, x: Array) -> tuple[Array, Array]:
        height, rate = np.exp(theta[:2])
        step = np.tanh(rate * (x - theta[2]))
        return x + height * step, 1 + height * rate * (1 - step * step)


class BetaInputs(CurvedInputs):
    """The beta distribution function (Snoek et al., 2014); θ = the logs of its two shapes."""

    priors = ((0, 0.9, -3, 4.5),) * 2

    def curve(self, theta: Array, x: Array) -> tuple[Array, Array]:
        (a, b), used = np.exp(theta), 1 - 2 * UNUSED_END
        x = UNUSED_END + used * x
        return betainc(a, b, x), used * np.exp((a - 1) * np.log(x) + (b - 1) * np.log1p(-x) - betaln(a, b))
