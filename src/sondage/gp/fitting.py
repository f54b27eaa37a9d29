"""Finding an exact GP's hyperparameters: L-BFGS-B on the likelihood under weak priors."""

from dataclasses import dataclass
from math import log, sqrt
from typing import Any

import numpy as np
from scipy.optimize import Bounds, minimize

from sondage.arrays import Array
from sondage.gp.exact import ExactGP
from sondage.gp.likelihood import NUGGET, Form, Likelihood
from sondage.gp.member import Data
from sondage.gp.output_warps import spread
from sondage.gp.process import Hyperparameters, Process
from sondage.gp.spec import GP
from sondage.gp.trends import Trend

# The likelihood often has one peak that interpolates and one that smooths, so a cold search tries both.
COLD_NUGGETS = (-14.0, -4.0)
ROWS_FOR_COLD_SEARCH = 130
MOST_SEARCH_ROWS = 1500
MOST_GAPS = 12_000_000
FEWEST_SITES = 3
EVIDENCE_PER_HYPERPARAMETER = 0.9


@dataclass(frozen=True)
class Estimate:
    """A GP's hyperparameters, and how well they explain the rows that they were fitted to."""

    process: Process
    log_evidence: float
    flexibility: float

    def posterior(self, data: Data) -> ExactGP:
        return ExactGP.build(self.process, data, self.log_evidence, self.flexibility)


class Descent:
    """One local search. It keeps the best point seen, and ends once the last few steps gained little."""

    def __init__(self, likelihood: Likelihood, start: Array, effort: float) -> None:
        self.likelihood, self.prior = likelihood, likelihood.form.prior
        self.theta, self.value, self.variance = start, np.inf, 1.0
        self.values: list[float] = []
        rows = len(likelihood.data)
        if not effort:
            self._objective(start)
            return
        self.tolerance = 0.03 * max(rows / 50, 1) ** 1.5 / effort**2
        evaluations = effort * min(100, 1000 / sqrt(rows))
        options = {"ftol": 0, "maxfun": int(evaluations), "maxcor": 30, "maxls": 6}
        bounds = Bounds(self.prior.low, self.prior.high)
        minimize(
            self._objective,
            start,
            jac=True,
            method="L-BFGS-B",
            bounds=bounds,
            callback=self._step,
            options=options,
        )

    def _objective(self, theta: Array) -> tuple[float, Array]:
        evaluation, (penalty, slope) = self.likelihood(theta), self.prior.penalty(theta)
        if evaluation.value + penalty < self.value:
            self.theta, self.value, self.variance = (
                theta.copy(),
                evaluation.value + penalty,
                evaluation.variance,
            )
        return evaluation.value + penalty, evaluation.gradient + slope

    def _step(self, intermediate_result: Any) -> None:
        self.values.append(self.value)
        if len(self.values) > 3 and self.values[-4] - self.value < self.tolerance:
            raise StopIteration


def starts(form: Form, known: Hyperparameters) -> list[Array]:
    """Where to search from: known hyperparameters for the parts that have them, the prior for the rest."""
    theta = form.prior.centre.copy()
    for name, part in form.parts.items():
        if name in known and len(known[name]) == len(theta[part]):
            theta[part] = known[name]
    theta = theta.clip(form.prior.low, form.prior.high)
    if NUGGET in form.parts and NUGGET not in known:
        return [np.append(theta[:-1], nugget) for nugget in COLD_NUGGETS]
    return [theta]


def estimate(spec: GP, data: Data, known: Hyperparameters | None = None, effort: float = 1.0) -> Estimate:
    """Fits to the leading rows if there are too many, so `data` should be in random order."""
    form = Form(spec, data)
    searched = data.take(slice(min(MOST_SEARCH_ROWS, int(sqrt(2 * MOST_GAPS / data.X.shape[1])))))
    sites, count = searched.sites.max() + 1, len(form.prior)
    if sites < FEWEST_SITES or np.ptp(searched.y) == 0:
        return _from_prior(form, data)
    if known is None and len(searched) > ROWS_FOR_COLD_SEARCH:
        known = estimate(spec, searched.take(slice(len(searched) // 3)), None, effort).process.hyperparameters
    likelihood = Likelihood(form, searched)
    best = min((Descent(likelihood, start, effort) for start in starts(form, known or {})), key=lambda d: d.value)
    # Per row, a restricted likelihood is comparable between trends.
    evidence = -(best.value + EVIDENCE_PER_HYPERPARAMETER * count) * len(searched) / likelihood.freedom
    return _estimate(form, data, best.theta, best.variance, evidence, count / sites)


def _estimate(form: Form, data: Data, theta: Array, variance: float, evidence: float, flexibility: float) -> Estimate:
    hyperparameters = {name: theta[part].tolist() for name, part in form.parts.items()}
    link, trend = form.output_warp.link(form.split(theta)[2]), Trend.supported(form.spec.trend, data)
    process = Process(form.spec, data.categorical, hyperparameters, link, trend, variance)
    return Estimate(process, float(evidence), float(flexibility))


def _from_prior(form: Form, data: Data) -> Estimate:
    """Where the data say nothing of variation, stay as unsure as the results are large."""
    theta = form.prior.centre.copy()
    link = form.output_warp.link(form.split(theta)[2])
    z = link.latent(data.y)
    variance = 4 * max(float(z.var()), spread(data.y) ** 2 * float(np.exp(-2 * link.log_slope(z).mean())))
    if data.noise is None:
        means = np.bincount(data.sites, z) / np.bincount(data.sites)
        scatter = ((z - means[data.sites]) ** 2).sum() / max(len(z) - len(means), 1)
        theta[-1] = log(max(scatter / variance, 1e-8))
    elif data.noise.any():
        theta[-1] = log(variance)
    return _estimate(form, data, theta, variance, 0.0, 0.0)
