"""Finding the run with the highest score, in any region: candidates, moves around the best, then a climb."""

from collections.abc import Callable
from dataclasses import dataclass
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
APART, DIFFERENCE = 0.15, 1e-5
# In this many inputs or more, random moves end well short of the peak, so even a dear score gets one short climb.
MANY_INPUTS = 4
SAME_RUN = 1e-7

Score = Callable[[Array], Array]


@dataclass(frozen=True)
class Pace:
    gradients: int
    first_step: float
    least_gain: float  # in the score, for which the climb goes on
    both_sides: bool  # of each difference


THOROUGH, SHORT = Pace(15, 0.02, 1e-9, True), Pace(7, 0.2, 5e-4, False)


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


def climb(score: Score, start: Array, free: Mask, region: Region, pace: Pace) -> Array:
    """The points that L-BFGS-B visits. All the differences for a gradient are scored in one call."""
    # On the face of a linear rule, one side alone would give a slope along the face that is not there.
    sides = np.array([1.0, -1.0] if pace.both_sides or region.polytope else [1.0])
    offsets = np.vstack([0 * start, *(side * DIFFERENCE * np.eye(len(start))[free] for side in sides)])
    visited, heights = [], []

    # L-BFGS-B's first step has length 1, so lengths are counted in first steps.
    def loss(steps: Array) -> tuple[float, Array]:
        X = start + offsets
        X[:, free] += steps * pace.first_step - start[free]
        X = region.space.plausible(region.polytope.mend(X) if region.polytope else X)
        scores = score(X)
        visited.append(X[0])
        heights.append(scores[0])
        slopes = sides @ (scores[1:].reshape(len(sides), -1) - scores[0]) / (len(sides) * DIFFERENCE)
        return heights[0] - scores[0], -slopes * pace.first_step

    low, first, high = np.array([np.minimum(start, 0), start, np.maximum(start, 1)])[:, free] / pace.first_step
    options = {"maxfun": pace.gradients, "ftol": pace.least_gain, "gtol": 1e-6, "maxls": 8}
    minimize(loss, first, jac=True, method="L-BFGS-B", bounds=Bounds(low, high), options=options)
    return region.admit(np.array(visited))


def climbs(criterion: Criterion, inputs: int) -> list[Pace]:
    if criterion.smooth:
        return [THOROUGH] * criterion.climbs * (inputs > 0)
    return [SHORT] * (criterion.climbs > 0 and inputs >= MANY_INPUTS)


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
    for pace in climbs(criterion, int(free.sum())):
        if len(remaining):
            start = X[remaining[0]]
            remaining = remaining[abs(X[remaining] - start).max(axis=1) > APART]
            trials = untaken(climb(score, start, free, region, pace), taken)
            X, scores = np.vstack([X, trials]), np.append(scores, score(trials))
    return X[[scores.argmax()]]
