"""Kernels that are no function of distance alone: constant, linear, polynomial, neural network and periodic.

Inner products are of inputs centred on [−1, 1]. Two categories have a product of 1 if they are the same, else 0.
"""

from math import log, pi

import numpy as np

from sondage.arrays import Array, Mask
from sondage.gp.kernels import Uneven, contract, per_input
from sondage.gp.pairs import NOT_ASKED, Pairs, Same
from sondage.gp.priors import Prior
from sondage.gp.pushes import Pullback, Pulled


class Constant:
    prior = Prior.of(0)

    def __call__(self, theta: Array, pairs: Pairs) -> tuple[Array, Pullback]:
        K = pairs.inner(np.ones((len(pairs.A), 1)), np.ones((len(pairs.B), 1)))
        return K, lambda W, points: (theta, np.zeros(pairs.A.shape) if points else NOT_ASKED)


def dot(log_weights: Array, pairs: Pairs) -> tuple[Array, Pullback]:
    """Σᵢ wᵢcᵢcᵢ′."""
    weights, categorical = np.exp(log_weights), pairs.categorical
    first, second = ((2 * X - 1) * ~categorical for X in (pairs.A, pairs.B))
    K = pairs.inner(first * weights, second)
    same = 1 - pairs.squares[categorical] if categorical.any() else np.empty((0, *K.shape))
    K += np.tensordot(weights[categorical], same, 1)

    def pullback(W: Array, points: bool) -> Pulled:
        by_first, by_second = pairs.pull_inner(W, first, second)
        by_weight = (by_first * first).sum(axis=0)
        by_weight[categorical] = same.reshape(len(same), W.size) @ W.ravel()
        return weights * by_weight, 2 * weights * pairs.moved(by_first, by_second) if points else NOT_ASKED

    return K, pullback


class Linear(Uneven):
    """Σᵢ σᵢ²cᵢcᵢ′; θ = log σ²."""

    def __init__(self, inputs: int) -> None:
        self.prior = Prior.of(inputs, -log(inputs), 3, -20, 6)

    def __call__(self, theta: Array, pairs: Pairs) -> tuple[Array, Pullback]:
        return dot(theta, pairs)


class Polynomial(Uneven):
    """((1 + Σᵢ σᵢ²cᵢcᵢ′)/(1 + Σᵢ σᵢ²))ᵖ, which is at most 1 within the inputs' ranges; θ = log σ²."""

    def __init__(self, inputs: int, degree: int) -> None:
        self.degree, self.prior = degree, Prior.of(inputs, -log(inputs), 3, -20, 6)

    def __call__(self, theta: Array, pairs: Pairs) -> tuple[Array, Pullback]:
        (products, pull_dot), weights = dot(theta, pairs), np.exp(theta)
        total = 1 + weights.sum()
        base = (1 + products) / total
        lower = base ** (self.degree - 1)
        K = lower * base

        def pullback(W: Array, points: bool) -> Pulled:
            by_theta, by_point = pull_dot(W * lower * (self.degree / total), points)
            return by_theta - self.degree * np.vdot(W, K) * weights / total, by_point

        return K, pullback


class NeuralNetwork(Uneven):
    """(2/π) asin(2p(x, x′)/√((1 + 2p(x, x))(1 + 2p(x′, x′)))), with p = σ₀² + Σᵢ σᵢ²cᵢcᵢ′; θ = log σ², σ₀² last."""

    def __init__(self, inputs: int) -> None:
        self.prior = Prior.of(inputs + 1, 0, 3, -16, 14)

    def __call__(self, theta: Array, pairs: Pairs) -> tuple[Array, Pullback]:
        bias, (products, pull_dot) = np.exp(theta[-1]), dot(theta[:-1], pairs)
        own = [dot(theta[:-1], Same(X, pairs.categorical)) for X in (pairs.A, pairs.B)]
        first, second = ((0.5 + bias + values[:, None]) ** -0.5 for values, _ in own)
        norms = pairs.inner(first, second)
        sine = (bias + products) * norms

        def pullback(W: Array, points: bool) -> Pulled:
            by_sine = W * (2 / pi) / np.sqrt(1 - sine * sine)
            by_product = by_sine * norms
            by_first, by_second = pairs.pull_inner(by_sine * (bias + products), first, second)
            by_own = [-0.5 * (by_first * first**3)[:, 0], -0.5 * (by_second * second**3)[:, 0]]
            by_theta, by_point = pull_dot(by_product, points)
            (theta_a, point_a), (theta_b, point_b) = (p(by, points) for (_, p), by in zip(own, by_own, strict=True))
            by_bias = bias * (by_product.sum() + by_own[0].sum() + by_own[1].sum())
            return np.append(by_theta + theta_a + theta_b, by_bias), by_point + pairs.moved(point_a, point_b)

        return np.arcsin(sine) * (2 / pi), pullback


class Periodic:
    """exp(−2 Σᵢ sin²(π gapᵢ/pᵢ)/ℓᵢ²); θ = log ℓ, then log p unless the period is given."""

    def __init__(self, categorical: Mask, period: float | None) -> None:
        self.numeric, self.period, inputs = ~categorical, period, len(categorical)
        periods = Prior.of(inputs * (period is None), log(0.3), 2, log(1e-3), log(20))
        self.prior = Prior.join(Prior.of(inputs, 0, 1.5, -4, 7), periods)

    def __call__(self, theta: Array, pairs: Pairs) -> tuple[Array, Pullback]:
        inputs = len(self.numeric)
        weights, periods = 2 * np.exp(-2 * theta[:inputs]), self.period or np.exp(theta[inputs:])
        # Different categories are half a period apart.
        rates = pi * np.where(self.numeric, 1 / periods, 0.5)
        angles = per_input(rates, pairs.gaps) * pairs.gaps
        squares = np.sin(angles) ** 2
        K = np.exp(-np.tensordot(weights, squares, 1))

        def pullback(W: Array, points: bool) -> Pulled:
            weighted = W * K
            by_angle = np.sin(2 * angles) * per_input(-weights * self.numeric, angles) * weighted
            by_period = [] if self.period else -(by_angle * angles).reshape(inputs, -1).sum(axis=1)
            by_theta = np.append(2 * weights * contract(squares, weighted), by_period)
            return by_theta, pairs.gather(by_angle) * rates if points else NOT_ASKED

        return K, pullback
