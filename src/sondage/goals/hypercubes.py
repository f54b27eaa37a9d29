"""Latin hypercubes of low centred discrepancy (Hickernell, 1998), by exchanges within a column.

SciPy's version tries one exchange at a time, and takes a second where this takes milliseconds.
"""

from functools import lru_cache

import numpy as np

from sondage.arrays import Array

MOST_IMPROVED_RUNS, EXCHANGES_PER_VALUE, MOST_EXCHANGES = 200, 2, 300


def factors(column: Array) -> tuple[Array, Array]:
    """One input's factors in the discrepancy's sum over points, and in its sum over pairs of points."""
    off = abs(column - 0.5)
    return 1 + 0.5 * off * (1 - off), 1 + 0.5 * (off[:, None] + off - abs(column[:, None] - column))


def changes(own: Array, own_rest: Array, pairs: Array, pairs_rest: Array) -> Array:
    """(n, n): how much the squared discrepancy changes if two points exchange this input. `rest` is the others'."""

    def exchanged(table: Array) -> Array:
        return np.asarray(table + table.T - table.diagonal() - table.diagonal()[:, None])

    # Terms between the two points themselves are not exchanged like the rest, hence the product.
    by_pair = 2 * exchanged(pairs_rest @ pairs) + exchanged(pairs_rest) * exchanged(pairs)
    return np.asarray(by_pair / len(own) ** 2 - 2 * exchanged(np.outer(own_rest, own)) / len(own))


@lru_cache(16)
def even_hypercube(count: int, inputs: int, seed: int) -> Array:
    rng = np.random.default_rng([seed, 0])
    X = (rng.permuted(np.tile(np.arange(count), (inputs, 1)), axis=1) + rng.random((inputs, count))) / count
    if 2 < count <= MOST_IMPROVED_RUNS and inputs > 1:
        own, pairs = np.ones(count), np.ones((count, count))
        for column in X:
            each = factors(column)
            own, pairs = own * each[0], pairs * each[1]
        for turn in range(min(EXCHANGES_PER_VALUE * X.size, MOST_EXCHANGES)):
            column = X[turn % inputs]
            before = factors(column)
            own, pairs = own / before[0], pairs / before[1]
            i, j = divmod(int(changes(before[0], own, before[1], pairs).argmin()), count)
            column[[i, j]] = column[[j, i]]
            after = factors(column)
            own, pairs = own * after[0], pairs * after[1]
    X.flags.writeable = False
    return np.asarray(X.T)
