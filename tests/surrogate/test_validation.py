import numpy as np
import pytest
from sklearn.metrics import r2_score

import sondage as sd
from tests.gp.textbook import kriging
from tests.surrogate.helpers import design, mixed_model, response


def test_figures_are_those_of_leaving_each_run_out():
    model = mixed_model()
    data, check, predicted = model.pool.data, model.validate(), {}
    for member in model.pool.members:
        folds = [kriging(member, data.take(np.delete(np.arange(12), i)), data.X[[i]]) for i in range(12)]
        mean, variance = np.array([(m[0], c[0, 0]) for m, c in folds]).T
        z = member.link.latent(data.y)
        variance += member.noise(data.X, z)
        predicted[member.name] = member.link.moments(mean, variance)[0]
        own = check.members[member.name]
        assert own.q2 == pytest.approx(r2_score(data.y, predicted[member.name]), abs=1e-5)
        assert own.coverage == np.mean(abs(z - mean) <= 1.96 * np.sqrt(variance))
    mixed = sum(weight * predicted[name] for name, weight in model.weights.items())
    assert check.rmse == pytest.approx(np.sqrt(np.mean((mixed - data.y) ** 2)), rel=1e-5)
    assert check.q2 == pytest.approx(r2_score(check.observed, check.predicted))


def test_the_verdict_tells_signal_from_noise():
    X = design(30)
    assert "closely" in str(sd.fit(X, response(X), pool=sd.GP()).validate())
    assert "no better than the mean" in str(sd.fit(X, np.random.default_rng(0).random(30), pool=sd.GP()).validate())


def test_no_figures_are_made_up():
    assert "too few runs" in str(sd.fit([0, 1, 1], [1, 2, 3]).validate())
    equal = sd.fit(design(6), np.ones(6)).validate()
    assert np.isnan(equal.q2)
    assert "All results are equal" in str(equal)


def test_pure_noise_is_never_said_to_be_explained():
    for seed in range(8):
        figures = sd.fit(design(12, 3, seed), np.random.default_rng(seed).standard_normal(12)).validate()
        assert "better than the mean" in str(figures)
