"""What a correlation kernel is, and the plainest one: a radial profile of all the inputs jointly.

A kernel returns its values with a pullback. Given dL/dK, the pullback returns dL/dθ and, if asked,
dL/dX, without ever forming the derivative of K by each hyperparameter.
"""

from math import log, sqrt
from typing import Protocol

import numpy as np

from sondage.arrays import Array, Mask
from sondage.gp.pairs import NOT_ASKED, Pairs, Same
from sondage.gp.priors import Prior
from sondage.gp.profiles import Profile
from sondage.gp.pushes import Probe, Pullback, Pulled, Pushed, TwoWay

LENGTH_SPREAD = 1.5


class Kernel(Protocol):
    prior: Prior

    def __call__(self, theta: Array, pairs: Pairs) -> tuple[Array, Pullback]:
        """Correlations of the pairs, and their pullback. They are 1 at zero distance, unless the kernel is `Uneven`."""


class Uneven:
    """Marks a kernel whose variance may differ from place to place."""

    uneven = True


def is_uneven(kernel: Kernel) -> bool:
    return isinstance(kernel, Uneven) and kernel.uneven


def diagonal(kernel: Kernel, theta: Array, X: Array, categorical: Mask) -> tuple[Array, Pullback]:
    """k(x, x) at each point, and its pullback."""
    if is_uneven(kernel):
        return kernel(theta, Same(X, categorical))
    return np.ones(len(X)), lambda W, points: (np.zeros(len(theta)), np.zeros(X.shape) if points else NOT_ASKED)


def length_prior(count: int, typical: float, bounds: tuple[float, float]) -> Prior:
    return Prior.of(count, log(typical), LENGTH_SPREAD, log(bounds[0]), log(bounds[1]))


def contract(stack: Array, W: Array) -> Array:
    """Σ stackᵢ∘W for each i."""
    return stack.reshape(len(stack), -1) @ W.ravel()


def per_input(values: Array, stack: Array) -> Array:
    """One value per input, shaped to multiply a stack."""
    return values.reshape((-1,) + (1,) * (stack.ndim - 1))


def all_but_one(factors: Array) -> Array:
    """For each factor, the product of the others. Dividing would fail where one is zero."""
    # NumPy's cumulative product is several times slower along a first axis.
    others, after = np.empty_like(factors), factors[-1]
    others[0] = 1
    for i in range(1, len(factors)):
        np.multiply(others[i - 1], factors[i - 1], out=others[i])
    for i in range(len(factors) - 2, -1, -1):
        others[i] *= after
        after = after * factors[i] if i else after
    return others


class Joint:
    """k(Σᵢ gapᵢ²/ℓᵢ²); θ = log ℓ."""

    def __init__(self, profile: Profile, inputs: int, bounds: tuple[float, float]) -> None:
        self.profile = profile
        # Distances in the unit cube grow with √d, and so must the length scales that we expect.
        self.prior = length_prior(inputs, 0.4 * sqrt(inputs), bounds)

    def __call__(self, theta: Array, pairs: Pairs) -> tuple[Array, TwoWay]:
        weights = np.exp(-2 * theta)
        K, slope = self.profile(pairs.distance(weights))

        def pullback(W: Array, points: bool) -> Pulled:
            by_weight, by_point = pairs.pull_distance(W * slope(), points)
            return -2 * weights * by_weight, by_point * weights if points else NOT_ASKED

        def push(factor: Array | float, probe: Probe) -> Pushed:
            by_distance, columns, categories = factor * slope(), probe.pairs.columns, probe.pairs.categories
            # A longer length scale is a move towards the centre.
            answers = probe.by_distance(by_distance, columns, np.concatenate([-columns[None], probe.moves]))
            if categories:
                answers[0, pairs.categorical] = -2 * probe.times(by_distance * categories.squares)
            answers *= weights[:, None]
            return answers[0], answers[1:]

        return K, TwoWay(pullback, push)
