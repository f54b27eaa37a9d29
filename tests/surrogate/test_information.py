"""Value of information against the definition in Fauriat (2023), equations 9, 11 and 12."""

from copy import copy
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from scipy import stats
from scipy.integrate import quad

import sondage as sd
from sondage.surrogate.pool import Pool
from tests.surrogate.helpers import design, mixed_model, response

CANDIDATES = np.array([[0.5, 0.5], [0.02, 0.97], [1.1, 0.1]])
REFERENCE = design(15, seed=4)


def by_definition(model, candidate):
    """The mixture's variance now, less its mean variance once every member and weight has seen the result."""
    members, weights = model.pool.members, model.pool.weights
    e, x = model.space.encode(candidate), model.space.encode(REFERENCE)
    at_run, at_reference = [m.at(e) for m in members], [m.at(x) for m in members]
    centres = np.array([view.mean[0] for view in at_run])
    spreads = np.sqrt([(v.variance + m.noise(e, v.mean))[0] for m, v in zip(members, at_run, strict=True)])
    gains = [v.covariance(r)[0] / s**2 for v, r, s in zip(at_run, at_reference, spreads, strict=True)]

    def least_squared_error(weights, latent):
        means, variances = np.swapaxes([m.link.moments(*law) for m, law in zip(members, latent, strict=True)], 0, 1)
        return np.mean(weights @ (variances + (means - weights @ means) ** 2))

    now = least_squared_error(weights, [(view.mean, view.variance) for view in at_reference])

    def weighted_fall(y):
        joint, latent = np.zeros(len(members)), []
        for j, (member, view, gain) in enumerate(zip(members, at_reference, gains, strict=True)):
            z = member.link.latent(np.array([y]))
            t = np.clip((z[0] - centres[j]) / spreads[j], -12, 12)
            if abs(t) < 12:
                joint[j] = weights[j] * np.exp(-t * t / 2 - member.link.log_slope(z)[0]) / spreads[j]
            latent.append((view.mean + gain * t * spreads[j], view.variance - (gain * spreads[j]) ** 2))
        total = joint.sum()
        return total / np.sqrt(2 * np.pi) * (now - least_squared_error(joint / total, latent)) if total else 0.0

    scores = np.array([-9, -3, 0, 3, 9])
    ends = np.sort([m.link.output(c + s * scores) for m, c, s in zip(members, centres, spreads, strict=True)], None)
    return sum(quad(weighted_fall, *piece, epsabs=1e-8 * now, epsrel=1e-7)[0] for piece in pairwise(ends))


def scaled(member, factor):
    process = copy(member.process)
    process.variance *= factor
    return replace(member, process=process)


@pytest.mark.parametrize("weights", [(0.4, 0.3, 0.3), (0.98, 0.0199, 0.0001)])
def test_matches_the_definition_when_spreads_differ_a_hundredfold(weights):
    X, pool = design(10), [sd.GP("squared_exponential"), sd.GP("matern32", "linear"), sd.GP("matern12", "none")]
    model = sd.fit(X, response(X), pool=pool, weights=weights)
    members = [scaled(member, factor) for member, factor in zip(model.pool.members, (1e-3, 1, 100), strict=True)]
    model = replace(model, pool=Pool(members, model.pool.weights, model.pool.data))
    spreads = np.array([model.member(name).predict(CANDIDATES, noise=True).std for name in model.weights])
    assert (spreads.max(axis=0) > 100 * spreads.min(axis=0)).all()
    expected = [by_definition(model, candidate) for candidate in CANDIDATES]
    np.testing.assert_allclose(model.value_of_information(CANDIDATES, REFERENCE), expected, rtol=1e-4)


@pytest.mark.parametrize(("sign", "noise"), [(1, None), (-1, None), (1, 0.1)])
def test_warped_members_match_the_definition(sign, noise):
    model = mixed_model(sign, noise=noise)
    expected = [by_definition(model, candidate) for candidate in CANDIDATES]
    np.testing.assert_allclose(model.value_of_information(CANDIDATES, REFERENCE), expected, rtol=0.05)


@pytest.mark.parametrize("latent_sd", [0.3, 1.0, 2.0])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_log_member_that_is_unsure_by_factors_matches_the_lognormal_formula(latent_sd, sign):
    model = mixed_model(sign).member("log")
    (member,), x = model.pool.members, model.space.encode(REFERENCE)
    member = scaled(member, latent_sd**2 / member.at(x).variance.max())
    model, view = replace(model, pool=replace(model.pool, members=[member])), member.at(x)
    explained = view.covariance(view) ** 2 / (view.variance + member.noise(x, view.mean))[:, None]
    expected = np.mean(model.predict(REFERENCE).mean ** 2 * np.expm1(explained), axis=1)
    np.testing.assert_allclose(model.value_of_information(REFERENCE), expected, rtol=0.05)


def test_with_one_member_it_is_the_fall_in_variance_that_any_result_brings():
    model = mixed_model().member("rough")
    after = [model.condition(candidate, [2.0]).predict(REFERENCE).variance for candidate in CANDIDATES]
    expected = np.mean(model.predict(REFERENCE).variance - after, axis=1)
    np.testing.assert_allclose(model.value_of_information(CANDIDATES, REFERENCE), expected, rtol=1e-4)


def test_the_promised_gain_is_what_conditioning_gives_on_average():
    model, run = mixed_model(), CANDIDATES[1]
    measured = model.predict(run, noise=True)
    scores, masses = np.polynomial.hermite_e.hermegauss(13)
    results = [measured.quantile(p) for p in stats.norm.cdf(scores)]
    after = [model.condition(run, y).predict(REFERENCE).variance.mean() for y in results]
    realised = model.predict(REFERENCE).variance.mean() - np.average(after, weights=masses)
    assert model.value_of_information(run, REFERENCE)[0] == pytest.approx(realised, rel=0.05)


def test_a_run_already_made_or_pending_is_worth_nothing_without_noise():
    model = mixed_model(noise=0)
    pool, x, run = model.pool, model.space.encode(REFERENCE), model.space.encode(CANDIDATES[1])
    worth = pool.information(x)(run)[0]
    assert pool.information(x)(pool.data.X).max() < 1e-3 * worth
    believed = pool.believe(run)
    assert believed.information(x)(run)[0] < 1e-3 * worth
    np.testing.assert_array_equal(believed.weights, pool.weights)
