"""A member's posterior for the risk R(x) of its response Y(x, ξ), from sample paths over a fixed sample of ξ.

Paths are drawn jointly at a few anchors among the ξ, and kriged to the rest. R is then taken as Gaussian, with the
paths' mean and variance. By Stein's lemma its covariance with anything Gaussian is that of Σ E[∂R/∂zₛ]·zₛ, which
is kept as a loading on each anchor.
"""

from dataclasses import dataclass

import numpy as np

from sondage.arrays import Array, Indices, blocks
from sondage.goals.outcomes import Outcomes
from sondage.goals.risk import Risk
from sondage.gp.linalg import independent_rows
from sondage.gp.member import Member, View

ANCHORS = 16
PATHS = 32
PARTS = 4
POINTS_PER_BLOCK = 512


@dataclass(frozen=True)
class RiskView:
    """In the output's units, at m designs."""

    anchors: View  # m × A points
    points: Array  # (m, A, d)
    loadings: Array  # (m, A)
    mean: Array
    variance: Array

    def covariance(self, other: "RiskView") -> Array:
        K = self.anchors.covariance(other.anchors).reshape(*self.loadings.shape, *other.loadings.shape)
        joint: Array = np.einsum("ia,iaj->ij", self.loadings, np.vecdot(K, other.loadings))
        if other is self:
            np.fill_diagonal(joint, self.variance)
        return joint

    def take(self, rows: Indices | slice) -> "RiskView":
        places = np.arange(self.loadings.size).reshape(self.loadings.shape)[rows].ravel()
        parts = self.points, self.loadings, self.mean, self.variance
        return RiskView(self.anchors.take(places), *(part[rows] for part in parts))


class RiskPaths:
    """With `fine`, variances include the error of taking the risk over a sample, which no run can lower."""

    def __init__(
        self, member: Member, risk: Risk, worse: float, outcomes: Outcomes, fine: bool, rng: np.random.Generator
    ) -> None:
        self.member, self.risk, self.worse, self.outcomes, self.fine = member, risk, worse, outcomes, fine
        # The same antithetic draws at every design make R a smooth function of x.
        draws = rng.standard_normal((PATHS // 2, ANCHORS + outcomes.size))
        self.shared, self.own = np.split(np.vstack([draws, -draws]), [ANCHORS], axis=1)
        self._known: dict[bytes, tuple[Array, ...]] = {}

    def at(self, X: Array) -> RiskView:
        points, loadings, mean, variance = self.moments(X)
        return RiskView(self.member.at(points.reshape(-1, X.shape[1])), points, loadings, mean, variance)

    def moments(self, X: Array) -> list[Array]:
        """The anchors, their loadings, and the risk's mean and variance. Each design is worked out once."""
        keys = [x.tobytes() for x in X[:, ~self.outcomes.uncertain]]
        new = list({key: i for i, key in enumerate(keys) if key not in self._known}.values())
        for rows in (new[block] for block in blocks(len(new), POINTS_PER_BLOCK // self.outcomes.size)):
            found = self._moments(self.outcomes.of(X[rows], self.member, self.worse))
            self._known.update(zip((keys[i] for i in rows), zip(*found, strict=True), strict=True))
        return [np.array([self._known[key][part] for key in keys]) for part in range(4)]

    def _anchors(self, mean: Array, variance: Array) -> Indices:
        """Half of them span the law, and half the outcomes that may be the worst."""
        half, tail = ANCHORS // 2, int(1.5 * self.risk.tail * self.outcomes.count)
        doubtful = half + np.argsort((-self.worse * mean - np.sqrt(variance))[:, half:])[:, : max(tail, half)]
        return np.hstack(
            [np.tile(np.arange(half), (len(mean), 1)), doubtful[:, :: doubtful.shape[1] // half][:, :half]]
        )

    def _roots(self, view: View, anchors: Indices) -> tuple[Array, Array]:
        """By design: what makes the anchors independent, and the outcomes' covariances with those independent parts."""
        size = self.outcomes.size
        whiteners, covariances = np.zeros((len(anchors), ANCHORS, ANCHORS)), np.empty((len(anchors), ANCHORS, size))
        for i, rows in enumerate(anchors):
            own = view.take(slice(i * size, (i + 1) * size))
            covariances[i] = own.take(rows).covariance(own)
            order, whitener = independent_rows(covariances[i][:, rows], self.member.rounding)
            whiteners[i][: len(order), order] = whitener
        return whiteners, whiteners @ covariances

    def _moments(self, X: Array) -> tuple[Array, ...]:
        """X is (designs, outcomes, d). Paths add a middle axis."""
        view, link, count = self.member.at(X.reshape(-1, X.shape[2])), self.member.link, self.outcomes.count
        mean, own_variance = view.mean.reshape(X.shape[:2]), view.variance.reshape(X.shape[:2])
        anchors = self._anchors(mean, own_variance)
        whiteners, roots = self._roots(view, anchors)
        rest = np.sqrt(np.maximum(own_variance - (roots * roots).sum(axis=1), 0))

        deviations = self.shared @ roots + self.own * rest[:, None]
        latent = mean[:, None] + deviations
        outcomes = link.output(latent)
        slopes = self.risk.slopes(self.worse * outcomes, count)
        risks = np.vecdot(slopes, outcomes)
        by_latent = (slopes * np.exp(link.log_slope(latent).clip(max=200))).mean(axis=1)
        # The linear part of the variance is exact, and only what is left comes from the few paths.
        linear, left = np.vecdot(roots, by_latent[:, None]), risks - np.vecdot(deviations, by_latent[:, None])
        variance = np.vecdot(linear, linear) + ((rest * by_latent) ** 2).sum(axis=1) + left.var(axis=1)
        if self.fine:
            # Parts of a Sobol sample scatter more than the whole is wrong, so this error is on the safe side.
            parts = self.risk(self.worse * link.output(mean).reshape(len(X), PARTS, -1))
            variance += parts.var(axis=1, ddof=1) / PARTS
        floor = own_variance.min(axis=1) / count * by_latent.sum(axis=1) ** 2 + 1e-300
        points, loadings = np.take_along_axis(X, anchors[..., None], 1), np.vecdot(whiteners.mT, linear[:, None])
        return points, loadings, risks.mean(axis=1), np.maximum(variance, floor)
