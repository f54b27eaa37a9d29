import numpy as np
import pytest
from scipy.optimize import minimize

import sondage as sd
from tests.surrogate.helpers import MIXED, density, design, error, mixed_model, response

UNIT = {"x": (0, 1)}
RULES = ["auto", "bayes", "evidence", "stacking"]


def weights_of(model):
    return np.array(list(model.weights.values()))


def test_bayes_multiplies_by_the_density_of_each_result_before_it_is_seen():
    X = design(11, 1)
    y = response(X) + 0.2 * np.random.default_rng(2).standard_normal(11)
    pool = [sd.GP("matern32"), sd.GP(trend="quadratic", likelihood="plain"), sd.GP(output_warp="log")]
    expected = np.ones(3)
    for seen in range(6, 11):
        for j, spec in enumerate(pool):
            before = sd.fit(X[:seen], y[:seen], pool=spec, weights=[1], inputs=UNIT)
            expected[j] *= density(before, X[seen], y[seen])[0]
        expected /= expected.sum()
    found = weights_of(sd.fit(X, y, pool=pool, weights="bayes", inputs=UNIT))
    np.testing.assert_allclose(found, expected, rtol=1e-3)


def test_conditioning_follows_bayes_rule_one_run_at_a_time_or_all_at_once():
    model, X, y = mixed_model(), np.array([[0.3, 0.9], [0.32, 0.88]]), np.array([2.4, 2.6])
    expected = weights_of(model) * [density(model.member(name), X[0], y[0])[0] for name in model.weights]
    first = model.condition(X[0], y[0])
    np.testing.assert_allclose(weights_of(first), expected / expected.sum(), rtol=1e-5)
    stepwise, together = first.condition(X[1], y[1]), model.condition(X, y)
    np.testing.assert_allclose(weights_of(stepwise), weights_of(together), rtol=1e-6)
    np.testing.assert_allclose(stepwise.predict(design(5)).mean, together.predict(design(5)).mean, rtol=1e-6)
    assert (model.rows, together.rows) == (12, 14)


def test_stacking_minimises_the_held_out_error():
    X = design(15)
    model = sd.fit(X, response(X) + 0.3 * np.sin(40 * X[:, 1]), pool=MIXED, weights="stacking")
    check = model.validate()
    errors = np.array([member.predicted - member.observed for member in check.members.values()])
    sums_to_one = {"type": "eq", "fun": lambda w: w.sum() - 1}
    best = minimize(lambda w: np.mean((w @ errors) ** 2), np.ones(3) / 3, bounds=[(0, 1)] * 3, constraints=sums_to_one)
    assert check.rmse == pytest.approx(best.fun**0.5, rel=0.02)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_every_rule_prefers_the_member_that_made_the_data_in_any_units(rule, unit):
    X = design(20)
    y = np.exp(X @ [4, -3] + 0.05 * np.random.default_rng(0).standard_normal(20))
    pool = [sd.GP(name="plain"), sd.GP(trend="linear", output_warp="log", name="true")]
    weights = sd.fit(X, unit * y, pool=pool, weights=rule).weights
    assert weights["true"] > 0.7
    assert weights["plain"] > 0
    assert sum(weights.values()) == pytest.approx(1)


@pytest.mark.parametrize("rule", RULES[1:])
def test_every_rule_works_with_the_default_pool(rule):
    X = design(14)
    assert error(sd.fit(X, response(X), weights=rule), design(50, seed=1), response(design(50, seed=1))) < 0.3


def test_fixed_weights_are_scaled_and_kept_apart_for_members_of_one_name():
    X = design(8)
    model = sd.fit(X, response(X), pool=[sd.GP(), sd.GP(), sd.GP("matern32")], weights=[1, 3, 0])
    assert list(model.weights.values()) == [0.25, 0.75, 0]


@pytest.mark.parametrize("rule", [*RULES, [1, 1, 1]])
def test_a_log_member_gets_no_weight_from_results_of_both_signs(rule):
    X = design(12)
    assert sd.fit(X, response(X) - 1.5, pool=MIXED, weights=rule).weights["log"] == 0


def test_a_log_member_drops_out_at_its_first_result_of_the_other_sign():
    model = mixed_model()
    assert model.condition([0.5, 0.5], -1.0).weights["log"] == 0
    with pytest.raises(sd.InputError, match=r"-1.*Fit the model again"):
        model.member("log").condition([0.5, 0.5], -1.0)


def test_the_default_pool_survives_a_result_of_the_other_sign():
    X = design(20)
    model = sd.fit(X, np.exp(X @ [4, -3]), noise=0.3).condition([0.0, 1.0], -0.2)
    assert model.rows == 21
    assert model.predict([0.0, 1.0]).cdf(0)[0] > 0.01


def test_conditioning_counts_blanks_and_ignores_a_repeated_run():
    X = design(10)
    model = sd.fit(X, response(X), pool=MIXED, noise=0)
    again = model.condition(X[:3], [*response(X)[:2], np.nan])
    assert (again.rows, again.blank_rows, again.weights) == (10, 1, model.weights)
    with pytest.raises(sd.InputError, match=r"a row of the model, row 0.*noise is 0"):
        model.condition(X[0], 7.0)


def test_conditioning_takes_noise_only_where_the_fit_did():
    given, point = mixed_model(noise=0.1).member("rough"), [0.5, 0.5]
    precise, vague = (given.condition(point, 3.0, noise=noise).predict(point) for noise in (1e-4, 1e4))
    assert (precise.mean[0], precise.std[0]) == pytest.approx((3, 1e-4), rel=1e-3)
    assert vague.mean == pytest.approx(given.predict(point).mean)
    with pytest.raises(sd.InputError, match="Leave noise out"):
        mixed_model().condition(point, 3.0, noise=0.1)


def test_a_remeasurement_that_would_wreck_an_exact_model_is_refused():
    X = design(200)[:20]
    with pytest.raises(sd.InputError, match=r"contradicts the model.*Fit the model again"):
        sd.fit(X, response(X), pool=sd.GP("squared_exponential"), noise=0).condition(
            X[0] + 1e-5, response(X[:1]) + 0.05
        )


@pytest.mark.parametrize("runs", [12, 20, 40])
def test_the_default_pool_does_not_explode_a_range_beyond_its_runs(runs):
    X = design(200)[:runs]
    prediction = sd.fit(X, response(X)).predict([[2, 2], [-1, 2], [2, -1], [-1, -1]])
    assert (abs(prediction.mean) + prediction.std).max() < 1000 * response(X).std()
