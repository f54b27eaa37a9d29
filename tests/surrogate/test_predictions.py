import numpy as np
import pandas as pd
import pytest
from scipy import stats

import sondage as sd
from sondage.gp.links import Affine, Exponential
from sondage.surrogate.mixture import Mixture
from tests.gp.textbook import differences
from tests.surrogate.helpers import MIXED, design, mixed_model, response

POINTS = np.array([[0.1, 0.9], [0.15, 0.85], [0.7, 0.4], [1.2, 1.1]])
WEIGHTS = np.array([0.5, 0.3, 0.2])
MIXTURE = Mixture(
    WEIGHTS,
    [Affine(1.0, 2.0), Exponential(0.0, 3.0, 1.0), Affine(0.0, 1.0)],
    np.array([[0.5], [0.2], [-4.0]]),
    np.array([[1.0], [0.25], [1e-4]]),
)
LAWS = [stats.norm(2, 2), stats.lognorm(0.5, scale=3 * np.exp(0.2)), stats.norm(-4, 0.01)]


@pytest.fixture(scope="module", params=[1, -1], ids=["positive", "negative"])
def model(request):
    return mixed_model(request.param)


def test_moments_and_cdf_match_scipy():
    mean = WEIGHTS @ [law.mean() for law in LAWS]
    assert MIXTURE.mean[0] == pytest.approx(mean)
    assert MIXTURE.std[0] ** 2 == pytest.approx(WEIGHTS @ [law.moment(2) for law in LAWS] - mean**2)
    for level in (-np.inf, -4.005, 0, 3, np.inf):
        assert MIXTURE.cdf(level)[0] == pytest.approx(WEIGHTS @ [law.cdf(level) for law in LAWS])


@pytest.mark.parametrize("probability", [1e-9, 0.025, 0.1, 0.5, 0.9, 1 - 1e-6])
def test_quantile_inverts_the_cdf(probability):
    level = MIXTURE.quantile(probability)[0]
    assert WEIGHTS @ [law.cdf(level) for law in LAWS] == pytest.approx(probability, rel=1e-7, abs=0)


@pytest.mark.parametrize("alpha", [0, 0.3, 0.9])
def test_superquantile_is_the_mean_of_the_tail(alpha):
    grid = (np.arange(20_000) + 0.5) / 20_000
    values = np.sort(np.concatenate([np.repeat(law.ppf(grid), n) for law, n in zip(LAWS, (5, 3, 2), strict=True)]))
    count = round((1 - alpha) * len(values))
    assert MIXTURE.superquantile(alpha)[0] == pytest.approx(values[-count:].mean(), rel=1e-3)
    assert MIXTURE.superquantile(alpha, tail="lower")[0] == pytest.approx(values[:count].mean(), rel=1e-3)


def test_samples_follow_the_predicted_law(model):
    draws, p = model.sample(POINTS, 40_000, seed=1), model.predict(POINTS)
    assert (abs(draws.mean(axis=0) - p.mean) < 0.03 * p.std).all()
    np.testing.assert_allclose(draws.std(axis=0), p.std, rtol=0.05)
    low, high = p.interval(0.8)
    np.testing.assert_allclose([(draws < low).mean(axis=0), (draws > high).mean(axis=0)], 0.1, atol=0.007)
    tail = np.sort(draws, axis=0)[:4000].mean(axis=0)
    assert (abs(tail - p.superquantile(0.9, "lower")) < 0.08 * p.std).all()


def test_samples_are_joint_and_seeded(model):
    draws = model.sample(POINTS[[0, 0, 1]], 5, seed=3)
    np.testing.assert_allclose(draws[:, 0], draws[:, 1], rtol=1e-6)
    np.testing.assert_array_equal(draws, model.sample(POINTS[[0, 0, 1]], 5, seed=3))
    assert not np.allclose(draws, model.sample(POINTS[[0, 0, 1]], 5, seed=4))
    rough = model.member("rough")
    member = rough.pool.members[0]
    view = member.at(rough.space.encode(POINTS))
    expected = view.covariance(view) / np.sqrt(np.outer(view.variance, view.variance))
    np.testing.assert_allclose(np.corrcoef(rough.sample(POINTS, 20_000).T), expected, atol=0.03)


