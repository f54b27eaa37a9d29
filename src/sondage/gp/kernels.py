"""Correlation kernels: a radial profile in one of several structures.

A kernel returns its values with a pullback. Given dL/dK, the pullback returns dL/dθ and, if asked,
dL/dX, without ever forming the derivative of K by each hyperparameter.
"""

from collections.abc import Callable
from math import log, sqrt
from typing import Protocol

import numpy as np
from scipy.special import expit

from sondage.arrays import Array, Mask
from sondage.gp.pairs import Pairs, Same
from sondage.gp.priors import Prior
from sondage.gp.profiles import Matern, Profile, rational_quadratic, squared_exponential

Pulled = tuple[Array, Array]
Pullback = Callable[[Array, bool], Pulled]
NOT_ASKED = np.zeros(())
LENGTH_SPREAD = 1.5


class Kernel(Protocol):
    prior: Prior

    def __call__(self, theta: Array, pairs: Pairs) -> tuple[Array, Pullback]:
        """Correlations of the pairs, and their pullback. They are 1 at zero distance, unless the kernel is `Uneven`."""


class Uneven:
    """Marks a kernel whose variance may differ from place to place."""

    uneven = True


def is_uneven(kernel: Kernel) -> bool:
    return isinstance(kernel, Uneven) and kernel.uneven


def diagonal(kernel: Kernel, theta: Array, X: Array, categorical: Mask) -> tuple[Array, Pullback]:
    """k(x, x) at each point, and its pullback."""
    if is_uneven(kernel):
        return kernel(theta, Same(X, categorical))
    return np.ones(len(X)), lambda W, points: (np.zeros(len(theta)), np.zeros(X.shape) if points else NOT_ASKED)


def length_prior(count: int, typical: float, bounds: tuple[float, float]) -> Prior:
    return Prior.of(count, log(typical), LENGTH_SPREAD, log(bounds[0]), log(bounds[1]))


def contract(stack: Array, W: Array) -> Array:
    """Σ stackᵢ∘W for each i."""
    return stack.reshape(len(stack), -1) @ W.ravel()


def per_input(values: Array, stack: Array) -> Array:
    """One value per input, shaped to multiply a stack."""
    return values.reshape((-1,) + (1,) * (stack.ndim - 1))


class Joint:
    """k(Σᵢ gapᵢ²/ℓᵢ²); θ = log ℓ."""

    def __init__(self, profile: Profile, inputs: int, bounds: tuple[float, float]) -> None:
        self.profile = profile
        # Distances in the unit cube grow with √d, and so must the length scales that we expect.
        self.prior = length_prior(inputs, 0.4 * sqrt(inputs), bounds)

    def __call__(self, theta: Array, pairs: Pairs) -> tuple[Array, Pullback]:
        weights = np.exp(-2 * theta)
        K, slope = self.profile(pairs.distance(weights))

        def pullback(W: Array, points: bool) -> Pulled:
            by_distance = W * slope()
            by_point = pairs.pull(by_distance) * weights if points else NOT_ASKED
            return -2 * weights * contract(pairs.squares, by_distance), by_point

        return K, pullback


class Isotropic:
    """The joint kernel with one length scale for all inputs, for when runs are too few to tell them apart."""

    def __init__(self, profile: Profile, inputs: int, bounds: tuple[float, float]) -> None:
        self.inputs, self.joint = inputs, Joint(profile, inputs, bounds)
        self.prior = length_prior(1, 0.4 * sqrt(inputs), bounds)

    def __call__(self, theta: Array, pairs: Pairs) -> tuple[Array, Pullback]:
        K, pull_joint = self.joint(theta.repeat(self.inputs), pairs)

        def pullback(W: Array, points: bool) -> Pulled:
            by_length, by_point = pull_joint(W, points)
            return by_length.sum(keepdims=True), by_point

        return K, pullback


class Product:
    """∏ᵢkᵢ of Matérn kernels, at the price of one exponential. It suits responses that are smooth along each axis."""

    def __init__(self, profile: Matern, inputs: int, bounds: tuple[float, float]) -> None:
        self.profile, self.prior = profile, length_prior(inputs, 0.4 * sqrt(inputs), bounds)

    def __call__(self, theta: Array, pairs: Pairs) -> tuple[Array, Pullback]:
        matern, sizes = self.profile, pairs.sizes
        rates = sqrt(2 * matern.nu) * np.exp(-theta)
        K = np.exp(-rates @ sizes.reshape(len(rates), -1)).reshape(sizes.shape[1:])
        # One input at a time, so that the temporaries stay in the processor's cache.
        for rate, size in zip(rates, sizes, strict=True):
            K *= matern.p(rate * size)

        def pullback(W: Array, points: bool) -> Pulled:
            weighted, by_length, kept = W * K, np.empty(len(rates)), []
            for i, (rate, size) in enumerate(zip(rates, sizes, strict=True)):
                r = rate * size
                by_input = matern.q(r)
                by_input /= matern.p(r)
                by_input *= weighted
                r *= r
                by_length[i] = np.vdot(by_input, r)
                kept += [by_input] * points
            return by_length, pairs.pull(np.array(kept)) * (-0.5 * rates**2) if points else NOT_ASKED

        return K, pullback


