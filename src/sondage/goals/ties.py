"""Results that exactly equal a limit or each other, as counts, flags and clipped outputs do.

A model's rounding alone would put each on one side or the other.
"""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from sondage.arrays import Array, Mask
from sondage.goals.quantities import Limit
from sondage.surrogate.pool import Pool

ROUNDING_SDS = 5
MOST_SLACK = 1e-3  # of the output's spread


def tied_runs(pool: Pool, limit: Limit) -> Array:
    return np.asarray(pool.data.X[pool.data.y == limit.level])


def is_tied(X: Array, pool: Pool, limit: Limit) -> Mask:
    """Which points are runs that gave the limit itself, unless the model puts that down to noise."""
    runs = tied_runs(pool, limit)
    if not len(runs):
        return np.zeros(len(X), bool)
    believed = {x.tobytes() for x in runs[limit.margin(pool.predict(runs)) > -3]}
    return np.array([x.tobytes() in believed for x in X], bool)


def levelled(X: Array, pool: Pool) -> Array:
    """The predicted means at runs, averaged among those whose results were equal."""
    # The nearest row, since of two runs that all but coincide the pool keeps one.
    sites = pool.data.sites[KDTree(pool.data.X).query(X)[1]]
    results = np.bincount(pool.data.sites, pool.data.y)[sites] / np.bincount(pool.data.sites)[sites]
    groups = np.unique(results, return_inverse=True)[1]
    return np.asarray((np.bincount(groups, pool.predict(X).mean) / np.bincount(groups))[groups])


def inclusive(limit: Limit, pool: Pool) -> Limit:
    """The limit, moved just past the model's rounding if some run gave it exactly."""
    runs, worse = tied_runs(pool, limit), limit.quantity.worse
    if not len(runs):
        return limit
    law, beyond = pool.predict(runs), worse * (pool.data.y - limit.level)
    most = (beyond[beyond > 0] / 2).min(initial=MOST_SLACK * pool.spread)
    slack = min((abs(law.mean - limit.level) + ROUNDING_SDS * law.std).max(), most)
    return replace(limit, level=limit.level + worse * float(slack))
