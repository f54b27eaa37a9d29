"""How far out the runs reach in every direction of the uncertain inputs.

A surrogate cannot doubt a way of failing that no run has come near. A flat branch of the failure region that
no run has touched lies outside the runs' convex hull, so the hull bounds what may have been missed.
"""

import numpy as np
from scipy.special import ndtr, ndtri

from sondage.arrays import Array
from sondage.goals.goal import Belief, Criterion
from sondage.goals.rare import FARTHEST

DIRECTIONS = 1024
# A probe goes this many sds beyond the radius that it is to clear, so that it clears its neighbours too.
OVERSHOOT = 1.5


class Exploration:
    """Whether a branch with probability `negligible` could still lie unseen."""

    def __init__(self, belief: Belief, copula_root: Array, negligible: float) -> None:
        region, self.space = belief.region, belief.region.space
        uncertain = self.space.uncertain
        self.root, count = copula_root[np.ix_(uncertain, uncertain)], int(uncertain.sum())
        # A hull that holds a sphere takes exponentially many runs; about two per input hold this share of it.
        self.share, self.radius = 0.9 * min(2 / count, 1) ** 0.5, -float(ndtri(negligible))
        directions = np.random.default_rng([belief.seed, 5]).standard_normal((DIRECTIONS, count))
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        scores = np.zeros((DIRECTIONS, len(self.space)))
        scores[:, uncertain] = (min(self.radius + OVERSHOOT, FARTHEST) * directions @ self.root.T).clip(
            -FARTHEST, FARTHEST
        )
        probes = self.space.snap(self.space.from_scores(scores))

        tried = np.vstack([belief.made, *([belief.crashes.pool.data.X] if belief.crashes else [])])
        reach = (directions @ self._normal(tried).T).max(axis=1)
        # Where no run can go farther out, there is nothing to be done.
        open_ = region.allows(probes) & (np.vecdot(directions, self._normal(probes)) > reach + 0.5)
        reach = np.where(open_ & (region.listed is None), reach, np.inf)
        self.reach, self.probe = float(reach.min()), probes[[reach.argmin()]]

    def _normal(self, X: Array) -> Array:
        """The independent standard normal numbers behind the uncertain inputs."""
        grid = np.linspace(-FARTHEST, FARTHEST, 305)
        columns = self.space.from_scores(np.repeat(grid[:, None], len(self.space), axis=1))
        scores = [np.interp(X[:, i], columns[:, i], grid) for i in np.flatnonzero(self.space.uncertain)]
        return np.asarray(np.linalg.solve(self.root, scores).T)

    @property
    def complete(self) -> bool:
        return bool(self.reach >= self.share * self.radius)

    @property
    def unseen(self) -> float:
        """The probability of the largest branch that the runs leave room for."""
        return float(ndtr(-self.reach / self.share))

    def criterion(self) -> Criterion:
        """A cheap model may lack a branch altogether, so it cannot clear one."""

        def nearness(X: Array) -> Array:
            return np.asarray(-((X - self.probe) ** 2).sum(axis=1))

        return Criterion(nearness, self.probe, candidates=1, climbs=0, minds_crashes=True, top_only=True)
