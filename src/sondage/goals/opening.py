"""The first runs, chosen before there is a model."""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.stats import qmc

from sondage.arrays import Array
from sondage.goals.goal import Opening
from sondage.goals.search import untaken
from sondage.space import Region

MOST_OPTIMISED_RUNS = 200
POINTS_PER_RUN = 30
CENTRING_ROUNDS = 8


def distances(A: Array, B: Array, region: Region) -> Array:
    """Squared, with different categories a whole range apart."""
    categorical = region.space.categorical
    total: Array = cdist(A * ~categorical, B * ~categorical, "sqeuclidean")
    for i in categorical.nonzero()[0]:
        total += A[:, i, None] != B[:, i]
    return total


def farthest_first(X: Array, taken: Array, count: int, region: Region) -> list[int]:
    """Positions in X of up to `count` points, each as far as can be from the taken ones and those before it."""
    room, chosen = distances(X, taken, region).min(axis=1, initial=np.inf), []
    for _ in range(min(count, len(X))):
        chosen.append(int(room.argmax()))
        room = np.minimum(room, distances(X, X[chosen[-1:]], region)[:, 0])
    return chosen


def spread_out(region: Region, count: int, taken: Array, rng: np.random.Generator) -> Array:
    """Up to `count` new points that fill the gaps between the taken ones, in a region of any shape."""
    size = min(max(POINTS_PER_RUN * count, 512), 4 * count + 4096)
    X = untaken(region.reference(size, rng) if region.listed is None else rng.permutation(region.listed), taken)[:size]
    chosen = farthest_first(X, taken, count, region)
    # The farthest points hug the boundary; each moves to the middle of the points nearest to it.
    for _ in range(CENTRING_ROUNDS if chosen else 0):
        nearest = distances(X, np.vstack([X[chosen], taken]), region).argmin(axis=1)
        for i in range(len(chosen)):
            cell = (nearest == i).nonzero()[0][:200]
            chosen[i] = int(cell[distances(X[cell], X[cell], region).sum(axis=1).argmin()])
    return X[chosen]


def hypercube(region: Region, count: int, reach: float | None, rng: np.random.Generator) -> Array:
    """A Latin hypercube of low discrepancy (Fang's centred measure)."""
    optimization = "random-cd" if 2 < count <= MOST_OPTIMISED_RUNS and len(region.space) > 1 else None
    space = region.space
    uniform = qmc.LatinHypercube(len(space), optimization=optimization, rng=rng).random(count)
    if reach is None:
        return space.draw(uniform)
    return np.where(space.uncertain, space.from_scores(reach * (2 * uniform - 1)), space.draw(uniform))


def first_runs(region: Region, opening: Opening, count: int, taken: Array, seed: int) -> Array:
    """Up to `count` runs of the first design, which is the same however many are asked for at a time."""
    size = opening.size(region.space) if len(taken) else max(opening.size(region.space), count)
    rng, chosen = np.random.default_rng([seed, 0]), taken[:0]
    if len(taken) < size:
        plain = not region.rules and region.candidates is None
        design = untaken(
            hypercube(region, size, opening.reach, rng) if plain else spread_out(region, size, taken[:0], rng), taken
        )
        chosen = design[farthest_first(design, taken, min(count, size - len(taken)), region)]
    if len(chosen) == count:
        return chosen
    rng = np.random.default_rng([seed, 0, len(taken)])
    return np.vstack([chosen, spread_out(region, count - len(chosen), np.vstack([taken, chosen]), rng)])
