"""Ridges: learnt directions along which a response varies most, each with a kernel of its own.

    k = k_joint · ∏ᵣ (1 − bᵣ + bᵣ k(wᵣ·gap))

A large bᵣ lets a ridge interact with all the rest, and a small one makes it a separate term. On logarithms of the
inputs a ridge is a product of their powers, as the dimensionless groups of physics are (Constantine et al., 2017).
"""

from math import log, sqrt

import numpy as np
from scipy.special import expit

from sondage.arrays import Array
from sondage.gp.combinations import Times
from sondage.gp.kernels import Joint, Kernel
from sondage.gp.pairs import NOT_ASKED, Pairs
from sondage.gp.priors import Prior
from sondage.gp.profiles import Profile
from sondage.gp.pushes import Probe, Pullback, Pulled, Pushed, TwoWay


class Ridge:
    """θ = the direction w, whose size is one over a length scale; and logit b. Categories take no part."""

    def __init__(self, profile: Profile, inputs: int) -> None:
        self.profile = profile
        self.prior = Prior.join(Prior.of(inputs, 0, 0.8, -100, 100), Prior.of(1, 0, 3, -16, 7))

    def __call__(self, theta: Array, pairs: Pairs) -> tuple[Array, Pullback]:
        numeric, b = ~pairs.categorical, float(expit(theta[-1]))
        direction = theta[:-1] * numeric
        gap = pairs.along(direction)
        k, slope = self.profile(gap * gap)
        change = b * (k - 1)

        def pullback(W: Array, points: bool) -> Pulled:
            by_direction, by_place = pairs.pull_along(W * slope() * gap)
            by_theta = np.append(2 * b * by_direction * numeric, (1 - b) * np.vdot(W, change))
            return by_theta, np.outer(by_place, 2 * b * direction) if points else NOT_ASKED

        def push(factor: Array | float, probe: Probe) -> Pushed:
            columns = probe.pairs.columns
            moves = np.concatenate([columns[None] * numeric[:, None], probe.moves * direction[:, None]])
            answers = b * probe.by_distance(factor * slope(), (direction @ columns)[None], moves)
            return np.concatenate([answers[0], (1 - b) * probe.times(factor * change)[None]]), answers[1:]

        return change + 1, TwoWay(pullback, push)


def with_ridges(profile: Profile, inputs: int, bounds: tuple[float, float], count: int) -> Kernel:
    joint = Joint(profile, inputs, bounds)
    # It is left with what the ridges do not explain, which is often next to nothing.
    joint.prior = Prior.of(inputs, log(4 * sqrt(inputs)), 2, log(bounds[0]), log(bounds[1]))
    return Times([joint, *[Ridge(profile, inputs)] * count])
