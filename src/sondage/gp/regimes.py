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

    def slopes(self, weights: Array, X: Array, categorical: Mask) -> Array:
        form = (self.first * weights) @ self.second.T
        return np.asarray((self._columns(X, categorical) @ (form + form.T))[:, 1:] * 2 * ~categorical)


class Regimes(Uneven):
    """θ = each regime's log ℓ; the log shares of f₁, f₂ and the jump; the log steepness; the quadratic's weights."""

    def __init__(self, profile: Profile, inputs: int, bounds: tuple[float, float]) -> None:
        self.joint, self.boundary = Joint(profile, inputs, bounds), Boundary(inputs)
        shares, steepness = Prior.of(3, 0, 4, -16, 16), Prior.of(1, log(20), 1.5, 0, 8)
        priors = (
            self.joint.prior,
            self.joint.prior,
            shares,
            steepness,
            Prior.of(len(self.boundary.curved), 0, 0.7, -8, 8),
        )
        self.prior, self.parts = Prior.join(*priors), slices(*priors)

    def __call__(self, theta: Array, pairs: Pairs) -> tuple[Array, Pullback]:
        *lengths, log_odds, log_steepness, weights = (theta[part] for part in self.parts)
        shares, steepness = np.exp(log_odds) / np.exp(log_odds).sum(), np.exp(log_steepness[0])
        weights, points = steepness * weights, [pairs.A] if pairs.A is pairs.B else [pairs.A, pairs.B]
        terms = [self.boundary(X, pairs.categorical) for X in points]
        levels = [(each @ weights)[:, None] for each in terms]
        # Each of the three parts has one factor per point: s, 1 − s and s − ½.
        factors = [(expit(level), expit(-level), 0.5 * np.tanh(0.5 * level)) for level in levels]
        gates = [pairs.inner(a, b) for a, b in zip(factors[0], factors[-1], strict=True)]
        inner = [self.joint(each, pairs) for each in lengths]
        parts = [gates[0] * inner[0][0], gates[1] * inner[1][0], gates[2]]
        K = shares[0] * parts[0] + shares[1] * parts[1] + shares[2] * parts[2]

        def pullback(W: Array, asked: bool) -> Pulled:
            pulled = [
                pull(W * gate * share, asked) for (_, pull), gate, share in zip(inner, gates, shares, strict=False)
            ]
            by_gates = W * inner[0][0], W * inner[1][0], W
            by_factor = [pairs.pull_inner(*each) for each in zip(by_gates, factors[0], factors[-1], strict=True)]
            by_level = [
                (shares[0] * by_factor[0][i] - shares[1] * by_factor[1][i] + shares[2] * by_factor[2][i]) * s * rest
                for i, (s, rest, _) in enumerate([factors[0], factors[-1]])
            ]
            by_weight = by_level[0][:, 0] @ terms[0] + by_level[1][:, 0] @ terms[-1]
            by_share = np.array([np.vdot(part, W) for part in parts])
            by_odds = shares * (by_share - shares @ by_share)
            by_theta = np.concatenate(
                [pulled[0][0], pulled[1][0], by_odds, [by_weight @ weights], steepness * by_weight]
            )
            if not asked:
                return by_theta, NOT_ASKED
            slopes = [self.boundary.slopes(weights, X, pairs.categorical) for X in points]
            return by_theta, pulled[0][1] + pulled[1][1] + pairs.moved(
                by_level[0] * slopes[0], by_level[1] * slopes[-1]
            )

        return K, pullback
