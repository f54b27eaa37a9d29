"""Gaussian tail integrals in logarithms, accurate where the plain formulas underflow or cancel."""

import numpy as np
from scipy.special import erfcx, log_ndtr, ndtr

from sondage.arrays import Array

LOG_ROOT_TWO_PI = 0.5 * np.log(2 * np.pi)
ROOT_HALF_PI, ROOT_HALF = np.sqrt(np.pi / 2), np.sqrt(0.5)
FARTHEST = 1e100


def log_ramp(t: Array) -> Array:
    """log E[(t + Z)₊] = log(φ(t) + tΦ(t)), in the three ranges of Ament et al. (2023)."""
    near, far = np.maximum(t, -5), (-t).clip(5, FARTHEST)
    plain = np.log(near * ndtr(near) + np.exp(-0.5 * np.minimum(near, 40) ** 2 - LOG_ROOT_TWO_PI))
    # 1 − |t|Φ(t)/φ(t) cancels as it tends to 1/t², so from 1,000 on its series takes over.
    share = np.where(far < 1e3, 1 - far * ROOT_HALF_PI * erfcx(far * ROOT_HALF), (1 - 3 / far**2) / far**2)
    return np.asarray(np.where(t > -5, plain, np.log(share) - 0.5 * far**2 - LOG_ROOT_TWO_PI))


def log_exponential_ramp(t: Array, rate: Array) -> Array:
    """log E|exp(rate·(t + Z)₊) − 1|, for a rate of either sign."""
    t = t.clip(-FARTHEST, FARTHEST)
    tail = np.minimum(t, -5)
    # The log of E[exp(rate·(t + Z)) | t + Z > 0]; in the tail, as a ratio of Mills ratios.
    gap = np.where(
        (t < -5) & (rate < 20),
        np.log(erfcx(-(tail + np.minimum(rate, 20)) * ROOT_HALF) / erfcx(-tail * ROOT_HALF)),
        rate * (t + 0.5 * rate) + log_ndtr(t + rate) - log_ndtr(t),
    )
    exact = log_ndtr(t) + np.maximum(gap, 0) + np.log(-np.expm1(-np.maximum(abs(gap), 1e-300)))
    # A gap this small is lost in rounding, and the exponential is then a straight line.
    return np.where(abs(gap) > 1e-7, exact, np.log(abs(rate)) + log_ramp(t))
