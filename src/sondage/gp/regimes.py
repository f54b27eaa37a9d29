"""Two regimes, each with its own level, variance and length scales, on either side of a learnt boundary.

    f = s·f₁ + (1 − s)·f₂ + (s − ½)·jump,    s = sigmoid(steepness × a polynomial in the inputs)

This is a change surface (Herlands et al., 2016). It serves shocks, steps, and a feature in a flat surround.
"""

from dataclasses import replace
from itertools import combinations_with_replacement
from math import log

import numpy as np
from scipy.special import expit

from sondage.arrays import Array, Mask
from sondage.gp.kernels import Joint, Uneven, all_but_one
from sondage.gp.pairs import NOT_ASKED, Pairs
from sondage.gp.priors import Prior, slices
from sondage.gp.profiles import Profile
from sondage.gp.pushes import Pullback, Pulled

MOST_CROSSED_INPUTS = 4
SPREADS = np.array([0.7, 0.7, 0.7, 0.3, 0.2])  # of the boundary's weights, by degree
FRONT_DEGREES = {2: 4, 3: 3}  # by the number of inputs; otherwise 2
GRAIN_SHARE, GRAIN_LENGTH = 1e-5, 0.01


class Boundary:
    """The polynomial's terms, in inputs centred on [−1, 1]. Categories take no part."""

    def __init__(self, inputs: int, degree: int) -> None:
        # Each term is a product of columns of [1, c].
        factors = np.array(list(combinations_with_replacement(range(inputs + 1), degree)))
        self.factors = factors[
            (inputs <= MOST_CROSSED_INPUTS) | (factors[:, 0] == 0) | (factors[:, 0] == factors[:, 1])
        ].T
        self.degrees = (self.factors > 0).sum(axis=0)

    def _factors(self, X: Array, categorical: Mask) -> Array:
        return np.asarray(np.vstack([np.ones(len(X)), ((2 * X - 1) * ~categorical).T])[self.factors])

    def __call__(self, X: Array, categorical: Mask) -> Array:
        return np.asarray(self._factors(X, categorical).prod(axis=0).T)

    def pull(self, by_term: Array, X: Array, categorical: Mask) -> Array:
        by_column = np.zeros((X.shape[1] + 1, len(X)))
        np.add.at(by_column, self.factors, all_but_one(self._factors(X, categorical)) * by_term.T)
        return np.asarray(by_column[1:].T * 2 * ~categorical)


class Regimes(Uneven):
    """θ = each regime's log ℓ; the log shares of f₁, f₂ and the jump; the log steepness; the polynomial's weights.

    Given the weights of several boundaries, one after another, the kernel is the mean of their kernels.
    """

    def __init__(self, profile: Profile, inputs: int, bounds: tuple[float, float], degree: int = 2) -> None:
        self.joint, self.boundary = Joint(profile, inputs, bounds), Boundary(inputs, degree)
        shares, steepness = Prior.of(3, 0, 4, -16, 16), Prior.of(1, log(20), 1.5, 0, 8)
        weights = replace(Prior.of(len(self.boundary.degrees), 0, 1, -8, 8), spread=SPREADS[self.boundary.degrees])
        priors = self.joint.prior, self.joint.prior, shares, steepness, weights
        self.prior = Prior.join(*priors)
        # Where each lies in θ.
        *self.lengths, self.shares, self.steepness, self.polynomial = slices(*priors)

    def weights(self, theta: Array) -> Array:
        """(boundaries, terms), the steepness included."""
        return np.asarray(
            np.exp(theta[self.steepness]) * theta[self.polynomial.start :].reshape(-1, len(self.boundary.degrees))
        )

    def __call__(self, theta: Array, pairs: Pairs) -> tuple[Array, Pullback]:
        odds, weights, kinds = np.exp(theta[self.shares]), self.weights(theta), pairs.categorical
        shares, points = odds / odds.sum(), [pairs.A] if pairs.A is pairs.B else [pairs.A, pairs.B]
        scales, terms = shares / len(weights), [self.boundary(X, kinds) for X in points]
        # Each of the three parts has its factor at each point: s, 1 − s and s − ½.
        factors = [(expit(level), expit(-level), expit(level) - 0.5) for level in (each @ weights.T for each in terms)]
        gates = [pairs.inner(scale * a, b) for scale, a, b in zip(scales, factors[0], factors[-1], strict=True)]
        (first, pull_first), (second, pull_second) = (self.joint(theta[part], pairs) for part in self.lengths)
        parts = [gates[0] * first, gates[1] * second, gates[2]]

        def pullback(W: Array, asked: bool) -> Pulled:
            by_first, by_second = pull_first(W * gates[0], asked), pull_second(W * gates[1], asked)
            by_gates = scales[0] * W * first, -scales[1] * W * second, scales[2] * W
            by_sides = [pairs.pull_inner(*each) for each in zip(by_gates, factors[0], factors[-1], strict=True)]
            by_levels = [sum(by[end] for by in by_sides) * factors[end][0] * factors[end][1] for end in (0, -1)]
            by_weight = by_levels[0].T @ terms[0] + by_levels[1].T @ terms[-1]
            by_share = np.array([np.vdot(part, W) for part in parts])
            by_boundary = np.append(np.vdot(by_weight, weights), np.exp(theta[self.steepness]) * by_weight)
            by_theta = np.concatenate([by_first[0], by_second[0], by_share - shares * by_share.sum(), by_boundary])
            if not asked:
                return by_theta, NOT_ASKED
            by_ends = [self.boundary.pull(by_levels[end] @ weights, points[end], kinds) for end in (0, -1)]
            return by_theta, by_first[1] + by_second[1] + pairs.moved(*by_ends)

        return parts[0] + parts[1] + parts[2], pullback


class Front(Regimes):
    """Two regimes whose boundary may wind, with a faint grain over both.

    No real front has just the sigmoid's profile. Without the grain, exact runs on its flanks would make the fit
    take it for a jump, and lose what they say about where it lies.
    """

    def __init__(self, profile: Profile, inputs: int, bounds: tuple[float, float]) -> None:
        super().__init__(profile, inputs, bounds, FRONT_DEGREES.get(inputs, 2))

    def __call__(self, theta: Array, pairs: Pairs) -> tuple[Array, Pullback]:
        K, pull = super().__call__(theta, pairs)
        grain, pull_grain = self.joint(np.full(len(pairs.categorical), log(GRAIN_LENGTH)), pairs)

        def pullback(W: Array, asked: bool) -> Pulled:
            by_theta, by_point = pull(W, asked)
            return by_theta, by_point + GRAIN_SHARE * pull_grain(W, True)[1] if asked else by_point

        return K + GRAIN_SHARE * grain, pullback
