"""The simulator that `waiting` times everything on: any number of inputs and outputs, on the unit cube."""

import time
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import qmc

POINTS, DRAWN_POINTS, DRAWS, BATCH = 10_000, 500, 100, 16
# An uncertain input is normal, with three sds to either end of the unit interval.
CENTRE, SD = 0.5, 1 / 6
NOISE, COSTS = 0.01, {"coarse": 1, "fine": 10}


class Size(NamedTuple):
    runs: int
    inputs: int

    def __str__(self):
        return f"{self.runs}x{self.inputs}"

    @property
    def names(self):
        return [f"x{i}" for i in range(self.inputs)]

    def design(self, runs=None, seed=0):
        return qmc.LatinHypercube(self.inputs, seed=seed).random(runs or self.runs)

    def table(self, outputs=1, runs=None, seed=0):
        X = self.design(runs, seed)
        return pd.DataFrame(X, columns=self.names).assign(**{f"y{k}": response(X, k) for k in range(outputs)})

    def two_levels(self, runs=None, seed=0):
        """A fifth of the runs are fine, at the inputs of coarse ones."""
        coarse = self.table(1, 4 * (runs or self.runs) // 5, seed)
        fine = coarse[: len(coarse) // 4].assign(fidelity="fine")
        return pd.concat([coarse.assign(y0=rough(coarse[self.names].to_numpy()), fidelity="coarse"), fine])

    def level(self, share, output=0):
        return quantile(self.inputs, share, output)

    def measured(self, outputs):
        return {f"y{k}": float(response(self.design(1, 7), k)[0]) for k in range(outputs)}


def response(X, output=0):
    """A wave, a bump and a chain of interactions. Later inputs matter less, and each output has its own phase."""
    weights, phase = np.arange(1, X.shape[1] + 1) ** -0.7, 2 * np.sqrt(output)
    bump = np.exp(-4 * (X - 0.5 + 0.2 * np.cos(phase)) ** 2 @ weights)
    return np.sin(2.5 * X @ weights + phase) - 2 * bump + 0.5 * (X * np.roll(X, 1, axis=1)) @ weights


def rough(X):
    return 0.8 * response(X) + 0.3 * np.cos(3 * X[:, 0]) * X[:, -1]


@cache
def quantile(inputs, share, output):
    return float(np.quantile(response(np.random.default_rng(1).random((20_000, inputs)), output), share))


def seconds(task):
    """Every library has one thread. The whole process's clock turns coarse once a timer has been set."""
    start = time.thread_time()
    task()
    return time.thread_time() - start


def quickest(task):
    """A short task is repeated, so that what is only done on first use does not count."""
    times = [seconds(task)]
    while sum(times) < 1 and len(times) < 5:
        times.append(seconds(task))
    return min(times)
