"""Test functions at several fidelities, cheapest first, with the runs at each. The first six are as in Emukit."""

import numpy as np
from numpy import cos, exp, log, pi, sin, sqrt

from benchmarks.functions import OTHERS, SUITE, Function, branin, franke


def ladder(bounds, runs, *formulas, noise=0.0):
    return [Function(formula, bounds, noise) for formula in formulas], runs


def forrester(x):
    return (6 * x - 2) ** 2 * sin(12 * x - 4)


def currin(x, y):
    ratio = (2300 * x**3 + 1900 * x**2 + 2092 * x + 60) / (100 * x**3 + 500 * x**2 + 4 * x + 20)
    return (1 - exp(-0.5 / np.maximum(y, 1e-300))) * ratio


def currin_blurred(x, y):
    return sum(currin(x + dx, y + dy) for dx in (-0.05, 0.05) for dy in (-0.05, 0.05)) / 4


def park(a, b, c, d):
    return (sqrt(a**2 + (b + c) * d) - a) / 2 + (a + 3 * d) * exp(1 + sin(c))


def park_cheap(a, b, c, d):
    return (1 + sin(a) / 10) * park(a, b, c, d) - 2 * a + b**2 + c**2 + 0.5


def borehole(factor, offset):
    def flow(radius, reach, upper, upper_head, lower, lower_head, length, conductivity):
        ratio = log(reach / radius)
        resistance = offset + upper / lower + 2 * length * upper / (ratio * radius**2 * conductivity)
        return factor * upper * (upper_head - lower_head) / (ratio * resistance)

    return flow


def hartmann(steps):
    heights = np.array([1, 1.2, 3, 3.2]) + steps * np.array([0.01, -0.01, -0.1, 0.1])
    widths = np.array([[3, 10, 30], [0.1, 10, 35]] * 2)
    centres = 1e-4 * np.array([[3689, 1170, 2673], [4699, 4387, 7470], [1091, 8732, 5547], [381, 5743, 8828]])
    return lambda *x: exp(-(widths * (np.stack(x, axis=-1)[..., None, :] - centres) ** 2).sum(axis=-1)) @ heights


def swing(steps):
    """A damped pendulum's angle after 3 s, by so many steps of the midpoint rule."""

    def angle(start, damping, stiffness):
        theta, rate, h = start, 0 * start, 3 / steps
        for _ in range(steps):
            half, half_rate = theta + h / 2 * rate, rate - h / 2 * (damping * rate + stiffness * sin(theta))
            theta, rate = theta + h * half_rate, rate - h * (damping * half_rate + stiffness * sin(half))
        return theta

    return angle


def cantilever(elements):
    """A tapered beam's deflection. Long elements lock in shear, and so are too stiff."""

    def deflection(length, root, tip):
        depth = 0.75 * root + 0.25 * tip
        return (length / depth) ** 3 / (1 + 0.4 * (length / elements / depth) ** 2)

    return deflection


def distorted(function, change):
    """`change` takes the top level's standardised result and the inputs on the unit cube."""
    (low, high), y = np.transpose(function.bounds), function.test_set()[1]

    def cheap(*x):
        unit = ((np.stack(x, axis=-1) - low) / (high - low)).T
        return y.mean() + y.std() * change((function.formula(*x) - y.mean()) / y.std(), unit)

    return cheap


def below(function, runs, change, noise=0.0):
    return ladder(function.bounds, runs, distorted(function, change), function.formula, noise=noise)


UNIT = [(0, 1)]
BOREHOLE = [(0.05, 0.15), (100, 5e4), (63070, 115600), (990, 1110), (63.1, 116), (700, 820), (1120, 1680)]
BOREHOLE += [(9855, 12045)]
LADDERS = {
    "Forrester": ladder(UNIT, [12, 6], lambda x: 0.5 * forrester(x) + 10 * x, forrester),
    "Currin": ladder(UNIT * 2, [12, 5], currin_blurred, currin),
    "Park": ladder(UNIT * 4, [30, 5], park_cheap, park),
    "borehole": ladder(BOREHOLE, [60, 5], borehole(5, 1.5), borehole(2 * pi, 1)),
    "Hartmann-3": ladder(UNIT * 3, [80, 40, 20], hartmann(2), hartmann(1), hartmann(0)),
    "nonlinear sine": ladder(UNIT, [50, 14], lambda x: sin(8 * pi * x), lambda x: (x - sqrt(2)) * sin(8 * pi * x) ** 2),
}
PLAIN = SUITE | OTHERS
OTHER_LADDERS = {
    "pendulum": ladder([(0.2, 2.5), (0.1, 1), (2, 6)], [40, 15, 6], swing(12), swing(25), swing(200)),
    "cantilever": ladder([(400, 800), (40, 70), (20, 40)], [13, 5, 4], cantilever(12), cantilever(40), cantilever(1e4)),
    "Branin, shifted": ladder([(-5, 10), (0, 15)], [30, 8], lambda x, y: branin(x - 0.3, y + 0.4), branin),
    "Franke, scaled": ladder(UNIT * 2, [40, 3], lambda x, y: franke(x, y) * (0.8 + 0.1 * x), franke),
    "piston, saturated": below(PLAIN["piston"], [70, 10], lambda y, u: 2 * np.tanh(y / 2)),
    "wing, biased": below(PLAIN["wing weight"], [80, 4], lambda y, u: 0.9 * y + 0.2 * u[0] * u[2] - 0.5),
    "Ishigami, noisy": below(PLAIN["Ishigami"], [100, 15], lambda y, u: y + 0.4 * cos(3 * u[1] + u[0]), noise=0.05),
}


def design(levels, runs, seed, nested=True):
    """X, y and the fidelity of each row. A nested level takes the runs of the one below that lie nearest its own."""
    from scipy.optimize import linear_sum_assignment
    from scipy.spatial.distance import cdist

    parts, span = [], np.ptp(levels[0].bounds, axis=1)
    for level, (function, count) in enumerate(zip(levels, runs, strict=True)):
        X = function.hypercube(count, 100 * seed + level)[0]
        if nested and level:
            X = parts[-1][0][linear_sum_assignment(cdist(X / span, parts[-1][0] / span))[1]]
        parts.append((X, function(X) + function.noise_source(100 * seed + level)(count), np.full(count, level)))
    return [np.concatenate(part) for part in zip(*parts, strict=True)]
