"""The posterior of an exact GP: universal kriging, with the trend's uncertainty kept in the covariance."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from sondage.arrays import Array, Indices
from sondage.gp.differences import differenced
from sondage.gp.kernels import diagonal
from sondage.gp.kriging import Kriging
from sondage.gp.likelihood import SMALLEST_NUGGET
from sondage.gp.linalg import cholesky, invert_factor
from sondage.gp.links import Link, latent_noise
from sondage.gp.member import Data
from sondage.gp.pairs import Between
from sondage.gp.process import Process
from sondage.gp.replicates import Sites


class Solved(NamedTuple):
    explained: Array  # (m, n): L⁻¹k
    trend_doubt: Array  # (m, p): R⁻ᵀf − QᵀL⁻¹k
    variance: Array


@dataclass(frozen=True)
class ExactView:
    """Means are cheap, so the rest waits until it is asked for."""

    member: "ExactGP"
    warped: Array  # (m, d)
    mean: Array
    source: "Solved | tuple[Array, Array]"  # or still the correlations with the runs, and the trend's terms

    @cached_property
    def solved(self) -> Solved:
        if isinstance(self.source, Solved):
            return self.source
        member = self.member
        explained, doubt = member.solution.explain(*self.source)
        share = member.process.diagonal(self.warped) - np.vecdot(explained, explained) + np.vecdot(doubt, doubt)
        return Solved(explained, doubt, member.scale * np.maximum(share, 0.01 * SMALLEST_NUGGET))

    @property
    def variance(self) -> Array:
        return self.solved.variance

    def covariance(self, other: "ExactView") -> Array:
        K = self.member.process.correlation(self.warped, other.warped)
        K -= self.solved.explained @ other.solved.explained.T
        K += self.solved.trend_doubt @ other.solved.trend_doubt.T
        K *= self.member.scale
        return K

    def take(self, rows: Indices | slice) -> "ExactView":
        solved = Solved(*(part[rows] for part in self.solved))
        return ExactView(self.member, self.warped[rows], self.mean[rows], solved)


@dataclass(frozen=True)
class ExactGP:
    process: Process
    data: Data
    sites: Sites
    whitener: Array  # L⁻¹, with a row for each site
    jitter: float  # what the factorisation had to add to the diagonal
    log_evidence: float
    flexibility: float

    @staticmethod
    def build(process: Process, data: Data, log_evidence: float, flexibility: float) -> "ExactGP":
        sites = Sites.of(data)
        factor, jitter = cholesky(lambda: process.noisy_correlation(data, sites))
        return ExactGP(process, data, sites, invert_factor(factor), jitter, log_evidence, flexibility)

    @property
    def name(self) -> str:
        return self.process.spec.label

    @property
    def link(self) -> Link:
        return self.process.link

    @property
    def scale(self) -> float:
        return self.process.variance

    @property
    def rounding(self) -> float:
        return self.scale * (SMALLEST_NUGGET + self.jitter)

    @cached_property
    def solution(self) -> Kriging:
        return Kriging.solve(self.whitener, self.process.trend(self.data.X[self.sites.first]), self.site_means)

    @cached_property
    def site_means(self) -> Array:
        return self.sites.means(self.link.latent(self.data.y), self.process.nuggets(self.data))

    @cached_property
    def warped(self) -> Array:
        return self.process.warp(self.data.X[self.sites.first])

    def at(self, X: Array) -> ExactView:
        warped = self.process.warp(X)
        cross, terms, solution = self.process.correlation(warped, self.warped), self.process.trend(X), self.solution
        return ExactView(self, warped, terms @ solution.coefficients + cross @ solution.alpha, (cross, terms))

    def noise(self, X: Array, z: Array, given: Array | None = None) -> Array:
        if self.data.noise is None:
            return self.scale * (self.process.learnt_nuggets(X) + self.jitter)
        sd = float(np.median(self.data.noise)) if given is None else given
        return latent_noise(self.link, sd, z) + self.rounding

    def gradients(self, X: Array) -> tuple[Array, Array]:
        if self.process.spec.input_warp == "manifold":
            # The network's pullback needs JAX, which a fitted member must do without.
            return differenced(self.at, X, self.data.categorical)
        process, solution, view = self.process, self.solution, self.at(X)
        _, pull_warp = process.input_warp(process.warp_theta, process.frame(X))
        pairs = Between(view.warped, self.warped, self.data.categorical)
        _, pull_kernel = process.kernel(process.kernel_theta, pairs)

        _, pull_own = diagonal(process.kernel, process.kernel_theta, view.warped, self.data.categorical)

        def pull(by_correlation: Array, by_term: Array, by_own: float = 0.0) -> Array:
            by_warped = pull_kernel(by_correlation, True)[1] + pull_own(np.full(len(X), by_own), True)[1]
            return pull_warp(by_warped)[1] / process.frame.span + process.trend.pull(X, by_term)

        explained, doubt, _ = view.solved
        by_explained = explained + doubt @ solution.basis.T
        by_variance = pull(-solution.whiten(by_explained, back=True), doubt @ solution.trend_whitener.T, 0.5)
        alpha = np.broadcast_to(solution.alpha, by_explained.shape)
        return pull(alpha, solution.coefficients[None]), 2 * self.scale * by_variance

    def held_out(self, count: int | None = None) -> tuple[Array, Array, Array]:
        error, variance = self.solution.held_out(self.data.neighbourhoods[self.sites.first])
        noise = self.noise(self.data.X, self.link.latent(self.data.y), self.data.noise)
        variance = np.maximum(self.scale * variance - self.sites.nuggets(noise), 0.01 * self.rounding)
        return (self.site_means - error)[self.sites.labels], variance[self.sites.labels], noise

    def condition(self, more: Data) -> Self:
        """Extends L⁻¹ by the new rows: [[L⁻¹, 0], [−S⁻¹BL⁻¹, S⁻¹]], where SSᵀ = C_new − BBᵀ."""
        added = Sites.of(more)
        n, size = len(self.sites), len(self.sites) + len(added)
        B = self.at(more.X[added.first]).solved.explained
        schur = self.process.noisy_correlation(more, added) - B @ B.T + self.jitter * np.eye(len(added))
        factor, _ = cholesky(lambda: schur.copy("F"))
        whitener = np.zeros((size, size), order="F")
        whitener[:n, :n], whitener[n:, n:] = self.whitener, invert_factor(factor)
        whitener[n:, :n] = -whitener[n:, n:] @ self.solution.whiten(B, back=True)
        return replace(self, data=self.data.extend(more), sites=self.sites.followed_by(added), whitener=whitener)

    def state(self) -> dict[str, Any]:
        scores = {"log_evidence": self.log_evidence, "flexibility": self.flexibility}
        return {"kind": "exact", "process": self.process.state(), **scores}

    @staticmethod
    def from_state(state: dict[str, Any], data: Data) -> "ExactGP":
        process = Process.from_state(state["process"], data.categorical)
        return ExactGP.build(process, data, float(state["log_evidence"]), float(state["flexibility"]))
