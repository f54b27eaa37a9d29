import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import sondage as sd
from sondage.gp.linalg import spare_cores, suitable_threads


@pytest.mark.parametrize("fidelity", [None, np.arange(60) % 3 == 0], ids=["one fidelity", "two"])
def test_threads_change_no_prediction(fidelity):
    rng = np.random.default_rng(0)
    X, points = rng.random((60, 2)), rng.random((9000, 2))
    pool = [sd.GP(), sd.GP("matern32", output_warp="log")]
    model = sd.fit(X, np.exp(np.sin(4 * X).sum(axis=1)), pool=pool, fidelity=None if fidelity is None else 1 * fidelity)
    with suitable_threads(0):
        shared, alone = (model.pool.predict(points, True, threads=threads) for threads in (3, 1))
    np.testing.assert_array_equal([shared.mean, shared.std], [alone.mean, alone.std])


def test_no_core_is_spare_while_runs_are_under_way():
    with threadpool_limits(2):
        assert spare_cores() == 2
        with suitable_threads(0):
            assert spare_cores() == 1
