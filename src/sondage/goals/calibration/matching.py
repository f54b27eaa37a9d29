"""The inputs that match best, and the noise to judge a match by."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from sondage.arrays import Array, Indices, Mask
from sondage.goals.calibration.mismatch import Gaps, Mismatch
from sondage.goals.search import coarse, untaken
from sondage.squares import least_squares

SURVEY, LEADERS = 256, 4
DIFFERENCE = 1e-5
# An unbounded input is followed this far, in columns: nine standard deviations.
FARTHEST = 1.5
# With no noise given, it is taken to lie between these shares of the outputs' spread,
NOISE_RANGE = 1e-3, 0.05
# but the best inputs are sought as if it could be this small.
LEAST_NOISE = 1e-6
HOPEFUL_SDS = 3

# From the gaps at some points, and the start that each came from, to the terms whose squares are to be small.
Terms = Callable[[Gaps, Indices], Array]


class Matching:
    """Misfits are weighed against the inputs' laws by a noise, which is in the misfit's units."""

    def __init__(self, mismatch: Mismatch) -> None:
        self.mismatch, self.belief, self.fine = mismatch, mismatch.belief, mismatch.fine
        self.region, self.space = self.belief.region, self.belief.region.space
        self.tried = self.belief.tried
        self.count, kinds = len(mismatch.outputs), self.space.inputs.values()
        self.stepped = np.array([kind.settings < np.inf or kind.counts for kind in kinds])
        self.few = coarse(self.region, 0.05) | np.array([kind.counts for kind in kinds]) & self.space.uncertain
        # How many inputs have a law that prefers some values.
        self.priors = int(self.space.surprise(np.outer([0.1, 0.6], np.ones(len(kinds)))).any(axis=0).sum())

    def allows(self, X: Array) -> Mask:
        return self.region.allows(X) & self.belief.runnable(X)

    @cached_property
    def survey(self) -> tuple[Array, Gaps]:
        """The runs, and points from all over the prior; or every point, where they are listed."""
        listed = self.region.listed
        if listed is not None and self.fine:
            runnable = self.belief.runnable(listed)
            X = listed[runnable] if runnable.any() else listed
        else:
            X = np.vstack([self.tried, self.belief.reference(SURVEY * (4 if self.fine else 1))])
        return X, self.mismatch.at(X)

    def _lawful(self, X: Array) -> Array:
        X = self.space.snap(X)
        return self.region.polytope.mend(X) if self.region.polytope else X

    def descend(self, starts: Array, terms: Terms) -> Array:
        """Least squares from each start, with the prior's terms added. Grids are ignored first, and then held fixed."""
        if self.region.candidates is not None:
            return starts
        stepped, unbounded = self.stepped, ~self.region.bounded & ~self.stepped
        high = np.where(self.space.categorical, np.inf, np.where(unbounded, 0.5 + FARTHEST, 1.0))
        bounds, X = (np.where(unbounded, 0.5 - FARTHEST, 0.0), high), starts

        def residuals(X: Array, rows: Indices) -> Array:
            lawful = self._lawful(X)
            inside = np.where(stepped, X, lawful)
            values = np.hstack([terms(self.mismatch.at(inside), rows), self.space.surprise(inside), X - inside])
            return np.where(self.allows(lawful)[:, None], values, np.nan)

        for fixed in [self.space.categorical, stepped][: 1 + (stepped > self.space.categorical).any()]:
            X = self._lawful(least_squares(residuals, X, DIFFERENCE * ~fixed, bounds, 25 if self.fine else 8).X)
        return np.where(self.allows(X)[:, None], X, starts)

    def loss(self, X: Array, gaps: Gaps, noise: float) -> Array:
        """Twice the expected negative log posterior, up to a constant."""
        return np.asarray(self.count * (gaps.misfit / noise) ** 2 + (self.space.surprise(X) ** 2).sum(axis=1))

    def polished(self, starts: Array, noise: float) -> Array:
        """The nearest minimum of the loss to each start. The models' doubt counts, which keeps it near the runs."""
        X = self.descend(starts, lambda gaps, _: np.hstack([gaps.mean, gaps.sd]) / noise)
        both = np.vstack([starts, X])
        before, after = self.loss(both, self.mismatch.at(both), noise).reshape(2, -1)
        return np.where((after < before)[:, None], X, starts)

    def _leaders(self, noise: float) -> Array:
        X, gaps = self.survey
        X, count = X[np.argsort(self.loss(X, gaps, noise))], LEADERS * (4 if self.fine else 1)
        # The best of each category is tried too, since no descent leads from one to another.
        firsts = np.unique(X[:, self.few], axis=0, return_index=True)[1]
        return untaken(np.vstack([X[:count], X[np.sort(firsts)[: 2 * count]]]), X[:0])

    @cached_property
    def _settled(self) -> tuple[Array, float]:
        known = self.mismatch.knows_noise
        noise = 1.0 if known else max(0.3 * float(self.survey[1].misfit.min()), LEAST_NOISE)
        X = self._leaders(noise)
        # An unknown noise and the best inputs depend on each other through the prior, if there is one.
        for _ in range(3 if not known and self.fine and self.priors else 1):
            X = self.polished(X, noise)
            gaps = self.mismatch.at(X)
            order = np.argsort(self.loss(X, gaps, noise))
            X, left = X[order], float(np.sqrt(np.mean(gaps.mean[order[0]] ** 2)))
            noise = 1.0 if known else max(left, LEAST_NOISE)
        return X, left

    @property
    def minima(self) -> Array:
        """The best first."""
        return self._settled[0]

    @property
    def left(self) -> float:
        """The misfit that the best inputs are predicted to leave, without the models' doubt."""
        return self._settled[1]

    @property
    def noise(self) -> float:
        return 1.0 if self.mismatch.knows_noise else max(self.left, LEAST_NOISE)

    def stands(self, tolerance: float) -> bool:
        """Whether the best misfit of the runs is out of the tolerance's reach, and all but the least there is."""
        X = np.vstack([self.survey[0], self.minima, self.plausible(max(self.left, LEAST_NOISE), 16, 0.0)])
        gaps = self.mismatch.at(X)
        hoped = np.sqrt(((abs(gaps.mean) - HOPEFUL_SDS * gaps.sd).clip(0) ** 2).mean(axis=1)).min()
        return bool(hoped > max(tolerance, 0.9 * self.reached))

    @cached_property
    def reached(self) -> float:
        """The least misfit among the runs."""
        return float(self.mismatch.at(self.tried).misfit.min()) if len(self.tried) else np.inf

    def plausible(self, noise: float, count: int, scatter: float) -> Array:
        """Points, from all over, at which the models' doubt and the noise come closest to explaining the gaps.

        Each aims at measurements that are `scatter` sds off at random, so that they spread over what is plausible.
        """
        (X, gaps), rng = self.survey, self.belief.random(7)
        order = np.argsort((gaps.whitened(noise)[0] ** 2).sum(axis=1))
        starts = np.vstack([self.minima[[0] * (count // 4)], X[order[: count // 2]], rng.permutation(X)[: count // 4]])
        offsets = scatter * rng.standard_normal((len(starts), self.count))
        return self.descend(starts, lambda gaps, rows: gaps.whitened(noise)[0] + offsets[rows])