def test_gradient_is_in_the_users_units_for_every_kind_of_input():
    inputs = {"a": (10, 50), "b": sd.Real(0.1, 10, log=True), "c": sd.Gumbel(3, 1), "d": stats.uniform(2, 4)}
    U = design(25, 4)
    X = np.column_stack([10 + 40 * U[:, 0], 0.1 * 100 ** U[:, 1], 2 + 3 * U[:, 2], 2 + 4 * U[:, 3]])
    model = sd.fit(X[:20], (response(U) + U[:, 1] * U[:, 2])[:20], inputs=inputs, pool=MIXED, weights=[1, 1, 1])
    expected = differences(lambda at: model.predict(at).mean, X[20:], 1e-4)
    np.testing.assert_allclose(model.gradient(X[20:]), expected, rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize("noise", [None, 0.2])
def test_intervals_for_a_new_measurement_hold_new_measurements(noise):
    rng, X = np.random.default_rng(0), design(1080)
    y = response(X) + 0.2 * rng.standard_normal(len(X))
    model = sd.fit(X[:80], y[:80], noise=noise)
    measured, true = model.predict(X[80:], noise=True), model.predict(X[80:])
    low, high = measured.interval()
    assert 0.9 < np.mean((low < y[80:]) & (y[80:] < high)) < 0.995
    assert np.median(np.sqrt(measured.variance - true.variance)) == pytest.approx(0.2, rel=0.25)


def test_points_beyond_the_known_ranges_are_flagged():
    X = design(10)
    model = sd.fit(X, response(X), pool=sd.GP())
    assert not model.predict(X).outside.any()
    assert model.predict([[0.5, 0.5], [0.5, 1.01], [-0.01, 0.5]]).outside.tolist() == [False, True, True]


def test_far_points_give_finite_answers(model):
    far = np.array([[30.0, -30.0], [-1e4, 1e4], [1e9, 1e9]])
    p = model.predict(far)
    assert np.isfinite([p.mean, p.std, *p.interval(), p.superquantile(0.9), *model.gradient(far).T]).all()


def test_one_point_and_no_points(model):
    expected = model.predict(POINTS).mean[:1]
    for point in (POINTS[0], [0.1, 0.9], {"x2": 0.9, "x1": 0.1}, pd.Series({"x2": 0.9, "x1": 0.1})):
        np.testing.assert_allclose(model.predict(point).mean, expected)
    none = np.empty((0, 2))
    p = model.predict(none)
    assert p.mean.shape == p.quantile(0.9).shape == p.outside.shape == (0,)
    assert model.value_of_information(none, POINTS).shape == (0,)
    assert model.gradient(none).shape == (0, 2)
    assert model.sample(none, 3).shape == (3, 0)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda m: m.predict(POINTS).quantile(95), "95.*between 0 and 1"),
        (lambda m: m.predict(POINTS).interval(1), "is 1.*between 0 and 1"),
        (lambda m: m.predict(POINTS).superquantile(0.9, tail="uper"), "'uper'.*'upper'"),
        (lambda m: m.predict(POINTS).cdf([1, 2]), r"\(2,\).*4 points"),
        (lambda m: m.predict(POINTS).cdf("high"), "'high'"),
        (lambda m: m.predict(np.ones((4, 3))), "3 columns.*2 inputs"),
        (lambda m: m.predict([[0.5, np.nan]]), "'x2' is nan in row 0"),
        (lambda m: m.sample(POINTS, 0), "is 0.*1 or more"),
        (lambda m: m.sample(POINTS, 10**9), "Ask for fewer"),
        (lambda m: m.sample(POINTS, seed=-1), "-1.*0 or more"),
        (lambda m: m.member("roug"), "Did you mean 'rough'"),
        (lambda m: m.value_of_information(POINTS, []), "no reference points"),
    ],
)
def test_bad_questions_name_the_value_and_the_remedy(model, call, words):
    with pytest.raises(sd.InputError, match=words):
        call(model)
