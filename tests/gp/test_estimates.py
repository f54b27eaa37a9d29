import numpy as np
import pytest

from sondage import GP, InputError, SondageError
from sondage.gp.fitting import estimate
from sondage.gp.linalg import cholesky, square_root
from sondage.gp.member import Data
from tests.gp.textbook import STRUCTURES, correlation, runs

NUMERIC = np.zeros(2, bool)


@pytest.mark.parametrize("likelihood", ["restricted", "plain"])
def test_recovers_the_process_that_made_the_data(likelihood):
    rng, spec, lengths = np.random.default_rng(0), GP(likelihood=likelihood), np.array([0.15, 0.8])
    X = rng.random((150, 2))
    root = np.linalg.cholesky(correlation(spec, np.log(lengths), [], X, X, NUMERIC) + 0.05**2 * np.eye(150))
    data = Data(X, 7 + root @ rng.standard_normal(150), None, NUMERIC)
    member = estimate(spec, data).posterior(data)
    np.testing.assert_allclose(np.exp(member.process.kernel_theta), lengths, rtol=0.35)
    assert member.link.moments(0.0, member.noise(X[:1], np.zeros(1)))[1] ** 0.5 == pytest.approx(0.05, rel=0.25)


@pytest.mark.parametrize("structure", STRUCTURES)
@pytest.mark.parametrize("bounds", [(0.01, 0.03), (5, 9), (0.3, 0.3)])
def test_length_scales_stay_within_their_bounds(structure, bounds):
    scales = np.exp(estimate(GP(structure=structure, length_bounds=bounds), runs()).process.kernel_theta)
    lengths = np.append(scales[:3], scales[6:])
    np.testing.assert_allclose(lengths, lengths.clip(*bounds))


@pytest.mark.parametrize(("trend", "power"), [("linear", 1), ("quadratic", 2)])
def test_a_trend_extrapolates_its_own_polynomial(trend, power):
    X = np.random.default_rng(0).random((12, 2))
    data = Data(X, 1 + X**power @ [2, -3], None, NUMERIC)
    member = estimate(GP(trend=trend), data).posterior(data)
    assert member.link.output(member.at(np.array([[5.0, -4.0]])).mean) == pytest.approx(
        1 + 2 * 5**power - 3 * (-4) ** power
    )


def test_a_singular_matrix_gets_a_little_jitter_and_a_sound_one_none():
    assert cholesky(lambda: np.eye(3, order="F"))[1] == 0
    factor, jitter = cholesky(lambda: np.ones((3, 3), order="F"))
    assert 0 < jitter < 1e-9
    np.testing.assert_allclose(factor @ factor.T, 1 + jitter * np.eye(3), rtol=1e-14)


@pytest.mark.parametrize("entry", [2.0, np.nan])
def test_what_is_no_correlation_matrix_is_not_passed_over(entry):
    with pytest.raises(SondageError, match="factorised"):
        cholesky(lambda: np.array([[1, entry], [entry, 1]], order="F"))


@pytest.mark.parametrize("rank", [0, 2, 6])
def test_square_root_of_a_singular_covariance(rank):
    A = np.random.default_rng(0).standard_normal((6, rank))
    root = square_root(A @ A.T)
    np.testing.assert_allclose(root @ root.T, A @ A.T, atol=1e-12)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"kernel": "matern25"}, "'matern25'.*Did you mean"),
        ({"trend": "cubic"}, "'cubic'.*quadratic"),
        ({"structure": 3}, "'3'.*anova"),
        ({"length_bounds": (2, 1)}, r"\(2, 1\).*low ≤ high"),
        ({"length_bounds": 0.5}, r"0.5.*\(low, high\)"),
        ({"length_bounds": (0, float("nan"))}, "nan"),
    ],
)
def test_bad_options_name_the_value_and_the_remedy(options, words):
    with pytest.raises(InputError, match=words):
        GP(**options)
