"""Metropolis moves along a thin, curved ridge, as the posterior has where the measurements fix only some directions.

A straight step leaves such a ridge at once. Here each point keeps its offset from the crest, in widths, and the crest
is followed by Newton's method. That is a change of coordinates with a known Jacobian, so the moves are exact however
well the crest is found.
"""

from collections.abc import Callable

import numpy as np

from sondage.arrays import Array
from sondage.goals.calibration.sampling import applied
from sondage.squares import least_squares

FRAMES, NEWTON_STEPS, MOVES = 24, 4, 5
# A direction is across the ridge if the likelihood is this many times narrower in it than the prior.
THIN = 8.0

# From (m, d) points to (m, k) gaps in sds of the noise, and the log of the factor by which doubt widens that noise.
Ridge = Callable[[Array], tuple[Array, Array]]


def glided(
    U: Array, ridge: Ridge, log_density: Callable[[Array], Array], steps: Array, rng: np.random.Generator
) -> Array:
    """`steps` are for finite differences, and 0 for the columns that stay as they are."""
    frames = least_squares(lambda U, _: ridge(U)[0], rng.choice(U, FRAMES), steps, rounds=0)
    sharpness, axes = np.linalg.eigh(frames.slopes @ frames.slopes.mT)
    thin = sharpness > THIN**2
    if not 0 < np.median(thin.sum(axis=1)) < np.count_nonzero(steps):
        return U
    own = rng.integers(FRAMES, size=len(U))
    across = (axes * thin[:, None]) @ axes.mT
    newton = (axes * (thin / sharpness.clip(1))[:, None]) @ axes.mT @ frames.slopes
    centres, dimensions = frames.X[own], thin.sum(axis=1)[own]

    def along(vectors: Array) -> Array:
        return vectors - applied(across, own, vectors)

    def crest(U: Array) -> tuple[Array, Array]:
        top = centres + along(U - centres)
        for _ in range(NEWTON_STEPS):
            gaps, log_width = ridge(top)
            top = top - applied(newton, own, gaps.clip(-1e12, 1e12))
        return top, log_width

    U, state = U.copy(), (*crest(U), log_density(U))
    for _ in range(MOVES):
        stride = 10 ** rng.uniform(-0.8, 0.3, (len(U), 1))
        top, log_width = crest(U + along(stride * rng.standard_normal(U.shape) * (steps > 0)))
        growth = log_width - state[1]
        trial = top + (U - state[0]) * np.exp(growth)[:, None]
        found = top, log_width, log_density(trial)
        taken = found[2] - state[2] + dimensions * growth > -rng.exponential(size=len(U))
        for kept, new in zip((U, *state), (trial, *found), strict=True):
            kept[taken] = new[taken]
    return U
