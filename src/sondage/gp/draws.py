"""Draws of an exact GP's hyperparameters from their posterior. Each becomes a member.

The trend and the process variance are integrated out under flat priors on β and log σ², which leaves the restricted
likelihood as it is maximised. The rest have the normal priors of their parts, cut off at their bounds.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import expit, log_expit, logit

from sondage.arrays import Array
from sondage.errors import InputError, SondageError
from sondage.gp.convergence import diagnosis
from sondage.gp.fitting import Estimate, process_at, says_nothing
from sondage.gp.hamiltonian import Chains, root_of_inverse
from sondage.gp.likelihood import Form, Likelihood
from sondage.gp.member import Data
from sondage.gp.replicates import site_count
from sondage.limits import MAX_MCMC_SITES

CHAINS, WARM_UP, DRAWS_PER_ROUND, MOST_ROUNDS, MOST_STEPS = 4, (15, 25, 10), 100, 3, 20
WORST_R_HAT, FEWEST_EFFECTIVE = 1.05, 100


@dataclass(frozen=True)
class Draws:
    estimates: list[Estimate]
    diagnostics: dict[str, Any]


class Posterior:
    """Minus the log posterior of u, where θ = low + (high − low)·sigmoid(u), so that no chain meets a bound."""

    def __init__(self, form: Form, data: Data) -> None:
        self.form, self.data, self.prior, self.likelihood = form, data, form.prior, Likelihood(form, data)
        self.widths = form.prior.high - form.prior.low

    def theta(self, u: Array) -> Array:
        return np.asarray(self.prior.low + self.widths * expit(u))

    def place(self, theta: Array) -> Array:
        shares = np.divide(theta - self.prior.low, self.widths, np.full_like(theta, 0.5), where=self.widths > 0)
        return np.asarray(logit(shares.clip(0.02, 0.98)))

    def root(self, u: Array, curvature: Array) -> Array:
        """The metric that suits a curvature by θ."""
        slopes = self.widths * expit(u) * expit(-u)
        return root_of_inverse(curvature * np.outer(slopes, slopes) + 0.5 * np.eye(len(u)))

    def __call__(self, u: Array) -> tuple[float, Array]:
        theta, shares = self.theta(u), expit(u)
        try:
            found, (penalty, slope) = self.likelihood(theta), self.prior.penalty(theta)
        except SondageError:
            return np.inf, 0 * u
        value = found.value + penalty - (log_expit(u) + log_expit(-u)).sum()
        return float(value), (found.gradient + slope) * self.widths * shares * (1 - shares) + 2 * shares - 1

    def drawn(self, fitted: Estimate, u: Array, rng: np.random.Generator) -> Estimate:
        """The member at u, with a process variance from its inverse gamma law unless θ holds it."""
        theta, freedom = self.theta(u), self.likelihood.freedom
        variance = self.likelihood(theta).variance
        if self.data.noise is None or not self.data.noise.any():
            variance *= freedom / rng.chisquare(freedom)
        return replace(fitted, process=process_at(self.form, self.data, theta, variance))


def report(quantities: Array, acceptance: float) -> dict[str, Any]:
    """The worst figures over (chains, draws, quantities)."""
    r_hats, sizes = np.transpose([diagnosis(each) for each in np.moveaxis(quantities, 2, 0)])
    return {
        "r_hat": float(r_hats.max()),
        "effective_draws": float(sizes.min()),
        "draws": quantities[..., 0].size,
        "acceptance": acceptance,
        "converged": bool(r_hats.max() < WORST_R_HAT and sizes.min() >= FEWEST_EFFECTIVE),
    }


def thinned(places: Array, count: int) -> Array:
    flat = places.reshape(-1, places.shape[2])
    return flat[(np.arange(1, count + 1) * len(flat)) // count - 1]


def refuse_too_many(data: Data) -> None:
    if site_count(data) > MAX_MCMC_SITES:
        raise InputError(
            f"There are {site_count(data):,} distinct runs; the limit for MCMC is {MAX_MCMC_SITES:,}. So many pin the "
            "hyperparameters down: leave out hyperparameters='mcmc'."
        )


def sampled(fitted: Estimate, data: Data, count: int, rng: np.random.Generator) -> Draws:
    """Chains start around the most likely hyperparameters, and run until they agree or their budget is spent."""
    if fitted.curvature is None or not len(fitted.curvature) or says_nothing(data):
        return Draws([fitted], {})
    posterior = Posterior(Form(fitted.spec, data), data)
    peak = posterior.place(fitted.theta)
    root = posterior.root(peak, fitted.curvature)
    with np.errstate(all="ignore"):
        starts = [peak + root @ rng.standard_normal(len(peak)) for _ in range(CHAINS)]
        starts = [start if posterior(start)[0] < posterior(peak)[0] + 3 * len(peak) else peak for start in starts]
        chains = Chains(posterior, starts, root, MOST_STEPS, rng)
        places, accepted = np.empty((CHAINS, 0, len(peak))), list[float]()
        for length in WARM_UP[:-1]:
            chains.learn_metric(chains.run(length, tune=True)[0])
        chains.run(WARM_UP[-1], tune=True)
        for _ in range(MOST_ROUNDS):
            more, acceptance = chains.run(DRAWS_PER_ROUND)
            places, accepted = np.hstack([places, more]), [*accepted, acceptance]
            if (figures := report(places, float(np.mean(accepted))))["converged"]:
                break
    return Draws([posterior.drawn(fitted, u, rng) for u in thinned(places, count)], figures)
