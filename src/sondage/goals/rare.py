"""Importance sampling of a rare event in standard normal space, by the cross-entropy method.

The proposal is a mixture of unit normals that move to wherever the event may be, and of widened copies of the
law itself, which stay so that no branch of the event goes unsampled.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp, ndtri, softmax
from scipy.stats import qmc

from sondage.arrays import Array
from sondage.goals.doubt import thinned

WIDTHS = np.array([1.0, 1.7, 2.6])
WIDE_SHARE = 0.3
CENTRES = 12
POINTS_PER_ROUND, MOST_ROUNDS = 1024, 6
EFFECTIVE_POINTS = 50
# Beyond this many sds lies 1e-14 of a law, and a cumulative probability is about to round to 1.
FARTHEST = 7.6


@dataclass(frozen=True)
class Proposal:
    centres: Array  # (k, d)
    widths: Array
    shares: Array

    @staticmethod
    def around(centres: Array, shares: Array) -> "Proposal":
        wide = np.full(len(WIDTHS), WIDE_SHARE / len(WIDTHS))
        all_shares = np.append(wide, (1 - WIDE_SHARE) * shares)
        origin = np.zeros((len(WIDTHS), centres.shape[1]))
        return Proposal(
            np.vstack([origin, centres]), np.append(WIDTHS, np.ones(len(centres))), all_shares / all_shares.sum()
        )

    def sample(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Points in order of their component, and the log of the probability mass that each stands for."""
        d = self.centres.shape[1]
        uniform = qmc.Sobol(d + 1, rng=rng).random(count).clip(1e-12, 1 - 1e-12)
        uniform = uniform[uniform[:, 0].argsort()]
        component = np.searchsorted(np.cumsum(self.shares), uniform[:, 0]).clip(max=len(self.shares) - 1)
        U = self.centres[component] + self.widths[component, None] * ndtri(uniform[:, 1:])
        log_densities = np.log(self.shares) - d * np.log(self.widths) - 0.5 * squared(U, self.centres) / self.widths**2
        log_mass = -0.5 * np.vecdot(U, U) - logsumexp(log_densities, axis=1) - np.log(count)
        return U.clip(-FARTHEST, FARTHEST), log_mass


def squared(U: Array, centres: Array) -> Array:
    return np.asarray(np.vecdot(U, U)[:, None] - 2 * U @ centres.T + np.vecdot(centres, centres))


def tempered(log_weights: Array) -> tuple[Array, bool]:
    """Weights, flattened as far as it takes for enough points to count; and whether they needed none of that."""
    for power in 0.6 ** np.arange(60):
        weights = softmax(power * log_weights)
        if weights @ weights < 1 / EFFECTIVE_POINTS:
            break
    return weights, bool(power == 1)


def fitted(U: Array, weights: Array) -> Proposal:
    """A few steps of expectation–maximisation for unit normals."""
    centres = U[thinned(np.log(weights + 1e-300), CENTRES)[0]]
    for _ in range(4):
        claims = softmax(-0.5 * squared(U, centres), axis=1) * weights[:, None] + 1e-300
        shares = claims.sum(axis=0)
        centres = claims.T @ U / shares[:, None]
    # A small branch needs more than its share of the points.
    return Proposal.around(centres, np.sqrt(shares) / np.sqrt(shares).sum())


def adapted(log_chance: Callable[[Array], Array], dimension: int, rng: np.random.Generator) -> Proposal:
    """A proposal for the event whose probability at each point is given by `log_chance`."""
    proposal = Proposal.around(np.empty((0, dimension)), np.empty(0))
    for _ in range(MOST_ROUNDS):
        U, log_mass = proposal.sample(POINTS_PER_ROUND, rng)
        weights, ample = tempered(log_mass + log_chance(U))
        proposal = fitted(U, weights)
        if ample:
            break
    return proposal
