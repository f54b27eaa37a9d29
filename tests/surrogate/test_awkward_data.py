"""Data that has broken other libraries, fitted with the defaults."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sondage as sd
from sondage.gp.spec import OPTIONS
from sondage.tables import read_table
from tests.surrogate.helpers import design, error, response

X, NEW = design(25), 0.1 + 0.8 * design(100, seed=1)
UNIT = {"a": (0, 1), "b": (0, 1)}
DATA = Path(__file__).parents[3] / "shared" / "data"


def assert_sound(model, points):
    p, gains = model.predict(points), model.value_of_information(points[:20])
    assert np.isfinite([p.mean, p.std, *p.interval()]).all()
    assert np.isfinite(model.gradient(points)).all()
    assert (p.std > 0).all()
    assert np.isfinite(gains).all()


def test_800_points_packed_in_two_inputs():
    packed = design(800)
    model = sd.fit(packed, response(packed))
    assert_sound(model, np.vstack([packed[:50], NEW]))
    assert error(model, NEW, response(NEW)) < 1e-4


@pytest.mark.parametrize("noise", [None, 0])
@pytest.mark.parametrize("gap", [1e-12, 1e-8, 1e-5])
def test_pairs_of_points_that_all_but_coincide(gap, noise):
    pairs = np.vstack([X, X + gap])
    model = sd.fit(pairs, response(pairs), noise=noise)
    assert_sound(model, pairs)
    assert error(model, NEW, response(NEW)) < 0.05


def test_near_twins_do_not_flatter_validation():
    y = np.random.default_rng(0).standard_normal(25)
    assert sd.fit(np.vstack([X, X + 1e-7]), np.append(y, y + 1e-6)).validate().q2 < 0.5


@pytest.mark.parametrize("noise", [None, 0, 0.01])
@pytest.mark.parametrize("y", [[5], [0], [5, 6], [5, 6, 8], [5] * 9, [0] * 9, [-1e9] * 9], ids=str)
def test_few_runs_or_equal_results_leave_the_model_unsure(y, noise):
    runs, far = 0.4 * X[: len(y)], [[1.0, 1.0]]
    model = sd.fit(runs, y, noise=noise, inputs=UNIT)
    assert_sound(model, np.vstack([runs, NEW]))
    np.testing.assert_allclose(model.predict(runs).mean, y, atol=0.2, rtol=1e-6)
    assert model.predict(far).std[0] > 0.3 * (np.std(y) or abs(y[0]) or 1)
    gains = model.value_of_information(np.vstack([runs, far]), NEW)
    assert gains.argmax() == len(y)


@pytest.mark.parametrize("option", ["trend", "structure", "output_warp", "input_warp"])
@pytest.mark.parametrize("count", [1, 2, 3, 4])
def test_any_member_fits_very_few_runs(option, count):
    pool = [sd.GP(**{option: value}) for value in OPTIONS[option]]
    for weights in ("auto", "bayes", "evidence", "stacking"):
        assert_sound(sd.fit(X[:count], response(X[:count]), pool=pool, weights=weights), NEW[:5])


def test_one_setting_measured_again_and_again():
    y = 10 + np.random.default_rng(0).standard_normal(30)
    p = sd.fit(np.ones((30, 2)), y).predict([1, 1], noise=True)
    assert (p.mean[0], p.std[0]) == pytest.approx((y.mean(), y.std()), rel=0.3)


@pytest.mark.parametrize(
    ("inputs", "output"),
    [
        (lambda U: U * [1e-14, 1e12] + [1e-19, 0], lambda y: y),
        (lambda U: np.column_stack([1e-19 * 1e5 ** U[:, 0], U[:, 1]]), lambda y: y),
        (lambda U: U + 1e9, lambda y: y),
        (lambda U: U, lambda y: 1e9 + y),
        (lambda U: U, lambda y: -1e-30 * y),
        (lambda U: U.astype(np.float32), lambda y: y.astype(np.float32)),
        (lambda U: (U * 60_000).astype(np.uint16), lambda y: (y * 1e6).astype(np.int32)),
        (lambda U: np.column_stack([U, np.full(len(U), 7)]), lambda y: y),
    ],
    ids=["units", "decades", "input offset", "output offset", "tiny", "float32", "integers", "constant column"],
)
def test_untidy_numbers_fit_as_well_as_tidy_ones(inputs, output):
    model = sd.fit(inputs(X), output(response(X)))
    tidy = error(sd.fit(X, response(X)), NEW, response(NEW))
    assert error(model, inputs(NEW), output(response(NEW)).astype(float)) < 3 * tidy < 0.1


@pytest.mark.parametrize("pool", [None, sd.GP(trend="linear"), sd.GP(trend="quadratic")], ids=str)
@pytest.mark.parametrize("third", [lambda U: 2 * U[:, 0], lambda U: (1 - U.sum(axis=1) / 2).round(4)])
def test_collinear_inputs_and_fractions_that_sum_to_one(pool, third):
    model = sd.fit(np.column_stack([X / 2, third(X)]), response(X), pool=pool)
    assert error(model, np.column_stack([NEW / 2, third(NEW)]), response(NEW)) < 0.1


@pytest.mark.parametrize("noise", [None, 0])
def test_a_response_that_is_known_exactly_keeps_finite_scores(noise):
    for pool in (None, sd.GP(trend="linear")):
        model = sd.fit(X, X @ [2, -1], pool=pool, noise=noise)
        assert_sound(model.condition(NEW[:30], NEW[:30] @ [2, -1]), np.vstack([X, NEW]))
        assert error(model, NEW, NEW @ [2, -1]) < 1e-4


def test_categories_have_no_order_and_columns_are_matched_by_name():
    def table(U):
        return pd.DataFrame({"a": U[:, 0], "b": U[:, 1], "alloy": np.resize(["p", "q", "r"], len(U))})

    def stress(rows):
        return response(rows[["a", "b"]].to_numpy()) + rows.alloy.map({"p": 0, "q": 2, "r": -1})

    runs, new = table(design(45)), table(NEW)
    model = sd.fit(runs, stress(runs).rename("stress"))
    assert model.output == "stress"
    assert error(model, new.assign(note="x")[["note", "alloy", "b", "a"]], stress(new)) < 0.05


@pytest.mark.parametrize(
    ("file", "inputs", "worst"),
    [
        ("yacht_hydrodynamics.data", 6, 0.25),
        ("ENB2012_data.csv", 8, 0.3),
        ("airfoil_self_noise.dat", 5, 0.8),
        ("Perovskite_dataset.csv", 3, 0.8),
    ],
)
def test_real_tables(file, inputs, worst):
    if not (DATA / file).exists():
        pytest.skip("The public data sets are not beside the repository.")
    table = read_table(DATA / file).sample(frac=1, random_state=0)
    X, y = table.iloc[:, :inputs], table.iloc[:, inputs]
    assert error(sd.fit(X[:60], y[:60]), X[60:], y[60:]) < worst


def test_runs_far_outside_narrowed_bounds_still_train():
    narrow = {"x1": (0.48, 0.5), "x2": (0.3, 0.32)}
    model, point = sd.fit(X, response(X), inputs=narrow), np.array([[0.49, 0.31]])
    assert model.predict(point).mean == pytest.approx(response(point), rel=0.01)
    slopes = (response(point + 1e-6 * np.eye(2)) - response(point)) / 1e-6
    np.testing.assert_allclose(model.gradient(point)[0], slopes, atol=0.05 * abs(slopes).max())
