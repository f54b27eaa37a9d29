"""The posterior of a level that leans on the one below.

The level is its `Relation` at the mean u of the level below, plus ρ(x) = ∂z/∂u times that level's error. In the
coupled scheme the runs are conditioned on with that error's covariance included, which is the block covariance of all
levels, factorised level by level. The recursive scheme leaves it out until prediction. They agree where it is zero,
as on nested designs without noise.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from scipy.spatial import KDTree

from sondage.arrays import Array, Indices
from sondage.gp.differences import differenced
from sondage.gp.kriging import Kriging
from sondage.gp.levels.contract import Beneath, Footing
from sondage.gp.levels.relation import Points, Relation
from sondage.gp.likelihood import SMALLEST_NUGGET
from sondage.gp.linalg import cholesky, invert_factor
from sondage.gp.links import Link
from sondage.gp.member import Data, Source, View

SLOPE_ROUNDS = 2
SAME_RUN = 1e-6
# Among more cheap runs than this, one less makes no difference worth the time of leaving each out.
MOST_ROWS_MISSING_A_TWIN = 4000


class Runs:
    """A level's runs as the level below sees them."""

    def __init__(self, relation: Relation, footing: Footing, data: Data) -> None:
        self.relation, self.data, self.lower = relation, data, footing.blend.at(data.X)
        self.points, self.stretch = (
            relation.points(data.X, self.lower),
            relation.scales.stretch(self.lower.mean, self.lower.variance),
        )
        self.pairs = relation.pairs(self.points, self.points)
        self.latent = relation.scales.link.latent(data.y)
        self.z, self.terms = self.latent - relation.equal * self.points.u, np.ones((len(data), 1))
        self.doubt = self.lower.covariance(self.lower) * np.outer(self.stretch, self.stretch)
        self.doubt *= relation.spec.scheme == "coupled"
        self.rounding = footing.blend.rounding * float(np.mean(self.stretch**2))

    def factor(self, theta: Array, K: Array, slopes: Array) -> tuple[Array, float]:
        """The lower factor of the runs' covariance, and the variance that was added to keep it stable."""
        C = K + np.outer(slopes, slopes) * self.doubt
        size = float(C.diagonal().mean())
        least = SMALLEST_NUGGET * size + float(np.mean(slopes**2)) * self.rounding
        C.flat[:: len(C) + 1] += self.relation.noise(theta, self.latent, self.data.noise) + least
        factor, jitter = cholesky(lambda: (C / size).T)
        return factor * np.sqrt(size), least + jitter * size

    def slopes(self, theta: Array, slope: float) -> tuple[Array, Array]:
        """ρ at the runs, and the loadings that give it anywhere. It sets its own weights, so it is iterated."""
        covariance = self.relation.covariance(theta, self.points, self.points, self.pairs)
        slopes, by_lower = np.full(len(self.z), slope), covariance.by_lower()
        for _ in range(SLOPE_ROUNDS):
            alpha = self.solved(theta, covariance.K, slopes)[0].alpha
            slopes = self.relation.equal + by_lower @ alpha
        return slopes, alpha

    def solved(self, theta: Array, K: Array, slopes: Array) -> tuple[Kriging, float]:
        factor, rounding = self.factor(theta, K, slopes)
        return Kriging.solve(invert_factor(factor), self.terms, self.z), rounding


@dataclass(frozen=True)
class LinkedView:
    member: "Linked"
    lower: View
    points: Points | None  # None for a cheaper level
    slopes: Array
    explained: Array
    trend_doubt: Array
    mean: Array
    variance: Array

    def covariance(self, other: "LinkedView") -> Array:
        K = self.lower.covariance(other.lower)
        K *= other.slopes
        K *= self.slopes[:, None]
        if self.points and other.points:
            K += self.member.relation.covariance(self.member.theta, self.points, other.points).K
        K -= self.explained @ other.explained.T
        K += self.trend_doubt @ other.trend_doubt.T
        return K

    def take(self, rows: Indices | slice) -> "LinkedView":
        parts = self.slopes, self.explained, self.trend_doubt, self.mean, self.variance
        points = self.points and self.points.take(rows)
        return LinkedView(self.member, self.lower.take(rows), points, *(part[rows] for part in parts))


