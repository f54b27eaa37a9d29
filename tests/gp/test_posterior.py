from dataclasses import replace
from itertools import cycle, product

import numpy as np
import pytest
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, Matern

from sondage.gp.calibrated import Calibrated
from sondage.gp.fitting import estimate
from sondage.gp.member import Data
from sondage.gp.spec import GP, OPTIONS
from tests.gp.textbook import INPUT_WARPS, NOISES, PROFILES, STRUCTURES, differences, kriging, runs

# Every structure meets every input warp; the other options take turns, in cycles of different lengths.
CASES = [
    (GP(kernel, trend, structure, output_warp, input_warp, length_bounds=(0.05, 0.6)), noise)
    for (structure, input_warp), kernel, trend, output_warp, noise in zip(
        product(STRUCTURES, INPUT_WARPS),
        cycle(PROFILES),
        cycle(OPTIONS["trend"]),
        cycle([*OPTIONS["output_warp"], "log"]),
        cycle([*NOISES, "learnt"]),
    )
]
POINTS = runs(count=7, seed=5).X * [1.2, 1, 1]


def with_replicates(data):
    """Noisy data get one site of three rows and one of two."""
    if data.noise is None or data.noise[1:].all():
        data.X[[4, 7]], data.X[5] = data.X[1], data.X[2]
        data.y[[4, 7, 5]] = data.y[[1, 1, 2]] + [0.01, -0.02, 0.015]
    return data


@pytest.fixture(scope="module", params=CASES, ids=lambda case: f"{case[0].label}, {case[1]}")
def member(request):
    spec, noise = request.param
    data = with_replicates(runs(noise, count=20))
    return estimate(spec, data).posterior(data)


def assert_is_kriging(member, data):
    view, (mean, covariance) = member.at(POINTS), kriging(member, data, POINTS)
    close = {"rtol": 1e-5, "atol": 1e-7 * covariance.max()}
    np.testing.assert_allclose(view.mean, mean, atol=1e-6)
    np.testing.assert_allclose(view.variance, covariance.diagonal(), **close)
    np.testing.assert_allclose(member.at(POINTS[:2]).covariance(view), covariance[:2], **close)


def test_posterior_is_universal_kriging(member):
    assert_is_kriging(member, member.data)


def test_held_out_predictions_are_those_made_without_the_site(member):
    data, (means, variances, noises) = member.data, member.held_out()
    noise = member.noise(data.X, member.link.latent(data.y), data.noise)
    for row in (0, 1, 2, 4, 5, 19):
        others = np.flatnonzero((data.X[row] != data.X).any(axis=1))
        mean, covariance = kriging(member, data.take(others), data.X[[row]])
        assert means[row] == pytest.approx(mean[0], abs=1e-5)
        assert variances[row] + noises[row] == pytest.approx(covariance[0, 0] + noise[row], rel=1e-4)


def test_conditioning_is_kriging_on_all_the_rows(member):
    more = runs(count=4, seed=9)
    more = replace(more, y=member.data.y[:4], noise=None if member.data.noise is None else member.data.noise[:4])
    before = member.at(POINTS).mean
    twice = member.condition(more.take(slice(1))).condition(more.take(slice(1, 4)))
    assert_is_kriging(twice, member.data.extend(more))
    np.testing.assert_array_equal(member.at(POINTS).mean, before)


@pytest.mark.parametrize("calibrated", [False, True])
def test_gradients_match_differences(member, calibrated):
    member = Calibrated.around(member, member.data, 2) if calibrated else member
    for found, moment in zip(member.gradients(POINTS), ("mean", "variance"), strict=True):
        expected = differences(lambda X, moment=moment: getattr(member.at(X), moment), POINTS)
        np.testing.assert_allclose(found[:, :2], expected[:, :2], rtol=1e-4, atol=1e-5 * abs(found).max())
        assert not found[:, 2].any()


def test_a_calibrated_member_is_wider_but_its_doubt_does_not_move_the_output(member):
    view, wider = member.at(POINTS), Calibrated.around(member, member.data, 3).at(POINTS)
    np.testing.assert_allclose(wider.covariance(wider).diagonal(), wider.variance, rtol=1e-6)
    mean = member.link.moments(wider.mean, wider.variance)[0]
    slight = wider.variance < 0.3
    np.testing.assert_allclose(wider.variance[slight], 3 * view.variance[slight], rtol=0.01)
    if member.link.bend:
        np.testing.assert_allclose(mean[slight], member.link.output(view.mean)[slight], rtol=0.01, atol=0.01)


def test_given_noise_is_in_the_units_of_the_output():
    data = runs("given")
    for output_warp in OPTIONS["output_warp"]:
        member = estimate(GP(output_warp=output_warp), data).posterior(data)
        z = member.link.latent(data.y)
        sd = np.sqrt(member.link.moments(z, member.noise(data.X, z, np.full(len(z), 1e-3)))[1])
        np.testing.assert_allclose(sd, 1e-3, rtol=1e-3)


@pytest.mark.parametrize(
    ("kernel", "nu"), [("squared_exponential", None), ("matern52", 2.5), ("matern32", 1.5), ("matern12", 0.5)]
)
def test_agrees_with_scikit_learn(kernel, nu):
    source = runs(count=25)
    data = Data(source.X[:, :2], source.y, np.full(25, 0.1), np.zeros(2, bool))
    member = estimate(GP(kernel, trend="none", likelihood="plain"), data).posterior(data)
    lengths, unit = np.exp(member.process.kernel_theta), member.link.output(1.0)
    prior = ConstantKernel(member.scale * unit**2) * (Matern(lengths, nu=nu) if nu else RBF(lengths))
    peer = GaussianProcessRegressor(prior, alpha=0.01, optimizer=None).fit(data.X, data.y)
    view = member.at(POINTS[:, :2])
    mean, variance = member.link.moments(view.mean, view.variance)
    np.testing.assert_allclose([mean, np.sqrt(variance)], peer.predict(POINTS[:, :2], return_std=True), rtol=1e-6)
