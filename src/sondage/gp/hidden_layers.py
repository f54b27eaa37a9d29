"""Hidden layers between the inputs and the kernel: Gaussian processes for a deep GP, or a network for a manifold GP.

Each adds its output to the numeric inputs, so that it starts from no warp at all, and cannot collapse as it deepens.
"""

from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import pairwise
from math import log, sqrt
from typing import Any

import numpy as np
from scipy.special import ndtri

from sondage.arrays import Array, Mask
from sondage.gp.priors import Prior, slices
from sondage.networks import forward, training

# Maps dL/dU to (dL/dθ, dL/dX).
WarpPullback = Callable[[Array], tuple[Array, Array]]
WAVES_PER_INPUT, MOST_WAVES, MOST_WEIGHTS = 12, 32, 600
WIDTHS = (8, 8)
MANIFOLD = "A manifold GP"


class Chain:
    def __init__(self, warps: Sequence[Any]) -> None:
        self.warps, self.prior = warps, Prior.join(*(warp.prior for warp in warps))
        self.parts = slices(*(warp.prior for warp in warps))

    def __call__(self, theta: Array, X: Array) -> tuple[Array, WarpPullback]:
        pulls = []
        for warp, part in zip(self.warps, self.parts, strict=True):
            X, pull = warp(theta[part], X)
            pulls.append(pull)

        def pullback(by_point: Array) -> tuple[Array, Array]:
            by_theta = np.empty(len(theta))
            for pull, part in zip(pulls[::-1], self.parts[::-1], strict=True):
                by_theta[part], by_point = pull(by_point)
            return by_theta, by_point

        return X, pullback


def even_shares(count: int, dimension: int) -> Array:
    """Points that fill the unit cube evenly, by a formula: saved models depend on them, so no generator will do."""
    ratio = 2.0
    for _ in range(60):
        ratio = (1 + ratio) ** (1 / (dimension + 1))
    return np.asarray((0.5 + np.arange(1, count + 1)[:, None] * ratio ** -np.arange(1.0, dimension + 1)) % 1)


class GaussianLayer:
    """u = x + a·g(x), where each column of g is a GP with a squared exponential kernel, written in its spectrum.

    θ = log a, then the weights of the waves, which are standard normal under the prior.
    """

    def __init__(self, categorical: Mask) -> None:
        self.numeric, inputs = ~categorical, max(int((~categorical).sum()), 1)
        waves = max(min(WAVES_PER_INPUT * inputs, MOST_WAVES, MOST_WEIGHTS // (2 * inputs)), 4)
        shares = even_shares(waves, inputs)
        # A wave and its opposite are the same, so half of the spectrum is enough.
        shares[:, 0] = 0.5 + 0.5 * (np.arange(waves) + 0.5) / waves
        self.frequencies = ndtri(shares).T[: self.numeric.sum()] / (0.15 * inputs)
        weights = Prior.of(2 * waves * len(self.frequencies), 0, 1, -9, 9)
        self.prior = Prior.join(Prior.of(1, log(0.3), 1, -5, 3), weights)

    def __call__(self, theta: Array, X: Array) -> tuple[Array, WarpPullback]:
        waves = self.frequencies.shape[1]
        height, weights = np.exp(theta[0]) / sqrt(waves), theta[1:].reshape(2 * waves, len(self.frequencies))
        angles = X[:, self.numeric] @ self.frequencies
        basis = height * np.hstack([np.cos(angles), np.sin(angles)])
        U, shift = X.copy(), basis @ weights
        U[:, self.numeric] += shift

        def pullback(by_warped: Array) -> tuple[Array, Array]:
            by_shift, by_point = by_warped[:, self.numeric], by_warped.copy()
            by_basis = by_shift @ weights.T
            by_angle = by_basis[:, waves:] * basis[:, :waves] - by_basis[:, :waves] * basis[:, waves:]
            by_point[:, self.numeric] += by_angle @ self.frequencies.T
            return np.append(np.vdot(by_shift, shift), basis.T @ by_shift), by_point

        return U, pullback


def network_shift(theta: Any, x: Any, arrays: Any = np) -> Any:
    layers, start = [], 0
    for wide, high in pairwise([x.shape[1], *WIDTHS, x.shape[1]]):
        block = theta[start : (start := start + (wide + 1) * high)].reshape(wide + 1, high)
        layers.append((block[:-1] / sqrt(max(wide, 1)), block[-1]))
    return forward(layers, 4 * x - 2, arrays)


@cache
def network_pullback() -> Any:
    with training(MANIFOLD) as (jax, _):
        return jax.jit(lambda theta, x, by: jax.vjp(partial(network_shift, arrays=jax.numpy), theta, x)[1](by))


class Network:
    """u = x + net(x) (Calandra et al., 2016); θ = the weights and biases. Only the pullback needs JAX."""

    def __init__(self, categorical: Mask) -> None:
        self.numeric, inputs = ~categorical, int((~categorical).sum())
        sizes = [(wide + 1) * high for wide, high in pairwise([inputs, *WIDTHS, inputs])]
        self.prior = Prior.join(Prior.of(sum(sizes[:-1]), 0, 1.5, -40, 40), Prior.of(sizes[-1], 0, 0.5, -40, 40))

    def __call__(self, theta: Array, X: Array) -> tuple[Array, WarpPullback]:
        U, x = X.copy(), X[:, self.numeric]
        U[:, self.numeric] += network_shift(theta, x)

        def pullback(by_warped: Array) -> tuple[Array, Array]:
            # JAX compiles for each size, and a study changes size at every step, so rows are padded.
            padded, by_point = np.zeros((2, max(64, 1 << (len(x) - 1).bit_length()), x.shape[1])), by_warped.copy()
            padded[:, : len(x)] = x, by_warped[:, self.numeric]
            with training(MANIFOLD):
                by_theta, by_x = map(np.asarray, network_pullback()(theta, *padded))
            by_point[:, self.numeric] += by_x[: len(x)]
            return by_theta, by_point

        return U, pullback
