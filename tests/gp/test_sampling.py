import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.special import softmax

import sondage as sd
from sondage.gp.boundary_doubt import confined_normals
from sondage.gp.convergence import diagnosis
from sondage.gp.draws import sampled
from sondage.gp.fitting import estimate
from sondage.gp.member import Data
from tests.gp.textbook import PROFILES


def test_draws_agree_with_integration_on_a_grid():
    """Over the length scale, the nugget and the process variance, with a flat prior on the mean."""
    x, y = np.array([0, 0.1, 0.3, 0.35, 0.6, 0.8, 0.85, 1]), np.array([0.1, 0.7, 1, 0.7, 0.1, -1, -0.7, -0.9])
    spec, data = sd.GP(noise_prior="noisy", length_bounds=(0.05, 2)), Data(x[:, None], y, None, np.zeros(1, bool))
    draws = sampled(estimate(spec, data), data, 400, np.random.default_rng(0))
    found = np.array([[*each.theta, np.log(each.process.variance * y.var())] for each in draws.estimates])

    grid, logs, variances = [], [], np.linspace(-5, 6, 40)
    for length in np.linspace(np.log(0.05), np.log(2), 61)[1::2]:
        K = np.vectorize(PROFILES["matern52"])(abs(x[:, None] - x) / np.exp(length))
        for nugget in np.linspace(-10, 2, 30):
            P = np.linalg.inv(K + np.exp(nugget) * np.eye(8))
            residual = y @ P @ y - (P @ y).sum() ** 2 / P.sum()
            prior = ((length - np.log(0.4)) ** 2 + (nugget + 4) ** 2) / 1.5**2
            rest = np.log(P.sum()) - np.linalg.slogdet(P)[1] + prior
            logs += list(-0.5 * (residual * np.exp(-variances) + 7 * variances + rest))
            grid += [(length, nugget, variance) for variance in variances]
    mean = softmax(logs) @ grid
    spread = np.sqrt(softmax(logs) @ (grid - mean) ** 2)
    assert draws.diagnostics["converged"]
    assert (abs(found.mean(axis=0) - mean) < 0.25 * spread).all()
    np.testing.assert_allclose(found.std(axis=0), spread, rtol=0.2)


@pytest.mark.parametrize("memory", [0, 0.8])
def test_diagnostics_of_an_autoregression(memory):
    draws = lfilter([1], [1, -memory], np.random.default_rng(0).standard_normal((4, 4000)))
    r_hat, effective = diagnosis(draws)
    assert r_hat < 1.01
    assert effective == pytest.approx(draws.size * (1 - memory) / (1 + memory), rel=0.2)
    assert diagnosis(draws + draws.std() * np.arange(4)[:, None])[0] > 1.3


def test_confined_draws_fill_a_thin_region():
    low, high = np.array([0.5, -np.inf]), np.array([0.5001, np.inf])
    along, across = (
        confined_normals(np.array([[1.0, 1], [1, -1]]), low, high, np.full(2, 0.25002)) @ [[1, 1], [1, -1]]
    ).T
    assert ((along >= 0.5) & (along <= 0.5001)).all()
    assert across.std() == pytest.approx(np.sqrt(2), rel=0.35)


def test_the_default_pool_can_be_sampled_and_says_how_well():
    X = np.linspace(0, 1, 9)[:, None]
    model = sd.fit(X, np.abs(X[:, 0] - 0.3), hyperparameters="mcmc")
    assert set(model.diagnostics) == set(model.weights)
    assert all(figures["effective_draws"] > 20 for figures in model.diagnostics.values())
    assert len(model.pool.members) >= 4 * len(model.weights)


def test_mcmc_is_refused_where_it_cannot_run():
    X = np.random.default_rng(0).random((1001, 1))
    with pytest.raises(sd.InputError, match=r"1,001 distinct runs.*leave out"):
        sd.fit(X, X[:, 0], hyperparameters="mcmc")
    with pytest.raises(sd.InputError, match="exact members"):
        sd.fit(X, X[:, 0], pool=sd.GP(approximation="vecchia"), hyperparameters="mcmc")
