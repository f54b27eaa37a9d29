"""The search for hyperparameters, around whichever stand-in for the likelihood an approximation has."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import count
from math import sqrt

import numpy as np

from sondage.arrays import Array
from sondage.gp.approximate.progress import report
from sondage.gp.descent import descend, guessed_curvature
from sondage.gp.fitting import (
    EVIDENCE_PER_HYPERPARAMETER,
    MOST_SEARCH_ROWS,
    estimate,
    says_nothing,
    start,
)
from sondage.gp.likelihood import Evaluation, Form
from sondage.gp.member import Data
from sondage.gp.priors import Prior
from sondage.gp.process import Hyperparameters, Process
from sondage.gp.replicates import site_count
from sondage.gp.spec import GP
from sondage.gp.trends import Trend

ROWS_FOR_A_START = 400
MOST_STEPS = 25
KERNEL, INPUT_WARP, OUTPUT_WARP, NOISE = range(4)

Objective = Callable[[Array], Evaluation]
# A process, the log evidence and the flexibility.
Found = tuple[Process, float, float]


@dataclass
class Slopes:
    """Derivatives of minus the log likelihood, with σ² held."""

    kernel: Array
    input_warp: Array
    z: Array
    log_nugget: Array


class Search:
    """It starts from `known` hyperparameters, or else from those of an exact member on the leading rows."""

    def __init__(self, spec: GP, data: Data, known: Hyperparameters | None = None) -> None:
        self.form, self.data, self.trend = Form(spec, data), data, Trend.supported(spec.trend, data)
        self.restricted = spec.likelihood == "restricted"
        self.is_blind = says_nothing(data)
        if known is None:
            report("Choosing a start", 0)
            known = estimate(spec, data.take(slice(ROWS_FOR_A_START))).process.hyperparameters
        self.prior, self.theta = self.form.prior, start(self.form, known)

    def given_variance(self, theta: Array) -> float | None:
        """σ² is one of the hyperparameters where noise is given; otherwise it has a closed form."""
        return float(np.exp(theta[-1])) if self.data.noise is not None and self.data.noise.any() else None

    def process(self, theta: Array, variance: float = 1.0) -> Process:
        form = self.form
        values = {name: theta[part].tolist() for name, part in form.parts.items()}
        link, variance = form.output_warp.link(form.split(theta)[OUTPUT_WARP]), self.given_variance(theta) or variance
        return Process(form.spec, self.data.categorical, form.frame, values, link, self.trend, variance)

    def hold(self, *parts: int) -> None:
        """Keeps these parts of θ where they are."""
        held = np.zeros(len(self.theta), bool)
        for part in parts:
            held[list(self.form.parts.values())[part]] = True
        low, high = (np.where(held, self.theta, ends) for ends in (self.prior.low, self.prior.high))
        self.prior = replace(self.prior, low=low, high=high)

    def slopes(self, process: Process, rows: int) -> Slopes:
        return Slopes(0 * process.kernel_theta, 0 * process.warp_theta, np.zeros(rows), np.zeros(rows))

    def evaluation(
        self, theta: Array, data: Data, value: float, slopes: Slopes, residual: float, variance: float, freedom: float
    ) -> Evaluation:
        """From the density of the warped results to that of the results, as in `Likelihood`."""
        process = self.process(theta)
        by_rest = self.form.by_output_and_noise(
            theta, data, slopes.z, slopes.log_nugget, process.nuggets(data), residual / variance, freedom
        )
        gradient = np.concatenate([slopes.kernel, slopes.input_warp, by_rest])
        return Evaluation(value + freedom / len(data) * log_jacobian(process, data), gradient, variance)

    def differenced(self, density: Callable[[Array], tuple[float, float]], step: float) -> Objective:
        """For a likelihood of few hyperparameters that gives only its value and σ²."""

        def objective(theta: Array) -> Evaluation:
            (value, variance), gradient = density(theta), np.zeros(len(theta))
            for i in np.flatnonzero(self.prior.low < self.prior.high):
                gradient[i] = (density(theta + step * np.eye(len(theta))[i])[0] - value) / step
            return Evaluation(value, gradient, variance)

        return objective

    def run(self, objective: Objective, rows: int, most: int = MOST_STEPS, effort: float = 1.0) -> Found:
        """`objective` is minus the log density of so many rows."""
        if self.is_blind:
            return estimate(self.form.spec, self.data).process, 0.0, 0.0
        calls = count()

        def reported(theta: Array) -> Evaluation:
            report(f"Learning {self.form.spec.label}", next(calls) / (most + 1))
            return objective(theta)

        prior: Prior = self.prior
        theta, tolerance = self.theta.clip(prior.low, prior.high), 0.02 * sqrt(rows) / effort
        best = descend(reported, prior, theta, guessed_curvature(prior, rows), tolerance, most)
        self.theta = best.theta
        # Like an exact member's, the evidence is for no more rows than its search would have seen.
        value = best.value * min(len(self.data), MOST_SEARCH_ROWS) / rows + EVIDENCE_PER_HYPERPARAMETER * len(prior)
        return self.process(best.theta, best.variance), -float(value), len(prior) / site_count(self.data)


def log_jacobian(process: Process, data: Data) -> float:
    return float(process.link.log_slope(process.link.latent(data.y)).sum())
