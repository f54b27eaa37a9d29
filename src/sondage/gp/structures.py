"""The ways in which a radial profile is laid over several inputs, beside the joint one."""

from collections.abc import Callable
from functools import cache
from math import sqrt

import numpy as np
from scipy.special import expit

from sondage.arrays import Array
from sondage.gp.kernels import Joint, Kernel, all_but_one, contract, length_prior, per_input
from sondage.gp.pairs import NOT_ASKED, Pairs
from sondage.gp.priors import Prior
from sondage.gp.profiles import Matern, Profile, rational_quadratic, squared_exponential
from sondage.gp.pushes import ALONE, Probe, Pullback, Pulled, Pushed, TwoWay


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

        def push(factor: Array | float, probe: Probe) -> Pushed:
            by_length, by_move = pull_joint.push(factor, probe)
            return by_length.sum(axis=0, keepdims=True), by_move

        return K, TwoWay(pullback, push)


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

        def derivatives(by_length: bool) -> Array:
            stack = np.empty(sizes.shape)
            for rate, size, row in zip(rates, sizes, stack, strict=True):
                r = rate * size
                np.divide(matern.q(r), matern.p(r), out=row)
                row *= K
                row *= np.square(r, out=r) if by_length else -0.5 * rate**2
            return stack

        return K, input_by_input(lambda: derivatives(False), pairs, lambda: derivatives(True))


def input_by_input(
    by_squares: Callable[[], Array], pairs: Pairs, by_lengths: Callable[[], Array] | None = None
) -> TwoWay:
    """By the log length scales and the points, from a kernel's derivatives by each input's squared gap.

    Those by the log length scales follow, but a kernel may have a quicker way to them.
    """
    squares = cache(by_squares)
    lengths = cache(by_lengths or (lambda: squares() * pairs.squares))
    scale = 1 if by_lengths else -2

    def pullback(W: Array, points: bool) -> Pulled:
        return scale * contract(lengths(), W), pairs.pull(squares() * W) if points else NOT_ASKED

    def push(factor: Array | float, probe: Probe) -> Pushed:
        by_move = probe.by_squares(factor * squares()) if len(probe.moves) else probe.moves
        return scale * probe.times(lengths() if factor is ALONE else factor * lengths()), by_move

    return TwoWay(pullback, push)


def one_by_one(profile: Profile, log_lengths: Array, pairs: Pairs) -> tuple[Array, Callable[[Array], Array]]:
    """The stack of one-input kernels kᵢ, and what gives their derivatives by the squared gaps, each times a number."""
    weights = np.exp(-2 * log_lengths)
    stack, slope = profile(per_input(weights, pairs.squares) * pairs.squares)
    return stack, lambda factors: slope() * per_input(factors * weights, stack)


class Separable:
    """∏ᵢkᵢ for any profile."""

    def __init__(self, profile: Profile, inputs: int, bounds: tuple[float, float]) -> None:
        self.profile, self.prior = profile, length_prior(inputs, 0.4 * sqrt(inputs), bounds)

    def __call__(self, theta: Array, pairs: Pairs) -> tuple[Array, Pullback]:
        stack, slopes = one_by_one(self.profile, theta, pairs)
        return stack.prod(axis=0), input_by_input(lambda: slopes(np.ones(len(theta))) * all_but_one(stack), pairs)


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
        stack, slopes = one_by_one(self.profile, theta[: self.inputs], pairs)
        b = expit(theta[self.inputs :])
        factors = per_input(b, stack) * stack
        factors += per_input(1 - b, stack)
        K = factors.prod(axis=0)
        others = cache(lambda: K / factors)
        lengths = input_by_input(lambda: slopes(b) * others(), pairs)

        # By logit bᵢ, K changes by (1 − bᵢ)·bᵢ(kᵢ − 1)·others, which is (1 − bᵢ)(K − others).
        def pullback(W: Array, points: bool) -> Pulled:
            by_length, by_point = lengths(W, points)
            return np.concatenate([by_length, (1 - b) * (np.vdot(K, W) - contract(others(), W))]), by_point

        def push(factor: Array | float, probe: Probe) -> Pushed:
            by_length, by_move = lengths.push(factor, probe)
            return np.concatenate([by_length, (1 - b)[:, None] * probe.times(factor * (K - others()))]), by_move

        return K, TwoWay(pullback, push)


class Additive:
    """Σᵢaᵢkᵢ + a₀k, with k joint and the shares summing to 1; θ = log ℓ, log(aᵢ/a₀), the joint log ℓ."""

    def __init__(self, profile: Profile, inputs: int, bounds: tuple[float, float]) -> None:
        self.profile, self.inputs, self.joint = profile, inputs, Joint(profile, inputs, bounds)
        shares = Prior.of(inputs, 0, 3, -16, 16)
        self.prior = Prior.join(length_prior(inputs, 0.5, bounds), shares, self.joint.prior)

    def __call__(self, theta: Array, pairs: Pairs) -> tuple[Array, Pullback]:
        log_lengths, log_odds, joint_theta = theta.reshape(3, self.inputs)
        stack, slopes = one_by_one(self.profile, log_lengths, pairs)
        joint, pull_joint = self.joint(joint_theta, pairs)
        odds = np.exp(log_odds)
        joint_share = 1 / (1 + odds.sum())
        shares = odds * joint_share
        K = (shares @ stack.reshape(self.inputs, -1)).reshape(joint.shape) + joint_share * joint
        lengths = input_by_input(lambda: slopes(shares), pairs)

        def pullback(W: Array, points: bool) -> Pulled:
            by_length, by_point = lengths(W, points)
            by_joint, by_joint_point = pull_joint(W, points)
            by_odds = shares * (contract(stack, W) - np.vdot(K, W))
            by_theta = np.concatenate([by_length, by_odds, joint_share * by_joint])
            return by_theta, by_point + joint_share * by_joint_point

        def push(factor: Array | float, probe: Probe) -> Pushed:
            by_length, by_move = lengths.push(factor, probe)
            by_joint, by_joint_move = pull_joint.push(joint_share * factor, probe)
            by_odds = shares[:, None] * probe.times(factor * (stack - K))
            return np.concatenate([by_length, by_odds, by_joint]), by_move + by_joint_move

        return K, TwoWay(pullback, push)


STRUCTURES: dict[str, Callable[[Profile, int, tuple[float, float]], Kernel]] = {
    "joint": Joint,
    "isotropic": Isotropic,
    "product": product,
    "anova": Anova,
    "additive": Additive,
}
