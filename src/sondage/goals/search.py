"""Finding the run with the highest score, in any region and without gradients."""

import numpy as np
from scipy.spatial import KDTree

from sondage.arrays import Array
from sondage.goals.goal import Criterion
from sondage.space import Region

CANDIDATES = 192
MOST_LISTED_CANDIDATES = 1024
LEADERS = 4
TRIALS_PER_ROUND = 48
# The size of the moves in each round of polishing, as a share of an input's range.
STEPS = (0.15, 0.08, 0.03)
SAME_RUN = 1e-7


def untaken(X: Array, taken: Array) -> Array:
    """The distinct points of X that are none of the taken ones."""
    X = X[np.sort(np.unique(X, axis=0, return_index=True)[1])]
    return X[KDTree(taken).query(X, p=np.inf)[0] > SAME_RUN] if len(taken) and len(X) else X


def candidates(region: Region, taken: Array, rng: np.random.Generator) -> Array:
    if region.listed is not None:
        return untaken(rng.permutation(region.listed), taken)[:MOST_LISTED_CANDIDATES]
    return untaken(region.cover(CANDIDATES, rng), taken)


def near(leaders: Array, step: float, region: Region, rng: np.random.Generator) -> Array:
    """Moves of a few inputs at a time. A moved input that has few settings may jump to any of them."""
    X = leaders[np.arange(TRIALS_PER_ROUND) % len(leaders)]
    moved = rng.random(X.shape) < max(0.4, 1.5 / X.shape[1])
    coarse = np.array([kind.settings * step < 1 for kind in region.space.inputs.values()]) | region.space.categorical
    jumped = np.where(rng.random(X.shape) < 0.3, region.space.cover(rng.random(X.shape)), X)
    trials = np.where(coarse, jumped, X + step * rng.standard_normal(X.shape))
    # An uncertain input has no bounds; polishing stays where the candidates were drawn.
    trials = np.where(region.space.categorical, trials, trials.clip(0, 1))
    return region.admit(np.where(moved, trials, X))


def best_run(score: Criterion, region: Region, taken: Array, rng: np.random.Generator) -> Array:
    """One row, or none if every run that may be made is taken."""
    X = candidates(region, taken, rng)
    if not len(X):
        return X
    scores = score(X)
    for step in STEPS if region.listed is None else ():
        trials = untaken(near(X[np.argsort(-scores)[:LEADERS]], step, region, rng), taken)
        X, scores = np.vstack([X, trials]), np.append(scores, score(trials))
    return X[[scores.argmax()]]
