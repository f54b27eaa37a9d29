"""Draws from a density with narrow, curved or separate peaks, in few evaluations.

Least squares from many starts finds the peaks, and a Student's t around each makes a first guess at the density.
Sequential Monte Carlo (Del Moral et al., 2006) then corrects the guess, in as many stages as it takes.
"""

from collections.abc import Callable
from math import lgamma, log, pi

import numpy as np
from scipy.optimize import brentq
from scipy.special import logsumexp, softmax

from sondage.arrays import Array, Indices
from sondage.squares import least_squares

PARTICLES, PEAKS = 1000, 40
FREEDOM, PRIOR_SHARE = 6, 0.15
# Each stage leaves this share of the particles in effect.
SURVIVING = 0.4
MOST_STAGES, MOVES, LAST_MOVES = 30, 2, 4
IMPOSSIBLE = -1e100

# From (m, d) points to (m, k) terms whose squares sum to −2 log likelihood; NaN where a point is impossible.
# The last term stands for the normalising constant.
Terms = Callable[[Array], Array]


def log_prior(U: Array) -> Array:
    return np.asarray(-0.5 * (np.vecdot(U, U) + U.shape[1] * log(2 * pi)))


def applied(matrices: Array, chosen: Indices, vectors: Array) -> Array:
    """Each vector times the matrix chosen for it, without a copy of that matrix for each."""
    products = np.empty((len(vectors), matrices.shape[1]))
    for i, matrix in enumerate(matrices):
        products[chosen == i] = vectors[chosen == i] @ matrix.T
    return products


class Guess:
    """The prior, mixed with a Student's t at each centre."""

    def __init__(self, centres: Array, precisions: Array) -> None:
        values, self.axes = np.linalg.eigh(precisions)
        self.centres, self.widths = centres, values.clip(1) ** -0.5

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        U, peak = rng.standard_normal((count, self.centres.shape[1])), rng.integers(len(self.centres), size=count)
        scaled = U * self.widths[peak] / np.sqrt(rng.chisquare(FREEDOM, (count, 1)) / FREEDOM)
        near = self.centres[peak] + applied(self.axes, peak, scaled)
        return np.where(rng.random((count, 1)) < PRIOR_SHARE, U, near)

    def log_density(self, U: Array) -> Array:
        d = U.shape[1]
        scaled = (U - self.centres[:, None]) @ self.axes / self.widths[:, None]
        each = -(FREEDOM + d) / 2 * np.log1p(np.vecdot(scaled, scaled) / FREEDOM)
        each -= np.log(self.widths).sum(axis=1, keepdims=True) + log(len(self.centres))
        peaks = logsumexp(each, axis=0) + lgamma((FREEDOM + d) / 2) - lgamma(FREEDOM / 2) - d / 2 * log(FREEDOM * pi)
        return np.asarray(np.logaddexp(log(PRIOR_SHARE) + log_prior(U), log(1 - PRIOR_SHARE) + peaks))


def log_likelihood(terms: Terms, U: Array) -> Array:
    return np.asarray(np.nan_to_num(-0.5 * (terms(U) ** 2).sum(axis=1), nan=IMPOSSIBLE).clip(IMPOSSIBLE))


def first_guess(terms: Terms, known: Array, steps: Array, rng: np.random.Generator) -> Guess:
    U = rng.standard_normal((PARTICLES, len(steps)))
    order = np.argsort(-log_likelihood(terms, U))
    starts = np.vstack([known, U[order[: PEAKS // 2]], U[order[PEAKS // 2 : PARTICLES // 2 : PARTICLES // PEAKS]]])

    def residuals(U: Array, rows: Indices) -> Array:
        # Where the likelihood is wide it is also low, but holds as much. So most starts ignore its height,
        values = terms(U)
        values[:, -1] *= rows % 4 == 0
        # and each has its own centre for the prior, so that they spread along a ridge and do not meet at its top.
        return np.hstack([values, U - 0.8 * starts[rows]])

    found = least_squares(residuals, starts, steps, rounds=15)
    # A column that moves in steps is as likely anywhere within one, however sharply it is known.
    covariances = np.linalg.inv(found.slopes @ found.slopes.mT + np.diag((steps == 0) + 1e-9)) + np.diag(
        (steps / 3) ** 2
    )
    return Guess(found.X, np.linalg.inv(covariances))


def next_stage(log_ratios: Array, most: float) -> float:
    """The power of the ratios that leaves enough particles in effect, of those that are possible at all."""
    possible = log_ratios[log_ratios > IMPOSSIBLE / 2]

    def spare(log_power: float) -> float:
        return float(1 / (softmax(np.exp(log_power) * possible) ** 2).sum() - SURVIVING * len(possible))

    if not len(possible) or spare(log(most)) >= 0 or spare(-50) <= 0:
        return most
    return float(np.exp(brentq(spare, -50, log(most), xtol=0.01)))


def resampled(weights: Array, count: int, rng: np.random.Generator) -> Indices:
    """Systematic: each is taken within one of its expected number of times."""
    places = (np.arange(count) + rng.random()) / count
    return rng.permutation(np.searchsorted(weights.cumsum(), places).clip(max=len(weights) - 1))


def sample(terms: Terms, known: Array, steps: Array, rng: np.random.Generator) -> Array:
    """Draws under a standard normal prior. `known` are good points, and `steps` are as for `least_squares`."""
    guess = first_guess(terms, known, steps, rng)

    def densities(U: Array) -> tuple[Array, Array]:
        guessed = guess.log_density(U)
        return guessed, log_likelihood(terms, U) + log_prior(U) - guessed

    U = np.vstack([guess.draw(3 * PARTICLES - len(known), rng), known])
    (guessed, ratios), remaining = densities(U), 1.0
    for stage in range(MOST_STAGES):
        power = next_stage(ratios, remaining) if stage < MOST_STAGES - 1 else remaining
        kept, remaining = resampled(softmax(power * ratios), PARTICLES, rng), remaining - power
        U, guessed, ratios = U[kept], guessed[kept], ratios[kept]
        for _ in range(MOVES if remaining else LAST_MOVES):
            # Differences between particles take the density's shape (ter Braak, 2006); fresh draws change peak.
            stride = 10 ** rng.uniform(-1.3, 0.4, (PARTICLES, 1)) / np.sqrt(U.shape[1])
            moved = U + stride * (rng.permutation(U) - rng.permutation(U))
            fresh = rng.random(PARTICLES) < 0.3
            trial = np.where(fresh[:, None], guess.draw(PARTICLES, rng), moved)
            new_guessed, new_ratios = densities(trial)
            odds = (1 - remaining) * (new_ratios - ratios) + ~fresh * (new_guessed - guessed)
            taken = odds > -rng.exponential(size=PARTICLES)
            U[taken], guessed[taken], ratios[taken] = trial[taken], new_guessed[taken], new_ratios[taken]
        if not remaining:
            break
    return np.asarray(U[ratios > IMPOSSIBLE / 2])
