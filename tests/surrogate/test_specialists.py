"""What the default pool brings in for jumps, fine detail, many inputs and few noisy runs."""

import numpy as np
import pytest

import sondage as sd
from sondage.gp.cliques import joined
from sondage.gp.member import Data
from sondage.surrogate import selection, specialists
from tests.surrogate.helpers import design, error, response


def coverage(model, X, y):
    return np.mean(abs(model.predict(X).cdf(y) - 0.5) < 0.475)


def test_a_front_is_learnt_far_better_than_by_a_stationary_member():
    def front(X):
        return np.arctan(300 * (X[:, 0] - 0.3 - 0.4 * np.sin(2 * X[:, 1]))) + X[:, 1]

    X, test = design(70), design(1000, seed=1)
    model = sd.fit(X, front(X))
    assert error(model, test, front(test)) < 0.7 * error(sd.fit(X, front(X), pool=sd.GP()), test, front(test))
    assert coverage(model, test, front(test)) > 0.9
    assert sum(weight for name, weight in model.weights.items() if "front" not in name and "regimes" not in name) > 0.05


def test_a_jump_may_lie_anywhere_between_two_runs():
    x = np.linspace(0, 1, 21)[:, None]
    model = sd.fit(x, 1.0 * (x[:, 0] > 0.42), pool=sd.GP(structure="regimes"), weights=[1])
    law = model.predict([[0.2], [0.412], [0.425], [0.438], [0.8]])
    np.testing.assert_allclose(law.mean, [0, 0.25, 0.5, 0.75, 1], atol=0.25)
    assert law.std[1:4].min() > 100 * law.std[[0, 4]].max()


def test_a_study_closes_in_on_a_jump():
    study = sd.Study({"x": (0, 1)}, sd.Learn("y"))
    study.run(lambda x: np.sin(3 * x) + (x > 0.613), budget=22, progress=False)
    X = np.linspace(0, 1, 1001)[:, None]
    assert np.mean(abs(study.model().predict(X).mean - np.sin(3 * X[:, 0]) - (X[:, 0] > 0.613)) > 0.1) < 0.01


def test_a_smooth_response_pays_for_no_regimes():
    X = design(40)
    estimates = selection.default_pool(sd.fit(X, response(X), pool=sd.GP()).pool.data, None)[0]
    assert not {each.spec for each in estimates} & set(specialists.REGIMES)


def test_fine_ripples_are_not_taken_for_noise():
    def rippled(X):
        return np.cos(3 * X[:, 0]) + 0.04 * np.sin(60 * X[:, 0])

    X, test = design(45, 1), design(500, 1, seed=1)
    assert error(sd.fit(X, rippled(X)), test, rippled(test)) < 0.01


def test_few_noisy_runs_are_not_trusted_for_being_interpolated():
    test, found = design(200, 1), []
    for seed in range(8):
        X = design(8, 1, seed)
        y = np.sin(6 * X[:, 0]) + 0.15 * np.random.default_rng(seed).standard_normal(8)
        found.append(coverage(sd.fit(X, y), test, np.sin(6 * test[:, 0])))
    assert np.mean(found) > 0.85


@pytest.mark.parametrize("noise", [0, 0.05])
def test_groups_are_found_among_idle_inputs(noise):
    def sparse(X):
        # The first pair has no effect one input at a time.
        return 8 * (X[:, 3] - 0.5) * (X[:, 17] - 0.5) + np.sin(6 * X[:, 5]) + np.exp(X[:, 8] * np.sin(4 * X[:, 20]))

    X, test = design(150, 25), design(300, 25, seed=1)
    model = sd.fit(X, sparse(X) + noise * np.random.default_rng(0).standard_normal(150))
    assert model.validate().groups == [["x4", "x18"], ["x6"], ["x9", "x21"]]
    assert "x4, x18; x6; x9, x21" in str(model.validate())
    assert error(model, test, sparse(test)) < 0.01 + noise


def test_pairs_join_into_maximal_cliques():
    assert joined([(0, 1), (1, 2), (5,)], [(0, 2), (2, 3), (4,), (1,)]) == [(0, 1, 2), (2, 3), (4,), (5,)]
    assert joined([(0, 1, 2), (1, 2, 3)], [(0, 3)]) == [(0, 1, 2, 3)]


def test_one_late_result_of_the_other_sign_rules_out_the_logarithm():
    X = design(160)
    data = Data(X, np.append(np.exp(4 * X[:-1].sum(axis=1)), -1), None, np.zeros(2, bool))
    assert all(each.spec.output_warp != "log" for each in selection.default_pool(data, None)[0])
