"""Guesses at the boundary between two regimes, from which the likelihood's search starts.

Each guess is a function of the inputs that ranks the sites. With the sites in that order, one factorisation gives the
likelihood of every leading set, and one in the opposite order that of the rest, so every cut is scored at once.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from math import log

import numpy as np
from scipy.linalg import blas
from scipy.spatial import KDTree
from scipy.special import expit

from sondage.arrays import Array, Mask
from sondage.gp.linalg import cholesky
from sondage.gp.pairs import Between
from sondage.gp.regimes import Regimes
from sondage.gp.tails import LOG_ROOT_TWO_PI

SPACINGS = (1.0, 2.0, 4.0, 10.0)  # length scales tried, in distances between neighbours
NUGGETS = (1e-7, 1e-2)
LEAST_VARIANCE = 1e-7
FEWEST_SITES = 3
SHARP_STARTS, SOFT_STARTS = 3, 2


def separating(terms: Array, labels: Mask, ridge: Array) -> Array:
    """Logistic regression, by Newton's method."""
    weights = np.zeros(terms.shape[1])
    for _ in range(12):
        chance = expit(terms @ weights)
        curvature = (terms.T * (chance * (1 - chance) + 1e-4)) @ terms + np.diag(ridge)
        weights -= np.linalg.solve(curvature, terms.T @ (chance - labels) + ridge * weights)
    return weights


def upper_class(values: Array) -> Mask:
    """The split in two that leaves the least variance within the classes."""
    order, below = np.sort(values), np.arange(1, len(values))
    between = np.cumsum(order - order.mean())[:-1] ** 2 / (below * below[::-1])
    return np.asarray(values > order[between.argmax()])


def splits(X: Array, z: Array) -> Iterator[Mask]:
    """Guesses at each site's regime."""
    plane = np.column_stack([np.ones(len(X)), X])
    yield upper_class(z)
    yield upper_class(np.sqrt(abs(z - np.median(z))))

    # What a plane through a site's neighbours fails to predict is a jump or a wiggle.
    near = KDTree(X).query(X, min(2 * X.shape[1] + 1, len(X)))[1][:, 1:]
    offsets, rises = X[near] - X[:, None], z[near] - z[:, None]
    local = np.concatenate([np.ones((*near.shape, 1)), offsets], axis=2)
    surprise = abs((np.linalg.pinv(local, 1e-6) @ rises[..., None])[:, 0, 0])
    yield upper_class(np.log(surprise + 0.02 * surprise.mean() + 1e-300))

    # A jump on a slope shows in the neighbours that differ most, once the usual slope is taken out.
    slope = np.median((np.linalg.pinv(offsets, 1e-6) @ rises[..., None])[..., 0], axis=0)
    yield upper_class(z - X @ slope)
    jumps = rises - offsets @ slope
    strength = jumps**2 / (np.linalg.norm(offsets, axis=2) + 1e-9)
    strength = (strength / (strength.max() + 1e-300)) ** 2
    normal = np.tensordot(strength * np.sign(jumps), offsets, 2)
    middle = np.tensordot(strength, X[:, None] + offsets / 2, 2) / (strength.sum() + 1e-300)
    yield plane @ np.append(-middle @ normal, normal) > 0


def rankings(kernel: Regimes, X: Array, z: Array, categorical: Mask) -> list[Array]:
    """Weights of the boundary's terms: each input alone, and a polynomial through each of the splits."""
    terms = kernel.boundary(X, categorical)
    ridge = np.where(kernel.boundary.degrees > 1, 0.01, 0.0025) / kernel.prior.spread[kernel.polynomial] ** 2
    distinct = {(labels ^ labels[0]).tobytes(): labels for labels in splits(X[:, ~categorical], z)}
    fitted = [separating(terms, labels, ridge) for labels in distinct.values() if labels.any() and not labels.all()]
    axes = np.eye(len(ridge))[1 + np.flatnonzero(~categorical & (np.ptp(X, axis=0) > 0))]
    return [*axes, *fitted]


