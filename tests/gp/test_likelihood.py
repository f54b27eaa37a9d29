from itertools import product

import numpy as np
import pytest
from scipy.linalg import null_space
from scipy.stats import multivariate_normal

from sondage.gp.likelihood import Form, Likelihood
from sondage.gp.spec import GP, OPTIONS
from tests.gp.textbook import (
    INPUT_WARPS,
    NOISES,
    OUTPUT_WARPS,
    PROFILES,
    STRUCTURES,
    correlation,
    differences,
    monomials,
    runs,
)


def somewhere(form, rng):
    """Hyperparameters off the prior's centre, at which the correlation matrix is well conditioned."""
    theta = form.prior.centre + rng.uniform(-0.4, 0.4, len(form.prior))
    kernel, _, _, noise = form.parts.values()
    theta[kernel] -= 1
    theta[noise] = -2
    return theta


def literal_value(form, data, theta):
    """Minus the log density of the results (plain), or of their contrasts that no trend can move (restricted)."""
    spec, n = form.spec, len(data)
    kernel_theta, warp_theta, output_theta, noise_theta = form.split(theta)
    latent = form.output_warp.link(output_theta).latent
    z, slope = latent(data.y), (latent(data.y + 1e-6) - latent(data.y - 1e-6)) / 2e-6
    C = correlation(spec, kernel_theta, warp_theta, data.X, data.X, data.categorical)
    variance = None
    if data.noise is None:
        C += np.exp(noise_theta[0]) * np.eye(n)
    elif data.noise.any():
        variance = np.exp(noise_theta[0])
        C += np.diag((data.noise * slope) ** 2) / variance
    F = monomials(spec.trend, data.X, data.categorical)
    if spec.likelihood == "restricted" and F.size:
        contrasts = null_space(F.T)
        z, C = contrasts.T @ z, contrasts.T @ C @ contrasts
    elif F.size:
        z = z - F @ np.linalg.solve(F.T @ np.linalg.solve(C, F), F.T @ np.linalg.solve(C, z))
    variance = variance or z @ np.linalg.solve(C, z) / len(z)
    return -multivariate_normal(cov=variance * C).logpdf(z) - len(z) / n * np.log(slope).sum(), variance, n - len(z)


def check(spec, data):
    form = Form(spec, data)
    likelihood, theta = Likelihood(form, data), somewhere(form, np.random.default_rng(1))
    found, (value, variance, terms) = likelihood(theta), literal_value(form, data, theta)
    # The library's trend terms are orthogonal with squared length n, which adds this constant.
    assert found.value == pytest.approx(value + terms / 2 * np.log(len(data)), abs=1e-6), spec
    assert found.variance == pytest.approx(variance, rel=1e-6), spec
    expected = differences(lambda at: likelihood(at).value, theta, 1e-5)
    np.testing.assert_allclose(found.gradient, expected, rtol=1e-5, atol=1e-5, err_msg=str(spec))


@pytest.mark.parametrize("kernel", PROFILES)
@pytest.mark.parametrize("structure", STRUCTURES)
def test_value_and_gradient_with_every_warp_and_noise(kernel, structure):
    for input_warp, output_warp, noise in product(INPUT_WARPS, OUTPUT_WARPS, NOISES):
        spec = GP(kernel, structure=structure, input_warp=input_warp, output_warp=output_warp)
        check(spec, runs(noise, count=9))


@pytest.mark.parametrize("trend", OPTIONS["trend"])
@pytest.mark.parametrize("likelihood", OPTIONS["likelihood"])
@pytest.mark.parametrize("sign", [1, -1])
def test_value_and_gradient_with_every_trend(trend, likelihood, sign):
    for output_warp, noise in product(OPTIONS["output_warp"], NOISES):
        data = runs(noise)
        data.y[:] *= sign
        check(GP(trend=trend, likelihood=likelihood, output_warp=output_warp), data)


@pytest.mark.parametrize("input_warp", INPUT_WARPS)
def test_replicates_leave_the_gradient_right_where_the_kernel_has_a_cusp(input_warp):
    data = runs()
    data.X[3] = data.X[0]
    check(GP("matern12", structure="additive", input_warp=input_warp), data)
