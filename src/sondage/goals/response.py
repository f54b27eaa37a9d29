"""A quantity's posterior over designs, and how much of it a run would reveal.

With no uncertain inputs a design is a run, and the posterior is the pool's. Otherwise it is that of the risk.
Goals are written against `Response`, so they need not know which.
"""

from collections.abc import Callable, Sequence

import numpy as np

from sondage.arrays import Array, blocks
from sondage.goals.quantities import Limit
from sondage.gp.links import Link
from sondage.gp.member import View
from sondage.surrogate.information import run_noises
from sondage.surrogate.mixture import Mixture
from sondage.surrogate.pool import Pool, joint_draws

NUMBERS_PER_BLOCK, POINTS_PER_BLOCK = 200_000, 96


def heaviest(pool: Pool, most: int, enough: float = 1.0) -> Pool:
    """Of so many members at most, the weightiest first; or of fewer, if they have `enough` of the weight."""
    order = np.argsort(-pool.weights, kind="stable")[:most]
    return pool.keeping(order[: np.searchsorted(pool.weights[order].cumsum(), enough) + 1])


class Response:
    points_per_design = 1  # in a view

    def __init__(self, pool: Pool, depth: int = 0) -> None:
        """`depth` is that of the runs to come. The response itself is always the top fidelity's."""
        self.pool, self.depth = pool, depth
        self.links: Sequence[Link] = [member.link for member in pool.members]

    def view(self, member: int, X: Array) -> View:
        return self.pool.members[member].at(X)

    def run_view(self, view: View, X: Array) -> View:
        """A member's view of runs, in the form that `view` has covariances with."""
        return view

    def informative(self, X: Array) -> Array:
        """Runs that are likely to tell most about these designs."""
        return X

    def predict(self, X: Array) -> Mixture:
        return self.pool.predict(X)

    def sketch(self, X: Array, crude: bool = False) -> Array:
        """A quick guess at the means, good enough to rank designs by. A `crude` one is quicker still."""
        return self.predict(X).mean

    def noise(self, X: Array, law: Mixture) -> Array:
        """The variance, in the output's units, that hides a design's value from any one run."""
        pairs = zip(self.pool.members, law.latent_means, strict=True)
        noises = [m.noise(X, z) * np.exp(2 * m.link.log_slope(z).clip(-300, 300)) for m, z in pairs]
        return np.asarray(self.pool.weights @ noises)

    def margin(self, X: Array, limit: Limit) -> Array:
        """The normal score of the probability that each design obeys the limit."""
        return limit.margin(self.predict(X))

    def draws(self, X: Array, count: int, rng: np.random.Generator) -> Array:
        return joint_draws(lambda member: self.view(member, X), self.links, self.pool.weights, (count, len(X)), rng)

    def _runs(self, X: Array, runs: list[View] | None = None) -> tuple[list[View], Array, Array, Array]:
        sources, weights = self.pool.sources(self.depth), self.pool.weights
        runs = runs or [source.at(X) for source in sources]
        spreads = np.array([run.variance for run in runs]) + run_noises(sources, weights, X, runs)
        return runs, *_linearised([source.link for source in sources], weights, runs, spreads)

    def revealing(self, X: Array) -> tuple[Mixture, Array]:
        """The top fidelity's law at each point, and the share of its variance that a run at that point would remove."""
        if self.depth not in self.pool.depths:
            return self.predict(X), np.zeros(len(X))
        members, weights, shares = self.pool.members, self.pool.weights, np.empty(len(X))
        means, variances = np.empty((2, len(members), len(X)))
        for block in blocks(len(X), POINTS_PER_BLOCK * (1 if self.depth else 4)):
            views = [member.at(X[block]) for member in members]
            means[:, block], variances[:, block] = [v.mean for v in views], [v.variance for v in views]
            slopes, gaps, variance = _linearised(self.links, weights, views, variances[:, block])
            runs, run_slopes, run_gaps, run_variance = self._runs(X[block], None if self.depth else views)
            within = [v.variance if r is v else r.covariance(v).diagonal() for r, v in zip(runs, views, strict=True)]
            shares[block] = (weights @ (within * slopes * run_slopes + gaps * run_gaps)) ** 2 / variance / run_variance
        return Mixture(weights, self.links, means, variances), np.minimum(shares, 1)

    def insight(self, designs: Array) -> Callable[[Array], Array]:
        """Gives (runs, designs): the share of each design's variance that each run would remove.

        The pool is taken as one Gaussian process with its mean and covariance, so members' disagreement counts.
        """
        if self.depth not in self.pool.depths:
            return lambda X: np.zeros((len(X), len(designs)))
        weights = self.pool.weights
        views = [self.view(j, designs) for j in range(len(weights))]
        slopes, gaps, variance = _linearised(self.links, weights, views, [view.variance for view in views])
        slopes, gaps = slopes / np.sqrt(variance), gaps / np.sqrt(variance)

        def shares(X: Array) -> Array:
            runs, run_slopes, run_gaps, run_variance = self._runs(X)
            total = (run_gaps.T * weights) @ gaps
            for j, (run, view) in enumerate(zip(runs, views, strict=True)):
                total += self.run_view(run, X).covariance(view) * slopes[j] * (weights[j] * run_slopes[j])[:, None]
            return np.asarray(np.minimum(total**2 / run_variance[:, None], 1))

        size = NUMBERS_PER_BLOCK // (len(designs) * self.points_per_design)
        return lambda X: np.vstack([shares(X[block]) for block in blocks(len(X), size)])


def _linearised(
    links: Sequence[Link], weights: Array, views: Sequence[View], variances: Sequence[Array] | Array
) -> tuple[Array, Array, Array]:
    """Each member's slope and its distance from the pool's centre, (q, m), and the pool's variance."""
    pairs = list(zip(links, views, strict=True))
    slopes = np.exp(np.array([link.log_slope(view.mean) for link, view in pairs]).clip(-300, 300))
    centres = np.array([link.output(view.mean) for link, view in pairs])
    gaps = centres - weights @ centres
    return slopes, gaps, weights @ (slopes**2 * variances + gaps**2) + 1e-300
