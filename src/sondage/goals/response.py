"""A quantity's posterior over designs, and how much of it a run would reveal.

With no uncertain inputs a design is a run, and the posterior is the pool's. Otherwise it is that of the risk.
Goals are written against `Response`, so they need not know which.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import ndtri
from scipy.stats import qmc

from sondage.arrays import Array, blocks
from sondage.goals.goal import Belief
from sondage.goals.quantities import Limit, Quantity
from sondage.goals.risk import Mean
from sondage.goals.risk_paths import ANCHORS, RiskPaths, RiskView
from sondage.gp.links import Affine, Link
from sondage.gp.member import View
from sondage.space import Space
from sondage.surrogate.information import run_noises
from sondage.surrogate.mixture import Mixture
from sondage.surrogate.pool import Pool, joint_draws

NUMBERS_PER_BLOCK, POINTS_PER_BLOCK = 200_000, 96
# Outcomes in the tail that decides a risk, and in all: few to steer the search, more for the answer.
ROUGH, FINE = (6, 2 * ANCHORS), (48, 512)
MOST_OUTCOMES = 16_384
MOST_RISK_MEMBERS = 3


class Response:
    cost = 1  # of one design, in points predicted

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

    def noise(self, X: Array, law: Mixture) -> Array:
        """The variance, in the output's units, that hides a design's value from any one run."""
        pairs = zip(self.pool.members, law.latent_means, strict=True)
        noises = [m.noise(X, z) * np.exp(2 * m.link.log_slope(z).clip(-300, 300)) for m, z in pairs]
        return np.asarray(self.pool.weights @ noises)

    def margin(self, X: Array, limit: Limit) -> Array:
        """The normal score of the probability that each design obeys the limit."""
        return self.predict(X).margin(limit.level, -limit.quantity.worse)

    def draws(self, X: Array, count: int, rng: np.random.Generator) -> Array:
        return joint_draws(lambda member: self.view(member, X), self.links, self.pool.weights, (count, len(X)), rng)

    def _runs(self, X: Array) -> tuple[list[View], Array, Array, Array]:
        sources, weights = self.pool.sources(self.depth), self.pool.weights
        runs = [source.at(X) for source in sources]
        spreads = np.array([run.variance for run in runs]) + run_noises(sources, weights, X, runs)
        return runs, *_linearised([source.link for source in sources], weights, runs, spreads)

    def share(self, X: Array) -> Array:
        """Of the top fidelity's variance at each point, what a run at that same point would remove."""
        if self.depth not in self.pool.depths:
            return np.zeros(len(X))
        members, weights, shares = self.pool.members, self.pool.weights, np.empty(len(X))
        for block in blocks(len(X), POINTS_PER_BLOCK):
            views = [member.at(X[block]) for member in members]
            slopes, gaps, variance = _linearised([m.link for m in members], weights, views, [v.variance for v in views])
            runs, run_slopes, run_gaps, run_variance = self._runs(X[block])
            within = [run.covariance(view).diagonal() for run, view in zip(runs, views, strict=True)]
            shares[block] = (weights @ (within * slopes * run_slopes + gaps * run_gaps)) ** 2 / variance / run_variance
        return np.minimum(shares, 1)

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

        size = NUMBERS_PER_BLOCK // (len(designs) * min(self.cost, ANCHORS))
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


class RiskResponse(Response):
    def __init__(
        self, pool: Pool, quantity: Quantity, space: Space, fine: bool, rng: np.random.Generator, depth: int = 0
    ) -> None:
        kept = np.argsort(-pool.weights, kind="stable")[:MOST_RISK_MEMBERS]
        super().__init__(pool.keeping(kept), depth)
        self.links = [Affine(0.0, 1.0)] * len(kept)
        tail, fewest = FINE if fine else ROUGH
        needed = max(int(tail / (quantity.risk or Mean()).tail), fewest)
        self.cost = min(1 << (needed - 1).bit_length(), MOST_OUTCOMES)
        sample = outcomes(space, self.cost, rng)
        self.paths = [RiskPaths(member, quantity, space.uncertain, sample, fine, rng) for member in self.pool.members]

    def view(self, member: int, X: Array) -> RiskView:
        return self.paths[member].at(X)

    def run_view(self, view: View, X: Array) -> RiskView:
        return RiskView(view, X[:, None], np.ones((len(X), 1)), view.mean, view.variance)

    def informative(self, X: Array) -> Array:
        return self.view(0, X).points.reshape(-1, X.shape[1])

    def predict(self, X: Array) -> Mixture:
        means, variances = np.empty((2, len(self.paths), len(X)))
        for j in range(len(self.paths)):
            for block in blocks(len(X), 64):
                view = self.view(j, X[block])
                means[j, block], variances[j, block] = view.mean, view.variance
        return Mixture(self.pool.weights, self.links, means, variances)

    def noise(self, X: Array, law: Mixture) -> Array:
        return np.zeros(len(X))


def outcomes(space: Space, count: int, rng: np.random.Generator) -> Array:
    """Quasi-random points whose uncertain inputs follow their laws, one in the middle of each equal slice."""
    scores = np.zeros((count, len(space)))
    uniform = qmc.Sobol(int(space.uncertain.sum()), rng=rng).random(count)
    scores[:, space.uncertain] = ndtri((np.floor(uniform * count) + 0.5) / count)
    return space.from_scores(scores)


def response(belief: Belief, quantity: Quantity, fine: bool = False) -> Response:
    pool, space = belief.pools[quantity.output], belief.region.space
    if space.uncertain.any():
        return RiskResponse(pool, quantity, space, fine, belief.random(1), belief.depth)
    return Response(pool, belief.depth)
