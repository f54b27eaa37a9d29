import numpy as np
import pytest
from scipy.integrate import quad
from scipy.stats import norm

from sondage.gp.tails import log_exponential_ramp, log_ramp

SCORES = [3.0, 0.0, -4.9, -5.1, -30.0, -999.0, -1001.0, -1e5]


def by_quadrature(gain, t):
    """log ∫ gain(u) φ(u − t) du over u > 0, with φ(t) taken out so that nothing underflows."""
    scale = 1 / max(-t, 1)
    integral = quad(lambda s: gain(s * scale) * np.exp(t * s * scale - (s * scale) ** 2 / 2), 0, 40, epsabs=0)[0]
    return np.log(integral * scale) + norm.logpdf(t)


@pytest.mark.parametrize("t", SCORES)
def test_ramp(t):
    assert log_ramp(np.array(t)) == pytest.approx(by_quadrature(lambda u: u, t), abs=1e-5)


@pytest.mark.parametrize("t", SCORES)
@pytest.mark.parametrize("rate", [-3, -0.1, -1e-9, 1e-9, 1e-4, 2])
def test_exponential_ramp(t, rate):
    expected = by_quadrature(lambda u: abs(np.expm1(rate * u)), t)
    assert log_exponential_ramp(np.array(t), np.array(rate)) == pytest.approx(expected, abs=1e-4)


def test_both_stay_finite_and_ordered_over_a_hundred_decades():
    t = np.concatenate([-np.logspace(50, -3, 400), np.logspace(-3, 50, 400)])
    for values in (log_ramp(t), log_exponential_ramp(t, np.full_like(t, 0.5))):
        assert np.isfinite(values).all()
        assert (np.diff(values) > 0).all()
