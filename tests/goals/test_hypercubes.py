import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import qmc

from sondage.goals.hypercubes import changes, even_hypercube, factors


def test_each_exchange_changes_the_discrepancy_as_scipy_finds():
    X = np.random.default_rng(0).random((6, 2))
    (own, pairs), (own_rest, pairs_rest) = factors(X[:, 0]), factors(X[:, 1])
    for (i, j), change in np.ndenumerate(changes(own, own_rest, pairs, pairs_rest)):
        exchanged = X.copy()
        exchanged[[i, j], 0] = X[[j, i], 0]
        assert change == pytest.approx(qmc.discrepancy(exchanged) - qmc.discrepancy(X), abs=1e-12)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(1, 40), st.integers(1, 6), st.integers(0, 100))
def test_every_input_has_one_run_in_each_stratum(count, inputs, seed):
    strata = np.sort((even_hypercube(count, inputs, seed) * count).astype(int), axis=0)
    assert (strata == np.arange(count)[:, None]).all()


def test_it_is_more_even_than_the_best_of_many_plain_hypercubes():
    plain = [qmc.discrepancy(qmc.LatinHypercube(5, seed=seed).random(20)) for seed in range(200)]
    assert qmc.discrepancy(even_hypercube(20, 5, 0)) < min(plain)
