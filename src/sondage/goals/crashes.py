"""Where runs fail, learnt from those that did."""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr

from sondage.arrays import Array, Mask
from sondage.gp.fitting import estimate
from sondage.gp.member import Data
from sondage.gp.spec import GP
from sondage.surrogate.pool import Pool

MOST_RUNS = 600
CAUTION, DISTRUST = 12, 2
CLASSIFIER = GP("matern32", length_bounds=(0.05, 30))


@dataclass(frozen=True)
class Crashes:
    """A GP through +1 at successes and −1 at failures. Failures at random show as noise, and put no place off."""

    pool: Pool

    @staticmethod
    def learn(succeeded: Array, failed: Array, categorical: Mask) -> "Crashes":
        # Both kinds are thinned alike, or failures at random would seem as common as successes.
        share = MOST_RUNS / max(len(succeeded), len(failed))
        succeeded, failed = (X[-max(round(share * len(X)), MOST_RUNS // 6) :] for X in (succeeded, failed))
        labels = np.repeat([1.0, -1.0], [len(succeeded), len(failed)])
        data = Data(np.vstack([succeeded, failed]), labels, None, categorical)
        data = data.take(np.random.default_rng(0).permutation(len(data)))
        return Crashes(Pool([estimate(CLASSIFIER, data, effort=0.5).posterior(data)], np.ones(1), data))

    def margin(self, X: Array) -> Array:
        """The normal score of the probability that a point lies where runs succeed."""
        return self.pool.predict(X).margin(0.0, 1.0)

    def log_success(self, X: Array) -> Array:
        return np.asarray(log_ndtr(self.margin(X)))

    def log_discount(self, X: Array) -> Array:
        """What to multiply a run's gain by. The search presses on the edge, so the plain chance is far too bold."""
        return np.asarray(CAUTION * log_ndtr(self.pool.predict(X, noise=True).margin(0.0, 1.0) / DISTRUST))

    def success(self, X: Array) -> Array:
        return np.exp(self.log_success(X))
