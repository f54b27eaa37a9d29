"""Ridges and powers of inputs: what they find, and that the default pool keeps them only where they are real."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import boxcox, qmc

import sondage as sd
from sondage.gp.input_warps import Power
from sondage.gp.member import Data
from sondage.space import Space
from sondage.surrogate.memory import is_recent
from sondage.surrogate.recipe import origins_of
from sondage.surrogate.selection import searched_first
from tests.gp.textbook import differences


def drag(X):
    """Of a sphere: a power law times a function of the Reynolds number."""
    density, speed, size, viscosity = X.T
    reynolds = density * speed * size / viscosity
    return density * speed**2 * size**2 * (24 / reynolds + 6 / (1 + np.sqrt(reynolds)) + 0.4)


def points(count, seed=0):
    return qmc.scale(qmc.LatinHypercube(4, seed=seed).random(count), [1, 2, 1, 0.2], [4, 10, 5, 2])


def error(model, response, X):
    return np.sqrt(np.mean((model.predict(X).mean - response(X)) ** 2)) / response(X).std()


def test_the_default_pool_finds_a_dimensionless_group():
    X, test = points(40), points(500, 1)
    model, without = sd.fit(X, drag(X)), sd.fit(X, drag(X), pool=sd.GP(output_warp="log", input_warp="log"))
    assert "ridge" in max(model.weights, key=model.weights.get)
    assert error(model, drag, test) < 0.2 * error(without, drag, test)


def test_one_ridge_finds_the_direction_of_a_wave():
    X, direction = np.random.default_rng(0).random((50, 5)), np.array([2, -1, 3, 0, 1.5])
    model = sd.fit(X, np.sin(X @ direction), pool=sd.GP(ridges=1), inputs={f"x{i}": (0, 1) for i in range(5)})
    found = model.pool.members[0].plain.process.kernel_theta[5:10]
    np.testing.assert_allclose(found * direction[2] / found[2], direction, atol=0.01)


def test_ridges_that_only_follow_noise_get_no_weight_and_intervals_hold():
    rng = np.random.default_rng(0)
    X, test = rng.random((60, 6)), rng.random((500, 6))
    model = sd.fit(X, np.sin(4 * X[:, 0]) + X[:, 1] * X[:, 2] + 0.2 * rng.standard_normal(60))
    low, high = model.predict(test).interval(0.95)
    truth = np.sin(4 * test[:, 0]) + test[:, 1] * test[:, 2]
    assert sum(weight for name, weight in model.weights.items() if "ridge" in name) < 0.2
    assert np.mean((low < truth) & (truth < high)) > 0.85


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.floats(0.05, 20), st.floats(-2, 3))
def test_the_power_warp_is_that_of_box_and_cox_and_goes_straight_on(origin, power):
    warp, X = Power(np.array([False]), [origin]), np.linspace(-0.5, 1.5, 9)[:, None]
    theta = (power - 1) * warp.spans
    U, pull = warp(theta, X)
    inside, expected = U[2:7, 0], boxcox(X[2:7, 0] + origin, power)
    np.testing.assert_allclose(
        (inside - inside[0]) / np.ptp(inside), (expected - expected[0]) / np.ptp(expected), atol=1e-8
    )
    np.testing.assert_allclose([np.diff(U[:3, 0], 2), np.diff(U[6:, 0], 2)], 0, atol=1e-8)
    by_theta, by_point = pull(np.ones_like(X))
    np.testing.assert_allclose(by_theta, differences(lambda at: warp(at, X)[0].sum(), theta), rtol=1e-5, atol=1e-7)
    np.testing.assert_allclose(by_point, (warp(theta, X + 1e-7)[0] - U) / 1e-7, rtol=1e-4, atol=1e-6)


def test_negative_inputs_are_as_good_as_positive_ones():
    X, test, pool = points(30), points(200, 1), sd.GP(output_warp="log", input_warp="power", ridges=1)
    mirrored = error(sd.fit(-X, drag(X), pool=pool), lambda X: drag(-X), -test)
    assert mirrored == pytest.approx(error(sd.fit(X, drag(X), pool=pool), drag, test), rel=0.3)


def test_only_inputs_of_one_sign_on_an_even_scale_have_an_origin():
    assert origins_of(Space({"a": (-6, -2), "b": (-3, 0)})) == (-1.5, -1.0)
    inputs = {"a": (2, 6), "b": (-1, 1), "c": sd.Real(1, 100, log=True), "d": sd.Choice("x", "y"), "e": (0, 3)}
    assert origins_of(Space(inputs)) == (0.5, None, None, None, 0.0)


def test_powers_keep_their_origins_when_runs_lie_beyond_narrowed_bounds():
    X, test = points(30), points(200, 1)
    pool, narrow = (
        sd.GP(output_warp="log", input_warp="power", ridges=1),
        {"a": (2, 3), "b": (5, 6), "c": (3, 4), "d": (1, 1.2)},
    )
    assert error(sd.fit(X, drag(X), pool=pool, inputs=narrow), drag, test) < 2 * error(
        sd.fit(X, drag(X), pool=pool), drag, test
    )


def test_origins_given_by_hand_are_used():
    X, test = points(30) - 100, points(200, 1) - 100
    low, high = X.min(axis=0), X.max(axis=0)

    def shifted(X):
        return drag(X + 100)

    found, given = (
        sd.fit(X, shifted(X), pool=sd.GP(output_warp="log", input_warp="power", ridges=1, origins=origins))
        for origins in (None, (low + 100) / (high - low))
    )
    assert error(given, shifted, test) < 0.3 * error(found, shifted, test)


@pytest.mark.parametrize(
    ("warp", "origins", "cause"),
    [
        *(("power", origins, "0 or more") for origins in (3, "ab", (1, -0.5), (1, np.nan))),
        ("power", (1, 2, 3), "for 2 inputs"),
        ("log", (1, 2), "need input_warp='power'"),
    ],
)
def test_unusable_origins_are_refused(warp, origins, cause):
    with pytest.raises(sd.InputError, match=cause):
        sd.fit(np.eye(2), [1, 2], pool=sd.GP(input_warp=warp, origins=origins))


def test_numpy_integers_count_as_whole_numbers():
    assert repr(sd.GP(ridges=np.int64(2), layers=np.int32(1))) == repr(sd.GP(ridges=2))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"ridges": -1}, "whole number"),
        ({"ridges": 1.5}, "whole number"),
        ({"ridges": True}, "whole number"),
        ({"ridges": 1, "structure": "anova"}, "one radial kernel"),
        ({"ridges": 1, "kernel": "linear"}, "one radial kernel"),
        ({"ridges": 1, "approximation": "vecchia"}, "exact member"),
    ],
)
def test_ridges_are_refused_where_they_mean_nothing(options, cause):
    with pytest.raises(sd.InputError, match=cause):
        sd.GP(**options)


@pytest.mark.parametrize("rows", [1, 3, 6])
def test_more_ridges_than_inputs_or_runs_still_give_a_model(rows):
    X = np.random.default_rng(0).random((rows, 2))
    assert np.isfinite(sd.fit(X, X.sum(axis=1) ** 2, pool=sd.GP(ridges=3)).predict(X + 0.1).std).all()


def test_outputs_take_turns_at_their_full_searches():
    def searches(phase):
        due = [100]
        for rows in range(101, 400):
            if not is_recent({"searched": due[-1]}, Data(np.empty((rows, 0)), np.zeros(rows), None, []), phase):
                due.append(rows)
        return due[1:]

    first, second, third = (searches(k / 3) for k in range(3))
    assert len({*first, *second, *third}) == len(first + second + third)
    np.testing.assert_allclose(np.divide(first[1:], first[:-1]), 1.12, atol=0.01)


def test_a_response_in_doubt_is_searched_on_more_runs():
    X = np.random.default_rng(0).random((400, 3))
    plain, rough = (Data(X, y, None, np.zeros(3, bool)) for y in (X.sum(axis=1) ** 2, abs(np.sin(9 * X)).sum(axis=1)))
    assert [len(searched_first(each)) for each in (plain, rough, rough.take(slice(240)))] == [100, 150, 120]


def test_validation_allows_for_ridges_having_seen_every_run():
    ratios, test = [], points(500, 9)
    for seed in range(5):
        X = points(30, seed)
        model = sd.fit(X, drag(X), pool=sd.GP("rational_quadratic", output_warp="log", input_warp="power", ridges=3))
        check, truth = model.validate(), error(model, drag, test) * drag(test).std()
        ratios.append(np.log([truth / check.rmse, truth / check.likely_rmse]))
    plain, allowed = np.mean(ratios, axis=0)
    assert abs(allowed) < 0.6 * plain
    assert f"roughly {check.likely_rmse:.2g}" in str(check)
    assert "roughly" not in str(sd.fit(X, drag(X), pool=sd.GP()).validate())
