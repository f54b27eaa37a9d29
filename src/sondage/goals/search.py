"""Finding the run with the highest score, in any region: candidates, moves around the best, then a climb."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.spatial import KDTree

from sondage.arrays import Array, Mask
from sondage.goals.crashes import Crashes
from sondage.goals.goal import Criterion
from sondage.space import Region

LISTED_PER_CANDIDATE = 12
LEADERS = 4
# The size of the moves in each round, as a share of an input's range.
STEPS = (0.15, 0.08, 0.03)
CLIMB_EVALUATIONS, APART = 15, 0.15
# In this many inputs or more, random moves end well short of the peak, so even a dear score gets one short climb.
MANY_INPUTS, POINTS_IN_A_SHORT_CLIMB = 4, 500
DIFFERENCE = 1e-5
SAME_RUN = 1e-7

Score = Callable[[Array], Array]


def untaken(X: Array, taken: Array) -> Array:
    """The distinct points of X that are none of the taken ones."""
    X = X[list({x.tobytes(): i for i, x in enumerate(X + 0.0)}.values())]
    if not len(taken) or not len(X):
        return X
    tree = KDTree(taken, balanced_tree=False)
    return np.asarray(X[tree.query(X, p=np.inf, distance_upper_bound=2 * SAME_RUN)[0] > SAME_RUN])


def coarse(region: Region, step: float) -> Mask:
    """The inputs that have too few settings to move by such a step."""
    few = np.array([kind.settings * step < 1 for kind in region.space.inputs.values()])
    return np.asarray(few | region.space.categorical)


def near(leaders: Array, count: int, step: float, free: Mask, region: Region, rng: np.random.Generator) -> Array:
    """Moves of a few inputs at a time. A moved input that has few settings may jump to any of them."""
    X = leaders[np.arange(count) % len(leaders)]
    moved = free & (rng.random(X.shape) < max(0.4, 1.5 / free.sum()))
    jumped = np.where(rng.random(X.shape) < 0.3, region.space.cover(rng.random(X.shape)), X)
    # An uncertain input has no bounds, so moves go no farther out than the goal's own starts.
    stepped = (X + step * rng.standard_normal(X.shape)).clip(np.minimum(X, 0), np.maximum(X, 1))
    return region.admit(np.where(moved, np.where(coarse(region, step), jumped, stepped), X))


def around(centres: Array, count: int, decades: tuple[float, float], free: Mask, rng: np.random.Generator) -> Array:
    """The centres, and others at all distances from them between two powers of ten."""
    X = centres[np.arange(count) % len(centres)]
    return np.vstack([centres, X + 10 ** rng.uniform(*decades, (count, 1)) * rng.standard_normal(X.shape) * free])


def climb(score: Score, start: Array, free: Mask, region: Region, evaluations: int) -> Array:
    """The points that L-BFGS-B visits. All the differences for a gradient are scored in one call, at little cost."""
    offsets = DIFFERENCE * np.eye(len(start))[free]
    offsets, visited = np.vstack([0 * start, offsets, -offsets]), []

    def loss(values: Array) -> tuple[float, Array]:
        X = start + offsets
        X[:, free] += values - start[free]
        X = region.space.plausible(region.polytope.mend(X) if region.polytope else X)
        visited.append(X[0])
        scores = score(X)
        ahead, behind = scores[1:].reshape(2, -1)
        return -scores[0], (behind - ahead) / (2 * DIFFERENCE)

    # L-BFGS-B's first step has length 1, which would leave the peak, so lengths are counted in fiftieths.
    def scaled(values: Array) -> tuple[float, Array]:
        value, gradient = loss(values / 50)
        return value, gradient / 50

    options = {"maxfun": evaluations, "ftol": 1e-9, "gtol": 1e-6, "maxls": 8}
    bounds = Bounds(50 * np.minimum(start[free], 0), 50 * np.maximum(start[free], 1))
    minimize(scaled, 50 * start[free], jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    return region.admit(np.array(visited))


def climbs(criterion: Criterion, inputs: int) -> list[int]:
    """The number of gradients in each."""
    if criterion.smooth:
        return [CLIMB_EVALUATIONS] * criterion.climbs * (inputs > 0)
    evaluations = min(POINTS_IN_A_SHORT_CLIMB // (2 * inputs + 1) + 1, CLIMB_EVALUATIONS)
    return [evaluations] * (criterion.climbs > 0 and inputs >= MANY_INPUTS)


def scored(criterion: Criterion, crashes: Crashes | None, X: Array) -> Array:
    if not len(X):
        return np.empty(0)
    caution = crashes.log_discount(X) if crashes and not criterion.minds_crashes else 0
    return np.asarray(np.nan_to_num(criterion.score(X), nan=-1e100).clip(-1e100, 1e100) + caution)


def best_run(
    criterion: Criterion, region: Region, taken: Array, rng: np.random.Generator, crashes: Crashes | None = None
) -> Array:
    """One row, or none if every run that may be made is taken."""
    score = partial(scored, criterion, crashes)
    if region.listed is not None:
        X = untaken(rng.permutation(region.listed), taken)[: LISTED_PER_CANDIDATE * max(criterion.candidates, 128)]
        return X[[score(X).argmax()]] if len(X) else X

    starts = taken[:0] if criterion.starts is None or not len(criterion.starts) else region.admit(criterion.starts)
    X = untaken(np.vstack([starts, region.cover(criterion.candidates, rng)]), taken)
    if not len(X):
        return X
    scores, free = score(X), np.ones(X.shape[1], bool) if criterion.free is None else criterion.free
    for step in STEPS:
        trials = untaken(near(X[np.argsort(-scores)[:LEADERS]], criterion.trials, step, free, region, rng), taken)
        X, scores = np.vstack([X, trials]), np.append(scores, score(trials))
    free, remaining = free & ~coarse(region, STEPS[-1]), np.argsort(-scores)
    for evaluations in climbs(criterion, int(free.sum())):
        if len(remaining):
            start = X[remaining[0]]
            remaining = remaining[abs(X[remaining] - start).max(axis=1) > APART]
            trials = untaken(climb(score, start, free, region, evaluations), taken)
            X, scores = np.vstack([X, trials]), np.append(scores, score(trials))
    return X[[scores.argmax()]]
