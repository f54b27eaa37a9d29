"""The posterior of an exact GP: universal kriging, with the trend's uncertainty kept in the covariance."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.linalg import blas, solve_triangular

from sondage.arrays import Array, Indices, blocks
from sondage.gp.likelihood import SMALLEST_NUGGET
from sondage.gp.linalg import cholesky, invert_factor
from sondage.gp.links import Link
from sondage.gp.member import Data
from sondage.gp.pairs import Between
from sondage.gp.process import Process


@dataclass(frozen=True)
class Solution:
    """The data seen through L⁻¹, where C = LLᵀ and L⁻¹F = QR."""

    warped: Array  # (n, d)
    basis: Array  # (n, p): Q
    trend_whitener: Array  # (p, p): R⁻¹
    coefficients: Array  # (p,)
    residual: Array  # (n,): L⁻¹(z − Fβ)


@dataclass(frozen=True)
class ExactView:
    member: "ExactGP"
    warped: Array  # (m, d)
    explained: Array  # (m, n): L⁻¹k
    trend_doubt: Array  # (m, p): R⁻ᵀf − QᵀL⁻¹k
    mean: Array
    variance: Array

    def covariance(self, other: "ExactView") -> Array:
        K = self.member.process.correlation(self.warped, other.warped)
        K -= self.explained @ other.explained.T
        K += self.trend_doubt @ other.trend_doubt.T
        K *= self.member.scale
        return K

    def take(self, rows: Indices | slice) -> "ExactView":
        parts = self.warped, self.explained, self.trend_doubt, self.mean, self.variance
        return ExactView(self.member, *(part[rows] for part in parts))


@dataclass(frozen=True)
class ExactGP:
    process: Process
    data: Data
    whitener: Array  # L⁻¹
    jitter: float  # what the factorisation had to add to the diagonal
    log_evidence: float
    flexibility: float

    @staticmethod
    def build(process: Process, data: Data, log_evidence: float, flexibility: float) -> "ExactGP":
        factor, jitter = cholesky(lambda: process.noisy_correlation(data))
        return ExactGP(process, data, invert_factor(factor), jitter, log_evidence, flexibility)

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
    def solution(self) -> Solution:
        basis, upper = np.linalg.qr(self.whitener @ self.process.trend(self.data.X))
        whitened = self.whitener @ self.link.latent(self.data.y)
        inverse, explained = solve_triangular(upper, np.eye(len(upper))), basis.T @ whitened
        warped = self.process.warp(self.data.X)
        return Solution(warped, basis, inverse, inverse @ explained, whitened - basis @ explained)

    def _whiten(self, rows: Array, back: bool = False) -> Array:
        """L⁻¹, or with `back` L⁻ᵀ, applied to each row in place."""
        return np.asarray(blas.dtrmm(1.0, self.whitener, rows.T, lower=True, trans_a=back, overwrite_b=True).T)

    def at(self, X: Array) -> ExactView:
        solution, warped, terms = self.solution, self.process.warp(X), self.process.trend(X)
        explained = self._whiten(self.process.correlation(warped, solution.warped))
        doubt = terms @ solution.trend_whitener - explained @ solution.basis
        mean = terms @ solution.coefficients + explained @ solution.residual
        share = np.maximum(1 - np.vecdot(explained, explained) + np.vecdot(doubt, doubt), 0.01 * SMALLEST_NUGGET)
        return ExactView(self, warped, explained, doubt, mean, self.scale * share)

    def noise(self, X: Array, z: Array, given: Array | None = None) -> Array:
        if self.data.noise is None:
            return np.full(len(X), self.scale * (np.exp(self.process.noise_theta[0]) + self.jitter))
        sd = np.median(self.data.noise) if given is None else given
        return np.asarray((sd * np.exp(-self.link.log_slope(z).clip(-200))) ** 2 + self.rounding)

    def gradients(self, X: Array) -> tuple[Array, Array]:
        process, solution, view = self.process, self.solution, self.at(X)
        _, pull_warp = process.input_warp(process.warp_theta, process.frame(X))
        pairs = Between(view.warped, solution.warped, self.data.categorical)
        _, pull_kernel = process.kernel(process.kernel_theta, pairs)

        def pull(by_correlation: Array, by_term: Array) -> Array:
            return pull_warp(pull_kernel(by_correlation, True)[1])[1] / process.frame.span + process.trend.pull(
                X, by_term
            )

        by_explained = view.explained + view.trend_doubt @ solution.basis.T
        by_variance = pull(-self._whiten(by_explained, back=True), view.trend_doubt @ solution.trend_whitener.T)
        alpha = np.broadcast_to(solution.residual @ self.whitener, by_explained.shape)
        return pull(alpha, solution.coefficients[None]), 2 * self.scale * by_variance

    def held_out(self) -> tuple[Array, Array, Array]:
        """Dubrule (1983): with P the precision less the trend, a site's errors are P_ss⁻¹α_s, of covariance P_ss⁻¹."""
        solution, sites = self.solution, self.data.neighbourhoods
        alpha, by_trend = solution.residual @ self.whitener, self.whitener.T @ solution.basis
        error, variance = np.empty(len(sites)), np.empty(len(sites))
        order = np.argsort(sites, kind="stable")
        sizes = np.bincount(sites)[sites[order]]
        for size in np.unique(sizes):
            groups = order[sizes == size].reshape(-1, size)
            for rows in (groups[block] for block in blocks(len(groups), 256)):
                columns, trend = self.whitener.T[rows], by_trend[rows]
                precision = columns @ columns.mT
                # A site that alone fixes a trend term has no precision left; the ridge keeps it finite.
                ridge = 1e-13 * precision * np.eye(size)
                covariance = np.linalg.inv(precision - trend @ trend.mT + ridge)
                error[rows] = (covariance @ alpha[rows, None])[..., 0]
                variance[rows] = abs(covariance.diagonal(axis1=1, axis2=2))
        z = self.link.latent(self.data.y)
        noise = self.noise(self.data.X, z, self.data.noise)
        return z - error, np.maximum(self.scale * variance - noise, 0.01 * self.rounding), noise

    def condition(self, more: Data) -> Self:
        """Extends L⁻¹ by the new rows: [[L⁻¹, 0], [−S⁻¹BL⁻¹, S⁻¹]], where SSᵀ = C_new − BBᵀ."""
        n, size = len(self.data), len(self.data) + len(more)
        B = self.at(more.X).explained
        schur = self.process.noisy_correlation(more) - B @ B.T + self.jitter * np.eye(len(more))
        factor, _ = cholesky(lambda: schur.copy("F"))
        whitener = np.zeros((size, size), order="F")
        whitener[:n, :n], whitener[n:, n:] = self.whitener, invert_factor(factor)
        whitener[n:, :n] = -whitener[n:, n:] @ self._whiten(B, back=True)
        return replace(self, data=self.data.extend(more), whitener=whitener)

    def state(self) -> dict[str, Any]:
        scores = {"log_evidence": self.log_evidence, "flexibility": self.flexibility}
        return {"kind": "exact", "process": self.process.state(), **scores}

    @staticmethod
    def from_state(state: dict[str, Any], data: Data) -> "ExactGP":
        process = Process.from_state(state["process"], data.categorical)
        return ExactGP.build(process, data, float(state["log_evidence"]), float(state["flexibility"]))
