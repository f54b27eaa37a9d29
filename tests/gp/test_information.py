"""The likelihood's curvature against the literal average information, from differences of whole matrices."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy.optimize import minimize

from sondage.gp.descent import descend, guessed_curvature
from sondage.gp.fitting import process_at
from sondage.gp.kinds import fitted
from sondage.gp.likelihood import VARYING_NUGGET, Form, Likelihood
from sondage.gp.member import Data
from sondage.gp.spec import GP
from tests.gp.test_likelihood import somewhere
from tests.gp.textbook import STRUCTURES, differences, runs

SPECS = [
    *(GP(structure=each) for each in STRUCTURES),
    GP("gamma_exponential", structure="product"),
    GP("rational_quadratic", ridges=2),
    GP("matern32[#0, #2] + squared_exponential[#1] * matern52", trend="linear"),
    GP(noise_model="varying"),
]


def literal_information(form, data, theta, variance):
    """Row by row, with σ² as one more hyperparameter, which is then eliminated unless θ holds it."""
    holds_variance = data.noise is not None and data.noise.any()

    def covariance(at):
        scale = np.exp(at[-2] if holds_variance else at[-1])
        process = process_at(form, data, at[:-1], scale)
        U = process.warp(data.X)
        # A given noise is held at the latent size that it has at θ.
        held = process_at(form, data, np.append(theta[:-1], at[-2]), scale) if data.noise is not None else process
        return scale * (process.correlation(U, U) + np.diag(held.nuggets(data)))

    def latent(at):
        return process_at(form, data, at[:-1], 1).link.latent(data.y)

    at = np.append(theta, np.log(variance))
    inverse, F = np.linalg.inv(covariance(at)), process_at(form, data, theta, 1).trend(data.X)
    P = inverse - inverse @ F @ np.linalg.solve(F.T @ inverse @ F, F.T @ inverse)
    answers = np.einsum("ijp,j->ip", differences(covariance, at), P @ latent(at)) - 2 * differences(latent, at)
    H = 0.5 * answers.T @ P @ answers
    return H[:-1, :-1] if holds_variance else H[:-1, :-1] - np.outer(H[-1, :-1], H[-1, :-1]) / H[-1, -1]


@pytest.mark.parametrize("spec", SPECS, ids=lambda spec: spec.label)
def test_information_with_warps_noise_and_replicates(spec):
    for warp, noise in product(["none", "power", "sigmoid"], ["learnt", "given"]):
        data = runs(noise, count=12)
        data = data.extend(replace(data.take(slice(3)), y=data.y[:3] + np.array([0.1, -0.05, 0.2])))
        form = Form(replace(spec, input_warp=warp, output_warp="shifted_log", origins=(0.4, None, None)), data)
        likelihood, theta = Likelihood(form, data), somewhere(form, np.random.default_rng(1))
        theta[form.parts.get(VARYING_NUGGET, slice(0))] *= 0.1
        found = likelihood(theta)
        expected = literal_information(form, data, theta, found.variance)
        np.testing.assert_allclose(found.information(), expected, rtol=1e-4, atol=1e-5, err_msg=f"{warp} {noise}")
        slopes = differences(lambda at, likelihood=likelihood: likelihood(at).value, theta, 1e-5)
        np.testing.assert_allclose(found.gradient, slopes, rtol=1e-5, atol=1e-5)


def smooth_runs():
    X = np.random.default_rng(0).random((60, 5))
    return Data(X, np.sin(3 * X[:, 0] * X[:, 1]) + X[:, 2] ** 2 + 0.1 * X[:, 3], None, np.zeros(5, bool))


@pytest.mark.parametrize("structure", ["joint", "anova", "additive"])
def test_it_leads_to_the_peak_that_scipy_finds(structure):
    form = Form(GP(structure=structure), smooth_runs())
    likelihood, prior = Likelihood(form, smooth_runs()), form.prior

    def objective(theta):
        found, (penalty, slope) = likelihood(theta), prior.penalty(theta)
        return found.value + penalty, found.gradient + slope

    best = descend(likelihood, prior, prior.centre, guessed_curvature(prior, 60), 0.01, 25)
    peer = minimize(objective, best.theta, jac=True, method="L-BFGS-B", bounds=np.transpose([prior.low, prior.high]))
    assert best.value == pytest.approx(peer.fun, abs=0.3)


def test_a_warp_that_can_do_nothing_is_as_likely_as_none():
    """Learnt from the start, it ends 25 lower."""
    warped, plain = (fitted(GP("squared_exponential", input_warp=each), smooth_runs()) for each in ("stretch", "none"))
    assert warped.misfit <= plain.misfit + 1e-3
