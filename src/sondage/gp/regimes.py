"""Two regimes, each with its own level, variance and length scales, on either side of a learnt boundary.

    f = s·f₁ + (1 − s)·f₂ + (s − ½)·jump,    s = sigmoid(steepness × a quadratic in the inputs)

This is a change surface (Herlands et al., 2016). It serves shocks, steps, and a feature in a flat surround.
"""

from math import log

import numpy as np
from scipy.special import expit

from sondage.arrays import Array, Mask
from sondage.gp.kernels import NOT_ASKED, Joint, Pullback, Pulled, Uneven
from sondage.gp.pairs import Pairs
from sondage.gp.priors import Prior, slices
from sondage.gp.profiles import Profile

MOST_CROSSED_INPUTS = 4


class Boundary:
    """The quadratic's terms, in inputs centred on [−1, 1]. Categories take no part."""

    def __init__(self, inputs: int) -> None:
        first, second = np.triu_indices(inputs + 1)
        kept = (first == 0) | (first == second) | (inputs <= MOST_CROSSED_INPUTS)
        # Each term is a product of two columns of [1, c].
        self.first, self.second = np.eye(inputs + 1)[:, first[kept]], np.eye(inputs + 1)[:, second[kept]]
        self.curved = first[kept] > 0

    def _columns(self, X: Array, categorical: Mask) -> Array:
        return np.column_stack([np.ones(len(X)), (2 * X - 1) * ~categorical])

    def __call__(self, X: Array, categorical: Mask) -> Array:
        columns = self._columns(X, categorical)
        return (columns @ self.first) * (columns @ self.second)

    def pull(self, by_term: Array, X: Array, categorical: Mask) -> Array:
        columns = self._columns(X, categorical)
        by_column = (by_term * (columns @ self.second)) @ self.first.T + (by_term * (columns @ self.first)) @ self.second.T
        return np.asarray(by_column[:, 1:] * 2 * ~categorical)


class Regimes(Uneven):
    """θ = each regime's log ℓ; the log shares of f₁, f₂ and the jump; the log steepness; the quadratic's weights.

    Given the weights of several boundaries, one after another, the kernel is the mean of their kernels.
    """

    def __init__(self, profile: Profile, inputs: int, bounds: tuple[float, float]) -> None:
        self.joint, self.boundary = Joint(profile, inputs, bounds), Boundary(inputs)
        shares, steepness = Prior.of(3, 0, 4, -16, 16), Prior.of(1, log(20), 1.5, 0, 8)
        weights = Prior.of(len(self.boundary.curved), 0, 0.7, -8, 8)
        priors = self.joint.prior, self.joint.prior, shares, steepness, weights
        self.prior, self.parts = Prior.join(*priors), slices(*priors)

    def weights(self, theta: Array) -> Array:
        """(boundaries, terms), the steepness included."""
        return np.asarray(np.exp(theta[self.parts[3]]) * theta[self.parts[4].start :].reshape(-1, len(self.boundary.curved)))

    def __call__(self, theta: Array, pairs: Pairs) -> tuple[Array, Pullback]:
        odds, weights, kinds = np.exp(theta[self.parts[2]]), self.weights(theta), pairs.categorical
        shares, points = odds / odds.sum(), [pairs.A] if pairs.A is pairs.B else [pairs.A, pairs.B]
        scales, terms = shares / len(weights), [self.boundary(X, kinds) for X in points]
        # Each of the three parts has its factor at each point: s, 1 − s and s − ½.
        factors = [(expit(level), expit(-level), expit(level) - 0.5) for level in (each @ weights.T for each in terms)]
        gates = [pairs.inner(scale * a, b) for scale, a, b in zip(scales, factors[0], factors[-1], strict=True)]
        (first, pull_first), (second, pull_second) = (self.joint(theta[part], pairs) for part in self.parts[:2])
        parts = [gates[0] * first, gates[1] * second, gates[2]]

        def pullback(W: Array, asked: bool) -> Pulled:
            by_first, by_second = pull_first(W * gates[0], asked), pull_second(W * gates[1], asked)
            by_gates = scales[0] * W * first, -scales[1] * W * second, scales[2] * W
            by_sides = [pairs.pull_inner(*each) for each in zip(by_gates, factors[0], factors[-1], strict=True)]
            by_levels = [sum(by[end] for by in by_sides) * factors[end][0] * factors[end][1] for end in (0, -1)]
            by_weight = by_levels[0].T @ terms[0] + by_levels[1].T @ terms[-1]
            by_share = np.array([np.vdot(part, W) for part in parts])
            by_boundary = np.append(np.vdot(by_weight, weights), np.exp(theta[self.parts[3]]) * by_weight)
            by_theta = np.concatenate([by_first[0], by_second[0], by_share - shares * by_share.sum(), by_boundary])
            if not asked:
                return by_theta, NOT_ASKED
            by_ends = [self.boundary.pull(by_levels[end] @ weights, points[end], kinds) for end in (0, -1)]
            return by_theta, by_first[1] + by_second[1] + pairs.moved(*by_ends)

        return parts[0] + parts[1] + parts[2], pullback
