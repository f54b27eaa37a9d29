import numpy as np
import pytest
from scipy import stats

from sondage.gp.links import Affine, Exponential
from tests.gp.textbook import differences

MEAN, SD = np.array([0.3]), np.array([0.6])
# Each link, with the law of sign × output for that latent Gaussian.
CASES = [
    (Affine(2.0, 3.0), 1, stats.norm(2.9, 1.8)),
    (Exponential(-1.0, 2.0, 1.0), 1, stats.lognorm(0.6, -1, 2 * np.exp(0.3))),
    (Exponential(5.0, 2.0, -1.0), -1, stats.lognorm(0.6, -5, 2 * np.exp(-0.3))),
]
pytestmark = pytest.mark.parametrize(("link", "sign", "law"), CASES, ids=["affine", "floor", "ceiling"])


def test_moments_and_density(link, sign, law):
    np.testing.assert_allclose(np.ravel(link.moments(MEAN, SD**2)), [sign * law.mean(), law.var()])
    z = np.linspace(-2, 2, 5)
    np.testing.assert_allclose(link.latent(link.output(z)), z, atol=1e-12)
    np.testing.assert_allclose(stats.norm(MEAN, SD).logpdf(z) - link.log_slope(z), law.logpdf(sign * link.output(z)))


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize("level", [-3.0, 1.5, 7.0])
def test_excess_on_either_side_and_beyond_the_support(link, sign, law, side, level):
    expected = law.expect(lambda v: side * (sign * v - level), **{"lb" if side == sign else "ub": sign * level})
    assert np.exp(link.log_excess(MEAN, SD, np.array([level]), side)[0]) == pytest.approx(expected, abs=1e-6)


def test_expected_derivatives_are_those_of_the_mean(link, sign, law):
    def derivative(order):
        return lambda m: link.expected_derivative(m, SD**2, order) if order else link.moments(m, SD**2)[0]

    for order in (1, 2, 3):
        assert derivative(order)(MEAN) == pytest.approx(differences(derivative(order - 1), MEAN)[0], abs=1e-6)
