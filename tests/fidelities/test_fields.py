"""Outputs that are curves."""

import numpy as np
import pandas as pd
import pytest

import sondage as sd
from tests.surrogate.helpers import design

TIMES = np.linspace(0, 3, 60)
X, TEST = design(24), design(50, seed=1)
ONE = {"pool": sd.GP("squared_exponential")}


def curves(X, bias=0.0):
    return np.exp(-np.outer(0.3 + X[:, 0], TIMES)) * np.sin(np.outer(1 + X[:, 1], TIMES) + bias * TIMES)


@pytest.fixture(scope="module")
def model():
    return sd.fit(X, curves(X), **ONE)


def test_curves_are_predicted_with_honest_intervals(model):
    prediction, truth = model.predict(TEST), curves(TEST)
    low, high = prediction.interval()
    assert prediction.mean.shape == prediction.std.shape == (50, 60)
    assert np.sqrt(np.mean((prediction.mean - truth) ** 2)) < 0.02 * truth.std()
    assert np.mean((low <= truth) & (truth <= high)) > 0.88
    np.testing.assert_allclose(prediction.cdf(high)[:, 1:], 0.975)
    assert len(model.models) < 24
    assert model.validate().q2 > 0.99


def test_draws_and_gradients_agree_with_predictions(model):
    points, step = TEST[:3], np.array([0, 1e-4])
    np.testing.assert_allclose(model.sample(points, 400).mean(axis=0), model.predict(points).mean, atol=1e-3)
    slopes = (model.predict(points + step).mean - model.predict(points - step).mean) / 2e-4
    np.testing.assert_allclose(model.gradient(points)[:, :, 1], slopes, atol=1e-3)


def test_columns_in_any_units_are_kept_equally_well(model):
    units = 10.0 ** np.linspace(-9, 9, 60)
    np.testing.assert_allclose(
        sd.fit(X, curves(X) * units, **ONE).predict(TEST).mean / units, model.predict(TEST).mean, atol=2e-3
    )


def test_three_fine_curves_correct_many_coarse_ones(tmp_path):
    Y = np.vstack([0.8 * curves(X, 0.02) + 0.1, curves(X[:3])])
    sd.fit(np.vstack([X, X[:3]]), Y, fidelity=[0] * 24 + [1] * 3, **ONE).save(tmp_path / "model.json")
    model = sd.load(tmp_path / "model.json")
    assert abs(model.predict(TEST).mean - curves(TEST)).mean() < 0.15 * abs(Y[:24] - curves(X)).mean()
    np.testing.assert_allclose(model.predict(X, fidelity=0).mean, Y[:24], atol=0.01)


def test_a_few_outputs_each_get_their_own_model_and_rows():
    table = pd.DataFrame({"mass": X.sum(axis=1), "stress": 1e9 * np.exp(X[:, 0])})
    table.loc[3, "stress"] = np.nan
    model = sd.fit(X, table, **ONE)
    assert model.outputs == ["mass", "stress"]
    np.testing.assert_allclose(model.predict(TEST).mean[:, 1], sd.fit(X, table.stress, **ONE).predict(TEST).mean)
    assert [each.rows for each in model.models] == [24, 23]


def test_noise_in_many_columns_is_not_taken_for_signal():
    Y = curves(X) + 0.02 * np.random.default_rng(0).standard_normal((24, 60))
    model = sd.fit(X, Y, **ONE)
    assert len(model.models) < 12
    assert np.sqrt(np.mean((model.predict(TEST).mean - curves(TEST)) ** 2)) < 0.02


@pytest.mark.parametrize("count", [1, 2, 3])
def test_a_few_curves_leave_the_model_unsure(count):
    prediction = sd.fit(X[:count], curves(X[:count]), **ONE).predict(TEST)
    assert np.mean(abs(prediction.mean - curves(TEST)) <= 3 * prediction.std) > 0.6


def test_curves_that_are_all_alike_leave_the_model_unsure():
    assert (sd.fit(X[:4], np.tile(TIMES, (4, 1))).predict(TEST).std > 1).all()


def test_bad_curves_are_refused_by_name():
    Y = curves(X)
    for bad, words in [
        (Y[1:], "24 rows but y has 23"),
        (np.where(np.arange(60) == 7, np.nan, Y), "'y8' has no result"),
        (np.where(np.arange(24)[:, None] == 5, -9999, Y), "row 5 looks like a code"),
    ]:
        with pytest.raises(sd.InputError, match=words):
            sd.fit(X, bad)
