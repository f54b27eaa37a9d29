"""Test functions, from their published formulas. Each takes one array per input."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy import cos, exp, log, pi, sin, sqrt
from scipy.stats import qmc


@dataclass(frozen=True, eq=False)
class Function:
    formula: Callable
    bounds: list[tuple[float, float]]
    noise: float = 0.0  # as a share of the function's standard deviation

    @property
    def dimension(self):
        return len(self.bounds)

    def __call__(self, X):
        return self.formula(*np.transpose(X))

    def scale(self, unit):
        return qmc.scale(unit, *np.transpose(self.bounds))

    def test_set(self):
        X = self.scale(qmc.Sobol(self.dimension, seed=12345).random(2048))
        return X, self(X)

    def noise_source(self, seed):
        """A function that draws measurement errors of the given shape."""
        rng, sd = np.random.default_rng([seed, 1]), self.noise * self.test_set()[1].std()
        return lambda shape=None: sd * rng.standard_normal(shape)

    def hypercube(self, runs, seed):
        X = self.scale(qmc.LatinHypercube(self.dimension, optimization="random-cd", seed=seed).random(runs))
        return X, self(X) + self.noise_source(seed)(runs)


def branin(x, y):
    return (y - 5.1 * x**2 / (4 * pi**2) + 5 * x / pi - 6) ** 2 + 10 * (1 - 1 / (8 * pi)) * cos(x) + 10


def franke(x, y):
    x, y = 9 * x, 9 * y
    return (
        0.75 * exp(-((x - 2) ** 2 + (y - 2) ** 2) / 4)
        + 0.75 * exp(-((x + 1) ** 2) / 49 - (y + 1) / 10)
        + 0.5 * exp(-((x - 7) ** 2 + (y - 3) ** 2) / 4)
        - 0.2 * exp(-((x - 4) ** 2) - (y - 7) ** 2)
    )


def goldstein_price(x, y):
    first = 1 + (x + y + 1) ** 2 * (19 - 14 * x + 3 * x**2 - 14 * y + 6 * x * y + 3 * y**2)
    return first * (30 + (2 * x - 3 * y) ** 2 * (18 - 32 * x + 12 * x**2 + 48 * y - 36 * x * y + 27 * y**2))


def hartmann(widths, centres):
    def formula(*x):
        gaps = np.stack(np.broadcast_arrays(*x), axis=-1)[..., None, :] - 1e-4 * np.array(centres)
        return -exp(-(np.array(widths) * gaps**2).sum(axis=-1)) @ [1.0, 1.2, 3.0, 3.2]

    return formula


hartmann3 = hartmann(
    [[3, 10, 30], [0.1, 10, 35], [3, 10, 30], [0.1, 10, 35]],
    [[3689, 1170, 2673], [4699, 4387, 7470], [1091, 8732, 5547], [381, 5743, 8828]],
)
hartmann6 = hartmann(
    [
        [10, 3, 17, 3.5, 1.7, 8],
        [0.05, 10, 17, 0.1, 8, 14],
        [3, 3.5, 1.7, 10, 17, 8],
        [17, 8, 0.05, 10, 0.1, 14],
    ],
    [
        [1312, 1696, 5569, 124, 8283, 5886],
        [2329, 4135, 8307, 3736, 1004, 9991],
        [2348, 1451, 3522, 2883, 3047, 6650],
        [4047, 8828, 8732, 5743, 1091, 381],
    ],
)


def sobol_g(*x):
    return np.prod([(abs(4 * v - 2) + a) / (1 + a) for v, a in zip(x, [0, 1, 4.5, 9], strict=True)], axis=0)


def friedman(a, b, c, d, e):
    return 10 * sin(pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e


def otl_circuit(rb1, rb2, rf, rc1, rc2, beta):
    gain = beta * (rc2 + 9)
    return ((12 * rb2 / (rb1 + rb2) + 0.74) * gain + 11.35 * rf + 0.74 * rf * gain / rc1) / (gain + rf)


def piston(mass, area, v0, k, p0, ambient, t0):
    force, gas = p0 * area + 19.62 * mass - k * v0 / area, p0 * v0 * ambient / t0
    volume = area / (2 * k) * (sqrt(force**2 + 4 * k * gas) - force)
    return 2 * pi * sqrt(mass / (k + area**2 * gas / volume**2))


def borehole(rw, r, tu, hu, tl, hl, length, kw):
    ratio = log(r / rw)
    return 2 * pi * tu * (hu - hl) / (ratio * (1 + 2 * length * tu / (ratio * rw**2 * kw) + tu / tl))


def wing_weight(sw, fuel, aspect, sweep, q, taper, tc, nz, gross, paint):
    c = cos(np.radians(sweep))
    shape = (aspect / c**2) ** 0.6 * taper**0.04 * (100 * tc / c) ** -0.3
    return 0.036 * sw**0.758 * fuel**0.0035 * q**0.006 * shape * (nz * gross) ** 0.49 + sw * paint


def cube(dimension, low=0.0, high=1.0):
    return [(low, high)] * dimension


def ranges(lows, highs):
    return list(zip(lows, highs, strict=True))


SUITE = {
    "x sin x": Function(lambda x: x * sin(x), [(0, 10)]),
    "Branin": Function(branin, [(-5, 10), (0, 15)]),
    "Franke": Function(franke, cube(2)),
    "Gramacy exponential": Function(lambda x, y: x * exp(-(x**2) - y**2), cube(2, -2, 6)),
    "Goldstein-Price": Function(goldstein_price, cube(2, -2, 2)),
    "Ishigami": Function(lambda a, b, c: sin(a) * (1 + 0.1 * c**4) + 7 * sin(b) ** 2, cube(3, -pi, pi)),
    "Hartmann-3": Function(hartmann3, cube(3)),
    "Hartmann-6": Function(hartmann6, cube(6)),
    "Styblinski-Tang-4": Function(lambda *x: sum(v**4 - 16 * v**2 + 5 * v for v in x) / 2, cube(4, -5, 5)),
    "Sobol g-4": Function(sobol_g, cube(4)),
    "Friedman-5": Function(friedman, cube(5)),
    "OTL circuit": Function(otl_circuit, ranges([50, 25, 0.5, 1.2, 0.25, 50], [150, 70, 3, 2.5, 1.2, 300])),
    "piston": Function(piston, ranges([30, 0.005, 0.002, 1e3, 9e4, 290, 340], [60, 0.02, 0.01, 5e3, 11e4, 296, 360])),
    "borehole": Function(
        borehole,
        ranges([0.05, 100, 63070, 990, 63.1, 700, 1120, 9855], [0.15, 5e4, 115600, 1110, 116, 820, 1680, 12045]),
    ),
    "wing weight": Function(
        wing_weight,
        ranges(
            [150, 220, 6, -10, 16, 0.5, 0.08, 2.5, 1700, 0.025],
            [200, 300, 10, 10, 45, 1, 0.18, 6, 2500, 0.08],
        ),
    ),
}


GRIEWANK = Function(
    lambda *x: 1 + sum(v**2 for v in x) / 4000 - np.prod([cos(v / sqrt(i)) for i, v in enumerate(x, 1)], axis=0),
    cube(4, -600, 600),
)


def currin(x, y):
    return (1 - exp(-0.5 / y)) * np.polyval([2300, 1900, 2092, 60], x) / np.polyval([100, 500, 4, 20], x)


def park(a, b, c, d):
    return a / 2 * (sqrt(1 + (b + c**2) * d / a**2) - 1) + (a + 3 * d) * exp(1 + sin(c))


def ackley(*x):
    return 20 + np.e - 20 * exp(-0.2 * sqrt(np.mean(np.square(x), 0))) - exp(cos(2 * pi * np.array(x)).mean(0))


def dette_pepelyshev(*x):
    head = 4 * (x[0] - 2 + 8 * x[1] - 8 * x[1] ** 2) ** 2 + (3 - 4 * x[1]) ** 2
    tail = sum(i * log(1 + sum(x[2:i])) for i in range(4, 9))
    return head + 16 * sqrt(x[2] + 1) * (2 * x[2] - 1) ** 2 + tail


def robot_arm(*x):
    return abs((np.array(x[3:]) * exp(1j * np.cumsum(x[:3], axis=0))).sum(axis=0))


def resonance(frequency, stiffness, damping):
    ratio = frequency / sqrt(stiffness)
    return 1 / (stiffness * np.hypot(1 - ratio**2, 2 * damping * ratio))


def beam(width, depth, modulus, side, down):
    return 4e6 / (modulus * width * depth) * np.hypot(down / depth**2, side / width**2) - 2.25


def reactor(temperature, time, feed):
    first, second = 2e5 * exp(-4500 / temperature), 3e7 * exp(-6800 / temperature)
    return feed * first / (first - second) * (exp(-second * time) - exp(-first * time))


def mixed(*x):
    """A weighted sum of the inputs, so that a function of it is not aligned with any axis."""
    return sum(v * w for v, w in zip(x, [1.0, 0.8, 0.6, 0.5, 0.3], strict=False))


# Further kinds of response, so that the defaults are not chosen on the suite alone.
OTHERS = {
    "Forrester": Function(lambda x: (6 * x - 2) ** 2 * sin(12 * x - 4), cube(1)),
    "Runge": Function(lambda x: 1 / (1 + 25 * x**2), cube(1, -1, 1)),
    "Currin": Function(currin, cube(2, 1e-3)),
    "six-hump camel": Function(
        lambda x, y: (4 - 2.1 * x**2 + x**4 / 3) * x**2 + x * y + 4 * (y**2 - 1) * y**2, [(-2, 2), (-1, 1)]
    ),
    "curved front": Function(lambda x, y: np.tanh(8 * (y - 0.3 - 0.5 * x**2)) + 0.3 * x, cube(2)),
    "Ackley-3": Function(ackley, cube(3, -4, 6)),
    "resonance": Function(resonance, [(0.3, 1.8), (0.7, 1.5), (0.1, 0.4)]),
    "reactor": Function(reactor, [(320, 400), (0.2, 5), (0.5, 2)]),
    "worst of three": Function(lambda a, b, c: np.max([a + b**2, 1.5 * c - a * b, 1 - 2 * b + c], 0), cube(3)),
    "Park": Function(park, cube(4, 1e-3)),
    "Rosenbrock-4": Function(
        lambda *x: sum(100 * (x[i + 1] - x[i] ** 2) ** 2 + (1 - x[i]) ** 2 for i in range(3)), cube(4, -2, 2)
    ),
    "Genz oscillatory": Function(lambda *x: cos(1 + 3 * mixed(*x)), cube(4)),
    "Genz corner peak": Function(lambda *x: (1 + 0.6 * mixed(*x)) ** -6, cube(5)),
    "Genz product peak": Function(lambda *x: np.prod([1 / (0.2 + (v - 0.4) ** 2) for v in x], 0), cube(4)),
    "beam": Function(beam, [(2, 4), (2, 5), (2.5e7, 3.3e7), (200, 800), (700, 1300)]),
    "robot arm": Function(robot_arm, cube(3, 0, 2 * pi) + cube(3)),
    "Dette-Pepelyshev": Function(dette_pepelyshev, cube(8)),
    "noisy Branin": Function(branin, [(-5, 10), (0, 15)], noise=0.1),
    "noisy Hartmann-3": Function(hartmann3, cube(3), noise=0.3),
    "noisy Friedman-7": Function(lambda *x: friedman(*x[:5]), cube(7), noise=0.2),
}
