"""How error falls with the number of runs, on functions of one input that are exactly as smooth as a Matérn kernel."""

import numpy as np
import pandas as pd

import sondage as sd
from benchmarks.trials import show

ORDERS = {"matern12": 0.5, "matern32": 1.5, "matern52": 2.5}
RUNS = [32, 64, 128, 256, 512, 1024, 2048]


def of_smoothness(order, waves):
    """Waves of random phase with that kernel's spectrum. The best possible error from n runs falls as n^−order."""
    k, phases = np.arange(1, waves + 1), np.random.default_rng(0).uniform(0, 2 * np.pi, waves)
    return lambda x: np.cos(np.pi * x * k + phases) @ (4 + k**2) ** (-(order + 0.5) / 2)


def errors(order, pool, runs):
    function, X = of_smoothness(order, 16 * max(runs)), np.random.default_rng(1).uniform(0.05, 0.95, (400, 1))
    truth, grids = function(X), (np.linspace(0, 1, count)[:, None] for count in runs)
    found = [sd.fit(grid, function(grid), pool=pool).predict(X).mean - truth for grid in grids]
    return np.sqrt(np.mean(np.square(found), axis=1)) / truth.std()


def rate(runs, found):
    return -np.polyfit(np.log(runs), np.log(found), 1)[0]


def main(options):
    rows = {}
    for kernel, order in ORDERS.items():
        for label, pool in {kernel: sd.GP(kernel), "the pool": None}.items():
            found = errors(order, pool, RUNS)
            rows[f"ν = {order}: {label}"] = [*found, rate(RUNS, found)]
    show("Error by runs, and the fitted rate", pd.DataFrame(rows, [*RUNS, "rate"]).T)