def leading_misfits(C: Array, z: Array) -> tuple[Array, Array]:
    """For the first 1, 2, ... sites: minus their restricted log likelihood, and their process variance."""
    factor, _ = cholesky(lambda: C.copy("F"))
    ones, whitened = blas.dtrsm(1.0, factor, np.column_stack([np.ones(len(z)), z - z[0]]), lower=True).T
    precision, freedom = np.cumsum(ones**2), np.arange(len(z))
    residual = np.cumsum(whitened**2) - np.cumsum(ones * whitened) ** 2 / precision
    variance = np.maximum(residual / np.maximum(freedom, 1), LEAST_VARIANCE)
    return 0.5 * (freedom * (np.log(variance) + 1) + np.log(precision)) + np.log(factor.diagonal()).cumsum(), variance


@dataclass(frozen=True)
class Cut:
    misfit: float
    weights: Array  # scaled so that the sites beside the boundary are at about ±1
    models: tuple[int, int]  # the best correlation matrix above the boundary, and below
    variances: Array


def best_cut(weights: Array, terms: Array, z: Array, matrices: list[Array]) -> Cut:
    levels = terms @ weights
    order = np.argsort(-levels)
    levels = levels[order]
    above, below = (
        np.array([leading_misfits(C[rows][:, rows], z[rows]) for C in matrices]) for rows in (order, order[::-1])
    )
    above, below = above[..., :-1], below[..., -2::-1]
    total = np.where(np.diff(levels) < -1e-9, above[:, 0].min(axis=0) + below[:, 0].min(axis=0), np.inf)
    last = FEWEST_SITES - 1 + int(total[FEWEST_SITES - 1 : 1 - FEWEST_SITES].argmin())
    first, second = (int(side[:, 0, last].argmin()) for side in (above, below))
    shifted = weights - np.eye(len(weights))[0] * levels[last : last + 2].mean()
    width = (levels[last - 2] - levels[last + 3]) / 5 + 1e-9
    return Cut(total[last], shifted / width, (first, second), np.array([above[first, 1, last], below[second, 1, last]]))


@dataclass(frozen=True)
class Guesses:
    starts: list[Array]  # the kernel's hyperparameters at the best few cuts
    nugget: float = -5.0  # its logarithm
    log_likelihood: float = -np.inf  # of the best cut


def boundaries(kernel: Regimes, X: Array, z: Array, categorical: Mask, lengths: Array | None) -> Guesses:
    if categorical.all() or len(z) < 2 * FEWEST_SITES or not np.ptp(z):
        return Guesses([])
    constant = len(z) * (log(z.std()) + LOG_ROOT_TWO_PI)
    z, terms = (z - z.mean()) / z.std(), kernel.boundary(X, categorical)
    # A stationary fit to two regimes gives only a hint of which inputs matter.
    lengths = np.zeros(X.shape[1]) if lengths is None else np.maximum(lengths - lengths.min() - 1, 0)
    squares = Between(X, X, categorical).distance(np.exp(-2 * lengths))
    spacing = np.sqrt(np.sort(squares, axis=1)[:, 1:3]).mean() + 1e-6
    models = list(product(spacing * np.array(SPACINGS), NUGGETS))
    matrices = [kernel.joint.profile(squares / length**2)[0] + nugget * np.eye(len(z)) for length, nugget in models]
    cuts = [best_cut(weights, terms, z, matrices) for weights in rankings(kernel, X, z, categorical)]
    cuts = sorted({round(cut.misfit, 3): cut for cut in cuts}.values(), key=lambda cut: cut.misfit)
    if not cuts:
        return Guesses([])

    def theta(cut: Cut, sharpness: float) -> Array:
        size, log_odds = np.linalg.norm(cut.weights), np.log([*cut.variances.clip(1e-3), 1])
        each = [lengths + log(models[model][0]) for model in cut.models]
        return np.concatenate([*each, log_odds - log_odds.mean(), [log(sharpness * size)], cut.weights / size])

    noise = max(models[model][1] * variance for model, variance in zip(cuts[0].models, cuts[0].variances, strict=True))
    starts = [theta(cut, 5.0) for cut in cuts[:SHARP_STARTS]] + [theta(cut, 0.5) for cut in cuts[:SOFT_STARTS]]
    return Guesses(starts, log(np.clip(noise, 1e-5, 1e-2)), -cuts[0].misfit - constant)