def one_by_one(profile: Profile, log_lengths: Array, pairs: Pairs) -> tuple[Array, Callable[..., Pulled]]:
    """The stack of one-input kernels kᵢ, and the pullback of a derivative given as factorᵢ × Wᵢ."""
    weights = np.exp(-2 * log_lengths)
    scaled = per_input(weights, pairs.squares) * pairs.squares
    stack, slope = profile(scaled)

    def pullback(factors: Array, W: Array, points: bool) -> Pulled:
        by_scaled = slope()
        by_scaled *= W
        by_length = np.vecdot(by_scaled.reshape(len(stack), -1), scaled.reshape(len(stack), -1))
        return -2 * factors * by_length, pairs.pull(by_scaled) * (factors * weights) if points else NOT_ASKED

    return stack, pullback


def all_but_one(factors: Array) -> Array:
    """For each factor, the product of the others. Dividing would fail where one is zero."""
    others = np.ones_like(factors)
    np.cumprod(factors[:-1], axis=0, out=others[1:])
    others[:-1] *= np.cumprod(factors[:0:-1], axis=0)[::-1]
    return others


class Separable:
    """∏ᵢkᵢ for any profile."""

    def __init__(self, profile: Profile, inputs: int, bounds: tuple[float, float]) -> None:
        self.profile, self.prior = profile, length_prior(inputs, 0.4 * sqrt(inputs), bounds)

    def __call__(self, theta: Array, pairs: Pairs) -> tuple[Array, Pullback]:
        stack, pull_stack = one_by_one(self.profile, theta, pairs)
        return stack.prod(axis=0), lambda W, points: pull_stack(np.ones(len(theta)), W * all_but_one(stack), points)


def product(profile: Profile, inputs: int, bounds: tuple[float, float]) -> Kernel:
    if profile in (squared_exponential, rational_quadratic):
        # They are a product, and a blend of products, as they stand.
        return Joint(profile, inputs, bounds)
    return Product(profile, inputs, bounds) if isinstance(profile, Matern) else Separable(profile, inputs, bounds)


class Anova:
    """∏ᵢ(1 − bᵢ + bᵢkᵢ); θ = log ℓ, logit b. A small bᵢ keeps input i out of interactions."""

    def __init__(self, profile: Profile, inputs: int, bounds: tuple[float, float]) -> None:
        self.profile, self.inputs = profile, inputs
        self.prior = Prior.join(length_prior(inputs, 0.5, bounds), Prior.of(inputs, -1, 3, -16, 7))

    def __call__(self, theta: Array, pairs: Pairs) -> tuple[Array, Pullback]:
        stack, pull_stack = one_by_one(self.profile, theta[: self.inputs], pairs)
        b = expit(theta[self.inputs :])
        factors = per_input(b, stack) * stack
        factors += per_input(1 - b, stack)
        K = factors.prod(axis=0)

        def pullback(W: Array, points: bool) -> Pulled:
            weighted = W * K
            by_factor = weighted / factors
            by_length, by_point = pull_stack(b, by_factor, points)
            # bᵢ(kᵢ − 1) = factorᵢ − 1, and by_factor × factor is the same for every input.
            by_logit = (1 - b) * (weighted.sum() - by_factor.reshape(len(b), -1).sum(axis=1))
            return np.concatenate([by_length, by_logit]), by_point

        return K, pullback


class Additive:
    """Σᵢaᵢkᵢ + a₀k, with k joint and the shares summing to 1; θ = log ℓ, log(aᵢ/a₀), the joint log ℓ."""

    def __init__(self, profile: Profile, inputs: int, bounds: tuple[float, float]) -> None:
        self.profile, self.inputs, self.joint = profile, inputs, Joint(profile, inputs, bounds)
        shares = Prior.of(inputs, 0, 3, -16, 16)
        self.prior = Prior.join(length_prior(inputs, 0.5, bounds), shares, self.joint.prior)

    def __call__(self, theta: Array, pairs: Pairs) -> tuple[Array, Pullback]:
        log_lengths, log_odds, joint_theta = theta.reshape(3, self.inputs)
        stack, pull_stack = one_by_one(self.profile, log_lengths, pairs)
        joint, pull_joint = self.joint(joint_theta, pairs)
        odds = np.exp(log_odds)
        joint_share = 1 / (1 + odds.sum())
        shares = odds * joint_share
        K = (shares @ stack.reshape(self.inputs, -1)).reshape(joint.shape) + joint_share * joint

        def pullback(W: Array, points: bool) -> Pulled:
            by_length, by_point = pull_stack(shares, W, points)
            by_joint, by_joint_point = pull_joint(W, points)
            by_odds = shares * (contract(stack, W) - np.vdot(K, W))
            by_theta = np.concatenate([by_length, by_odds, joint_share * by_joint])
            return by_theta, by_point + joint_share * by_joint_point

        return K, pullback


STRUCTURES: dict[str, Callable[[Profile, int, tuple[float, float]], Kernel]] = {
    "joint": Joint,
    "isotropic": Isotropic,
    "product": product,
    "anova": Anova,
    "additive": Additive,
}
