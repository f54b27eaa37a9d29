"""The value of information of a run, in closed form up to one integral (docs/mathematics.md derives it).

A result y at e changes each member's weight by Bayes' rule and moves its latent mean by tⱼbⱼ(x), where tⱼ is y
in the member's standard units. The mixture's mean at x then moves by φ(x)·a(y), with

    φ = [mⱼ(x) − m(x);  E[gⱼ⁽ᵏ⁾] bⱼ(x)ᵏ/√k!],    a = [wⱼ(y);  wⱼ(y) Heₖ(tⱼ)/√k!],    k = 1, 2, ...

for link gⱼ. The expected fall in squared error is the variance of that move: trace(mean_x[φφᵀ] E_y[aaᵀ]).
"""

from collections.abc import Sequence
from math import factorial, sqrt

import numpy as np

from sondage.arrays import Array, blocks
from sondage.gp.member import Member, Source, View
from sondage.gp.tails import LOG_ROOT_TWO_PI

# Members' spreads can differ a hundredfold, so each adds its own break points, in standard deviations.
BREAKS = np.array([-8, -6.2, -4.8, -3.6, -2.5, -1.5, -0.5, 0.5, 1.5, 2.5, 3.6, 4.8, 6.2, 8])
NODES, NODE_WEIGHTS = np.polynomial.legendre.leggauss(3)
NUMBERS_PER_BLOCK = 400_000
# No result is known more finely than its floating-point digits allow.
RESOLUTION = 1e-13


def run_noises(members: Sequence[Source], weights: Array, X: Array, views: Sequence[View]) -> Array:
    """(q, m) latent variances that a run adds. All share one floor, or a repeated run would tell members apart."""
    pairs = list(zip(members, views, strict=True))
    slopes = np.exp(np.array([member.link.log_slope(view.mean) for member, view in pairs]).clip(-300, 300))
    digits = RESOLUTION * abs(weights @ [member.link.output(view.mean) for member, view in pairs])
    finest = np.maximum(10 * (np.sqrt([[member.rounding] for member in members]) * slopes).max(axis=0), digits)
    noises = np.array([member.noise(X, view.mean) for member, view in pairs])
    return np.asarray(noises + np.minimum(finest / slopes, 1) ** 2)


class Information:
    """Gives each of (m, d) candidates its expected fall in mean squared error over the reference points.

    `sources` say what each member expects of the runs, which may be at a cheaper fidelity.
    """

    def __init__(self, members: Sequence[Member], weights: Array, reference: Array, sources: Sequence[Source]) -> None:
        self.sources, self.weights = sources, weights
        self.views = [member.at(reference) for member in members]
        pairs = list(zip(members, self.views, strict=True))
        means = np.array([member.link.moments(view.mean, view.variance)[0] for member, view in pairs])
        self.disagreement = means - weights @ means
        self.derivatives = [
            [
                member.link.expected_derivative(view.mean, view.variance, k) / sqrt(factorial(k))
                for k in range(1, member.link.terms(float(view.variance.max())) + 1)
            ]
            for member, view in pairs
        ]
        self.features = len(members) + sum(map(len, self.derivatives))

    def __call__(self, candidates: Array) -> Array:
        width = max(self.disagreement.shape[1], len(self.sources) * len(BREAKS) * len(NODES))
        gains = np.empty(len(candidates))
        for block in blocks(len(candidates), min(NUMBERS_PER_BLOCK // (self.features * width), 256)):
            gains[block] = self._gains(candidates[block])
        return np.maximum(gains, 0)

    def _gains(self, X: Array) -> Array:
        views = [source.at(X) for source in self.sources]
        noises = run_noises(self.sources, self.weights, X, views)
        spreads = [np.sqrt(view.variance + noise) for view, noise in zip(views, noises, strict=True)]
        phi, a = self._effects(views, spreads), self._surprises(views, spreads)
        return np.asarray(((phi @ phi.mT) * (a @ a.mT)).sum(axis=(1, 2)) / phi.shape[2])

    def _effects(self, views: list[View], spreads: list[Array]) -> Array:
        """φ: (candidates, features, reference points)."""
        phi = np.empty((len(spreads[0]), self.features, self.disagreement.shape[1]))
        phi[:, : len(views)] = self.disagreement
        rows = iter(range(len(views), self.features))
        for view, reference, spread, derivatives in zip(views, self.views, spreads, self.derivatives, strict=True):
            shift = power = view.covariance(reference) / spread[:, None]
            for k, derivative in enumerate(derivatives):
                power = power * shift if k else power
                np.multiply(power, derivative, out=phi[:, next(rows)])
        return phi

    def _surprises(self, views: list[View], spreads: list[Array]) -> Array:
        """a at the quadrature nodes, times the root of each node's probability: (candidates, features, nodes)."""
        laws = [(m.link, v.mean[:, None], s[:, None]) for m, v, s in zip(self.sources, views, spreads, strict=True)]
        breaks = np.sort(np.hstack([link.output(mean + spread * BREAKS) for link, mean, spread in laws]), axis=1)
        half = np.diff(breaks, axis=1)[..., None] / 2
        y = (breaks[:, :-1, None] + half * (1 + NODES)).reshape(len(breaks), -1)
        widths = (half * NODE_WEIGHTS).reshape(y.shape)

        scores, masses = [], []
        for weight, (link, mean, spread) in zip(self.weights, laws, strict=True):
            t = ((link.latent(y) - mean) / spread).clip(-30, 30)
            log_density = -0.5 * t * t - LOG_ROOT_TWO_PI - link.log_slope(mean + spread * t)
            mass = widths * np.exp(log_density.clip(-600, 300)) * (abs(t) < 30)
            scores.append(t)
            masses.append(weight * mass / (mass.sum(axis=1, keepdims=True) + 1e-300))
        root_total = np.sqrt(np.sum(masses, axis=0) + 1e-300)

        a = np.empty((len(y), self.features, y.shape[1]))
        rows = iter(range(len(views), self.features))
        for j, (t, mass, derivatives) in enumerate(zip(scores, masses, self.derivatives, strict=True)):
            a[:, j] = current = mass / root_total
            previous = 0.0
            for k in range(1, len(derivatives) + 1):
                previous, current = current, (t * current - sqrt(k - 1) * previous) / sqrt(k)
                a[:, next(rows)] = current
        return a
