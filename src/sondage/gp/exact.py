"""The posterior of an exact GP: universal kriging, with the trend's uncertainty kept in the covariance."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from sondage.arrays import Array, Indices
from sondage.gp.kriging import Kriging
from sondage.gp.likelihood import SMALLEST_NUGGET
from sondage.gp.linalg import cholesky, invert_factor
from sondage.gp.links import Link
from sondage.gp.member import Data
from sondage.gp.pairs import Between
from sondage.gp.process import Process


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
    def solution(self) -> Kriging:
        return Kriging.solve(self.whitener, self.process.trend(self.data.X), self.link.latent(self.data.y))

    @cached_property
    def warped(self) -> Array:
        return self.process.warp(self.data.X)

    def at(self, X: Array) -> ExactView:
        warped = self.process.warp(X)
        explained, doubt, mean = self.solution.at(self.process.correlation(warped, self.warped), self.process.trend(X))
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
        pairs = Between(view.warped, self.warped, self.data.categorical)
        _, pull_kernel = process.kernel(process.kernel_theta, pairs)

        def pull(by_correlation: Array, by_term: Array) -> Array:
            return pull_warp(pull_kernel(by_correlation, True)[1])[1] / process.frame.span + process.trend.pull(
                X, by_term
            )

        by_explained = view.explained + view.trend_doubt @ solution.basis.T
        by_variance = pull(-solution.whiten(by_explained, back=True), view.trend_doubt @ solution.trend_whitener.T)
        alpha = np.broadcast_to(solution.alpha, by_explained.shape)
        return pull(alpha, solution.coefficients[None]), 2 * self.scale * by_variance

    def held_out(self) -> tuple[Array, Array, Array]:
        error, variance = self.solution.held_out(self.data.neighbourhoods)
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
        whitener[n:, :n] = -whitener[n:, n:] @ self.solution.whiten(B, back=True)
        return replace(self, data=self.data.extend(more), whitener=whitener)

    def state(self) -> dict[str, Any]:
        scores = {"log_evidence": self.log_evidence, "flexibility": self.flexibility}
        return {"kind": "exact", "process": self.process.state(), **scores}

    @staticmethod
    def from_state(state: dict[str, Any], data: Data) -> "ExactGP":
        process = Process.from_state(state["process"], data.categorical)
        return ExactGP.build(process, data, float(state["log_evidence"]), float(state["flexibility"]))
