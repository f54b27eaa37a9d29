"""Failure probabilities: the error after a given number of runs, and whether intervals hold the truth."""

from functools import cache

import numpy as np
from numpy import sin, sqrt
from scipy.stats import qmc

import sondage as sd
from benchmarks.trials import measure, show

FIXED, STOPPING = "sondage, fixed budget", "sondage, stops itself"
MOST_RUNS = 150


def four_branch(k):
    return lambda x, y: min(3 + 0.1 * (x - y) ** 2 - abs(x + y) / sqrt(2), k / sqrt(2) - abs(x - y))


def oscillator(m, c1, c2, r, force, t):
    omega = sqrt((c1 + c2) / m)
    return 3 * r - abs(2 * force / (m * omega**2) * sin(omega * t / 2))


def oscillator_laws(force):
    moments = {"m": (1, 0.05), "c1": (1, 0.1), "c2": (0.1, 0.01), "r": (0.5, 0.05), "force": force, "t": (1, 0.2)}
    return {name: sd.Normal(*pair) for name, pair in moments.items()}


def column_capacity(strength, modulus, diameter, moment):
    """The load in kN that a round column 2 m long bears beside a moment, by Rankine's formula."""
    area, inertia = np.pi * diameter**2 / 4, np.pi * diameter**4 / 64
    rankine = 1e-3 / (1 / (strength * area) + 2000**2 / (np.pi**2 * modulus * inertia))
    return rankine * (1 - 1e6 * moment / (strength * diameter**3 / 6))


COLUMN = {
    "strength": sd.LogNormal(300, cov=0.08),
    "modulus": sd.LogNormal(2e5, cov=0.05),
    "diameter": sd.LogNormal(80, cov=0.02),
    "moment": sd.Gumbel(4, cov=0.3),
    "load": sd.Gumbel(230, cov=0.2),
}


@cache
def column_truth():
    """The load's law is integrated exactly, and the rest by quasi-Monte Carlo."""
    laws, uniform = [kind.law for kind in COLUMN.values()], qmc.Sobol(4, seed=0).random(2**20)
    return float(laws[4].sf(column_capacity(*(law.ppf(u) for law, u in zip(laws, uniform.T, strict=False)))).mean())


PLANE = {"x": sd.Normal(0, 1), "y": sd.Normal(0, 1)}
# Name: (g, laws, the true probability, runs, the error aimed at).
PROBLEMS = {
    "four-branch, k = 6": (four_branch(6), PLANE, 4.45733e-3, 55, 0.03),
    "four-branch, k = 7": (four_branch(7), PLANE, 2.22280e-3, 55, 0.03),
    "oscillator": (oscillator, oscillator_laws((1, 0.2)), 2.85952e-2, 25, 0.03),
    "oscillator, rare": (oscillator, oscillator_laws((0.6, 0.1)), 9.18e-6, 40, 0.1),
    "column": (lambda load, **others: column_capacity(**others) - load, COLUMN, None, 55, 0.05),
}


def estimate(name, method, seed):
    g, laws, truth, runs, aim = PROBLEMS[name]
    goal = sd.FailureProbability("g", below=0, tolerance=3 * aim if method == STOPPING else None)
    study, truth = sd.Study(laws, goal, seed=seed), truth or column_truth()
    study.run(g, budget=MOST_RUNS if method == STOPPING else runs, progress=False)
    answer = study.result()
    low, high = answer.interval
    figures = {"error": abs(answer.probability / truth - 1), "half-width": (high - low) / 2 / truth}
    return {"runs": len(study.runs), **figures, "holds": float(low <= truth <= high)}


def main(options):
    frame = measure("reliability", estimate, PROBLEMS, [FIXED, STOPPING], options, seeds=40)
    medians = {name: (name, "median") for name in ["runs", "error", "half-width"]}
    table = frame.groupby(["method", "problem"], sort=False).agg(
        **medians, worst=("error", "max"), holds=("holds", "mean")
    )
    show(
        "Failure probability: medians, worst error, and the share of intervals that hold the truth", table.sort_index()
    )
