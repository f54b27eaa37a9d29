import numpy as np
import pytest

import sondage as sd
from benchmarks.functions import SUITE

# Ishigami's partial variances for a = 7 and b = 0.1.
V1, V2, V13 = (1 + 0.1 * np.pi**4 / 5) ** 2 / 2, 49 / 8, 0.01 * np.pi**8 * (1 / 18 - 1 / 50)
FIRST, TOTAL = np.array([[V1, V2, 0], [V1 + V13, V2, V13]]) / (V1 + V2 + V13)


def ishigami(runs):
    inputs = dict.fromkeys("abc", (-np.pi, np.pi))
    return sd.fit(*SUITE["Ishigami"].hypercube(runs, 0), inputs=inputs).sensitivity()


def test_fewer_points_give_wider_intervals():
    X = np.random.default_rng(0).random((20, 2))
    model = sd.fit(X, 2 * X[:, 0] + X[:, 1], pool=sd.GP(), inputs={"x1": (0, 1), "x2": (0, 1)})
    (low, high), (least, most) = (model.sensitivity(points=n).total_interval["x1"] for n in (256, 4096))
    assert low < least < 0.8 < most < high
    with pytest.raises(sd.InputError, match="power of 2"):
        model.sensitivity(points=1000)


def test_ishigami_indices_and_intervals_that_narrow_with_more_runs():
    few, many = ishigami(45), ishigami(150)
    np.testing.assert_allclose([[*many.first.values()], [*many.total.values()]], [FIRST, TOTAL], atol=0.015)
    widths = []
    for found in (few, many):
        low, high = np.transpose([*found.first_interval.values(), *found.total_interval.values()])
        assert (low - 0.005 <= np.append(FIRST, TOTAL)).all()
        assert (np.append(FIRST, TOTAL) <= high + 0.005).all()
        widths.append((high - low).mean())
    assert widths[1] < min(0.5 * widths[0], 0.05)
    assert str(many).startswith("a  alone 3")


def test_the_indices_are_those_of_the_whole_pool_and_not_of_its_weightiest_member():
    X = np.random.default_rng(0).random((40, 2))
    pool = [sd.GP("squared_exponential[x1]"), sd.GP()]
    model = sd.fit(X, X.sum(axis=1), pool=pool, weights=[0.6, 0.4], inputs={"x1": (0, 1), "x2": (0, 1)})
    axis = (np.arange(60) + 0.5) / 60
    means = model.predict(np.reshape(np.meshgrid(axis, axis), (2, -1)).T).mean.reshape(60, 60)
    share = means.mean(axis=1).var() / means.var()
    assert share > 0.1
    assert model.sensitivity().first["x2"] == pytest.approx(share, abs=0.01)


def test_laws_and_categories_weigh_their_inputs():
    rng = np.random.default_rng(0)
    table = {"load": rng.uniform(-7, 7, 30), "alloy": rng.choice(["a", "b"], 30), "idle": rng.random(30)}
    y = table["load"] + 2.0 * (table["alloy"] == "a")
    found = sd.fit(table, y, inputs={"load": sd.Normal(0, 2)}).sensitivity()
    assert found.first == pytest.approx({"load": 0.8, "alloy": 0.2, "idle": 0}, abs=0.01)


def test_one_input_has_it_all_and_equal_results_are_refused():
    assert sd.fit([0, 1, 2, 3, 4], [0, 1, 4, 9, 16]).sensitivity().total["x1"] == pytest.approx(1, abs=0.02)
    with pytest.raises(sd.InputError, match="All results are equal"):
        sd.fit([0, 1, 2], [5, 5, 5]).sensitivity()
    with pytest.raises(sd.InputError, match="no effect of the inputs"):
        sd.fit([1, 1, 1], [4, 5, 6]).sensitivity()
