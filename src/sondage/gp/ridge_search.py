"""Fitting ridges one after another. Each starts where the fit so far is steepest, off the ridges that it has."""

from dataclasses import replace

import numpy as np

from sondage.arrays import Array
from sondage.gp.exact import ExactGP
from sondage.gp.fitting import Estimate, cold_estimate, estimate, says_nothing, searched_part
from sondage.gp.likelihood import NUGGET, Form
from sondage.gp.member import Data
from sondage.gp.pairs import Between
from sondage.gp.spec import GP

MOST_SLOPES = 300


def slopes_at_runs(member: ExactGP) -> Array:
    """(n, d) derivatives of the latent mean by the warped inputs, or by the plain ones under a rotation."""
    process, U = member.process, member.warped[:MOST_SLOPES]
    pull = process.kernel(process.kernel_theta, Between(U, member.warped, process.categorical))[1]
    slopes = pull(member.solution.alpha[None].repeat(len(U), axis=0), True)[1]
    return process.input_warp(process.warp_theta, U)[1](slopes)[1] if process.spec.input_warp == "rotate" else slopes


def with_more_ridges(parent: Estimate, data: Data, spec: GP, rival: float = -np.inf, effort: float = 1.0) -> Estimate:
    """`spec` fitted from a parent with fewer ridges. θ holds the joint log ℓ, then each ridge's direction and share."""
    inputs, theta, old = data.X.shape[1], parent.process.kernel_theta, parent.spec.ridges
    slopes = slopes_at_runs(parent.posterior(searched_part(spec, data)))
    if old:
        taken = np.linalg.qr(theta[inputs:].reshape(old, -1)[:, :-1].T)[0]
        slopes -= slopes @ taken @ taken.T
    sizes, directions = np.linalg.eigh(slopes.T @ slopes)
    order = (-1 - np.arange(spec.ridges - old)) % inputs
    directions, largest = directions.T[order], sizes[-1] + 1e-300
    if old:
        # A new ridge takes over what the joint kernel did along it.
        rates = 1.5 * np.linalg.norm(directions * np.exp(-theta[:inputs]), axis=1)
        kept = [*(theta[:inputs] + 0.7), *theta[inputs:]]
    else:
        rates = 1.2 * np.sqrt(abs(sizes[order]) / largest)
        kept = np.log(3 / np.sqrt((slopes**2).sum(axis=0) / largest + 1e-6)).tolist()
    added = np.pad(rates[:, None] * directions, ((0, 0), (0, 1)))
    known = parent.process.hyperparameters | {Form(spec, data).kernel_name: [*kept, *added.ravel()]}
    if NUGGET in known:
        known[NUGGET] = [float(np.clip(known[NUGGET][0], -13, -8))]
    return estimate(spec, data, known, effort, rival=rival)


def ridged_estimate(spec: GP, data: Data) -> Estimate:
    if says_nothing(data):
        return estimate(spec, data)
    found = cold_estimate(replace(spec, ridges=0), data)
    for count in range(1, spec.ridges + 1):
        found = with_more_ridges(found, data, replace(spec, ridges=count))
    return found
