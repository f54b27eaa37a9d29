"""Fitting members that have hidden layers: manifold GPs by Adam, and deep GPs by sampling their layers.

Given its hidden layers, either is an ordinary GP. Their likelihoods have many peaks, so several random starts race.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from sondage.arrays import Array
from sondage.gp.descent import descend, guessed_curvature
from sondage.gp.draws import Draws, Posterior, report, thinned
from sondage.gp.fitting import EVIDENCE_PER_HYPERPARAMETER, Estimate, estimate, process_at, says_nothing, start
from sondage.gp.hamiltonian import Chains
from sondage.gp.hidden_layers import MANIFOLD
from sondage.gp.likelihood import NUGGET, Form, Likelihood
from sondage.gp.member import Data
from sondage.gp.process import Hyperparameters
from sondage.gp.replicates import leading, site_count
from sondage.gp.spec import GP
from sondage.networks import training

MOST_SITES = 400  # that the layers are learnt from; the member then sees every run
STARTS, STEPS, RATE = 4, 120, 0.05
# A peak this far below the best, in log posterior, gets no chain.
HOPELESS = 15.0
WARM_UP, DRAWS, MOST_STEPS = 15, 25, 12


@dataclass(frozen=True)
class LayeredEstimate(Estimate):
    peaks: tuple[Array, ...] = ()  # of the posterior, the highest first


@cache
def adam() -> tuple[Any, Any]:
    with training(MANIFOLD) as (jax, optax):
        optimiser = optax.scale_by_adam(b2=0.99)
        return optimiser.init, jax.jit(optimiser.update)


def trained(likelihood: Likelihood, theta: Array, steps: int) -> tuple[float, Array]:
    prior, (begin, update), best = likelihood.form.prior, adam(), (np.inf, theta)
    with training(MANIFOLD):
        state = begin(theta)
        for step in range(steps):
            found, (penalty, slope) = likelihood(theta), prior.penalty(theta)
            best = min(best, (found.value + penalty, theta), key=lambda each: each[0])
            direction, state = update(found.gradient + slope, state)
            theta = (theta - RATE * min(1, 2 - 2 * step / steps) * np.asarray(direction)).clip(prior.low, prior.high)
    return best


def descended(likelihood: Likelihood, theta: Array, steps: int) -> tuple[float, Array]:
    prior = likelihood.form.prior
    found = descend(likelihood, prior, theta, guessed_curvature(prior, len(likelihood.sites)), 0.03, steps)
    return found.value, found.theta


def curvature_at(likelihood: Likelihood, theta: Array) -> tuple[Array, float]:
    """The posterior's curvature, made positive, and how many hyperparameters the data set rather than the prior."""
    spread, step = likelihood.form.prior.spread, 1e-5
    slope = likelihood(theta).gradient
    whitened = np.array([likelihood(theta + move).gradient - slope for move in np.diag(step * spread)]) * spread / step
    values, vectors = np.linalg.eigh((whitened + whitened.T) / 2)
    vectors, positive = vectors / spread[:, None], values.clip(0)
    return (vectors * (1 + abs(values))) @ vectors.T, float((positive / (1 + positive)).sum())


def layered_estimate(spec: GP, data: Data, known: Hyperparameters | None = None) -> Estimate:
    """With `known` hyperparameters from a fit to nearly the same runs, it only goes on from them."""
    form, head, rng = Form(spec, data), leading(data, MOST_SITES), np.random.default_rng(0)
    manifold = spec.input_warp == "manifold"
    if manifold:
        adam()  # Without JAX, say so before any work.
    if says_nothing(head):
        return estimate(spec, data)
    likelihood = Likelihood(form, head)
    improved: Callable[[Likelihood, Array, int], tuple[float, Array]] = trained if manifold else descended
    if known:
        peaks = [improved(likelihood, start(form, known), STEPS // 2)]
    else:
        flat = estimate(replace(spec, layers=1, input_warp="none" if manifold else spec.input_warp), head)
        starts = np.tile(start(form, flat.process.hyperparameters | {NUGGET: [-5.0]}), (STARTS, 1))
        layers = list(form.parts.values())[1]
        starts[:, layers] += 0.5 * form.prior.spread[layers] * rng.standard_normal(starts[:, layers].shape)
        starts = starts.clip(form.prior.low, form.prior.high)
        peaks = sorted((improved(likelihood, theta, STEPS) for theta in starts), key=lambda each: each[0])
        if manifold:
            peaks = [improved(likelihood, peaks[0][1], 3 * STEPS)]
        else:
            # A start can end on a peak that takes the response for noise. Its chain goes to a better one instead.
            gentle = start(form, flat.process.hyperparameters)
            gentle[layers] += 0.1 * (starts[0, layers] - gentle[layers])
            peaks = sorted([*peaks, improved(likelihood, gentle, STEPS)], key=lambda each: each[0])
            peaks = ([peak for peak in peaks if peak[0] < peaks[0][0] + HOPELESS] * STARTS)[:STARTS]
    value, theta = peaks[0]
    curvature, count = curvature_at(likelihood, theta)
    evidence = -(value + EVIDENCE_PER_HYPERPARAMETER * count) * len(head) / likelihood.freedom
    process, flexibility = process_at(form, data, theta, likelihood(theta).variance), min(count / site_count(head), 1)
    return LayeredEstimate(process, evidence, flexibility, curvature, value / len(head), tuple(p for _, p in peaks))


def sampled_layers(fitted: LayeredEstimate, data: Data, count: int, rng: np.random.Generator) -> Draws:
    """A short chain from each peak, with that peak's own metric.

    Many different layers give the same response, so the diagnostics are those of the log posterior.
    """
    posterior, runs = Posterior(Form(fitted.spec, data), leading(data, MOST_SITES)), []
    posterior.data = data
    with np.errstate(all="ignore"):
        for theta in fitted.peaks:
            u = posterior.place(theta)
            root = posterior.root(u, curvature_at(posterior.likelihood, theta)[0])
            chain = Chains(posterior, [u], root, MOST_STEPS, rng)
            chain.run(WARM_UP, tune=True)
            chain.root = posterior.root(
                chain.points[0].place, curvature_at(posterior.likelihood, posterior.theta(chain.points[0].place))[0]
            )
            chain.run(WARM_UP, tune=True)
            runs.append(chain.run(DRAWS))
    places = np.vstack([each for each, _ in runs])
    energies = np.array([[[posterior(u)[0]] for u in chain] for chain in places])
    figures = report(energies, float(np.mean([acceptance for _, acceptance in runs])))
    return Draws([posterior.drawn(fitted, u, rng) for u in thinned(places, count)], figures)
