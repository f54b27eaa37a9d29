"""Responses with jumps, fronts, kinks and regimes."""

import numpy as np
from numpy import cos, exp, pi, sin, tanh
from scipy.special import erf

from benchmarks.functions import OTHERS, SUITE, Function, cube


def two_regimes(x):
    """Gramacy and Lee (2008): waves, and then a line."""
    return np.where(x <= 9.6, sin(pi * x / 5) + 0.2 * cos(4 * pi * x / 5), x / 10 - 1)


def shock_front(x, y):
    """A thin front on a smooth background. Neither its path nor its profile is one that a member can match exactly."""
    return erf((y - 0.2 - 0.5 * x**1.5 - 0.03 * sin(7 * x)) / 0.025) + 0.4 * sin(3 * x) + 0.3 * y


ROUGH = {
    "step": Function(lambda x: np.where(x < 0.437, -1.0, 1.0), cube(1)),
    "Gramacy exponential": SUITE["Gramacy exponential"],
    "two regimes": Function(two_regimes, [(0, 20)]),
    "shock front": Function(shock_front, cube(2)),
}
# Kinds that the four above lack, several of which no quadratic boundary describes.
MORE_ROUGH = {
    "Xiong": Function(lambda x: sin(30 * (x - 0.9) ** 4) * cos(2 * (x - 0.9)) + (x - 0.9) / 2, cube(1)),
    "jump on a wave": Function(lambda x: sin(9 * x) + 0.8 * (x > 0.62), cube(1)),
    "ringing": Function(lambda x: np.where(x > 0.3, exp(-5 * (x - 0.3)) * sin(35 * (x - 0.3)), 0), cube(1)),
    "Runge": OTHERS["Runge"],
    "wavy front": Function(lambda x, y: tanh(25 * (y - 0.5 - 0.2 * sin(7 * x))) + x, cube(2)),
    "disc": Function(lambda x, y: x * y + 1.0 * (np.hypot(x - 0.6, y - 0.45) < 0.3), cube(2)),
    "contact": Function(lambda x, y: np.maximum(x + 0.7 * y**2 - 0.8, 0) * (2 + sin(4 * y)), cube(2)),
    "buckling": Function(lambda a, b, c: np.where(a + b * c > 0.8, 0.3 + c**2, 1 + a * exp(b)), cube(3)),
}