@dataclass(frozen=True, eq=False)
class Linked:
    relation: Relation
    theta: Array
    slope: float  # a typical ρ, from which ρ(x) is iterated
    log_evidence: float
    flexibility: float
    footing: Footing
    data: Data

    def __post_init__(self) -> None:
        # Members that are built in turn then share one view of the level below.
        _ = self._runs

    @cached_property
    def _runs(self) -> Runs:
        return Runs(self.relation, self.footing, self.data)

    @cached_property
    def _slopes(self) -> tuple[Array, Array]:
        return self._runs.slopes(self.theta, self.slope)

    @cached_property
    def _solved(self) -> tuple[Kriging, float]:
        K = self.relation.covariance(self.theta, self._runs.points, self._runs.points).K
        return self._runs.solved(self.theta, K, self._slopes[0])

    @property
    def name(self) -> str:
        return self.relation.spec.label

    @property
    def link(self) -> Link:
        return self.relation.scales.link

    @property
    def rounding(self) -> float:
        return self._solved[1]

    def _view(self, lower: View, X: Array | None, rounding: float) -> LinkedView:
        """At this level's points X, or with None at the cheaper level that `lower` is a view of."""
        relation, runs, (run_slopes, loadings), count = self.relation, self._runs, self._slopes, len(lower.mean)
        points, slopes, cross = None, np.ones(count), np.zeros((count, len(self.data)))
        mean, variance = lower.mean, lower.variance
        if X is not None:
            points = relation.points(X, lower)
            own = relation.covariance(self.theta, points, runs.points)
            slopes, cross = (
                (relation.equal + own.by_lower() @ loadings) * relation.scales.stretch(mean, variance),
                own.K,
            )
            mean, variance = relation.equal * points.u, slopes**2 * variance + relation.diagonal(self.theta, points)
        if relation.spec.scheme == "coupled":
            cross += lower.covariance(runs.lower) * (run_slopes * runs.stretch) * slopes[:, None]
        explained, doubt, shift = self._solved[0].at(cross, np.full((count, 1), float(X is not None)))
        variance = np.maximum(variance - np.vecdot(explained, explained) + doubt[:, 0] ** 2, 0.01 * rounding)
        return LinkedView(self, lower, points, slopes, explained, doubt, mean + shift, variance)

    def at(self, X: Array) -> LinkedView:
        return self._view(self.footing.blend.at(X), X, self.rounding)

    def below(self, steps: int) -> Source:
        source = self.footing.source(steps)
        return Beneath(source, partial(self._view, X=None, rounding=source.rounding))

    def noise(self, X: Array, z: Array, given: Array | None = None) -> Array:
        known = self.data.noise
        sd = None if known is None else np.full(len(z), np.median(known)) if given is None else given
        return self.relation.noise(self.theta, z, sd) + self.rounding

    def gradients(self, X: Array) -> tuple[Array, Array]:
        return differenced(self.at, X, self.data.categorical)

    def held_out(self, count: int | None = None) -> tuple[Array, Array, Array]:
        """A cheap run at the same inputs is left out too, since new points have none."""
        data, runs, lower, slopes = self.data, self._runs, self.footing.blend, self._slopes[0]
        error, variance = self._solved[0].held_out(data.neighbourhoods)
        z = self.link.latent(data.y)
        noise = self.noise(data.X, z, data.noise)
        if len(lower.data) <= MOST_ROWS_MISSING_A_TWIN:
            distance, twin = KDTree(lower.data.X).query(data.X, p=np.inf)
            slopes, (lower_mean, lower_variance, _) = slopes * (distance < SAME_RUN), lower.held_out()
            error += slopes * (runs.points.u - self.relation.scales.u(lower_mean[twin], lower_variance[twin]))
            variance += (slopes * runs.stretch) ** 2 * np.maximum(lower_variance[twin] - runs.lower.variance, 0)
        return z - error, np.maximum(variance - noise, 0.01 * self.rounding), noise

    def condition(self, more: Data) -> Self:
        return replace(self, data=self.data.extend(more))

    def on(self, footing: Footing) -> Self:
        return replace(self, footing=footing)

    def state(self) -> dict[str, Any]:
        figures = {"slope": self.slope, "log_evidence": self.log_evidence, "flexibility": self.flexibility}
        return {"kind": "linked", "relation": self.relation.state(), "theta": self.theta.tolist(), **figures}

    @staticmethod
    def from_state(state: dict[str, Any], data: Data, footing: Footing) -> "Linked":
        relation = Relation.from_state(state["relation"], data)
        theta = np.array(state["theta"], float).reshape(len(relation.prior))
        slope, evidence, flexibility = (float(state[key]) for key in ("slope", "log_evidence", "flexibility"))
        return Linked(relation, theta, slope, evidence, flexibility, footing, data)
