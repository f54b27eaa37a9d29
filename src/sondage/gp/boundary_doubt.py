"""Doubt about where two regimes meet.

A fitted boundary is one of many that put each run on the same side. Averaging the kernel over draws of them spreads
a jump over the gap where it may lie, and leaves the member unsure there, for the price of one member.
"""

from copy import copy

import numpy as np
from scipy.special import expit, logit, ndtr, ndtri

from sondage.arrays import Array
from sondage.gp.exact import ExactGP
from sondage.gp.process import Process
from sondage.gp.regimes import Regimes

BOUNDARIES = 24
ROUNDS, STEPS_PER_ROUND = 4, 15
SHARPER = 3.0  # the prior's sd of the weights, over the size of the fitted ones
TOLERANCE = 0.5


def with_doubt(member: ExactGP) -> Process:
    process, kernel, theta = member.process, member.process.kernel, member.process.kernel_theta
    if not isinstance(kernel, Regimes) or len(member.sites) < 3:
        return process
    terms, weights = kernel.boundary(member.warped, process.categorical), kernel.weights(theta)[0]
    # At each run, a boundary may move the response by a share of what the other runs leave open there.
    _, variance = member.solution.held_out(np.arange(len(terms)))
    levels, slack = terms @ weights, np.minimum(TOLERANCE * np.sqrt(variance), 0.2)
    inner = expit(-abs(levels))
    near, far = -logit((inner + slack).clip(0, 1)), -logit((inner - slack).clip(0, 1))
    spreads = kernel.prior.spread[kernel.polynomial]
    size = spreads * (SHARPER * np.sqrt(np.mean((weights / spreads) ** 2)) + 1e-9)
    signed = terms * size * np.where(levels < 0, -1, 1)[:, None]
    draws = size * confined_normals(signed, near, far, weights / size)
    steepness, name = np.exp(theta[kernel.steepness]), next(iter(process.hyperparameters))
    doubting = copy(process)
    doubting.kernel_theta = np.append(theta[: kernel.polynomial.start], draws / steepness)
    doubting.hyperparameters = process.hyperparameters | {name: doubting.kernel_theta.tolist()}
    return doubting


def confined_normals(rows: Array, low: Array, high: Array, start: Array) -> Array:
    """Standard normal vectors v with low ≤ rows·v ≤ high, by hit-and-run from a `start` that obeys them."""
    rng, draws = np.random.default_rng(0), np.tile(start, (BOUNDARIES, 1))
    for _ in range(ROUNDS):
        # Directions follow the shape of the region around the draws so far, which may be very thin.
        centre = rows @ draws.mean(axis=0)
        room = np.maximum(np.minimum(centre - low, high - centre), 1e-9)
        _, narrowness, axes = np.linalg.svd(np.vstack([rows / room[:, None], np.eye(len(start))]), full_matrices=False)
        directions = (rng.standard_normal((STEPS_PER_ROUND, *draws.shape)) / narrowness) @ axes
        for direction in directions / np.linalg.norm(directions, axis=2, keepdims=True):
            levels, rates = draws @ rows.T, direction @ rows.T + 1e-300
            with np.errstate(over="ignore"):
                ends = np.minimum(low - levels, 0) / rates, np.maximum(high - levels, 0) / rates
            along = np.vecdot(draws, direction)
            back, forth = np.minimum(*ends).max(axis=1), np.maximum(*ends).min(axis=1)
            step = ndtri(rng.uniform(ndtr(along + back), ndtr(along + forth) + 1e-15).clip(1e-15, 1 - 1e-15)) - along
            draws += step.clip(back, forth)[:, None] * direction
    return draws
