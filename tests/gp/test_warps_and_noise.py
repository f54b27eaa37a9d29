"""The newer warps, layers and noise: likelihoods against literal formulas, and links against direct integration."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, stats

import sondage as sd
from sondage.gp.curved_links import Logistic, Steps, YeoJohnson
from sondage.gp.fitting import estimate
from sondage.gp.input_warps import INPUT_WARPS
from sondage.gp.likelihood import Form, Likelihood
from sondage.gp.member import Data
from sondage.gp.pairs import Between
from tests.gp.textbook import differences, runs

LINKS = [Logistic(2.0, 3.0), YeoJohnson(1.0, 2.0, 0.4), Steps(1.0, 2.0, [0.5, 1.0], [2.0, 0.7], [-0.5, 1.0])]
every_link = pytest.mark.parametrize("link", LINKS, ids=lambda link: type(link).__name__)
MEAN, SD = np.array([0.3]), np.array([0.7])


def expectation(function, mean=MEAN[0]):
    return integrate.quad(lambda t: function(np.array(mean + SD[0] * t)) * stats.norm.pdf(t), -9, 9)[0]


@every_link
def test_moments_and_their_derivatives(link):
    mean = expectation(link.output)
    variance = expectation(lambda z: (link.output(z) - mean) ** 2)
    np.testing.assert_allclose(np.ravel(link.moments(MEAN, SD**2)), [mean, variance], rtol=1e-3)
    for order, hermite in enumerate([lambda t: t, lambda t: t * t - 1, lambda t: t**3 - 3 * t], start=1):
        expected = expectation(lambda z, he=hermite: link.output(z) * he((z - MEAN[0]) / SD[0])) / SD[0] ** order
        assert link.expected_derivative(MEAN, SD**2, order)[0] == pytest.approx(expected, abs=0.02)
    slope = np.exp(link.log_slope(MEAN))
    np.testing.assert_allclose(link.moments(MEAN, np.array([1e-24])), [link.output(MEAN), 1e-24 * slope**2], rtol=1e-6)


@every_link
@pytest.mark.parametrize(("level", "side"), [(1.0, 1), (1.0, -1), (4.5, 1), (4.5, -1), (5.5, 1), (5.5, -1)])
def test_excess_on_either_side_and_beyond_the_support(link, level, side):
    expected = expectation(lambda z: max(side * (link.output(z) - level), 0))
    found = np.exp(link.log_excess(MEAN, SD, np.array([level]), side)[0])
    assert found == pytest.approx(expected, rel=2e-3, abs=1e-7)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.sampled_from(LINKS), st.floats(-12, 12))
def test_a_link_inverts_and_knows_its_slope(link, value):
    z = np.array([value])
    assert link.latent(link.output(z)) == pytest.approx(z, abs=1e-8)
    assert np.exp(link.log_slope(z)) == pytest.approx(differences(link.output, z, 1e-4)[0], rel=1e-4)


def test_the_warps_are_the_published_ones():
    u = np.linspace(-3, 3, 9)
    np.testing.assert_allclose(YeoJohnson(0, 1, 0.4).latent(u), stats.yeojohnson(u, 0.4))
    x, numeric = np.linspace(0, 1, 9)[:, None], np.zeros(1, bool)
    curves = {
        "log": ([0.1], np.log(x + 0.1)),
        "beta": ([2, 0.5], stats.beta(2, 0.5).cdf(0.01 + 0.98 * x)),
        "sigmoid": ([2, 9, np.exp(0.4)], x + 2 * np.tanh(9 * (x - 0.4))),
    }
    for name, (values, curve) in curves.items():
        found = INPUT_WARPS[name](numeric)(np.log(values), x)[0]
        np.testing.assert_allclose(found, (curve - curve[0]) / np.ptp(curve), atol=1e-12)


def replicated(noise):
    data = runs(noise, count=13)
    if noise != "exact":
        data.X[[4, 7]], data.X[5] = data.X[1], data.X[2]
    return data


SPECS = [
    (sd.GP(output_warp="sigmoid", input_warp="log"), "learnt"),
    (sd.GP(output_warp="yeo_johnson", input_warp="sigmoid"), "per row"),
    (sd.GP(output_warp="monotone", input_warp="beta"), "given"),
    (sd.GP(output_bounds=(0, 9), layers=3), "exact"),
    (sd.GP("matern32 * linear[#0] + constant", output_warp="shifted_log", noise_model="varying"), "learnt"),
    (sd.GP(structure="front", input_warp="stretch", likelihood="plain"), "learnt"),
    (sd.GP(input_warp="manifold"), "learnt"),
]


@pytest.mark.parametrize(("spec", "noise"), SPECS, ids=[spec.label for spec, _ in SPECS])
def test_the_likelihood_of_sites_is_that_of_all_the_rows(spec, noise):
    data, rng = replicated(noise), np.random.default_rng(0)
    form, n = Form(spec, data), len(data)
    theta = form.prior.centre + rng.uniform(-0.3, 0.3, len(form.prior))
    theta[-1] = -1
    kernel_theta, warp_theta, output_theta, noise_theta = form.split(theta)
    U, latent = form.input_warp(warp_theta, data.X)[0], form.output_warp.link(output_theta).latent
    C = form.kernel(kernel_theta, Between(U, U, data.categorical))[0]
    z, slope = latent(data.y), (latent(data.y + 1e-6) - latent(data.y - 1e-6)) / 2e-6
    if noise == "learnt":
        field = form.noise_field(data.X) @ noise_theta[:-1] if form.noise_field else np.zeros(n)
        C += np.diag(np.exp(field - 1))
    else:
        C += np.diag((data.noise * slope) ** 2) * np.e
    ones, restricted = np.linalg.solve(C, np.ones(n)), spec.likelihood == "restricted"
    z, freedom = z - ones @ z / ones.sum(), n - restricted
    residual = z @ np.linalg.solve(C, z)
    variance = residual / freedom if noise in ("learnt", "exact") else 1 / np.e
    value = residual / variance + freedom * np.log(2 * np.pi * variance) + np.linalg.slogdet(C)[1]
    value = (value + restricted * np.log(ones.sum())) / 2 - freedom / n * np.log(slope).sum()

    likelihood = Likelihood(form, data)
    assert likelihood(theta).value == pytest.approx(value, abs=1e-5, rel=1e-7)
    some = np.unique(np.linspace(0, len(theta) - 1, 30).astype(int))
    moves = np.eye(len(theta))[some]
    expected = differences(lambda by: likelihood(theta + by @ moves).value, np.zeros(len(some)))
    np.testing.assert_allclose(likelihood(theta).gradient[some], expected, rtol=1e-4, atol=1e-4)


def test_many_replicates_cost_no_more_than_their_sites():
    rng, X = np.random.default_rng(0), np.linspace(0, 1, 12).repeat(2000)[:, None]
    data = Data(X, np.sin(5 * X[:, 0]) + rng.standard_normal(len(X)), None, np.zeros(1, bool))
    member = estimate(sd.GP(), data).posterior(data)
    assert member.whitener.shape == (12, 12)
    np.testing.assert_allclose(member.link.output(member.at(X[::2000]).mean), np.sin(5 * X[::2000, 0]), atol=0.08)


@pytest.mark.parametrize("replicates", [1, 10])
def test_the_default_pool_learns_noise_that_varies(replicates):
    rng = np.random.default_rng(0)
    x = rng.random(200 // replicates).repeat(replicates)
    model = sd.fit(x[:, None], np.sin(6 * x) + 0.02 * 20**x * rng.standard_normal(200))
    at = np.array([[0.15], [0.5], [0.85]])
    learnt = np.sqrt(model.predict(at, noise=True).variance - model.predict(at).variance)
    np.testing.assert_allclose(learnt, 0.02 * 20 ** at[:, 0], rtol=0.35)


def test_value_of_information_under_a_sigmoid_is_the_variance_of_the_new_mean():
    X, at, reference = np.array([[0.0], [0.2], [0.45], [1.0]]), [[0.7]], np.linspace(0, 1, 15)[:, None]
    model = sd.fit(X, [5.0, 30, 90, 60], pool=sd.GP(output_bounds=(0, 100)), noise=0, weights=[1])
    (scores, masses), law = np.polynomial.hermite_e.hermegauss(15), model.predict(at)
    results = law.links[0].output(law.latent_means[0] + np.sqrt(law.latent_variances[0]) * scores)
    means = np.array([model.condition(at, [y]).predict(reference).mean for y in results])
    expected = (masses / masses.sum()) @ (means - model.predict(reference).mean) ** 2
    assert model.value_of_information(at, reference)[0] == pytest.approx(expected.mean(), rel=0.05)
    assert 0 < law.quantile(0.001)[0] < law.quantile(0.999)[0] < 100
