"""The numerics of a level set: membership, volume, and the two rules for the next run."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtr

from sondage.arrays import Array, Mask
from sondage.goals.designs import encoded_designs, nominal, run_to_learn
from sondage.goals.doubt import Doubt, mass_draws
from sondage.goals.goal import Belief, Criterion
from sondage.goals.quantities import Limit
from sondage.goals.risk_response import response
from sondage.goals.ties import inclusive, tied_runs
from sondage.gp.linalg import suitable_threads
from sondage.surrogate.mixture import Mixture

# Designs that stand for the region: for the search and for the answer; without a risk, and with one.
POPULATION = {False: (2048, 256), True: (16_384, 512)}
DOUBTFUL = (384, 64)
STARTS = 96


class Map:
    def __init__(self, belief: Belief, limit: Limit, alpha: float, fine: bool = False) -> None:
        self.belief, self.alpha, self.space = belief, alpha, belief.region.space
        self.response, self.risky = response(belief, limit.quantity, fine), bool(self.space.uncertain.any())
        self.ties = 0 if self.risky else len(tied_runs(self.response.pool, limit))
        self.limit = inclusive(limit, self.response.pool) if self.ties else limit
        # The answer keeps its points from step to step, so that a change of volume is not sampling error.
        rng = np.random.default_rng([belief.seed, 4]) if fine else belief.random(2)
        self.X = nominal(belief.region.reference(POPULATION[fine][self.risky], rng), self.space)
        self.log_mass = np.full(len(self.X), -np.log(len(self.X)))

    @cached_property
    def law(self) -> Mixture:
        return self.response.predict(self.X)

    @cached_property
    def margins(self) -> Array:
        """A design whose runs crash is not a safe one."""
        return np.where(self.belief.runnable(self.X), self.limit.margin(self.law), -1e6)

    def _cautious(self, X: Array, law: Mixture) -> Mask:
        inside = self.limit.holds(law.mean) & self.belief.runnable(X)
        tail = "upper" if self.limit.quantity.worse > 0 else "lower"
        if self.alpha and inside.any():
            inside[inside] = self.limit.holds(law.take(inside).superquantile(self.alpha, tail))
        return inside

    def contains(self, points: Any) -> Mask:
        X = encoded_designs(points, self.space)
        with suitable_threads(len(self.belief.made)):
            return self._cautious(X, self.response.predict(X)) & self.belief.region.holds(X)

    @cached_property
    def volume(self) -> float:
        return float(self._cautious(self.X, self.law).mean())

    @property
    def misclassified(self) -> float:
        return float(ndtr(-abs(self.margins)).mean())

    def interval(self) -> tuple[float, float]:
        rng = self.belief.random(3)

        def inside(X: Array, count: int) -> Array:
            return np.asarray(self.limit.holds(self.response.draws(X, count, rng)) & self.belief.runnable(X))

        volumes = mass_draws(inside, self.X, self.log_mass, self.margins, 2 * DOUBTFUL[self.risky])
        listed, mean = self.belief.region.listed, min(volumes.mean(), 1)
        if listed is None or len(listed) > len(self.X):
            # Quasi-random points are at least as good as random ones.
            volumes += np.sqrt((mean * (1 - mean) + 1 / len(self.X)) / len(self.X)) * rng.standard_normal(len(volumes))
        low, high = np.quantile(volumes, [0.025, 0.975]).clip(0, 1).tolist()
        return low, high

    def least_misclassification(self) -> Criterion:
        doubt = Doubt(self.response, self.X, self.log_mass, self.margins, DOUBTFUL[self.risky])
        starts = self.response.informative(doubt.starts(STARTS))
        starts = self.belief.random(4).permutation(starts)[: 2 * STARTS]
        return Criterion(lambda X: np.log(doubt(X) + 1e-300), starts, candidates=64)

    def largest_variance(self) -> Criterion:
        """While the set is empty, everywhere counts as inside."""
        inside = self._cautious(self.X, self.law)

        def score(X: Array) -> Array:
            law = self.response.predict(X)
            # Points outside are a last resort, for when every one inside has been run.
            return np.asarray(np.log(law.variance + 1e-300) - 2000 * (inside.any() & ~self._cautious(X, law)))

        starts = self.X[np.lexsort([-self.law.variance, ~inside])[:8]]
        return run_to_learn(Criterion(score, starts), [self.response], self.belief)
