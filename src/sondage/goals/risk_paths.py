"""A member's posterior for the risk R(x) of its response Y(x, ξ), from sample paths over a fixed sample of ξ.

Paths are drawn jointly at a few anchors among the ξ, and kriged to the rest. R is then taken as Gaussian, with the
paths' mean and variance. By Stein's lemma its covariance with anything Gaussian is that of Σ E[∂R/∂zₛ]·zₛ, which
is kept as a loading on each anchor.
"""

from dataclasses import dataclass

import numpy as np

from sondage.arrays import Array, Indices, Mask
from sondage.goals.quantities import Quantity
from sondage.goals.risk import Mean
from sondage.gp.linalg import independent_rows
from sondage.gp.member import Member, View

ANCHORS = 16
PATHS = 32
PARTS = 4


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
        self, member: Member, quantity: Quantity, uncertain: Mask, sample: Array, fine: bool, rng: np.random.Generator
    ) -> None:
        self.member, self.risk, self.worse = member, quantity.risk or Mean(), quantity.worse
        self.uncertain, self.sample, self.fine = uncertain, sample, fine
        # The same antithetic draws at every design make R a smooth function of x.
        draws = rng.standard_normal((PATHS // 2, ANCHORS + len(sample)))
        self.shared, self.own = np.split(np.vstack([draws, -draws]), [ANCHORS], axis=1)
        self._known: dict[bytes, tuple[Array, Array, float, float]] = {}

    def at(self, X: Array) -> RiskView:
        points, loadings, mean, variance = map(np.array, zip(*map(self._at_design, X), strict=True))
        return RiskView(self.member.at(points.reshape(-1, X.shape[1])), points, loadings, mean, variance)

    def _at_design(self, x: Array) -> tuple[Array, Array, float, float]:
        key = x[~self.uncertain].tobytes()
        if key not in self._known:
            self._known[key] = self._moments(np.where(self.uncertain, self.sample, x))
        return self._known[key]

    def _moments(self, X: Array) -> tuple[Array, Array, float, float]:
        view, link = self.member.at(X), self.member.link
        # Half the anchors span the law, and half the outcomes that may be the worst.
        doubtful = np.argsort(-self.worse * view.mean - np.sqrt(view.variance))
        doubtful = doubtful[doubtful >= ANCHORS // 2][: max(int(1.5 * self.risk.tail * len(X)), ANCHORS // 2)]
        anchors = np.append(np.arange(ANCHORS // 2), doubtful[:: len(doubtful) // (ANCHORS // 2)][: ANCHORS // 2])
        covariance = view.take(anchors).covariance(view)
        order, whitener = independent_rows(covariance[:, anchors], self.member.rounding)
        root = whitener @ covariance[order]
        rest = np.sqrt(np.maximum(view.variance - (root * root).sum(axis=0), 0))

        deviations = self.shared[:, : len(order)] @ root + self.own * rest
        outcomes = link.output(view.mean + deviations)
        slopes = self.risk.slopes(self.worse * outcomes)
        risks = np.vecdot(slopes, outcomes)
        by_latent = (slopes * np.exp(link.log_slope(view.mean + deviations).clip(max=200))).mean(axis=0)
        # The linear part of the variance is exact, and only what is left comes from the few paths.
        linear, left = root @ by_latent, risks - deviations @ by_latent
        variance = linear @ linear + np.sum((rest * by_latent) ** 2) + left.var()
        if self.fine:
            # Parts of a Sobol sample scatter more than the whole is wrong, so this error is on the safe side.
            variance += self.risk(self.worse * link.output(view.mean).reshape(PARTS, -1)).var(ddof=1) / PARTS
        loadings = np.zeros(ANCHORS)
        loadings[order] = linear @ whitener
        floor = view.variance.min() / len(X) * by_latent.sum() ** 2 + 1e-300
        return X[anchors], loadings, float(risks.mean()), max(float(variance), floor)
