"""The first runs, chosen before there is a model."""

import numpy as np
from scipy.spatial.distance import cdist

from sondage.arrays import Array
from sondage.goals.goal import Opening
from sondage.goals.hypercubes import even_hypercube
from sondage.goals.schedule import Runs, Schedule
from sondage.goals.search import untaken
from sondage.space import Region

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


def hypercube(region: Region, count: int, reach: float | None, seed: int) -> Array:
    space = region.space
    uniform = even_hypercube(count, len(space), seed).copy()
    if reach is None:
        return space.draw(uniform)
    return np.where(space.uncertain, space.from_scores(reach * (2 * uniform - 1)), space.draw(uniform))


def first_runs(region: Region, opening: Opening, count: int, taken: Array, seed: int, size: int) -> Array:
    """Up to `count` runs of a first design of `size`, which is the same however many are asked for at a time."""
    size = size if len(taken) else max(size, count)
    rng, chosen = np.random.default_rng([seed, 0]), taken[:0]
    if len(taken) < size:
        plain = not region.rules and region.candidates is None
        design = untaken(
            hypercube(region, size, opening.reach, seed) if plain else spread_out(region, size, taken[:0], rng), taken
        )
        chosen = design[farthest_first(design, taken, min(count, size - len(taken)), region)]
    if len(chosen) == count:
        return chosen
    rng = np.random.default_rng([seed, 0, len(taken)])
    return np.vstack([chosen, spread_out(region, count - len(chosen), np.vstack([taken, chosen]), rng)])


def nested_runs(region: Region, count: int, taken: Array, cheaper: Array) -> Array:
    """Up to `count` runs far apart among those of a cheaper fidelity, so that the two can be compared exactly."""
    X = untaken(cheaper[region.holds(cheaper)], taken)
    if region.listed is not None:
        X = X[(distances(X, region.listed, region) == 0).any(axis=1)]
    return X[farthest_first(X, taken, count, region)]


def opening_runs(
    region: Region, opening: Opening, count: int, taken: Runs, schedule: Schedule, seed: int, hopeful: list[int] | None
) -> Runs:
    """Up to `count` runs of the first design, cheapest level first.

    While there is no model, more follow blindly, and `hopeful` lists where that makes sense: the cheap levels
    that have or await a result, and the top if it awaits one. Otherwise the next run is at the top.
    """
    sizes, chosen = schedule.opening(opening.size(region.space)), taken.take(slice(0))
    top = len(sizes) - 1

    def add(level: int, wanted: int) -> Runs:
        so_far, now = taken + chosen, schedule.after(chosen.levels)
        wanted, own = now.room(level, max(min(wanted, count - len(chosen)), 0)), so_far.at(level)
        X = nested_runs(region, wanted, own, so_far.at(level - 1)) if wanted else own[:0]
        if len(X) < wanted:
            X = np.vstack([X, first_runs(region, opening, wanted - len(X), np.vstack([own, X]), seed, sizes[level])])
        return chosen + Runs.of(X, level)

    if not top:
        return add(0, sizes[0] - len(taken) if hopeful is None else count)
    for level, size in enumerate(sizes):
        chosen = add(level, size - schedule.made[level])
    while hopeful is not None and len(chosen) < count:
        alive, before = sorted({*hopeful, *chosen.levels.tolist()}), len(chosen)
        levels = schedule.after(chosen.levels).allowed(alive) if top in alive else [top]
        chosen = add(levels[0], 1) if levels else chosen
        if len(chosen) == before:
            break
    return chosen
