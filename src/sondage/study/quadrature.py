"""Nested rules for a mean over uncertain inputs: the points of a smaller rule are the first of a larger one."""

import numpy as np
from scipy.special import ndtri
from scipy.stats import qmc

from sondage.arrays import Array

BITS, OWN_BITS = 30, 5
# This puts the first pair about one standard deviation to either side, where Gauss's two-point rule has it.
FIRST_SHIFT = 0.7
GOLDEN = (5**0.5 - 1) / 2


def nested_points(count: int, dimension: int) -> Array:
    """Sobol points in the unit cube, each followed by its mirror image.

    Nothing here is random: a study's runs count only as long as they lie on these very points.
    """
    pairs = (count + 1) // 2
    sobol = qmc.Sobol(dimension, scramble=False, bits=BITS).random_base2((pairs - 1).bit_length())[:pairs]
    # A digital shift. Its ending, 0.101010… in binary, keeps the points off the edges of their strata.
    own = ((FIRST_SHIFT + GOLDEN * np.arange(dimension)) % 1 * 2**OWN_BITS).astype(int)
    shift = ((own + 2 / 3) * 2 ** (BITS - OWN_BITS)).astype(int)
    half = ((sobol * 2**BITS).astype(int) ^ shift) / 2**BITS
    # With the first input in its upper half, points and images fill different strata.
    half[:, 0] = (1 + half[:, 0]) / 2
    return np.asarray(np.stack([half, 1 - half], axis=1).reshape(-1, dimension)[:count])


def weights(uniform: Array) -> Array:
    """As near to equal as can be, while exact for as much of a quadratic in the normal scores as the points allow."""
    scores = ndtri(uniform)
    count, dimension = scores.shape
    first, second = np.triu_indices(dimension, 1) if dimension**2 < 2 * count else ([], [])
    terms = [np.ones((count, 1)), scores, scores**2 - 1, scores[:, first] * scores[:, second]]
    for used in (4, 3, 2):
        basis = np.hstack(terms[:used]).T
        means = np.eye(1, len(basis))[0]
        found = np.linalg.lstsq(basis, means)[0]
        if np.allclose(basis @ found, means) and found.min() > 0:
            return np.asarray(found)
    return np.full(count, 1 / count)
