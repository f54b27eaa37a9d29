"""The share of a population that lies past a threshold: how unsure it is, and which run would help most.

Level sets and failure probabilities differ only in their population. A point's `margin` is the normal score of
the probability p that it lies past the threshold.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import log_ndtr, softmax

from sondage.arrays import Array, Indices
from sondage.goals.response import Response

NODES, NODE_WEIGHTS = np.polynomial.legendre.leggauss(3)
DRAWS = 600


def log_doubt(margins: Array) -> Array:
    """log p(1 − p): half the chance that a posterior draw puts the point on the wrong side."""
    return np.asarray(log_ndtr(margins) + log_ndtr(-margins))


def thinned(log_importance: Array, count: int) -> tuple[Indices, Array]:
    """About `count` points, picked evenly along their cumulative importance, and how many each stands for."""
    if len(log_importance) <= count:
        return np.arange(len(log_importance)), np.ones(len(log_importance))
    shares = softmax(log_importance)
    marks = np.searchsorted(np.cumsum(shares), (np.arange(count) + 0.5) / count)
    picked, times = np.unique(marks.clip(max=len(shares) - 1), return_counts=True)
    return picked, times / (count * np.maximum(shares[picked], 1e-300))


def doubt_removed(margins: Array, shares: Array) -> Array:
    """The expected fall in p(1 − p) when a run removes a share ρ² of the variance (Bect et al., 2012).

    It is Φ₂(h, h; ρ²) − Φ(h)² = (1/π) ∫ exp(−h²(1 + u²)/2)/(1 + u²) du, from √((1 − ρ²)/(1 + ρ²)) to 1.
    """
    half = (1 - np.sqrt((1 - shares) / (1 + shares))) / 2
    total, exponent = np.zeros_like(shares), -0.5 * margins**2
    for node, weight in zip(NODES, NODE_WEIGHTS, strict=True):
        stretch = 1 + (1 - half * (1 + node)) ** 2
        total += weight * np.exp(exponent * stretch) / stretch
    return np.asarray(total * half / np.pi)


class Doubt:
    """Gives runs the expected fall in the misclassified mass of a population."""

    def __init__(self, response: Response, X: Array, log_mass: Array, margins: Array, count: int) -> None:
        # A model that is sure of everything is asked where it is least sure.
        margins = margins / max(abs(margins).min() / 6, 1)
        picked, stands_for = thinned(log_mass + log_doubt(margins), count)
        self.margins, self.mass = margins[picked], np.exp(log_mass[picked]) * stands_for
        self.points = X[picked]
        self.insight: Callable[[Array], Array] = response.insight(self.points)

    def starts(self, count: int) -> Array:
        """Points spread over the doubtful mass."""
        return np.asarray(self.points[thinned(np.log(self.mass + 1e-300) + log_doubt(self.margins), count)[0]])

    def __call__(self, X: Array) -> Array:
        return np.asarray(doubt_removed(self.margins, self.insight(X)) @ self.mass)


def mass_draws(past: Callable[[Array, int], Array], X: Array, log_mass: Array, margins: Array, count: int) -> Array:
    """Posterior draws of the mass past the threshold. `past(X, draws)` gives joint draws of which points are.

    Only `count` doubtful points are drawn, each standing for others like it.
    """
    picked, stands_for = thinned(log_mass + 0.5 * log_doubt(margins), count)
    mass, likely = np.exp(log_mass), margins > 0
    changes = (past(X[picked], DRAWS) * 1.0 - likely[picked]) @ (mass[picked] * stands_for)
    return np.asarray(np.maximum(mass @ likely + changes, 0))
