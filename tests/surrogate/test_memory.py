"""Large questions are answered in blocks, which change neither the answer nor much of the memory."""

import tracemalloc

import numpy as np
import pytest

import sondage as sd
from tests.surrogate.helpers import MIXED, design, response

POINTS = np.random.default_rng(0).random((50_000, 2))


@pytest.fixture(scope="module")
def model():
    X = design(150)
    y = response(X) + 0.05 * np.random.default_rng(1).standard_normal(150)
    return sd.fit(X, y, pool=MIXED[:2], weights=[1, 1])


def within_30_megabytes(call):
    """One matrix of these points against the runs, or of candidates against reference points, takes twice that."""
    tracemalloc.start()
    try:
        answer = call()
        assert tracemalloc.get_traced_memory()[1] < 30e6
    finally:
        tracemalloc.stop()
    return answer


@pytest.mark.parametrize(
    "ask",
    [lambda m, X: m.predict(X).std, lambda m, X: m.predict(X).quantile(0.9), lambda m, X: m.gradient(X)],
    ids=["std", "quantile", "gradient"],
)
def test_many_points(model, ask):
    model.predict(POINTS[0]).quantile(0.5)  # What this imports does not count.
    answer = within_30_megabytes(lambda: ask(model, POINTS))
    np.testing.assert_allclose(answer[::7001], ask(model, POINTS[::7001]), rtol=1e-6)


def test_many_candidates_and_reference_points(model):
    gains = within_30_megabytes(lambda: model.value_of_information(POINTS[:1500], POINTS[-5000:]))
    parts = [model.value_of_information(POINTS[:1500:499], part) for part in np.split(POINTS[-5000:], 5)]
    np.testing.assert_allclose(gains[::499], np.mean(parts, axis=0), rtol=1e-2)
