"""The settings of the uncertain inputs over which a design's risk is taken."""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import ndtri
from scipy.stats import qmc

from sondage.arrays import Array
from sondage.gp.member import Member
from sondage.space import Space

INNER_SCOUTS, OUTER_SCOUTS, OUTER_SHARE = 24, 40, 0.2
KEPT = 64


class Outcomes:
    """Quasi-random points whose uncertain inputs follow their laws, one in the middle of each equal slice."""

    def __init__(self, space: Space, count: int, rng: np.random.Generator) -> None:
        self.uncertain, self.count, self.size = space.uncertain, count, count
        scores, uniform = np.zeros((count, len(space))), qmc.Sobol(int(self.uncertain.sum()), rng=rng).random(count)
        scores[:, self.uncertain] = ndtri((np.floor(uniform * count) + 0.5) / count)
        self.sample = space.from_scores(scores)

    def _with(self, X: Array, sample: Array) -> Array:
        return np.where(self.uncertain, sample, X[:, None])

    def of(self, X: Array, member: Member, worse: float) -> Array:
        """(designs, size, d): points that include the worst of each design's `count` outcomes."""
        return self._with(X, self.sample)


class WorstOutcomes(Outcomes):
    """For a risk that a thin tail decides. The member is asked at a few scouts, and a smoother ranks all the rest."""

    def __init__(self, space: Space, count: int, rng: np.random.Generator) -> None:
        super().__init__(space, count, rng)
        Z = self.sample[:, self.uncertain]
        Z = (Z - Z.mean(axis=0)) / (Z.std(axis=0) + 1e-12) / Z.shape[1] ** 0.5
        outer = np.sort(np.argsort(-np.vecdot(Z, Z)[INNER_SCOUTS:])[: int(OUTER_SHARE * count)]) + INNER_SCOUTS
        self.size, self._scouts = KEPT, np.append(np.arange(INNER_SCOUTS), outer[:OUTER_SCOUTS])
        K = (1 + Z[self._scouts] @ Z.T) ** 2 + np.exp(-0.5 * cdist(Z[self._scouts], Z, "sqeuclidean"))
        self._smoother = np.linalg.solve(K[:, self._scouts] + 1e-3 * np.eye(len(K)), K)

    def of(self, X: Array, member: Member, worse: float) -> Array:
        view = member.at(self._with(X, self.sample[self._scouts]).reshape(-1, X.shape[1]))
        feared = (worse * view.mean + np.sqrt(view.variance)).reshape(len(X), -1)
        guessed = (feared - feared.mean(axis=1, keepdims=True)) @ self._smoother
        return self._with(X, self.sample[np.sort(np.argpartition(guessed, -KEPT)[:, -KEPT:])])
