"""The hyperparameters of a linked level: the most likely ones, given the posterior of the level below."""

from dataclasses import replace
from functools import partial
from math import exp

import numpy as np

from sondage.arrays import Array
from sondage.gp.descent import descend, guessed_curvature
from sondage.gp.fitting import INTERPOLATING, SMOOTHING
from sondage.gp.kriging import Marginal
from sondage.gp.levels.contract import Footing
from sondage.gp.levels.linked import Linked, Runs
from sondage.gp.levels.relation import Relation
from sondage.gp.likelihood import Evaluation
from sondage.gp.member import Data
from sondage.gp.spec import GP

MOST_STEPS = 50
EVIDENCE_PER_HYPERPARAMETER = 0.5
FEWEST_RUNS_TO_SHOW_NOISE = 8


def likelihood(runs: Runs, slopes: Array, theta: Array) -> Evaluation:
    """The restricted likelihood in latent units, with ρ held where it weighs the error of the level below."""
    covariance = runs.relation.covariance(theta, runs.points, runs.points, runs.pairs)
    found = Marginal.of(runs.factor(theta, covariance.K, slopes)[0], runs.terms, runs.z, True, 1.0)
    W = np.tril(found.W)
    # The covariance is symmetric, so the lower triangle can stand for both halves.
    W.flat[:: len(W) + 1] *= 0.5
    gradient = covariance.pullback(W)
    if runs.data.noise is None:
        gradient[-1] = W.trace() * exp(theta[-1])
    return Evaluation(found.value, gradient, 1.0)


def linked(spec: GP, footing: Footing, data: Data, known: tuple[Array, float] | None = None) -> Linked:
    """`known` holds θ and ρ from a fit to fewer runs."""
    relation = Relation.around(spec, data, footing.blend.data, footing.blend.link)
    runs, prior, rows, sites = Runs(relation, footing, data), relation.prior, len(data), data.sites.max() + 1
    starts, slope = [prior.centre], relation.equal
    if known is not None:
        starts, slope = [known[0].clip(prior.low, prior.high)], known[1]
    elif data.noise is None and spec.noise_prior == "exact":
        noises = [INTERPOLATING, *[SMOOTHING] * int(rows >= FEWEST_RUNS_TO_SHOW_NOISE or sites < rows)]
        starts = [np.append(prior.centre[:-1], noise) for noise in noises]
    slopes, curvature = np.full(rows, slope), guessed_curvature(prior, rows)
    if rows == 1:
        return Linked(relation, starts[0], slope, 0.0, 0.0, footing, data)
    search = partial(descend, prior=prior, tolerance=0.02 * max(rows / 50, 1) ** 1.5, most=MOST_STEPS)
    objective = partial(likelihood, runs, slopes)
    best = min((search(objective, theta=start, curvature=curvature) for start in starts), key=lambda m: m.value)
    slopes = runs.slopes(best.theta, slope)[0]
    best = search(partial(likelihood, runs, slopes), theta=best.theta, curvature=best.curvature)
    # The priors settle what few runs cannot, so only some of the hyperparameters are fitted to them.
    fitted = len(prior) * rows / (rows + len(prior))
    evidence = (
        -(best.value + EVIDENCE_PER_HYPERPARAMETER * fitted) * rows / (rows - 1)
        - relation.scales.link.log_slope(runs.latent).sum()
    )
    return Linked(
        relation, best.theta, float(slopes.mean()), float(evidence), float(0.5 * fitted / sites), footing, data
    )


def calibrated(member: Linked) -> Linked:
    """Allows for doubt about the hyperparameters. The level below has had its own allowance."""
    factor = 2 * (1 + 4 / len(member.data)) * exp(2 * member.flexibility)
    return replace(member, theta=member.relation.widened(member.theta, factor))
