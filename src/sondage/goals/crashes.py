"""Where runs fail, learnt from those that did."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from sondage.arrays import Array, Mask
from sondage.gp.fitting import estimate
from sondage.gp.member import Data, Member
from sondage.gp.spec import GP

MOST_RUNS = 600
CLASSIFIER = GP("matern32", length_bounds=(0.05, 30))


@dataclass(frozen=True)
class Crashes:
    """A GP through +1 at successes and −1 at failures. Failures at random show as noise, and put no place off."""

    member: Member

    @staticmethod
    def learn(succeeded: Array, failed: Array, categorical: Mask) -> "Crashes":
        succeeded, failed = succeeded[-MOST_RUNS:], failed[-MOST_RUNS:]
        labels = np.repeat([1.0, -1.0], [len(succeeded), len(failed)])
        data = Data(np.vstack([succeeded, failed]), labels, None, categorical)
        data = data.take(np.random.default_rng(0).permutation(len(data)))
        return Crashes(estimate(CLASSIFIER, data, effort=0.5).posterior(data))

    def success(self, X: Array) -> Array:
        """The probability that a run succeeds."""
        view = self.member.at(X)
        margin = view.mean - self.member.link.latent(np.zeros(1))
        return np.asarray(ndtr(margin / np.sqrt(view.variance + self.member.noise(X, view.mean))))
