"""Input gradients for members that have no formula for them."""

from collections.abc import Callable

import numpy as np

from sondage.arrays import Array, Mask
from sondage.gp.member import View

# A long step with a rule of fourth order, since the mean of an ill-conditioned fit carries rounding noise.
STEP = 2e-4
OFFSETS, FACTORS = np.array([-2.0, -1, 1, 2]), np.array([1, -8, 8, -1]) / 12


def differenced(at: Callable[[Array], View], X: Array, categorical: Mask) -> tuple[Array, Array]:
    """(m, d) derivatives of the mean and of the variance; 0 for categories."""
    slopes = np.zeros((2, *X.shape))
    for i in np.flatnonzero(~categorical):
        moved = np.tile(X, (len(OFFSETS), 1, 1))
        moved[:, :, i] += STEP * OFFSETS[:, None]
        view = at(moved.reshape(-1, X.shape[1]))
        slopes[:, :, i] = FACTORS @ np.reshape([view.mean, view.variance], (2, len(OFFSETS), len(X))) / STEP
    return slopes[0], slopes[1]
